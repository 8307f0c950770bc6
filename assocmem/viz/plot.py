"""Still pictures. Each takes matplotlib axes, or makes them, and returns them."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..cues import labels_of
from ..errors import InputError
from ..graph import Graph
from ..inputs import one_of, real_array
from . import style, words
from .diagram import Diagram, Layers, Moment
from .message import add_legend, draw_images, draw_signal
from .panels import mark_events, round_axis
from .raster import draw_raster
from .stage import LAYERS, MOST_DRAWN, names_of
from .story import Story, image_shape, in_order
from .sweeps import phase, sweep

__all__ = ["before_after", "convergence", "graph", "phase", "raster", "sweep"]


def graph(source: Any, round: int | None = None, ax: Axes | None = None) -> Axes:
    """Draw the two layers of nodes and the edges between them.

    Parameters
    ----------
    source : Graph, memory, matrix, Trace, Run or Result
        With a trace, the nodes are coloured by their states.
    round : int, optional
        A recorded round of the trace. By default, the last.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if hasattr(source, "trace") or hasattr(source, "states"):
        story = Story(source)
        rounds = story.rounds
        if round is not None and round not in rounds:
            raise InputError(f"round must be a recorded one, from 0 to {rounds[-1]}, got {round}")
        row = story.last if round is None else int(np.searchsorted(rounds, round))
        ax = style.axes(ax)
        Diagram(ax, story, row, in_flight=False).show(Moment(row))
        return ax
    B = source.graph if hasattr(source, "recall") else Graph.of(source)
    block = B.operator.block(*(np.arange(min(count, MOST_DRAWN)) for count in B.shape))
    labels, names = [], []
    for side, count in enumerate(B.shape):
        labels.append([str(label) for label in (names_of(B, side) or range(count))[:MOST_DRAWN]])
        cut = f" (first {MOST_DRAWN:,} of {count:,})" if count > MOST_DRAWN else ""
        names.append(f"{LAYERS[side]} node{cut}")
    ax = style.axes(ax)
    Layers(ax, block, labels, names)
    return ax


def convergence(runs: Any, truth: Any = None, ax: Axes | None = None) -> Axes:
    """Plot the residual, or the error, round by round.

    Parameters
    ----------
    runs : Trace, Run or Result, or a list or dict of them
        A dict's keys name the lines.
    truth : array_like, optional
        The stored message. With it, the plot is of the error.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(runs, Mapping):
        runs = dict(enumerate(runs if isinstance(runs, list | tuple) else [runs]))
    stories = {name: Story(run, truth) for name, run in runs.items()}
    if not stories:
        raise InputError("runs must have at least one run, got none")
    ax, shown = style.axes(ax), "residual" if truth is None else "error"
    looks = zip(cycle(style.SERIES), cycle(("-", "--", "-.")))
    for (name, story), (colour, dashes) in zip(stories.items(), looks, strict=False):
        label = words.protocols(story) if isinstance(name, int) else str(name)
        rounds, values = story.rounds[story.curves.rows], story.curves.values[shown]
        ax.semilogy(
            rounds, values, dashes, color=colour, label=label + " (diverged)" * story.diverged
        )
    if len(stories) == 1:
        mark_events(ax, story)
    each = stories.values()
    round_axis(ax, max(int(s.rounds[-1]) for s in each), any(s.is_even for s in each))
    references = " or ".join(dict.fromkeys(s.curves.reference for s in each))
    style.tidy(ax, "round", f"{shown}, relative to {references}")
    style.legend_above(ax, 5)
    return ax


def raster(source: Any, state: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw one state of every node at every recorded round, with time from left to right.

    Each spike gets a tick. Any other state is an image, and where values share a cell of it, the
    largest in size shows.

    Parameters
    ----------
    source : Trace, Run or Result
        Of one cue.
    state : str, optional
        A state of either layer. By default the spikes, or if there are none, "estimate".
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    story = Story(source)
    state = state or [*story.stages[-1].spiking, "estimate"][0]
    states = (name for stage in story.stages for layer in stage.trace.layers for name in layer)
    one_of("state", state, dict.fromkeys(states))
    ax = style.axes(ax)
    draw_raster(ax, story, state)
    return ax


def before_after(
    cue: Any, recalled: Any, truth: Any = None, shape: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw a cue and the message that was recalled from it.

    Parameters
    ----------
    cue : array_like
        NaN marks a missing entry.
    recalled : array_like, Run or Result
        The recalled message.
    truth : array_like, optional
        The stored message. If it and the cue have named entries, they are matched by name.
    shape : (int, int), optional
        Rows and columns, to show the messages as images.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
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
    for name in rows.keys() - {"cue"}:
        rows[name] = in_order(f"the {name} message", given[name], labels_of(cue), rows[name])
    size = image_shape(shape, len(rows["cue"]))
    ax = style.axes(ax, (7, 2.8))
    if size:
        draw_images(ax, rows, size)
        add_legend(ax, {"missing": "missing"} if np.isnan(rows["cue"]).any() else {}, "s")
    else:
        draw_signal(ax, rows["cue"], rows["recalled"], rows.get("stored"))
    return ax
