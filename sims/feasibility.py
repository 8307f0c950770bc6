"""How large each fault may be, for Bregman with a network's ordinary defences."""

import warnings

import matplotlib.pyplot as plt
import numpy as np

import assocmem as am
from assocmem.analysis.trials import wilson_interval
from assocmem.viz.style import SERIES

from ._figures import measured, save

N, M, SEEDS, CUES, ROUNDS, LESSONS = 200, 100, 8, 5, 6000, 20_000
LOADS = {"light": 10, "heavy": 28}
BITS, NOISE = (12, 10, 8, 7, 6, 5, 4, 3, 2), (0.01, 0.03, 0.1, 0.3, 1, 3)
SHARES, LOSSES = (0.005, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5), (0.05, 0.2, 0.35, 0.5, 0.8, 0.9, 0.97)
MISMATCH = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.8)


def together(level):
    return {
        "weight_bits": 11 - level,
        "message_bits": 13 - level,
        "node_noise": 0.01 * level,
        "asymmetry": 0.1 * level,
        "drop": 0.1 * level,
        "delay": level // 2,
        "update": 1 - 0.1 * level,
        "dead_constraints": 0.05 * level,
    }


def alone(name, **others):
    return lambda size: {name: size, **others}


# The settings for each size, and the sizes from mild to harsh.
FAULTS = {
    "Bits of a weight": (alone("weight_bits"), BITS),
    "Bits of a message": (alone("message_bits"), BITS),
    "Bits of a state": (alone("state_bits"), BITS),
    "Noise at a node": (alone("node_noise"), NOISE),
    "Noise on an edge": (alone("edge_noise"), NOISE),
    "Error in backward weights": (alone("asymmetry"), (0.1, 0.2, 0.3, 0.45, 0.6, 1, 2)),
    "Weight mismatch": (alone("mismatch"), MISMATCH),
    "Weight mismatch, relearned": (alone("mismatch"), MISMATCH),
    "Share of edges pruned": (alone("prune"), (0.1, 0.3, 0.45, 0.55, 0.6, 0.7, 0.8)),
    "Loss, last value kept": (alone("drop"), LOSSES),
    "Loss as zero": (alone("drop", lost="zero"), LOSSES),
    "Delay in rounds": (alone("delay"), (1, 2, 5, 10, 20, 50)),
    "Chance of acting": (alone("update"), (0.5, 0.2, 0.1, 0.05, 0.02, 0.005)),
    "Dead constraint nodes": (alone("dead_constraints"), (0.05, 0.1, 0.2, 0.3, 0.5, 0.7)),
    "Dead message nodes, relearned": (alone("dead_messages"), SHARES),
    "Eight faults together, level": (together, (1, 2, 3, 4, 5, 6)),
}


def network(kind, seed):
    """A memory that was learned from examples, and messages of rms 1."""
    graph = am.datasets.subspace(N, M, seed=seed).graph
    if kind == "sparse":
        graph = am.datasets.regular_graph(N, M, 6, "signs", seed=seed)
    messages = am.datasets.graph_messages(graph, 1000, seed=seed + 100)
    messages /= messages.std()
    return am.learn(messages[CUES:300], fan_in=12 if kind == "sparse" else None), messages


def relearned(memory, examples, hardware, seed):
    """The memory and the hardware after the local rule has run there."""
    pupil = am.Simulator(
        memory, examples[0], am.Hebbian(sleep=0), hardware=hardware, seed=seed, record=False
    )
    if memory.graph.is_sparse and len(dead := pupil.dead_messages):
        # No constraint on the edges that are left can hold, so the rule would silence the node.
        bereft = np.flatnonzero(memory.graph.matrix()[:, dead].any(axis=1))
        return memory, am.Hardware(dead_messages=dead, dead_constraints=bereft)
    pupil.stream(examples[np.random.default_rng(seed).integers(len(examples), size=LESSONS)], 2)
    return pupil.learned(), hardware


