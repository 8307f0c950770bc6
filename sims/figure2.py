"""Figure 2 of the paper again, and the same experiment for its orthonormal-basis model.

paper_figure2.csv has the points that Mazumdar and Rawat (NIPS 2015) plot, read from their figure.
"""

from functools import partial
from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.optimize import linprog

import assocmem as am
from assocmem.analysis.trials import half_point, wilson_interval
from assocmem.viz.style import BLUE, GREEN, GREY, VERMILION

from ._figures import measured, save
from ._theory import l1_limit

PROGRAM_TRIALS = 6
OURS = {"bregman": ("our Bregman", BLUE), "default": ("our default", VERMILION)}


def program_fails(span, error):
    """Basis pursuit by its dual, which HiGHS solves faster. The multipliers give the message."""
    zeros, options = np.zeros(len(span)), {"presolve": False}
    dual = linprog(
        -error, A_eq=span, b_eq=zeros, bounds=(-1, 1), method="highs-ipm", options=options
    )
    return np.linalg.norm(dual.eqlin.marginals @ span) > 1e-3 * np.linalg.norm(error)


def measure(n, sizes, models, with_program):
    for model, errors, m in product(models, ("gaussian", "discrete"), sizes):
        limit = round(l1_limit(n, m), -1)
        settings = {"n": n, "m": m, "model": model, "errors": errors}
        for protocol, lead in (("bregman", 0), ("default", (0.09 if m < 0.6 * n else 0.13) * n)):
            ks = (limit + lead + np.arange(-50, 51 + 20 * bool(lead), 10)).astype(int)
            rounds = 3000 if lead == 0 else 1500  # enough to tell: later rounds only refine
            yield from am.sweep(k=ks, protocol=protocol, rounds=rounds, **settings).rows
        if with_program:
            span = am.datasets.subspace(n, m, model, seed=0).span
            for k in (int(limit) + gap for gap in (-20, 0, 20)):
                wrong = am.datasets.errors(n, k, errors, count=PROGRAM_TRIALS, seed=k)
                failures = sum(Parallel(-1)(delayed(program_fails)(span, error) for error in wrong))
                low, high = wilson_interval(failures, PROGRAM_TRIALS)
                rate = {"failure_rate": failures / PROGRAM_TRIALS, "low": low, "high": high}
                yield settings | {"protocol": "highs", "k": k, "trials": PROGRAM_TRIALS} | rate


def draw(name, table, paper=None):
    figure, axes = plt.subplots(2, 2, figsize=(11, 6.4), sharex=True, sharey=True)
    panels = product(table.model.unique(), ("gaussian", "discrete"))
    for ax, (model, errors) in zip(axes.flat, panels, strict=True):
        for m, rows in table.query("model == @model and errors == @errors").groupby("m"):
            limit = l1_limit(int(rows.n.iloc[0]), m)
            ax.axvline(limit, color="black", lw=0.8, ls=":", label="Donoho-Tanner limit")
            if paper is not None:
                theirs = paper.query("model == @model and errors == @errors and m == @m")
                ax.plot(theirs.k, theirs.bregman, "x", color=GREY, ms=4, label="paper's Bregman")
                ax.plot(
                    theirs.k,
                    theirs.linear_program,
                    "o",
                    color=GREY,
                    mfc="none",
                    ms=4,
                    label="paper's linear program",
                )
                program = rows[rows.protocol == "highs"]
                bars = [program.failure_rate - program.low, program.high - program.failure_rate]
                ax.errorbar(
                    program.k,
                    program.failure_rate,
                    bars,
                    fmt="s",
                    color=GREEN,
                    ms=4,
                    lw=0.7,
                    label="HiGHS",
                )
            halves = []
            for protocol, (label, colour) in OURS.items():
                ours = rows[rows.protocol == protocol]
                ax.plot(
                    ours.k,
                    ours.failure_rate,
                    "-" if m == table.m.min() else "--",
                    color=colour,
                    label=label,
                )
                ax.fill_between(ours.k, ours.low, ours.high, color=colour, alpha=0.15, lw=0)
                halves.append(half_point(ours.k.to_numpy(), ours.failure_rate.to_numpy()))
            found = f"Bregman {halves[0]:.0f}, default {halves[1]:.0f}"
            print(f"{model}, {errors}, m={m}: limit {limit:.0f}, {found}")
        ax.set_title(f"{model} messages, {errors} errors")
    handles, labels = axes[0, 0].get_legend_handles_labels()
    legend = dict(reversed(list(zip(labels, handles, strict=True))))
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=6)
    low, high = sorted(table.m.unique())
    figure.supxlabel(f"wrong entries k, of n = {table.n[0]}; solid: m = {low}, dashed: m = {high}")
    figure.supylabel("failure rate, with 95% interval\n")
    save(figure, name)


if __name__ == "__main__":
    sub_gaussian = partial(measure, 1000, (500, 700), ("gaussian", "bernoulli"), True)
    paper = pd.read_csv(Path(__file__).with_name("paper_figure2.csv"))
    draw("figure2", measured("figure2", sub_gaussian), paper)
    orthonormal = partial(measure, 512, (256, 358), ("hadamard", "dct"), False)
    draw("orthonormal", measured("orthonormal", orthonormal))
