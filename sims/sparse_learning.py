"""How many examples it takes to learn a sparse graph's exact constraints, beside the SVD."""

import time

import matplotlib.pyplot as plt
import numpy as np

import assocmem as am
from assocmem.viz.style import BLUE, INK, VERMILION

from ._figures import measured, save

FAN_IN, SEEDS = 20, range(10)
COUNTS = {
    "signs": (80, 120, 150, 300, 600),
    "gaussian": (50, 60, 70, 120, 300, 600),
}
SVD_COUNTS = 300, 500, 502, 600


def trial(n, weights, count, seed, **options):
    """On a random graph with n/2 constraints and 6 edges at each message node."""
    graph = am.datasets.regular_graph(n, n // 2, 6, weights, seed)
    messages = am.datasets.graph_messages(graph, count + 3, seed=100 + seed)
    start = time.process_time()
    try:
        memory = am.learn(messages[:count], **options)
    except am.InputError:
        memory = None
    row = {"n": n, "weights": weights, "examples": count, "seed": seed}
    row["seconds"] = time.process_time() - start
    if memory is None or memory.is_noisy:
        return row | {"found": 0, "false": 0, "edges": 0}
    left = np.abs(memory.graph.operator.forward(memory.scaled(messages[count:]))).max(axis=0)
    holds = left < 1e-8 * memory.graph.row_norms
    return row | {"found": holds.sum(), "false": np.sum(~holds), "edges": memory.graph.edge_count}


def compile_search():
    """So that compiling is not timed. With fewer examples than the rank, every step runs."""
    trial(100, "signs", 40, 0, fan_in=FAN_IN)


def by_search():
    compile_search()
    for weights, counts in COUNTS.items():
        for count in counts:
            yield from (trial(1000, weights, count, seed, fan_in=FAN_IN) for seed in SEEDS)


def at_length():
    compile_search()
    for weights in COUNTS:
        yield from (trial(10_000, weights, 300, seed, fan_in=FAN_IN) for seed in SEEDS)


def by_svd():
    return [trial(1000, "signs", count, seed) for count in SVD_COUNTS for seed in SEEDS]


def by_local_rule():
    cases = (200, "signs", 150), (200, "gaussian", 150), (200, "signs", 80), (500, "signs", 500)
    return [trial(*case, 0, fan_in=FAN_IN, method="local") for case in cases]


if __name__ == "__main__":
    table, svd = measured("sparse_learning", by_search), measured("sparse_learning_svd", by_svd)
    table["success"] = (table.found == table.n // 2) & (table.edges <= 1.05 * 6 * table.n)
    svd["success"] = svd.found == 500
    by_count = table.groupby(["n", "weights", "examples"]).agg(
        success=("success", "mean"),
        found=("found", "mean"),
        false=("false", "sum"),
        edges=("edges", "max"),
        seconds=("seconds", "median"),
        slowest=("seconds", "max"),
    )
    print(by_count.to_string())

    figure, axes = plt.subplots(1, 2, figsize=(10, 3.6), sharex=True)
    curves = (
        (by_count.loc[1000, "gaussian"], VERMILION, "fan_in=20, Gaussian weights"),
        (by_count.loc[1000, "signs"], BLUE, "fan_in=20, weights of ±1"),
        (svd.groupby("examples")[["success", "found"]].mean(), INK, "SVD (a dense graph)"),
    )
    for rows, colour, label in curves:
        for ax, column in zip(axes, ("success", "found"), strict=True):
            ax.semilogx(rows.index, rows[column], "o-", color=colour, label=label, markersize=4)
    axes[0].set(title="All 500 constraints found", ylabel="share of 10 graphs")
    axes[1].set(title="Constraints found", ylabel="mean of 10 graphs")
    for ax in axes:
        ticks = 50, 70, 100, 150, 200, 300, 500
        ax.set_xticks(ticks, ticks)
        ax.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
        ax.set_xlabel("examples (n = 1000, rank 500)")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    save(figure, "sparse_learning")
    print(measured("sparse_learning_long", at_length).to_string())
    print(measured("sparse_learning_local", by_local_rule).to_string())