def recalled(memory, messages, hardware, seed, model):
    """For each load, how many cues have under a tenth of their error left at living nodes."""
    errors = [am.datasets.errors(N, k, model, count=CUES, seed=seed + 200) for k in LOADS.values()]
    errors = np.concatenate(errors)
    truth = np.tile(messages[:CUES], (len(LOADS), 1))
    simulator = am.Simulator(
        memory, truth + errors, am.Bregman(), hardware=hardware, seed=seed, record=False
    )
    missed = simulator.run(ROUNDS, average=ROUNDS // 2).result().message - truth
    left, before = (
        np.linalg.norm(np.delete(values, simulator.dead_messages, axis=1), axis=1)
        for values in (missed, errors)
    )
    return (left < 0.1 * before).reshape(len(LOADS), CUES).sum(axis=1)


def measure():
    warnings.simplefilter("ignore", am.DivergenceWarning)
    for kind in ("dense", "sparse"):
        networks = [network(kind, seed) for seed in range(SEEDS)]
        for fault, (settings, sizes) in FAULTS.items():
            # Whole numbers lie on every grid of a power of two, which would flatter few bits.
            model = "gaussian" if fault in ("Bits of a message", "Bits of a state") else "discrete"
            for size in sizes:
                counts = 0
                for seed, (memory, messages) in enumerate(networks):
                    hardware = am.Hardware(**settings(size))
                    if "relearned" in fault:
                        memory, hardware = relearned(memory, messages[CUES:], hardware, seed)
                    counts += recalled(memory, messages, hardware, seed, model)
                for load, count in zip(LOADS, counts, strict=True):
                    low, high = wilson_interval(count, SEEDS * CUES)
                    row = {"graph": kind, "load": load, "fault": fault, "size": size}
                    yield row | {"recalled": count / (SEEDS * CUES), "low": low, "high": high}


def limit(rows):
    """The sizes between which half of the cues come to fail, with 95% confidence at each end."""
    holds = rows[(rows.low > 0.5).cummin()]["size"].tolist()
    fails = rows[(rows.high < 0.5)[::-1].cummin()[::-1]]["size"].tolist()
    if holds and fails:
        return f"{holds[-1]:g} to {fails[0]:g}"
    if holds or fails:
        return f"past {holds[-1]:g}" if holds else f"before {fails[0]:g}"
    return "unclear"


def draw(table):
    figure, axes = plt.subplots(4, 4, figsize=(12, 9), sharey=True)
    for ax, (fault, (_, sizes)) in zip(axes.flat, FAULTS.items(), strict=True):
        groups = table[table.fault == fault].groupby(["graph", "load"], sort=False)
        for index, ((kind, load), rows) in enumerate(groups):
            # Side by side and a little apart, so that no line hides another.
            ax.errorbar(
                np.arange(len(sizes)) + 0.11 * (index - 1.5),
                rows.recalled + 0.012 * (1.5 - index),
                [(rows.recalled - rows.low).clip(0), (rows.high - rows.recalled).clip(0)],
                fmt="o-" if load == "light" else "s--",
                color=SERIES[index // 2],
                markerfacecolor=None if load == "light" else "white",
                markersize=3.5,
                linewidth=1.2,
                elinewidth=0.5,
                label=f"{kind} graph, {LOADS[load]} errors",
            )
        ax.set_xticks(range(len(sizes)), [f"{size:g}" for size in sizes])
        ax.set(title=fault, yticks=[0, 0.5, 1], yticklabels=["0", "50%", "100%"])
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.supylabel("cues recalled, with 95% intervals")
    figure.supxlabel("in each panel the fault grows from left to right")
    save(figure, "faults")


if __name__ == "__main__":
    faults = measured("faults", measure)
    draw(faults)
    for name, of_fault in faults.groupby("fault", sort=False):
        cells = (limit(rows) for _, rows in of_fault.groupby(["graph", "load"], sort=False))
        print(f"| {name} | {' | '.join(cells)} |")
