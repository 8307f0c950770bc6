"""A network loses a fifth of both layers, and its survivors relearn by the local rule."""

import matplotlib.pyplot as plt
import numpy as np

import assocmem as am
from assocmem.viz.style import SERIES

from ._figures import measured, save

N, M, K, NETWORKS, CUES = 200, 100, 8, 5, 8


def measure():
    for seed in range(NETWORKS):
        space = am.datasets.subspace(N, M, seed=seed)
        truth = space.messages(CUES, seed=1)
        cues = truth + am.datasets.errors(N, K, count=CUES, seed=seed)
        pupil = am.Simulator(space.graph, truth[0], am.Hebbian(sleep=0), seed=seed, record=False)
        pupil.kill(messages=0.2, constraints=0.2)
        dead = {"dead_messages": pupil.dead_messages, "dead_constraints": pupil.dead_constraints}
        for shown in range(0, 30_001, 2000):
            run = am.simulate(
                pupil.learned(),
                cues,
                am.Bregman(),
                3000,
                hardware=am.Hardware(**dead),
                record=False,
            )
            missed = np.delete(abs(run.message - truth), pupil.dead_messages, axis=1).max(axis=1)
            yield from ({"network": seed, "examples": shown, "error": error} for error in missed)
            pupil.stream(space.messages(2000, seed=2 + shown), rounds=2)


if __name__ == "__main__":
    errors = measured("relearning", measure).groupby("examples").error
    figure, ax = plt.subplots(figsize=(6, 3.4))
    ax.semilogy(errors.median(), "o-", color=SERIES[0], markersize=4, label="median")
    spread = errors.min().index, errors.min(), errors.max()
    ax.fill_between(*spread, color=SERIES[0], alpha=0.2, linewidth=0, label="all 40 cues")
    ax.set(xlabel="examples shown since the lesion", ylabel="largest error of a surviving entry")
    ax.legend()
    save(figure, "relearning")
    print(errors.agg(["median", "max"]))
