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
from scipy.stats import t as student

import assocmem as am
from assocmem.analysis.trials import half_point, wilson_interval
from assocmem.viz.style import BLUE, FAINT, GREEN, GREY, VERMILION

from ._figures import measured, save
from ._theory import l1_limit

PROGRAM_TRIALS = 6
# The linear programs get no curves, which would lie under Bregman's.
METHODS = {
    "paper bregman": ("paper: Bregman", GREY, "--"),
    "paper linear_program": ("paper: linear program", GREY, None),
    "highs": ("here: linear program", GREEN, None),
    "bregman": ("here: Bregman", BLUE, "-"),
    "default": ("here: default recall", VERMILION, "-"),
}
WORDS = {"gaussian": "Gaussian", "bernoulli": "±1", "hadamard": "Hadamard", "dct": "DCT"}
ERRORS = {"gaussian": "Gaussian errors", "discrete": "errors from ±1 to ±4"}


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


def capacity(rows):
    """The load at which half of the trials fail, and the half width of its 95% interval.

    A trial has the same errors at each load and then some more, so it fails from some load on.
    The failure rate is the distribution of that load, and this is the interval of its mean.
    """
    k, rate = rows.k.to_numpy(), rows.failure_rate.to_numpy()
    half = half_point(k, rate)
    steps = np.diff(np.r_[0, np.maximum.accumulate(rate), 1])
    variance = steps @ (np.r_[k[0], (k[1:] + k[:-1]) / 2, k[-1]] - half) ** 2
    variance += (k[1] - k[0]) ** 2 / 12  # the load is known only to within a step
    trials = rows.trials.iloc[0]
    return half, student.ppf(0.975, trials - 1) * np.sqrt(variance / trials)


def rising(rows):
    """Without the flat ends, where lines would lie on each other."""
    rate = rows.failure_rate
    return rows[(rate.shift(-1, fill_value=1) > 0) & (rate.shift(1, fill_value=0) < 1)]


def from_the_paper():
    table = pd.read_csv(Path(__file__).with_name("paper_figure2.csv"))
    table = table.melt(
        ["model", "errors", "m", "k"], var_name="protocol", value_name="failure_rate"
    )
    low, high = zip(*(wilson_interval(50 * rate, 50) for rate in table.failure_rate), strict=True)
    return table.assign(protocol="paper " + table.protocol, trials=50, low=low, high=high)


def draw_panel(curves, points, rows, limit):
    models = list(rows.model.unique())
    methods = [name for name in METHODS if name in set(rows.protocol)]
    for place, name in enumerate(methods):
        label, colour, dashes = METHODS[name]
        halves = []
        for model, shift, fill in zip(models, (-0.17, 0.17), (colour, "white"), strict=True):
            own = rows[(rows.protocol == name) & (rows.model == model)]
            half, margin = capacity(own)
            points.errorbar(half, place + shift, xerr=margin, fmt="o", c=colour, mfc=fill, ms=4)
            halves.append(f"{half:.0f}")
            if dashes and model == models[0]:
                own = rising(own)
                curves.plot(own.k, own.failure_rate, dashes, color=colour, label=label)
                curves.fill_between(own.k, own.low, own.high, color=colour, alpha=0.15, lw=0)
        points.text(1.01, place, " / ".join(halves), transform=points.get_yaxis_transform(),
                    va="center")  # fmt: skip
    for ax in (curves, points):
        ax.axvline(limit, color="black", lw=0.9, ls=":", label="limit of basis pursuit, in theory")
    points.set_yticks(range(len(methods)), [METHODS[name][0] for name in methods])
    points.set(
        ylim=(len(methods) - 0.4, -0.6),
        xlabel="wrong entries (dots: where half of the trials fail)",
    )
    points.tick_params(axis="y", length=0)
    points.grid(axis="y", color=FAINT, lw=0.6)
    curves.set(ylabel="trials that fail", yticks=(0, 0.5, 1), yticklabels=("0", "half", "all"))
    curves.tick_params(labelbottom=False)


def draw(name, table):
    n, (first, second) = int(table.n.iloc[0]), (WORDS[model] for model in table.model.unique())
    figure = plt.figure(figsize=(11, 5.6 + 0.4 * table.protocol.nunique()))
    panels = table.groupby(["m", "errors"])
    for part, ((m, errors), rows) in zip(figure.subfigures(2, 2).flat, panels, strict=True):
        heights = 6, rows.protocol.nunique() + 0.5
        curves, points = part.subplots(2, sharex=True, height_ratios=heights)
        draw_panel(curves, points, rows, l1_limit(n, m))
        ours = table[(table.m == m) & table.n.notna()]
        curves.set_xlim(ours.k.min() - 0.06 * n, ours.k.max())
        curves.set_title(f"{m} constraints, {ERRORS[errors]}", loc="left", weight="bold")
    figure.legend(*curves.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.supxlabel(
        f"Messages of {n:,} entries. Curves and filled dots: {first} messages. "
        f"Open dots and second numbers: {second} messages. Bands and bars are 95% intervals.",
        fontsize=9,
    )
    save(figure, name)


if __name__ == "__main__":
    sub_gaussian = partial(measure, 1000, (500, 700), ("gaussian", "bernoulli"), True)
    draw("figure2", pd.concat([measured("figure2", sub_gaussian), from_the_paper()]))
    orthonormal = partial(measure, 512, (256, 358), ("hadamard", "dct"), False)
    draw("orthonormal", measured("orthonormal", orthonormal))
