"""What the pictures show of a trace: which rounds and nodes, on which fixed scales."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from ..errors import InputError
from ..inputs import Floats, Ints, real_array, whole
from ..trace import Trace

# Up to this many nodes in a layer, the graph itself is drawn.
SMALL = 40
# Past this many, a window of the nodes stands for all.
_HUGE, _WINDOW = 2500, 300
_CURVE_POINTS = 1500


def as_trace(source: Any) -> Trace:
    """A trace of one cue, from a Trace or from a run or result that holds one."""
    trace = getattr(source, "trace", source)
    if not isinstance(trace, Trace):
        raise InputError(f"a picture needs a trace, got {type(trace).__name__}; pass record=True")
    if trace.is_batch and len(trace.cue) > 1:
        raise InputError(f"a picture shows one cue, got {len(trace.cue)}; pass trace.of_cue(i)")
    if not (len(trace.messages) and len(trace.constraints)):
        raise InputError("a picture needs recorded nodes in both layers, got none in one")
    return trace.of_cue(0)


def spread_rows(count: int, most: int) -> Ints:
    """At most `most` of `count` rows, with the first and last, and closer together early on."""
    if count <= most:
        return np.arange(count)
    steps = np.arange(most)
    return steps + np.rint((count - most) * (steps / max(most - 1, 1)) ** 3).astype(np.int64)


def peak(*arrays: Any) -> float:
    """The largest finite size, for a scale that stays fixed."""
    sizes = (np.max(np.abs(array), initial=0, where=np.isfinite(array)) for array in arrays)
    return float(max(sizes)) or 1.0


def image_shape(shape: Any, size: int) -> tuple[int, int] | None:
    if shape is None:
        return None
    if np.shape(shape) != (2,) or whole("shape", shape[0], 1) * whole("shape", shape[1], 1) != size:
        raise InputError(f"shape must be (rows, columns) with a product of {size}, got {shape!r}")
    return int(shape[0]), int(shape[1])


class Story:
    """`truth` is the stored message, and `shape` makes a message an image."""

    def __init__(self, source: Any, truth: Any = None, shape: Any = None) -> None:
        self.trace = trace = as_trace(source)
        size = len(trace.cue)
        self.has_signal = len(trace.messages) == trace.graph.n
        self.truth = None if truth is None else real_array("truth", truth, dims=(1, 2)).ravel()
        if self.truth is not None and len(self.truth) != size:
            raise InputError(f"truth must be a message of {size} entries, got {len(self.truth)}")
        self.shape = image_shape(shape, size)
        if not self.has_signal and (truth is not None or shape is not None):
            raise InputError("truth and shape need a trace of all message nodes; record them all")
        # Positions among the recorded nodes, for the constraint and the message layer.
        self.shown = [np.arange(len(trace.constraints)), np.arange(len(trace.messages))]
        self.is_window = max(map(len, self.shown)) > _HUGE
        if self.is_window:
            self.shown[1] = self.shown[1][:_WINDOW]
            in_window = np.isin(np.arange(trace.graph.n), self.nodes(1)).astype(float)
            touched = trace.graph.operator.pattern().forward(in_window[None])[0, trace.constraints]
            self.shown[0] = np.sort(np.argsort(-touched, kind="stable")[:_WINDOW])
        self.is_small = max(map(len, self.shown)) <= SMALL
        self.entries = np.arange(_WINDOW if self.is_window and size > _HUGE else size)

    @property
    def title(self) -> str:
        graph, faults = self.trace.graph, " on faulty hardware" if self.trace.hardware else ""
        size = f"{graph.n:,} message nodes, {graph.m:,} constraint nodes"
        return f"{self.trace.protocol}{faults}: {size}"

    def nodes(self, side: int) -> Ints:
        return (self.trace.messages if side else self.trace.constraints)[self.shown[side]]

    def layer_name(self, side: int) -> str:
        count, total = len(self.shown[side]), self.trace.graph.shape[side]
        name = f"{'message' if side else 'constraint'} node"
        return name if count == total else f"{name} ({count:,} of {total:,} shown)"

    def labels(self, side: int) -> list[str]:
        graph = self.trace.graph
        names = graph.message_labels if side else graph.constraint_labels
        return [str(node if names is None else names[node]) for node in self.nodes(side)]

    def state(self, name: str, rows: Any) -> Floats:
        side = int(name in self.trace.layers[1])
        return np.asarray(self.trace[name][np.asarray(rows)[..., None], self.shown[side]])

    @cached_property
    def weights(self) -> Floats:
        """The dense block of B between the nodes shown."""
        return self.trace.graph.operator.block(self.nodes(0), self.nodes(1))

    @cached_property
    def _edges_shown(self) -> Ints:
        """Their places among the recorded edges, in the order of `np.nonzero(self.weights)`."""
        numbered = self.trace.graph.to_scipy()
        numbered.data = 1.0 + np.arange(numbered.nnz)
        block = numbered[:, self.nodes(1)][self.nodes(0)].toarray()
        return np.asarray(np.searchsorted(np.asarray(self.trace.edges), block[block > 0] - 1))

    def on_edges(self, side: int, rows: Any) -> Floats:
        """The first number that a layer sent on each shown edge, if messages are per edge."""
        values = self.trace[self.trace.edge_layers[side][0]]
        return np.asarray(values[np.asarray(rows)[..., None], self._edges_shown])

    def carried(self, side: int, row: int) -> Floats:
        """Like `weights`: what each edge carried from that layer."""
        if self.trace.edges is None:
            sent = self.state(self.trace.sends[side], row)
            return self.weights * (sent if side else sent[:, None])
        block = np.zeros(self.weights.shape)
        block[self.weights != 0] = self.on_edges(side, row)
        return block

    @property
    def has_potential(self) -> bool:
        return "potential" in self.trace.layers[1]

    def threshold(self, row: int) -> Floats | None:
        """What each potential must pass for its node to speak, where the protocol has that."""
        constants, t = self.trace.constants, max(int(self.trace.rounds[row]), 1)
        if not self.has_potential or "weight" not in constants:
            return None
        if self.trace.protocol == "Spiking":
            level = 2 * constants["quantum"]
        elif {"step", "penalty"} <= set(constants):
            falling = constants.get("first_penalty", 0) * constants.get("decay", 1) ** (t - 1)
            level = constants["step"] * np.maximum(constants["penalty"], falling)
        else:
            return None
        return np.asarray(level * constants["weight"])[self.nodes(1)]

    @cached_property
    def true_error(self) -> Floats | None:
        """What the estimate of each shown message node should become."""
        trace = self.trace
        if self.truth is None or trace.kind == "dictionary":
            return None
        error = (trace.recalled(0) - self.truth) / (1 if trace.scale is None else trace.scale)
        return error[self.nodes(1)]

    def _residual(self, row: int) -> Any:
        """On faulty hardware the nodes' own values may be stale or rounded to nothing."""
        trace = self.trace
        if trace.hardware and trace.has_all_nodes:
            return trace.graph.operator.forward(trace["estimate"][row, None])[0] - trace.target
        return trace["residual"][row]

    @cached_property
    def curves(self) -> tuple[Ints, dict[str, Floats]]:
        """Rounds, and by then the residual and the error, each relative to where it began."""
        trace = self.trace
        rows = spread_rows(len(trace.rounds), _CURVE_POINTS)
        start = np.linalg.norm(trace.target[trace.constraints])
        residual = np.array([np.linalg.norm(self._residual(row)) for row in rows])
        residual[0] = start  # nothing has been computed in round 0, and all of r is unexplained
        curves = {"residual": residual / (start or 1)}
        if self.truth is not None:
            error = np.array([np.linalg.norm(trace.recalled(row) - self.truth) for row in rows])
            curves["error"] = error / (error[0] or 1)
        return trace.rounds[rows], {
            name: np.maximum(curve, 1e-17) for name, curve in curves.items()
        }
