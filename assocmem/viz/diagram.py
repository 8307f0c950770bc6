"""The graph in two layers, as in the paper's Figure 3, and the potentials below it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection

from ..inputs import Floats, Ints
from . import style
from .story import SMALL, Story, peak

_MOST_EDGES = 1600


class Moment(NamedTuple):
    """A time within a round: its `step`, from 1 to 3, and how far the messages have travelled."""

    row: int
    step: int = 3
    travelled: float = 1.0

    def row_of(self, step: int) -> int:
        """The row of the trace that holds what `step` last computed."""
        done = (self.step, self.travelled) >= (step, 1.0)
        return self.row if done else max(self.row - 1, 0)


def _places(count: int) -> Floats:
    return (np.arange(count) + 0.5) / count


def _short(label: str) -> str:
    return label if len(label) <= 9 else label[:8] + "…"


class Layers:
    """Nodes and edges. Line width shows a weight's size, and dashes that it is negative."""

    def __init__(
        self, ax: Axes, weights: Floats, labels: list[list[str]], names: list[str]
    ) -> None:
        m, n = weights.shape
        self.x = [0.08 + 0.84 * _places(m), _places(n)]
        strongest = np.argsort(-np.abs(weights), axis=None)[
            : min(np.count_nonzero(weights), _MOST_EDGES)
        ]
        self.ends = np.unravel_index(strongest, weights.shape)
        self.weights = weights[self.ends]
        tops, bottoms = self.x[0][self.ends[0]], self.x[1][self.ends[1]]
        lines = LineCollection(
            [[(a, 0), (b, 1)] for a, b in zip(bottoms, tops, strict=True)],
            linewidths=0.2 + 1.2 * np.abs(self.weights) / peak(weights),
            linestyles=["solid" if w > 0 else "dashed" for w in self.weights],
            colors=style.GREY,
            alpha=float(min(7 / np.sqrt(len(strongest) + 1), 0.8)),
        )
        ax.add_collection(lines)
        self.nodes = [_draw_nodes(ax, x, side) for side, x in enumerate(self.x)]
        ax.set(xlim=(0, 1), ylim=(-0.09, 1.09), yticks=[])
        ax.spines[:].set_visible(False)
        top = ax.secondary_xaxis("top")
        top.spines[:].set_visible(False)
        for axis, x, texts, name in zip((top, ax), self.x, labels, names, strict=True):
            label_nodes(axis, x, texts)
            axis.set_xlabel(name)
        cut = np.count_nonzero(weights) > _MOST_EDGES
        ax.set_ylabel(
            f"{f'the {_MOST_EDGES:,} strongest ' if cut else ''}edges\n(dashed: negative)",
            fontsize=9,
        )


def _draw_nodes(ax: Axes, x: Floats, side: int) -> Any:
    """Squares or circles while they fit, and then a strip with a slice for each node."""
    if len(x) <= SMALL:
        size, marker = min(270 / len(x), 19) ** 2, "so"[side]
        heights = np.full(len(x), 1 - side)
        return ax.scatter(
            x, heights, size, "white", marker=marker, edgecolors=style.INK, linewidths=0.8, zorder=3
        )
    half, (low, high) = (x[1] - x[0]) / 2, (-0.08, 0) if side else (1, 1.08)
    slices = [[(a - half, low), (a + half, low), (a + half, high), (a - half, high)] for a in x]
    strip = PolyCollection(slices, facecolors=[style.FAINT, style.GREY], linewidths=0, zorder=3)
    return ax.add_collection(strip)


def label_nodes(ax: Any, places: Floats, labels: list[str]) -> None:
    every = 1 if len(labels) <= SMALL else len(labels) // 10
    texts = [_short(label) for label in labels[::every]]
    crowded = len(texts) * (1 + max(map(len, texts))) > 75
    ax.set_xticks(places[::every], texts, fontsize=8, rotation=90 * crowded, parse_math=False)
    ax.tick_params(length=0)


class Diagram:
    """The layers, coloured by the trace, with the messages on their way."""

    def __init__(self, ax: Axes, story: Story, rows: Ints) -> None:
        self.story = story
        names = [story.layer_name(side) for side in range(2)]
        self.layers = Layers(ax, story.weights, [story.labels(0), story.labels(1)], names)
        self.colours = []
        for name, bottom in (("residual", 0.56), ("estimate", 0.02)):
            self.colours.append(style.scale(name, peak(story.state(name, rows))))
            style.colour_bar(
                ax, self.colours[-1], name, cax=ax.inset_axes((1.02, bottom, 0.02, 0.42))
            )
        self.largest = [peak(*(story.carried(side, row) for row in rows)) for side in range(2)]
        self.dots = ax.scatter([], [], color=style.GREEN, linewidths=0, zorder=2)

    def show(self, moment: Moment) -> list[Artist]:
        story, layers = self.story, self.layers
        for side, (name, step) in enumerate((("residual", 1), ("estimate", 3))):
            values = story.state(name, moment.row_of(step))
            layers.nodes[side].set_facecolor(self.colours[side].to_rgba(values))
        self.dots.set_visible(moment.travelled < 1)
        if moment.travelled < 1:
            side = int(moment.step == 1)
            sent = story.carried(side, moment.row - side)[layers.ends]
            height = moment.travelled if side else 1 - moment.travelled
            tops, bottoms = (x[ends] for x, ends in zip(layers.x, layers.ends, strict=True))
            places = np.column_stack(
                [bottoms + height * (tops - bottoms), np.full(len(sent), height)]
            )
            self.dots.set_offsets(places)
            self.dots.set_sizes(70 * np.sqrt(np.abs(sent) / self.largest[side]))
        return [self.dots, *layers.nodes]


class Potentials:
    """Each message node's potential against its threshold, and the estimate that results."""

    def __init__(self, ax: Axes, story: Story, rows: Ints) -> None:
        self.story, self.x = story, _places(len(story.shown[1]))
        half = 0.5 / len(self.x)
        self.band: Any = None
        if story.threshold(0) is not None:
            edges = np.append(self.x - half, 1)
            self.band = ax.stairs(
                0 * self.x, edges, fill=True, color=style.FAINT, label="threshold"
            )
        self.bars: Any = []
        if story.has_potential:
            self.bars = ax.bar(self.x, 0 * self.x, 0.9 * half, color=style.SKY, label="potential")
        (self.estimates,) = ax.plot(
            self.x, 0 * self.x, "o", color=style.INK, ms=4, label="estimate"
        )
        self.marks = []
        sizes = [
            story.state(name, rows) for name in ("potential", "estimate") if name in story.trace
        ]
        if story.true_error is not None:
            sizes.append(story.true_error)
            self.marks = ax.plot(
                self.x,
                story.true_error,
                "o",
                mfc="none",
                ms=9,
                color=style.VERMILION,
                label="true error",
            )
        ax.set(xlim=(0, 1), ylim=(-1.2 * peak(*sizes), 1.2 * peak(*sizes)))
        label_nodes(ax, self.x, story.labels(1))
        style.tidy(ax, story.layer_name(1), "value")
        style.legend_above(ax)

    def show(self, moment: Moment) -> list[Artist]:
        story = self.story
        if self.bars:
            for bar, height in zip(
                self.bars, story.state("potential", moment.row_of(2)), strict=True
            ):
                bar.set_height(height)
        self.estimates.set_ydata(story.state("estimate", moment.row_of(3)))
        artists = [*self.bars, *self.marks, self.estimates]
        if self.band is None or (level := story.threshold(moment.row)) is None:
            return artists
        self.band.set_data(level, baseline=-level)
        return [self.band, *artists]
