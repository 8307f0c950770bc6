"""LIF: what it recalls with and without Dale's law and lost spikes, its capacity, and a raster."""

from itertools import product

import matplotlib.pyplot as plt
import numpy as np

import assocmem as am
from assocmem.analysis.trials import half_point
from assocmem.viz.style import SERIES

from ._figures import measured, save

STEPS, GRAPHS, CUES = 10_000, 3, 10


def graph_of(kind, n, seed):
    if kind == "dense":
        return am.Graph(am.datasets.subspace(n, n // 2, seed=seed).constraints)
    return am.datasets.regular_graph(n, n // 2, 6, "signs", seed=seed)


def trial(graph, wrong, seed, dale=False, drop=0.0, steps=STEPS):
    errors = am.datasets.errors(graph.n, wrong, count=CUES, seed=[seed, wrong])
    cues = am.datasets.graph_messages(graph, CUES, seed=seed) + errors
    hardware = am.Hardware(drop=drop)
    run = am.simulate(graph, cues, am.LIF(dale=dale), steps, hardware=hardware, record=False)
    return {
        "exact": np.all(run.estimate.round() == errors, axis=1).sum(),
        "miss": np.median(np.abs(run.estimate - errors).max(axis=1)),
        "operations": np.median(run.costs.operations),
    }


def recall():
    settings = product(("dense", "sparse"), (False, True), ((20, 0.0), (12, 0.5)), range(GRAPHS))
    for kind, dale, (wrong, drop), seed in settings:
        point = {"graph": kind, "dale": dale, "errors": wrong, "drop": drop, "seed": seed}
        yield point | trial(graph_of(kind, 200, 10 + seed), wrong, 10 + seed, dale, drop)


def capacity():
    for kind, wrong, seed in product(("dense", "sparse"), range(140, 211, 10), range(GRAPHS)):
        point = {"graph": kind, "errors": wrong, "seed": seed}
        yield point | trial(graph_of(kind, 1000, 10 + seed), wrong, 10 + seed)


def draw_run(raster, rates):
    error = am.datasets.errors(60, 4, seed=1)
    trace = am.simulate(graph_of("sparse", 60, 0), error, am.LIF(), 4000).trace
    spikes = np.hstack([trace[sent][:401] for sent in trace.sends])
    for sign, name, colour in zip((1, -1), ("ON", "OFF"), SERIES, strict=False):
        raster.plot(*np.nonzero(spikes == sign), "|", markersize=1.5, color=colour, label=name)
    raster.axhline(29.5, color="grey", linewidth=0.5)
    raster.set_yticks([15, 60], ["constraint", "message"], rotation=90, va="center")
    raster.set(title="Spikes, for 4 errors in 60 entries", xlabel="ms", ylim=(-1, 100))
    raster.legend(ncols=2, markerscale=6, loc="upper left")
    rates.plot(trace["estimate"], color=SERIES[2], linewidth=1)
    rates.hlines(error[error != 0], 0, 4000, color="grey", linestyle=":")
    rates.set(title="Estimates, and the true errors", xlabel="ms")


if __name__ == "__main__":
    rows = measured("spiking", recall).groupby(["graph", "dale", "errors", "drop"])
    print(rows.agg({"exact": ["sum", "min"], "miss": "median", "operations": "median"}))
    figure, (raster, rates, failing) = plt.subplots(1, 3, figsize=(12, 3.8))
    draw_run(raster, rates)
    table = measured("spiking_capacity", capacity)
    for colour, (kind, own) in zip(SERIES, table.groupby("graph"), strict=False):
        failed = 1 - own.groupby("errors").exact.mean() / CUES
        print(f"{kind}: half fail at {half_point(failed.index.values, failed.values):.0f} errors")
        failing.plot(failed, ".-", color=colour, label=kind)
    failing.set(title="Capacity at n = 1000", xlabel="wrong entries", ylabel="share not exact")
    failing.legend()
    save(figure, "spiking")
