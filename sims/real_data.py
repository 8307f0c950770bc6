"""Recall of held-out spectra and digits, a tenth of whose entries were replaced."""

import matplotlib.pyplot as plt
import numpy as np
from chemotools.datasets import load_fermentation_test

import assocmem as am

from ._figures import measured, save
from ._real_data import RANKS, load, split


def measure():
    for name, given in RANKS.items():
        rows = load(name)
        for seed in range(5):
            data = split(rows, seed)
            for rank in (given, None):
                memory = am.learn(data.examples, rank)
                result = memory.recall(data.cues)
                yield {
                    "data": name,
                    "rank_given": rank is not None,
                    "split": seed,
                    "rank": memory.rank,
                    "cue_error": data.error(data.cues),
                    "error": data.error(result.message),
                    "ok": result.ok.mean(),
                }


def draw_spectrum(axes) -> None:
    """The fingerprint region of a held-out spectrum, with spikes and a dropped band."""
    wavenumbers = load_fermentation_test()[0].columns.to_numpy(float)
    data, rng = split(load("spectra"), 0), np.random.default_rng(0)
    stored = data.stored[0]
    spikes = (rng.random(len(stored)) < 0.03) * rng.uniform(0.03, 0.12, len(stored))
    cue = np.where(abs(wavenumbers - 1060) < 50, np.nan, stored + spikes)
    result = am.learn(data.examples).recall(cue)
    shown = (wavenumbers > 950) & (wavenumbers < 1570)
    at, message, std = wavenumbers[shown], result.message[shown], result.std[shown]
    axes[0].plot(at, cue[shown], color="tab:red", lw=0.9, label="cue")
    axes[1].plot(at, stored[shown], color="0.7", lw=3, label="as measured")
    axes[1].plot(at, message, color="tab:blue", lw=0.9, label="recalled")
    band = message - 2 * std, message + 2 * std
    axes[1].fill_between(at, *band, where=np.isnan(cue[shown]), alpha=0.3, label="twice std")
    for ax in axes:
        ax.set(xlim=(at.max(), at.min()), ylim=axes[0].get_ylim(), ylabel="Absorbance")
        ax.legend(loc="upper left", ncols=3)
    axes[0].set_title("A fermentation spectrum (chemotools), with spikes and a dropped band")
    axes[1].set_xlabel("Wavenumber (cm$^{-1}$)")


if __name__ == "__main__":
    table = measured("real_data", measure).drop(columns="split")
    print(table.groupby(["data", "rank_given"]).agg(["min", "max"]).to_string())
    figure, axes = plt.subplots(2, 2, figsize=(11, 5), width_ratios=(1.5, 1))
    draw_spectrum(axes[:, 0])
    data = split(load("digits"), 0)
    recalled = am.learn(data.examples).recall(data.cues[:2]).message
    for row, ax in enumerate(axes[:, 1]):
        am.plot.before_after(data.cues[row], recalled[row], data.stored[row], (28, 28), ax)
    save(figure, "real_data")
