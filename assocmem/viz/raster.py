"""One state of every node, with time running from left to right."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Rectangle
from matplotlib.ticker import FuncFormatter, MaxNLocator

from ..inputs import Floats, Ints
from . import style
from .diagram import Moment
from .stage import Stage
from .story import Story


def stage_with(story: Story, name: str) -> Stage:
    """The last one that has this state. A raster has the nodes of that stage."""
    return next(stage for stage in story.stages[::-1] if name in stage.trace.states)


def _runs(story: Story, name: str) -> Iterator[tuple[Ints, Floats]]:
    """The rounds and values of each stage that has this state on the raster's nodes."""
    width = stage_with(story, name).trace[name].shape[1:]
    for (stage, rows), first in zip(
        story.by_stage(story.timeline), story.first_rounds, strict=True
    ):
        if len(rows) and name in stage.trace.states and stage.trace[name].shape[1:] == width:
            yield first + stage.trace.rounds[rows], stage.trace[name][rows[0] :]


def extremes(story: Story, name: str, width: int, height: int) -> tuple[Floats, Floats]:
    """The least and the largest value in each of up to height x width cells, even in time.

    Every recorded value counts in some cell. A cell with none has NaN.
    """
    count, span = stage_with(story, name).trace[name].shape[1], int(story.rounds[-1]) + 1
    stride = int(np.diff(story.rounds).max(initial=1))
    width, height = min(width, -(-span // max(stride, 1))), min(height, count)
    low, high = np.full((2, width, height), np.nan)
    groups = -(-np.arange(height) * count // height)
    for rounds, values in _runs(story, name):
        columns, starts = np.unique(rounds * width // span, return_index=True)
        for column, part in zip(columns, np.split(values, starts[1:]), strict=True):
            for cells, pick in ((low, np.fmin), (high, np.fmax)):
                cells[column] = pick(cells[column], pick.reduceat(pick.reduce(part), groups))
    return low.T, high.T


def draw_raster(ax: Axes, story: Story, name: str) -> None:
    stage = stage_with(story, name)
    side, last = stage.side_of(name), int(story.rounds[-1])
    nodes, stride = stage.nodes[side], int(np.diff(story.rounds).max(initial=1))
    notes = [f"one in {stride:,} was recorded"] * (stride > 1)
    if name in stage.spiking:
        _draw_spikes(ax, story, name, len(nodes))
    else:
        # Fewer cells than pixels, so that drawing them skips none.
        width, height = (max(int(0.6 * pixels), 1) for pixels in ax.bbox.size)
        low, high = extremes(story, name, width, height)
        notes += ["white: a stage without this state"] * (
            len(list(_runs(story, name))) < len(story.stages) and bool(np.isnan(low).any())
        )
        if len(low) < len(nodes):
            notes.append(f"a row shows the largest of {-(-len(nodes) // len(low)):,} nodes")
        colours = style.scale(name, story.limit(stage, name))
        ax.imshow(
            np.where(-low > high, low, high),
            colours.cmap,
            colours.norm,
            aspect="auto",
            interpolation="nearest",
            origin="lower",
            extent=(-0.5, last + 0.5, -0.5, len(nodes) - 0.5),
        )
        style.colour_bar(ax, colours, name, 0, 1)
    if stage.trace.died is not None and np.any((died := stage.trace.died[side][nodes]) >= 0):
        places = np.flatnonzero(died >= 0)
        thickness = np.clip(0.4 * ax.bbox.height * 72 / ax.figure.dpi / len(nodes), 0.02, 3)
        ax.hlines(places, died[places], last + 0.5, style.INK, lw=thickness, label="dead")
    if ax.get_legend_handles_labels()[0]:
        style.legend_above(ax)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    ax.yaxis.set_major_formatter(
        FuncFormatter(lambda at, _: f"{nodes[int(at)]:,}" if 0 <= at < len(nodes) else "")
    )
    ax.set(
        xlim=(-0.5, last + 0.5),
        ylim=(-0.5, len(nodes) - 0.5),
        xlabel="round (" + ";\n".join(notes) + ")" if notes else "round",
        ylabel=stage.layer_name(side).replace(" (", "\n("),
    )


def _draw_spikes(ax: Axes, story: Story, name: str, count: int) -> None:
    found = []
    for rounds, values in _runs(story, name):
        rows, nodes = np.nonzero(values)
        found.append((rounds[rows], nodes, values[rows, nodes]))
    times, nodes, signs = map(np.concatenate, zip(*found, strict=True))
    height = np.clip(0.7 * ax.bbox.height * 72 / ax.figure.dpi / count, 3, 9)
    colours = ListedColormap(style.SPIKES)
    looks: dict[str, Any] = {"marker": "|", "linewidths": 0.7, "rasterized": len(times) > 20_000}
    ax.scatter(times, nodes, height**2, signs, cmap=colours, vmin=-1, vmax=1, **looks)
    for sign, colour in zip((1, -1), style.SPIKES[::-1], strict=True):
        label = f"{np.count_nonzero(signs == sign):,} spikes of {sign:+}"
        ax.plot([], [], "|", color=colour, mew=1.5, label=label)


class Raster:
    """In a film, it is uncovered as the rounds pass."""

    def __init__(self, ax: Axes, story: Story, name: str) -> None:
        draw_raster(ax, story, name)
        self.story, self.frame = story, list(ax.spines.values())
        self.cover = Rectangle((0, 0), story.rounds[-1] + 1, 1, color="white", lw=0, zorder=2.4)
        self.cover.set_transform(ax.get_xaxis_transform())
        ax.add_artist(self.cover)

    def show(self, moment: Moment) -> list[Artist]:
        self.cover.set_x(self.story.rounds[moment.row] + 0.5)
        return [self.cover, *self.frame]
