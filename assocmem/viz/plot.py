"""Still pictures. Each takes matplotlib axes, or makes them, and returns them."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..errors import InputError
from ..graph import Graph
from ..inputs import one_of, real_array
from . import style
from .diagram import Diagram, Layers, Moment
from .panels import Raster, draw_images, draw_signal, round_axis
from .story import Story, image_shape, spread_rows

_MOST_NODES = 2000


def graph(source: Any, round: int | None = None, ax: Axes | None = None) -> Axes:
    """The two layers of a graph or memory; of a trace or run, coloured as at `round` or last."""
    ax = style.axes(ax)
    if hasattr(source, "trace") or hasattr(source, "states"):
        story = Story(source)
        rounds = story.trace.rounds
        if round is not None and round not in rounds:
            raise InputError(f"round must be a recorded one, from 0 to {rounds[-1]}, got {round}")
        row = len(rounds) - 1 if round is None else int(np.searchsorted(rounds, round))
        Diagram(ax, story, spread_rows(len(rounds), 200)).show(Moment(row))
        return ax
    B = source.graph if hasattr(source, "recall") else Graph.of(source)
    block = B.operator.block(*(np.arange(min(count, _MOST_NODES)) for count in B.shape))
    labels, names = [], []
    layers = zip(
        ("constraint", "message"), (B.constraint_labels, B.message_labels), B.shape, strict=True
    )
    for layer, given, count in layers:
        labels.append([str(label) for label in (given or range(count))[:_MOST_NODES]])
        names.append(
            f"{layer} node"
            + (f" (first {_MOST_NODES:,} of {count:,})" if count > _MOST_NODES else "")
        )
    Layers(ax, block, labels, names)
    return ax


def convergence(runs: Any, truth: Any = None, ax: Axes | None = None) -> Axes:
    """The residual, or with `truth` the error, of a run, a list of runs or a dict of named runs."""
    ax = style.axes(ax)
    if not isinstance(runs, Mapping):
        runs = dict(enumerate(runs if isinstance(runs, list | tuple) else [runs]))
    shown, last = "residual" if truth is None else "error", 1
    looks = zip(cycle(style.SERIES), cycle(("-", "--", "-.")))
    for (name, run), (colour, dashes) in zip(runs.items(), looks, strict=False):
        story = Story(run, truth)
        rounds, curves = story.curves
        label = story.trace.protocol if isinstance(name, int) else str(name)
        ax.semilogy(rounds, curves[shown], dashes, color=colour, label=label)
        last = max(last, int(rounds[-1]))
    round_axis(ax, last)
    style.tidy(ax, "round", f"{shown}, relative to the start")
    style.legend_above(ax, 5)
    return ax


def raster(source: Any, state: str = "estimate", ax: Axes | None = None) -> Axes:
    """One state of every node at every round."""
    story = Story(source)
    one_of("state", state, [name for layer in story.trace.layers for name in layer])
    ax = style.axes(ax)
    Raster(ax, story, state)
    return ax


def before_after(
    cue: Any, recalled: Any, truth: Any = None, shape: Any = None, ax: Axes | None = None
) -> Axes:
    """A cue and the message recalled from it (an array or a result); images, given a `shape`."""
    given = {"cue": cue, "recalled": getattr(recalled, "message", recalled), "stored": truth}
    rows = {
        name: real_array(name, v, dims=(1,), missing=True)
        for name, v in given.items()
        if v is not None
    }
    if len({len(row) for row in rows.values()}) > 1:
        raise InputError(
            f"the messages must be equally long, got {[len(row) for row in rows.values()]}"
        )
    size = image_shape(shape, len(rows["cue"]))
    ax = style.axes(ax, (7, 2.8))
    if size:
        draw_images(ax, rows, size)
    else:
        draw_signal(ax, rows["cue"], rows["recalled"], rows.get("stored"), len(rows["cue"]))
    return ax


def sweep(result: Any, x: str | None = None, ax: Axes | None = None) -> Axes:
    """Failure rates with their 95% intervals against `x`, a line for each other varied setting."""
    ax = style.axes(ax, (7, 4))
    x = x or ("k" if "k" in result.varied else result.varied[-1])
    one_of("x", x, result.rows[0])
    lines: dict[str, list[Any]] = {}
    for row in result.rows:
        label = ", ".join(f"{name}={row[name]}" for name in result.varied if name != x)
        lines.setdefault(label.replace("protocol=", "") or row["protocol"], []).append(row)
    numeric = all(isinstance(row[x], int | float) for row in result.rows)
    for (label, rows), colour, marker in zip(lines.items(), cycle(style.SERIES), cycle("os^Dv")):
        rows = sorted(rows, key=lambda row: row[x]) if numeric else rows
        at: Any = [row[x] if numeric else str(row[x]) for row in rows]
        ax.plot(
            at,
            [row["failure_rate"] for row in rows],
            color=colour,
            marker=marker,
            ms=4,
            label=label,
        )
        ax.fill_between(
            at,
            [row["low"] for row in rows],
            [row["high"] for row in rows],
            color=colour,
            alpha=0.15,
            lw=0,
        )
    ax.set_ylim(-0.03, 1.03)
    style.tidy(ax, "wrong entries, k" if x == "k" else x, "failure rate, with 95% interval")
    style.legend_above(ax, max(1, 70 // (6 + max(map(len, lines)))))
    return ax
