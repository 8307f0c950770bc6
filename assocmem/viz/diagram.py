"""The graph in two layers, as in the paper's Figure 3, and the potentials below it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba

from ..inputs import Floats
from . import style
from .stage import MOST_DRAWN, SHOWN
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
            f"{f'the {_MOST_EDGES:,} strongest ' if cut else ''}edges\n"
            "(wide: strong; dashed: negative)",
            fontsize=8,
        )

    def along(self, height: float) -> Floats:
        """(edges, 2): the point of each edge at that height above the message nodes."""
        tops, bottoms = (x[ends] for x, ends in zip(self.x, self.ends, strict=True))
        return np.column_stack([bottoms + height * (tops - bottoms), np.full(len(tops), height)])


def _draw_nodes(ax: Axes, x: Floats, side: int) -> Any:
    """Squares or circles while they fit, and then a strip with a slice for each node."""
    if len(x) <= SMALL:
        size, marker = min(230 / len(x), 17) ** 2, "so"[side]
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
    """The layers of the stage that has `row`, coloured by state, with messages on their way."""

    def __init__(self, ax: Axes, story: Story, row: int, in_flight: bool = True) -> None:
        self.story, self.stage = story, (stage := story.at(row)[0])
        names = [stage.layer_name(side, len(stage.drawn[side])) for side in range(2)]
        self.layers = Layers(ax, stage.weights[1], [stage.labels(0), stage.labels(1)], names)
        self.colours = [style.scale(name, story.limit(stage, name)) for name in SHOWN]
        for name, colours, bottom in zip(SHOWN, self.colours, (0.58, 0.02), strict=True):
            style.colour_bar(ax, colours, name, bottom, 0.4)
        self.dots = ax.scatter([], [], color=style.GREEN, linewidths=0, zorder=2)
        self.lost = ax.scatter([], [], 25, style.VERMILION, marker="x", zorder=2)
        self.dead = ax.scatter([], [], 20, "white", marker="x", zorder=4)
        if in_flight:
            ax.plot([], [], "o", color=style.GREEN, label="message, by size")
        if stage.loses:
            ax.plot([], [], "x", color=style.VERMILION, mew=1.5, label="lost message")
        if stage.trace.died is not None:
            ax.plot([], [], "s", color=style.INK, label="dead node")
        if ax.get_legend_handles_labels()[0]:
            style.legend_above(ax, lift=30)

    @np.errstate(over="ignore", invalid="ignore")  # a run that blew up may hold infinity
    def show(self, moment: Moment) -> list[Artist]:
        story, layers = self.story, self.layers
        dead = []
        for side, step in enumerate((1, 3)):
            stage, row = story.at(moment.row_of(step))
            values = stage.trace[SHOWN[side]][row, :MOST_DRAWN]
            colours = self.colours[side].to_rgba(values)
            is_dead = stage.dead(side, story.at(moment.row)[1])[:MOST_DRAWN]
            colours[is_dead] = to_rgba(style.INK)
            dead += [(x, 1 - side) for x in layers.x[side][is_dead & (len(values) <= SMALL)]]
            layers.nodes[side].set_facecolor(colours)
        crosses, dots = [np.zeros((0, 2))], np.zeros((0, 2))
        # Step 1 takes up what was sent in the round before.
        for side, row in {1: [(1, -1)], 2: [(0, 0)], 3: [(0, 0), (1, 0)]}[moment.step]:
            sent, lost = self._on_edges(side, moment.row + row)
            if moment.travelled > 1 / 3:
                crosses.append(layers.along(1 / 3 if side else 2 / 3)[lost & (sent != 0)])
                sent = np.where(lost, 0, sent)
            if moment.travelled < 1:
                dots = layers.along(moment.travelled if side else 1 - moment.travelled)
                self.dots.set_sizes(70 * np.sqrt(np.abs(sent) / self._largest(side, sent)))
        self.dots.set_offsets(dots)
        self.lost.set_offsets(np.concatenate(crosses))
        self.dead.set_offsets(np.reshape(dead, (-1, 2)))
        return [self.dots, self.lost, *layers.nodes, self.dead]

    def _on_edges(self, side: int, row: int) -> tuple[Floats, Any]:
        """What reaches the end of each edge, sent `delay` rounds ago, and where it is lost."""
        stage, own = self.story.at(row)
        rounds = stage.trace.rounds
        sent_in = int(np.searchsorted(rounds, rounds[own] - stage.delay))
        sent = self.story.carried(side, row - own + sent_in)
        return np.nan_to_num(sent[self.layers.ends]), stage.lost(side, own)[self.layers.ends]

    def _largest(self, side: int, sent: Floats) -> float:
        stage = self.stage
        if stage.is_per_edge:
            return peak(self.story.limit(stage, stage.trace.edge_layers[side][0]), sent)
        return peak(self.story.limit(stage, stage.trace.sends[side]) * stage.weights[side], sent)


class Potentials:
    """Each message node's potential against its threshold, and the estimate that results."""

    def __init__(self, ax: Axes, story: Story, row: int) -> None:
        stage = story.at(row)[0]
        self.story, self.x = story, _places(len(stage.nodes[1]))
        half, zeros = 0.5 / len(self.x), 0 * self.x
        self.band: Any = None
        if stage.threshold(0) is not None:
            edges = np.append(self.x - half, 1)
            self.band = ax.stairs(zeros, edges, fill=True, color=style.FAINT, label="threshold")
        self.bars: Any = []
        if "potential" in stage.trace.layers[1]:
            self.bars = ax.bar(self.x, zeros, 0.9 * half, color=style.SKY, label="potential")
        (self.estimates,) = ax.plot(self.x, zeros, "o", color=style.INK, ms=4, label="estimate")
        errors = [story.true_error(last) for last in story.last_rows]
        self.rings: Any = []
        if errors[0] is not None:
            looks: dict[str, Any] = {"mfc": "none", "ms": 9, "color": style.VERMILION}
            self.rings = ax.plot(self.x, zeros, "o", label="true error", **looks)
        sizes = [error for error in errors if error is not None]
        self.limit = 1.1 * peak(story.limit(stage, "potential", "estimate"), *sizes)
        ax.set(xlim=(0, 1), ylim=(-1.1 * self.limit, 1.1 * self.limit))
        label_nodes(ax, self.x, stage.labels(1))
        style.tidy(ax, stage.layer_name(1), "value")
        style.legend_above(ax)

    def _state(self, name: str, row: int) -> Floats:
        stage, own = self.story.at(row)
        return np.asarray(stage.trace[name][own].clip(-self.limit, self.limit))

    def show(self, moment: Moment) -> list[Artist]:
        if self.bars:
            for bar, height in zip(
                self.bars, self._state("potential", moment.row_of(2)), strict=True
            ):
                bar.set_height(height)
        self.estimates.set_ydata(self._state("estimate", moment.row_of(3)))
        for rings in self.rings:
            rings.set_ydata(self.story.true_error(moment.row))
        artists = [*self.bars, *self.rings, self.estimates]
        stage, own = self.story.at(moment.row)
        if (level := stage.threshold(own)) is None:
            return artists
        level = np.minimum(level, 2 * self.limit)
        self.band.set_data(level, baseline=-level)
        return [self.band, *artists]
