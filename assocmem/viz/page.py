"""Packs a trace, the viewer's script and its styles into one HTML file."""

from __future__ import annotations

import base64
import json
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from .story import Story, peak, spread_rows

_MOST_VALUES, _MOST_ROWS = 600_000, 1000
# Past this many weights, they are stored to three digits in place of seven.
_MANY_WEIGHTS = 100_000


def page(story: Story) -> str:
    assets = files(__package__) / "viewer"
    html, style, script = (
        (assets / f"viewer.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    # With "<" escaped, no label can end the element that holds the data.
    data = json.dumps(_data(story), allow_nan=False).replace("<", "\\u003c")
    return Template(html).substitute(style=style, script=script, data=data)


def _packed(values: Any, kind: str = "<f4") -> dict[str, Any] | None:
    if values is None:
        return None
    limit = peak(values)
    shares = np.ascontiguousarray(np.asarray(values) / limit, kind)
    return {
        "peak": limit,
        "bytes": shares.itemsize,
        "base64": base64.b64encode(shares.tobytes()).decode(),
    }


def _data(story: Story) -> dict[str, Any]:
    trace = story.trace
    entries = np.arange(len(trace.cue)) if story.shape else story.entries
    width = len(entries) + sum(
        len(names) * len(story.shown[i]) for i, names in enumerate(trace.layers)
    )
    is_per_edge = trace.edges is not None
    width += 2 * int(np.count_nonzero(story.weights)) * is_per_edge
    rows = spread_rows(len(trace.rounds), int(np.clip(_MOST_VALUES // width, 8, _MOST_ROWS)))
    degrees = trace.graph.constraint_degrees, trace.graph.message_degrees
    layers = [
        {
            "name": story.layer_name(side),
            "nodes": story.nodes(side).tolist(),
            "degrees": degrees[side][story.nodes(side)].tolist(),
            "labels": story.labels(side),
            "sends": trace.sends[side],
            "edgeName": trace.edge_layers[side][0] if is_per_edge else None,
            "onEdges": _packed(story.on_edges(side, rows) if is_per_edge else None),
            "states": {name: _packed(story.state(name, rows)) for name in names},
        }
        for side, names in enumerate(trace.layers)
    ]
    places = np.flatnonzero(story.weights) if trace.graph.is_sparse or is_per_edge else None
    weights = story.weights if places is None else story.weights.flat[places]
    rounds, curves = story.curves
    drawn = story.is_small and story.threshold(0) is not None
    recalled = [trace.recalled(row)[entries] for row in rows] if story.has_signal else None
    return {
        "title": story.title,
        "small": story.is_small,
        "rounds": trace.rounds[rows].tolist(),
        "layers": layers,
        "weights": _packed(weights, "<f2" if weights.size > _MANY_WEIGHTS else "<f4"),
        "weightPlaces": None if places is None else places.tolist(),
        "threshold": _packed([story.threshold(row) for row in rows] if drawn else None),
        "trueError": _packed(story.true_error),
        "shape": story.shape,
        "cue": _packed(trace.cue[entries]),
        "truth": _packed(None if story.truth is None else story.truth[entries]),
        "recalled": _packed(recalled),
        "curveRounds": rounds.tolist(),
        "curves": {name: _packed(np.log10(curve)) for name, curve in curves.items()},
    }
