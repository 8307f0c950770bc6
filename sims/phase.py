"""Phase diagrams of Bregman, which solves basis pursuit, and of default recall."""

import matplotlib.pyplot as plt

import assocmem as am
from assocmem.analysis.sweep import Sweep

from ._figures import measured, save

N, TRIALS = 200, 20
TITLES = {"bregman": "Bregman", "default": "Default recall"}


def measure():
    for m in range(20, N, 20):
        loads = range(m // 20, m, m // 20)
        yield from am.sweep(
            n=N, m=m, k=loads, errors="gaussian", protocol=list(TITLES), trials=TRIALS, rounds=1500
        ).rows


if __name__ == "__main__":
    sweep = Sweep(measured("phase", measure).to_dict("records"), ("protocol", "m", "k"))
    figure, axes = plt.subplots(1, 2, figsize=(10, 4.6))
    for ax, (protocol, title) in zip(axes, TITLES.items(), strict=True):
        am.plot.phase(sweep, ax, protocol=protocol)
        ax.set_title(f"{title}: n = {N}, {TRIALS} trials a cell", loc="left", pad=38, weight="bold")
    save(figure, "phase")
