"""BP on a spatially coupled graph and on a regular one: how many errors, and how recall spreads."""

import matplotlib.pyplot as plt
import numpy as np

import assocmem as am
from assocmem.viz.style import BLUE, VERMILION

from ._figures import measured, save

N, M, BLOCKS, TRIALS = 48_000, 24_000, 30, 5
PROTOCOL = am.BP(share=0.4)
GRAPHS = {
    "regular, degree 6": (
        lambda seed: am.datasets.regular_graph(N, M, 6, "signs", seed),
        am.BP(),
        (0.56, 0.58, 0.6, 0.62, 0.64),
    ),
    "coupled, degree 20": (
        lambda seed: am.datasets.coupled_graph(N, M, seed=seed),
        PROTOCOL,
        (0.72, 0.78, 0.8, 0.82, 0.84),
    ),
}


def trials():
    """Each trial has a graph of its own."""
    for name, (draw, protocol, loads) in GRAPHS.items():
        for seed in range(100, 100 + TRIALS):
            memory = am.Memory(draw(seed))
            (message,) = am.datasets.graph_messages(memory.graph, 1, seed=seed + TRIALS)
            for load in loads:
                error = am.datasets.errors(N, round(load * M), "gaussian", seed=seed + 2 * TRIALS)
                result = memory.recall(message + error, protocol=protocol)
                right = np.abs(result.message - message).max() < 1e-6
                point = {"graph": name, "load": load, "seed": seed}
                yield point | {"right": right, "ok": result.ok, "rounds": result.rounds}


def wave():
    error = am.datasets.errors(N, round(0.78 * M), "gaussian", seed=1)
    graph = am.datasets.coupled_graph(N, M, seed=0)
    simulator = am.Simulator(graph, error, PROTOCOL, record=False)
    for rounds in range(25, 801, 25):
        misses = (simulator.run(25).estimate - error).reshape(BLOCKS, -1)
        yield {"round": rounds} | dict(enumerate(np.sqrt(np.mean(misses**2, axis=1))))


if __name__ == "__main__":
    table = measured("coupled", trials).groupby(["graph", "load"], sort=False)
    table = table.agg(right=("right", "mean"), ok=("ok", "mean"), rounds=("rounds", "median"))
    print(table.to_string())
    figure, (success, spread) = plt.subplots(1, 2, figsize=(10, 3.6))
    for name, colour in zip(GRAPHS, (VERMILION, BLUE), strict=True):
        success.plot(table.loc[name].right, "o-", color=colour, label=name)
    success.set(title=f"Cues recalled, of {TRIALS}", xlabel="errors for each constraint")
    success.set_ylabel("share")
    success.legend(loc="center", bbox_to_anchor=(0.55, 0.4))
    misses = measured("coupled_wave", wave).set_index("round")
    mesh = spread.pcolormesh(np.arange(BLOCKS), misses.index, misses, cmap="Greys", vmin=0)
    spread.set(title="A recall at 0.78", xlabel="block of message nodes", ylabel="round")
    figure.colorbar(mesh, label="error that is left (rms)")
    save(figure, "coupled")
