"""Packs a story, the viewer's script and its styles into one HTML file."""

from __future__ import annotations

import json
import math
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from ..inputs import Ints
from ..losses import DROP, stream_of
from . import words
from .packing import pack_counts, pack_floats
from .raster import extremes
from .restoration import WRONG
from .stage import SHOWN, EdgeList, Stage, names_of
from .story import Story, peak

_SCRIPTS = ("data", "canvas", "message", "network", "course", "inspector", "controls")
# Measured sizes in a page, rounded up: of an edge, of one among many in a dense graph, whose ends
# take no room, and of the script and the styles.
_EDGE_BYTES, _DENSE_EDGE_BYTES, _ASSET_BYTES = 7, 3, 50_000
# Past this many edges, weights have three digits in place of six.
_MANY_EDGES = 100_000
# A browser's longest string has about 500 million letters.
MOST_MEGABYTES = 400


def page(story: Story, megabytes: float) -> str:
    assets = files(__package__) / "viewer"
    html, style = ((assets / f"viewer.{kind}").read_text("utf-8") for kind in ("html", "css"))
    script = "\n".join((assets / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    return Template(html).substitute(
        style=style, script=script, data=_Page(story, megabytes).text()
    )


def _text(data: Any) -> str:
    # With "<" escaped, no label can end the element that holds the data.
    return json.dumps(data, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c")


class _Page:
    """It keeps every node. To fit, it gives up edges past half its size, digits, then rounds."""

    def __init__(self, story: Story, megabytes: float) -> None:
        self.story, self.room = story, 1e6 * megabytes - _ASSET_BYTES
        self.graphs = {stage.key: stage for stage in story.stages}
        self.edge_counts = {
            key: int(stage.forward.message_degrees[stage.nodes[1]].sum())
            for key, stage in self.graphs.items()
        }
        self.edges = {key: stage.edges(self._joined(stage)) for key, stage in self.graphs.items()}

    def _joined(self, stage: Stage) -> Ints:
        """The message nodes whose edges are kept: all, or those with the largest errors."""
        share = self.room / 2 / max(self._edge_bytes(), 1)
        if share >= 1:
            return stage.nodes[1]
        sizes = np.abs(np.nan_to_num(stage.trace["estimate"][-1]))
        if self.story.has_truth and self.story.entry_side:
            sizes[self.story.restoration(self.story.last).damaged] += peak(sizes)
        ranked = stage.nodes[1][np.argsort(-sizes, kind="stable")]
        fits = (
            np.cumsum(stage.forward.message_degrees[ranked]) <= share * self.edge_counts[stage.key]
        )
        return np.sort(ranked[: max(1, np.count_nonzero(fits))])

    def _edge_bytes(self) -> int:
        total = 0
        for key, count in self.edge_counts.items():
            stage = self.graphs[key]
            is_cheap = count > _MANY_EDGES and not (stage.forward.is_sparse or stage.trace.built)
            total += count * (_DENSE_EDGE_BYTES if is_cheap else _EDGE_BYTES)
        return total

    def text(self) -> str:
        story, count, fixed = self.story, len(self.story.timeline), self._fixed()
        used = len(_text(fixed))
        free = self.room - used
        width = max(sum(row[0].size for row in s.trace.states.values()) for s in story.stages)
        most, digits, may_grow = int(free / width / 4), 6, True
        while True:
            rows = story.spread(max(most, 2))
            by_round = self._by_round(rows, digits)
            size = len(_text(by_round))
            fitting = int(len(rows) * free / size)
            if fitting < count and digits == 6:
                digits = 3
            elif size > free and most > 2:
                most, may_grow = int(0.95 * fitting), False
            elif may_grow and len(rows) < count and fitting >= min(1.2 * max(most, 2), count):
                most = fitting
            else:
                break
        left_out = self._left_out(rows, used + count * size / len(rows))
        return _text(fixed | by_round | {"digits": digits, "leftOut": left_out})

    def _left_out(self, rows: Ints, whole: float) -> list[str]:
        story, notes = self.story, []
        if (kept := sum(len(e.ends[0]) for e in self.edges.values())) < sum(
            self.edge_counts.values()
        ):
            whole = max(whole + self._edge_bytes(), 2 * self._edge_bytes())
            notes.append(
                f"{kept:,} of {sum(self.edge_counts.values()):,} edges, those of the message nodes "
                "with the largest errors"
            )
        if len(rows) < len(story.timeline):
            notes.append(f"{len(rows):,} of the {len(story.timeline):,} recorded rounds")
        if notes:
            enough = math.ceil(1.1 * (whole + _ASSET_BYTES) / 1e6)
            way = f"To keep all, pass megabytes={enough} to animate (--megabytes in a shell)."
            if enough > MOST_MEGABYTES:
                way = (
                    f"To keep more, pass up to megabytes={MOST_MEGABYTES} to animate, or record "
                    "fewer nodes with Record(messages=..., constraints=...)."
                )
            notes = [f"To stay small, this page has {', and '.join(notes)}. {way}"]
        if (stride := np.diff(story.rounds).max(initial=1)) > 1:
            notes.append(
                f"One round in {stride:,} was recorded. To keep all, pass Record(stride=1), "
                "with a larger budget if the run is long."
            )
        if not story.trace.has_all_nodes:
            notes.append("Only some nodes were recorded. To keep all, pass record=True.")
        return notes

    def _fixed(self) -> dict[str, Any]:
        story, curves = self.story, self.story.curves
        return {
            "title": words.title(story),
            "hardware": words.hardware(story),
            "ending": words.ending(story)._asdict(),
            "events": [event._asdict() for event in words.events(story)],
            "steps": words.STEPS,
            "even": story.is_even,
            "small": story.is_small,
            "graphs": [_graph(stage, self.edges[key]) for key, stage in self.graphs.items()],
            "message": self._message() if story.has_message else None,
            "notable": _notable(story),
            "curves": {
                "rounds": story.rounds[curves.rows].tolist(),
                "values": {name: pack_floats(np.log10(v)) for name, v in curves.values.items()},
                "reference": curves.reference,
            },
            "spikes": [_spikes(story, name) for name in story.stages[-1].spiking],
        }

    def _message(self) -> dict[str, Any]:
        story, each = self.story, self.story.restorations
        return {
            "side": story.entry_side,
            "size": story.size,
            "shape": story.shape,
            "units": pack_floats(story.units and np.array(story.units)),
            "axis": words.entry_axis(story),
            "range": story.value_range,
            "legend": words.mark_names(story),
            "cues": pack_floats(np.array([entries.cue for entries in each])),
            "damaged": pack_counts([entries.damaged for entries in each]),
            "truths": pack_floats(np.array([e.truth for e in each]) if story.has_truth else None),
        }

    def _by_round(self, rows: Ints, digits: int) -> dict[str, Any]:
        story, moments, recalled, marks = self.story, [], [], []
        for row in rows:
            moment = {
                "stage": story.stage_of[row],
                "round": story.rounds[row],
                "cue": story.cue_of[row],
            }
            moments.append({name: int(value) for name, value in moment.items()})
            if story.has_message:
                recalled.append(story.recalled(row))
                marks.append(story.restoration(row).marks(recalled[-1]))
        return {
            "moments": moments,
            "captions": [words.moment(story, row) for row in rows],
            "tallies": [
                words.tally(story, row, each) for row, each in zip(rows, marks, strict=False)
            ],
            "recalled": pack_floats(np.array(recalled)),
            "marks": pack_counts(marks),
            "stages": [
                self._stage(stage, own, digits) if len(own) else None
                for stage, own in story.by_stage(rows)
            ],
        }

    def _stage(self, stage: Stage, rows: Ints, digits: int) -> dict[str, Any]:
        story, trace, edges = self.story, stage.trace, self.edges[stage.key]
        index, rows = story.stages.index(stage), np.union1d([0], rows)
        layers = [
            {
                "states": {name: pack_floats(trace[name][rows], digits) for name in names},
                "onEdges": {
                    name: pack_floats(stage.on_edges(name, rows, edges), digits)
                    for name in trace.edge_layers[side]
                },
                "sends": trace.edge_layers[side][0] if stage.is_per_edge else trace.sends[side],
                "limit": story.limit(stage, SHOWN[side]),
                "died": None if trace.died is None else pack_counts(trace.died[side][nodes] + 1),
                "lossStreams": _loss_streams(stage, side, rows) if stage.loses else None,
            }
            for side, (names, nodes) in enumerate(zip(trace.layers, stage.nodes, strict=True))
        ]
        has_threshold = story.is_small and stage.threshold(0) is not None
        return {
            "protocol": trace.protocol,
            "graph": list(self.graphs).index(stage.key),
            "firstRound": int(story.first_rounds[index]),
            "rounds": trace.rounds[rows].tolist(),
            "layers": layers,
            "perEdge": stage.is_per_edge,
            "whitened": story.is_whitened(stage),
            "delay": stage.delay,
            "drop": float((trace.hardware or {}).get("drop", 0)),
            "lostAs": (trace.hardware or {}).get("lost", "last"),
            "spiking": stage.spiking,
            "threshold": pack_floats(np.array([stage.threshold(r) for r in rows]))
            if has_threshold
            else None,
            "potentialLimit": story.limit(stage, "potential", "estimate"),
            "scale": pack_floats(None if trace.scale is None else trace.scale[stage.nodes[1]]),
            "goals": self._goals(index),
        }

    def _goals(self, index: int) -> list[Any]:
        """For each cue: the constraint nodes' targets, and the message nodes' true errors."""
        story, stage = self.story, self.story.stages[index]
        rows = story.last_rows if len(story.stages) == 1 else story.first_rows[[index]]
        errors = [story.true_error(row) for row in rows]
        targets = [stage.at_cue("target", story.at(row)[1])[stage.nodes[0]] for row in rows]
        return [
            pack_floats(np.array(targets)),
            pack_floats(errors[0] if errors[0] is None else np.array(errors)),
        ]


def _loss_streams(stage: Stage, side: int, rows: Ints) -> list[str]:
    """From these the viewer works out any edge's losses, which would fill a page."""
    key = np.array([stage.trace.key], np.uint64)
    rounds: Any = stage.trace.rounds[rows]
    return list(map(str, stream_of(key, DROP, side, rounds)))


def _graph(stage: Stage, edges: EdgeList) -> dict[str, Any]:
    digits = 3 if len(edges.ends[0]) > _MANY_EDGES else 6
    back, forth = edges.weights
    layers = []
    for side, nodes in enumerate(stage.nodes):
        names = names_of(stage.trace.graph, side)
        layers.append(
            {
                "name": stage.layer_name(side),
                "total": stage.trace.graph.shape[side],
                "nodes": pack_counts(nodes),
                "labels": names and [str(names[node]) for node in nodes],
                "degrees": pack_counts(stage.forward.degrees[side][nodes]),
                "ends": pack_counts(edges.ends[side]),
                "weights": None
                if not side and back is forth
                else pack_floats(edges.weights[side], digits),
            }
        )
    return {"layers": layers, "digits": digits}


def _notable(story: Story) -> dict[str, Any]:
    """The message nodes that a reader will want first, with their marks at the end."""
    if not (story.has_message and story.entry_side):
        sizes = np.abs(np.nan_to_num(story.trace["estimate"][-1]))
        places = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        title = "Nodes with an estimate" if story.entry_side else "Atoms in the answer"
        return {"title": title, "places": pack_counts(places), "marks": pack_counts(0 * places)}
    marks = np.max([story.restoration(r).marks(story.recalled(r)) for r in story.last_rows], axis=0)
    places = np.r_[np.flatnonzero(marks == WRONG), np.flatnonzero((marks != WRONG) & (marks > 0))]
    title = "Entries that were or are wrong" if story.has_truth else "Changed entries"
    return {"title": title, "places": pack_counts(places), "marks": pack_counts(marks[places])}


def _spikes(story: Story, name: str) -> dict[str, Any]:
    low, high = extremes(story, name, 600, 120)
    stage, values = story.stages[-1], story.trace[name]
    return {
        "side": stage.side_of(name),
        "shape": low.shape,
        "cells": pack_counts((low < 0) + 2 * (high > 0)),
        "counts": [int(np.count_nonzero(values == sign)) for sign in (-1, 1)],
    }
