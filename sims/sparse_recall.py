"""The protocols for sparse graphs side by side: how often they fail, and what a recall costs."""

import matplotlib.pyplot as plt
import numpy as np

import assocmem as am
from assocmem.analysis.trials import half_point, wilson_interval
from assocmem.viz.style import SERIES

from ._figures import measured, save
from ._theory import l1_limit

N, M, TRIALS = 1000, 500, 50
PROTOCOLS = (am.BP(), am.Bregman(), am.Gated(), am.Expander(), am.Vote())
WRONG = (5, *range(10, 100, 10), *range(100, 160, 20), *range(160, 340, 10))


def measure():
    graph = am.datasets.regular_graph(N, M, 6, "signs", seed=0)
    memory, messages = am.Memory(graph), am.datasets.graph_messages(graph, TRIALS, seed=1)
    for errors in ("discrete", "gaussian"):
        for protocol in PROTOCOLS:
            hopeless = 0
            for k in WRONG:
                cues = messages + am.datasets.errors(N, k, errors, count=TRIALS, seed=k)
                result = memory.recall(cues, protocol=protocol)
                right = np.abs(result.message - messages).max(axis=1) < 1e-4
                operations = np.median(result.costs.operations[right]) if right.any() else np.nan
                point = {"errors": errors, "protocol": protocol.name, "k": k}
                yield point | {
                    "failures": np.sum(~right),
                    "ok": result.ok.sum(),
                    "operations": operations,
                }
                hopeless = 0 if right.any() else hopeless + 1
                if hopeless == 2:
                    break


if __name__ == "__main__":
    table = measured("sparse_recall", measure)
    figure, (*failing, cost) = plt.subplots(1, 3, figsize=(12, 3.8))
    for ax, (errors, rows) in zip(failing, table.groupby("errors"), strict=True):
        for colour, (name, own) in zip(SERIES, rows.groupby("protocol", sort=False), strict=False):
            rate = own.failures.to_numpy() / TRIALS
            print(f"{errors}, {name}: half fail at {half_point(own.k.to_numpy(), rate):.0f} errors")
            ax.plot(own.k, rate, ".-", color=colour, label=name)
            low, high = np.transpose([wilson_interval(count, TRIALS) for count in own.failures])
            ax.fill_between(own.k, low, high, color=colour, alpha=0.15, linewidth=0)
            if errors == "discrete":
                cost.plot(own.k, own.operations, ".-", color=colour)
        ax.axvline(l1_limit(N, M), color="grey", linestyle=":", label="l1 limit on a dense graph")
        kind = "Errors from ±1 to ±4" if errors == "discrete" else "Gaussian errors"
        ax.set(title=kind, xlabel="wrong entries", ylabel="share of cues not recalled")
    cost.set(title="Cost of a recall, errors from ±1 to ±4", xlabel="wrong entries", yscale="log")
    cost.set_ylabel("numbers carried over edges (median)")
    figure.legend(*failing[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    save(figure, "sparse_recall")
