"""Colours that colour-blind readers can tell apart, and the scales that use them."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize, SymLogNorm, to_rgb
from matplotlib.transforms import ScaledTranslation

# Okabe and Ito's palette.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#E69F00",
    "#CC79A7",
    "#56B4E9",
)
SERIES = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, "black")
INK, GREY, FAINT = "#222222", "#999999", "#e3e3e3"
MARKS = {"corrected": GREEN, "wrong": VERMILION, "missing": ORANGE}
TONES = {"good": GREEN, "bad": VERMILION, "open": INK}
SPIKES = (BLUE, VERMILION)  # -1 and +1
EVENTS: dict[str, Any] = {"stage": (GREY, ":"), "new cue": (ORANGE, "-."), "lesion": (INK, "--")}
FAILURE = LinearSegmentedColormap.from_list("failure", [SKY, "#F0E442", VERMILION])
_RAMPS = (("gray", 36), ("PuOr_r", 79), ("RdBu_r", 81))


def scale(name: str, limit: float) -> Any:
    """A residual falls by orders of magnitude, so its scale is logarithmic away from zero."""
    if name == "residual":
        return ScalarMappable(SymLogNorm(limit / 100, 0.5, vmin=-limit, vmax=limit), "PuOr_r")
    return ScalarMappable(Normalize(-limit, limit), "RdBu_r")


def palette() -> bytes:
    """256 colours for a GIF: greys, both scales, and each line colour fading to white."""
    ramps = [colormaps[name](np.linspace(0, 1, count))[:, :3] for name, count in _RAMPS]
    ramps += [np.linspace(to_rgb(colour), (1, 1, 1), 10, endpoint=False) for colour in SERIES[:6]]
    return bytes(np.rint(255 * np.concatenate(ramps)).astype(np.uint8))


def colour_bar(ax: Axes, colours: Any, name: str, bottom: float, height: float) -> None:
    limit = colours.norm.vmax or 1.0
    shares = (-1, -0.1, 0, 0.1, 1) if name == "residual" else (-1, 0, 1)
    beside = ax.inset_axes((1.02, bottom, 0.025, height))
    bar = ax.figure.colorbar(colours, beside, ticks=[limit * s for s in shares], format="%.2g")
    bar.set_label(name)
    bar.minorticks_off()
    bar.ax.tick_params(labelsize=8)


def axes(ax: Axes | None, size: tuple[float, float] = (7, 3.6)) -> Axes:
    """The user's axes, or those of a new figure."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=size, layout="constrained")[1]
    return ax


def tidy(ax: Axes, xlabel: str, ylabel: str) -> None:
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)


def legend_above(ax: Axes, columns: int = 4, lift: float = 0) -> None:
    """Outside the axes, where it can cover no data, and `lift` points higher."""
    above = ax.transAxes + ScaledTranslation(0, lift / 72, ax.figure.dpi_scale_trans)
    legend = ax.legend(
        loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, frameon=False, fontsize=9,
        borderaxespad=0.1, columnspacing=1.2, handlelength=1.5, bbox_transform=above,
    )  # fmt: skip
    for text in legend.get_texts():
        text.set_parse_math(False)
