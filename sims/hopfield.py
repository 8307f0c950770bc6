"""Both memories beside a classical and a modern Hopfield network, on the same cues.

Hopfield networks keep the examples; these memories keep their structure. So cues come from
examples that were seen, and from new messages of the same kind.
"""

from itertools import product

import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

import assocmem as am
from assocmem.analysis.trials import wilson_interval
from assocmem.viz.style import BLUE, GREEN, GREY, ORANGE, VERMILION

from ._figures import measured, save

N, CUES, ALPHABET = 64, 100, (-2, -1, 1, 2)
DAMAGE = {"subspace": (0, 4, 8, 12, 16, 20), "sparse code": (0, 0.05, 0.1, 0.15, 0.2, 0.3)}
SHARPNESS = 100  # so that the nearest example takes nearly all the attention
DISTANCES = {"Manhattan": "cityblock", "Euclidean": "sqeuclidean"}
COLOURS = {
    "constraint memory": BLUE,
    "dictionary memory": GREEN,
    "modern Hopfield, Manhattan": VERMILION,
    "modern Hopfield, Euclidean": ORANGE,
    "classical Hopfield": GREY,
}
TITLES = {"subspace": "Messages in a subspace", "sparse code": "Sums of 4 atoms"}


def classical(examples, cues):
    """Hebbian weights on the signs, updated one neuron at a time. It can return signs only."""
    weights, state = np.sign(examples).T @ np.sign(examples), np.sign(cues)
    np.fill_diagonal(weights, 0)
    for _, neuron in product(range(10), range(N)):
        state[:, neuron] = np.where(state @ weights[neuron] >= 0, 1, -1)
    return state


def modern(examples, cues, metric):
    """Softmax attention over the examples, by distance (Millidge et al., ICML 2022)."""
    for _ in range(3):
        cues = softmax(-SHARPNESS * cdist(cues, examples, metric), axis=1) @ examples
    return cues


def measure():
    rng = np.random.default_rng(0)
    atoms = rng.standard_normal((128, N)) / np.sqrt(N)
    kinds = {
        "subspace": am.datasets.subspace(N, 32, seed=1).messages(8000 + CUES, rng),
        "sparse code": am.datasets.sparse_codes(128, 4, 8000 + CUES, seed=rng) @ atoms,
    }
    for kind, messages in kinds.items():
        examples = messages[:8000]
        dictionary = am.learn_dictionary(examples, 128, 4, alphabet=ALPHABET)
        memories = {"constraint memory": am.learn(examples, 32), "dictionary memory": dictionary}
        for (which, stored), damage in product(
            (("seen", messages[:CUES]), ("new", messages[8000:])), DAMAGE[kind]
        ):
            cues = rng.normal(stored, damage)
            if kind == "subspace":
                cues = stored + am.datasets.errors(N, damage, count=CUES, seed=rng)
            found = {name: memory.recall(cues).message for name, memory in memories.items()}
            for name, metric in DISTANCES.items():
                found[f"modern Hopfield, {name}"] = modern(examples, cues, metric)
            close = {
                name: np.linalg.norm(each - stored, axis=1) < 0.01 * np.linalg.norm(stored, axis=1)
                for name, each in found.items()
            }
            close["classical Hopfield"] = np.all(
                classical(examples, cues) == np.sign(stored), axis=1
            )
            for name, hits in close.items():
                yield {
                    "kind": kind,
                    "messages": which,
                    "damage": damage,
                    "network": name,
                    "recalled": hits.mean(),
                }


def draw_panel(ax, panel):
    """Bars side by side, since lines at none or all would hide each other."""
    for place, (name, colour) in enumerate(COLOURS.items()):
        rows = panel[panel.network == name]
        at, shares = np.arange(len(rows)) + 0.16 * (place - 2), rows.recalled.to_numpy()
        low, high = np.transpose([wilson_interval(CUES * share, CUES) for share in shares])
        ax.bar(at, shares + 0.02, 0.15, bottom=-0.02, color=colour, label=name)
        ax.vlines(at, low, high, color="black", lw=0.6)
    ax.set_xticks(range(len(rows)), [f"{damage:g}" for damage in rows.damage])
    ax.set(ylim=(-0.02, 1.02), yticks=(0, 0.5, 1), yticklabels=("none", "half", "all"))


if __name__ == "__main__":
    panels = measured("hopfield", measure).groupby(["kind", "messages"], sort=False)
    figure, axes = plt.subplots(2, 2, figsize=(10.5, 5.6), sharey=True)
    for ax, ((kind, which), panel) in zip(axes.flat, panels, strict=True):
        draw_panel(ax, panel)
        among = "among the 8,000 examples" if which == "seen" else "never seen"
        ax.set_title(f"{TITLES[kind]}, {among}", loc="left", weight="bold")
        ax.set_xlabel("wrong entries of 64" if kind == "subspace" else "noise in each entry")
    figure.supylabel(f"cues recalled to within 1%, of {CUES}, with 95% interval", fontsize=9)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    save(figure, "hopfield")
