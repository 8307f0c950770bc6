"""The cue, the recall and the stored message, as signals or as images."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import MaxNLocator

from ..inputs import Floats
from . import style, words
from .diagram import Moment
from .restoration import CORRECTED, WRONG
from .story import Story, value_range

_MARKERS = {"corrected": "o", "wrong": "x", "missing": "|"}


def draw_signal(ax: Axes, cue: Floats, recalled: Floats, truth: Floats | None) -> None:
    """The cue as dots, and over it the recalled message."""
    thin = len(cue) > 300
    ax.plot(cue, ".", color=style.VERMILION, ms=3 if thin else 6, label="cue")
    if truth is not None:
        ax.plot(truth, color=style.GREY, lw=1.6 if thin else 3, alpha=0.6, label="stored")
    ax.plot(recalled, color=style.BLUE, lw=0.6 if thin else 1.2, label="recalled")
    ax.set_xlim(-0.5, len(cue) - 0.5)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    style.tidy(ax, "entry", "value")
    style.legend_above(ax)


def draw_images(
    ax: Axes, images: dict[str, Floats], shape: tuple[int, int], limits: Any = None
) -> dict[str, Any]:
    """Images side by side on one grey scale."""
    low, high = limits or value_range(images.get("stored", images["cue"]))
    greys = colormaps["gray"].with_extremes(bad=style.MARKS["missing"])
    (height, width), pitch = shape, 1.08 * shape[1]
    drawn = {}
    for place, (name, image) in enumerate(images.items()):
        extent = (place * pitch, place * pitch + width, height, 0)
        drawn[name] = ax.imshow(
            image.reshape(shape), greys, vmin=low, vmax=high, extent=extent, interpolation="nearest"
        )
    ax.set(xlim=(0, (len(images) - 1) * pitch + width), yticks=[])
    ax.set_xticks(np.arange(len(images)) * pitch + width / 2, list(images))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.figure.colorbar(drawn["cue"], cax=ax.inset_axes((1.02, 0, 0.025, 1)), label="value")
    return drawn


def add_legend(ax: Axes, names: dict[str, str], marker: str = "") -> None:
    for mark, label in names.items():
        ax.plot([], [], marker or _MARKERS[mark], color=style.MARKS[mark], mew=1.5, label=label)
    if names:
        style.legend_above(ax)


def _moves(story: Story, name: str) -> bool:
    return name not in ("cue", "stored") or len(story.presented) > 0


class Images:
    def __init__(self, ax: Axes, story: Story) -> None:
        assert story.shape
        self.story, names = story, words.mark_names(story)
        shown = ["cue", "recall", *["stored"] * story.has_truth, *["entries"] * bool(names)]
        blank = dict.fromkeys(shown, np.zeros(story.size))
        self.images = draw_images(ax, blank, story.shape, story.value_range)
        if names:
            colours = ListedColormap([style.FAINT, style.MARKS["corrected"], style.MARKS["wrong"]])
            self.images["entries"].set(cmap=colours, clim=(0, 2))
        add_legend(ax, names, "s")

    def show(self, moment: Moment) -> list[Artist]:
        row = moment.row_of(3)
        entries, recalled = self.story.restoration(row), self.story.recalled(row)
        now: dict[str, Any] = {"cue": entries.cue, "recall": recalled, "stored": entries.truth}
        now["entries"] = entries.marks(recalled)
        for name, image in self.images.items():
            image.set_data(now[name].reshape(self.story.shape))
        return [image for name, image in self.images.items() if _moves(self.story, name)]


class Signals:
    """A strip for each, on the same scale. A value off the scale is drawn at its edge."""

    def __init__(self, ax: Axes, story: Story) -> None:
        self.story, size = story, story.size
        names, self.strips = ["cue", "recall", *["stored"] * story.has_truth], {}
        low, high = story.value_range
        self.limits = low - 0.06 * (high - low), high + 0.06 * (high - low)
        dot = 5 if size <= 300 else 3 if size <= 5000 else 1.5
        for place, name in enumerate(names):
            share = 1 / len(names)
            strip = ax.inset_axes((0, 1 - (place + 1) * share, 1, 0.9 * share))
            strip.set(
                xlim=(-0.5, size - 0.5),
                ylim=(low - 0.15 * (high - low), high + 0.15 * (high - low)),
            )
            strip.set_xticks([])
            strip.yaxis.set_major_locator(MaxNLocator(2))
            strip.yaxis.set_major_formatter("{x:.4g}")
            strip.tick_params(labelsize=8)
            style.tidy(strip, "", name)
            colour = style.BLUE if name == "recall" else "#666666"
            (line,) = strip.plot([], [], ".-" if size <= 100 else "-", c=colour, lw=0.8, ms=3)
            marks = {
                mark: strip.plot([], [], marker, color=style.MARKS[mark], ms=dot, mew=dot / 3.5)[0]
                for mark, marker in _MARKERS.items()
            }
            self.strips[name] = line, marks
        ax.set(xlim=(-0.5, size - 0.5), yticks=[], xlabel=words.entry_axis(story))
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        ax.spines[:].set_visible(False)
        add_legend(ax, words.mark_names(story))

    def show(self, moment: Moment) -> list[Artist]:
        row = moment.row_of(3)
        entries, recalled = self.story.restoration(row), self.story.recalled(row)
        marks = entries.marks(recalled)
        now: dict[str, Any] = {
            "cue": (entries.cue, {"wrong": entries.damaged, "missing": entries.missing}),
            "recall": (recalled, {"corrected": marks == CORRECTED, "wrong": marks == WRONG}),
            "stored": (entries.truth, {}),
        }
        artists: list[Artist] = []
        for name, (line, dots) in self.strips.items():
            values, marked = self.story.as_drawn(now[name][0]).clip(*self.limits), now[name][1]
            line.set_data(*_envelope(values))
            for mark, where in marked.items():
                at = np.flatnonzero(where)
                dots[mark].set_data(
                    at, 0 * at + self.limits[0] if mark == "missing" else values[at]
                )
            artists += [line, *dots.values()] * _moves(self.story, name)
        return artists


def _envelope(values: Floats, most: int = 1000) -> tuple[Any, Floats]:
    """A line through the extremes of `most` groups, which looks the same and draws faster."""
    if len(values) <= 2 * most:
        return np.arange(len(values)), values
    starts = np.arange(most) * len(values) // most
    ends = [pick.reduceat(values, starts) for pick in (np.fmin, np.fmax)]
    return np.repeat(starts, 2), np.ravel(ends, "F")
