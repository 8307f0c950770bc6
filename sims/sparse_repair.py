"""Repair on a sparse graph, against the dense memory, on the tasks of repair.py."""

import numpy as np

import assocmem as am

from ._figures import measured
from .repair import geometric_mean, tasks


def measure():
    for name, seed, task, some, cues in tasks():
        dense, sparse = am.learn(task.examples), am.learn(task.examples, fan_in=16)
        foreign = np.random.default_rng(seed).permuted(task.examples, axis=0)[: len(some.stored)]
        whole = {
            "edges": sparse.graph.edge_count / sparse.size,
            "message_degree": sparse.graph.message_degrees.max(),
            "clean_altered": sparse.recall(task.stored).error.any(axis=1).mean(),
            "shuffled_ok": sparse.recall(foreign).ok.mean(),
        }
        for kind, given in cues.items():
            result, gaps = sparse.recall(given), np.isnan(given)
            within = np.abs(result.message - some.stored) <= 2 * result.std
            yield {
                "data": name,
                "split": seed,
                "damage": kind,
                "error": some.error(result.message),
                "dense": some.error(dense.recall(given).message),
                "ok": result.ok.mean(),
                "covered": within[gaps].mean() if gaps.any() else None,
            } | whole


if __name__ == "__main__":
    table = measured("sparse_repair", measure)
    table["ratio"] = table.error / table.dense
    ratios = table.pivot_table("ratio", "data", "damage", geometric_mean, sort=False)
    print("Error over the dense memory's:", ratios.round(2), sep="\n")
    print(f"Geometric mean: {geometric_mean(table.ratio):.3f}")
    shares = table.groupby("data", sort=False)[
        ["edges", "message_degree", "ok", "covered", "clean_altered", "shuffled_ok"]
    ].mean()
    print(shares.round(3).to_string(), shares.mean().round(3), sep="\n")
