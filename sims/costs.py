"""What each protocol's accuracy costs, and how fast IST converges."""

import matplotlib.pyplot as plt
import numpy as np

import assocmem as am
from assocmem.viz.style import SERIES

from ._figures import measured, save

N, M, K, CUES = 200, 100, 15, 6
PROTOCOLS = (
    am.IST(),
    am.Bregman(),
    am.FISTA(),
    am.VAMP(),
    am.Spiking(),
    am.Gated(),
    am.MixtureVAMP(),
)


def case(protocol):
    """Messages have an rms of 1. Gated gets a sparse graph, as it needs."""
    if protocol.name == "Gated":
        graph = am.datasets.regular_graph(N, M, 6, seed=0)
    else:
        graph = am.Graph(am.datasets.subspace(N, M, seed=0).constraints)
    messages = am.datasets.graph_messages(graph, CUES, seed=1) * np.sqrt(N / (N - M))
    return graph, messages, am.datasets.errors(N, K, count=CUES, seed=2)


def error_left(run, errors):
    return float(
        np.median(np.linalg.norm(run.estimate - errors, axis=1) / np.linalg.norm(errors, axis=1))
    )


def measure_costs():
    for protocol in PROTOCOLS:
        graph, messages, errors = case(protocol)
        simulator = am.Simulator(graph, messages + errors, protocol, record=False)
        for rounds in np.unique(np.geomspace(1, 10_000, 50).astype(int)):
            run = simulator.run(int(rounds) - simulator.round).result()
            costs = {name: np.median(getattr(run.costs, name)) for name in ("operations", "bits")}
            yield {
                "protocol": protocol.name,
                "rounds": rounds,
                "error": error_left(run, errors),
            } | costs
            if error_left(run, errors) < 1e-12:
                break


def measure_rate():
    """Proposition 5: the objective's gap after t rounds, and its bound."""
    rng = np.random.default_rng(0)
    B, cue = rng.standard_normal((M, N)), am.datasets.errors(N, K, seed=2)
    step, penalty = 1 / am.Graph(B).lipschitz, 2.0
    estimates = am.simulate(B, cue, am.IST(step, penalty), 20_000).trace["estimate"]
    objective = (
        penalty * np.abs(estimates).sum(axis=1) + np.sum(((estimates - cue) @ B.T) ** 2, axis=1) / 2
    )
    for t in np.unique(np.geomspace(1, 1500, 60).astype(int)):
        bound = np.sum(estimates[-1] ** 2) / (2 * step * t)
        yield {"round": t, "gap": objective[t] - objective[-1], "bound": bound}


def lines(ax, table, x):
    for protocol, colour, marker in zip(PROTOCOLS, SERIES, "os^Dv<>", strict=True):
        rows = table[table.protocol == protocol.name]
        label = protocol.name + " (sparse graph)" * (protocol.name == "Gated")
        ax.semilogy(
            rows[x], rows.error.clip(1e-8, 10), marker=marker, ms=3, lw=1, color=colour, label=label
        )


if __name__ == "__main__":
    costs, rate = measured("costs", measure_costs), measured("rate", measure_rate)
    figure, axes = plt.subplots(1, 3, figsize=(12, 3.8))
    for ax, x, label in zip(
        axes, ("operations", "bits"), ("synaptic operations", "bits sent"), strict=False
    ):
        lines(ax, costs, x)
        ax.set(xscale="log", xlabel=label, ylabel="share of the error left (clipped at 1e-8)")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper left", ncols=7)
    axes[2].loglog(rate["round"], rate.bound, "--", color="black", label="Proposition 5's bound")
    axes[2].loglog(rate["round"], rate.gap.clip(1e-8), color=SERIES[0], label="IST")
    axes[2].set(xlabel="round", ylabel="objective gap (clipped at 1e-8)")
    axes[2].legend()
    save(figure, "costs")
    print(
        f"Proposition 5: the gap reaches at most {(rate.gap / rate.bound).max():.2f} of its bound"
    )
