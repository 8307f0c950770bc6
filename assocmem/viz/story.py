"""What happened to one cue: the stages of its run or recall, on one time line."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..cues import column_order, names_of, without_times
from ..errors import InputError
from ..inputs import Floats, Ints, real_array, whole
from ..trace import Source, Trace, scaled
from .restoration import ROUNDOFF, Restoration, typical
from .stage import Stage
from .stage import names_of as node_names

# Up to this many nodes in a layer, the graph itself is drawn.
SMALL = 40
_CURVE_POINTS = 1500
CURVE_LIMITS = 1e-16, 1e30
# A residual this many times its start has blown up.
_BLOWN_UP = 100


def as_trace(source: Any) -> Trace:
    """A trace of one cue, from a Trace or from a run or result that holds one."""
    trace = getattr(source, "trace", source)
    if not isinstance(trace, Trace):
        raise InputError(f"a picture needs a trace, got {type(trace).__name__}; pass record=True")
    if trace.is_batch and len(trace.cue) > 1:
        raise InputError(f"a picture shows one cue, got {len(trace.cue)}; pass trace.of_cue(i)")
    trace = trace.of_cue(0)
    if not (len(trace.messages) and len(trace.constraints)):
        raise InputError("a picture needs recorded nodes in both layers, got none in one")
    return trace


def spread_rows(count: int, most: int) -> Ints:
    """At most `most` of `count` rows, with the first and last, and closer together early on."""
    if count <= most:
        return np.arange(count)
    steps = np.arange(most)
    return steps + np.rint((count - most) * (steps / max(most - 1, 1)) ** 3).astype(np.int64)


def peak(*arrays: Any) -> float:
    """The largest finite size, for a scale that stays fixed."""
    sizes = (np.max(np.abs(array), initial=0, where=np.isfinite(array)) for array in arrays)
    return float(max(sizes, default=0)) or 1.0


def image_shape(shape: Any, size: int) -> tuple[int, int] | None:
    if shape is None:
        return None
    if np.shape(shape) != (2,) or whole("shape", shape[0], 1) * whole("shape", shape[1], 1) != size:
        raise InputError(f"shape must be (rows, columns) with a product of {size}, got {shape!r}")
    return int(shape[0]), int(shape[1])


def in_order(name: str, values: Any, labels: Any, rows: Floats) -> Floats:
    """`rows`, which were read from `values`, with named entries in the order of `labels`."""
    try:
        order = column_order(names_of(values), labels)
    except InputError as error:
        raise InputError(str(error).replace("the cue's", f"{name}'s")) from None
    return rows if order is None else rows[..., order]


class Curves(NamedTuple):
    rows: Ints
    values: dict[str, Floats]  # the residual and, given the truth, the error
    reference: str  # what they are relative to


class Story:
    """`truth` is the stored message, and `shape` makes a message an image.

    Rows are those of all stages' traces, one after the other, and rounds count on across stages.
    """

    def __init__(self, source: Any, truth: Any = None, shape: Any = None) -> None:
        self.trace = trace = as_trace(source)
        self.ending = trace.endings[0] if trace.endings else None
        traces = [*trace.earlier, trace]
        self.stages = [Stage(each) for each in traces]
        lengths = [len(each.rounds) for each in traces]
        self.first_rows = np.cumsum([0, *lengths[:-1]])
        self.first_rounds = np.cumsum([0, *(each.rounds[-1] for each in traces[:-1])])
        self.stage_of = np.repeat(np.arange(len(traces)), lengths)
        self.rounds = np.concatenate([t.rounds for t in traces]) + self.first_rounds[self.stage_of]
        self.last = len(self.rounds) - 1
        # A later stage's round 0 is blank: it takes up the estimate before it in round 1.
        blank = [row for row in self.first_rows[1:] if row < self.last]
        self.timeline = np.setdiff1d(np.arange(len(self.rounds)), blank)
        # The rounds after which a new cue came, and for each row which cue it has.
        given = np.zeros(0, np.int64) if trace.presented is None else trace.presented
        self.presented = np.unique(given[(given > 0) & (given < self.rounds[-1])])
        self.cue_of = np.searchsorted(self.presented, self.rounds)

        self.entry_side = int(trace.kind != "dictionary")  # the layer that holds the cue
        self.labels = node_names(traces[0].graph, self.entry_side)
        self.is_small = all(len(nodes) <= SMALL for s in self.stages for nodes in s.nodes)
        self.has_message = all(len(each.messages) == each.graph.n for each in traces)
        if not self.has_message and (truth is not None or shape is not None):
            raise InputError("truth and shape need a trace of all message nodes; record them all")
        self.size = len(traces[0].cue)
        self.shape = image_shape(shape, self.size)
        self.has_truth = truth is not None
        self._truths = None if truth is None else self._checked(without_times(truth)[0])

    def _checked(self, truth: Any) -> Floats:
        values, cues = real_array("truth", truth, dims=(1, 2)), len(self.presented) + 1
        if values.size != self.size and values.shape != (cues, self.size):
            each = f", or one for each of the {cues} cues" * (cues > 1)
            raise InputError(
                f"truth must be a message of {self.size} entries{each}, got shape {values.shape}"
            )
        if values.shape[-1] != self.size and hasattr(truth, "columns"):  # a column or an image
            truth = truth.squeeze() if 1 in values.shape else None
        rows = in_order("truth", truth, self.labels, values.reshape(-1, self.size))
        return np.broadcast_to(rows, (cues, self.size))

    def at(self, row: int) -> tuple[Stage, int]:
        """The stage of a row, and the row's place in that stage's trace."""
        index = self.stage_of[row]
        return self.stages[index], int(row - self.first_rows[index])

    def by_stage(self, rows: Ints) -> Iterator[tuple[Stage, Ints]]:
        for index, stage in enumerate(self.stages):
            yield stage, rows[self.stage_of[rows] == index] - self.first_rows[index]

    def spread(self, most: int) -> Ints:
        """At most `most` rows of the time line. Where there is room, each stage keeps its end."""
        rows = self.timeline
        changes = (np.diff(self.stage_of[rows]) != 0) | (np.diff(self.cue_of[rows]) != 0)
        ends = rows[:-1][changes]
        if len(rows) <= most:
            return rows
        ends = ends[: None if 2 * len(ends) <= most - 2 else 0]
        count = most - len(ends)
        even = np.rint(np.linspace(0, len(rows) - 1, count)).astype(np.int64)
        return np.union1d(ends, rows[even if self.is_even else spread_rows(len(rows), count)])

    @cached_property
    def is_even(self) -> bool:
        """Whether late rounds matter as much as early ones, in which a lone run does most."""
        events = len(self.stages) > 1 or len(self.presented) or self.lesions
        return bool(events or self.stages[0].spiking)

    def carried(self, side: int, row: int) -> Floats:
        stage, own = self.at(row)
        return stage.carried(side, own)

    @cached_property
    def lesions(self) -> dict[int, tuple[int, int]]:
        """For each round after which nodes died, how many in each layer."""
        died = self.trace.died or (np.zeros(0), np.zeros(0))
        times = np.unique(np.concatenate(died))
        return {int(t): (int(sum(died[0] == t)), int(sum(died[1] == t))) for t in times[times > 0]}

    def is_whitened(self, stage: Stage) -> bool:
        """Whether its constraint nodes hold mixtures of the entries, and so give no message."""
        own, first = stage.trace, self.stages[0].trace
        return own.kind == "dictionary" and not np.array_equal(own.cue, first.cue, equal_nan=True)

    def recalled(self, row: int) -> Floats:
        stage, own = self.at(row)
        if self.is_whitened(stage) or (own == 0 and 0 < row < self.last):
            return self.recalled(row - own - 1)
        trace = stage.trace
        if row == self.last and trace.mean is not None:
            source = Source(trace.cue_at(own), trace.offset, trace.scale, trace.kind)
            return source.message(trace.graph, trace.mean)
        return trace.recalled(own)

    @cached_property
    def last_rows(self) -> Ints:
        """For each cue, the last row before the next one came."""
        return np.searchsorted(self.cue_of, np.arange(len(self.presented) + 1), "right") - 1

    @cached_property
    def restorations(self) -> list[Restoration]:
        """One for each cue."""
        first, found = self.stages[0].trace, []
        for row in self.last_rows:
            cue = first.cue_at(int(row) if len(self.stages) == 1 else 0)
            truth = None if self._truths is None else self._truths[self.cue_of[row]]
            found.append(Restoration(first, cue, truth, self.recalled(row)))
        return found

    def restoration(self, row: int) -> Restoration:
        return self.restorations[int(self.cue_of[row])]

    def true_error(self, row: int) -> Floats | None:
        """What the estimate of each message node should become."""
        if not (self.has_truth and self.entry_side):
            return None
        trace, entries = self.at(row)[0].trace, self.restoration(row)
        return np.asarray(scaled(entries.start, entries.truth, trace.scale))

    def _residual(self, message: Floats, entries: Restoration) -> float:
        """As an observer finds it. The nodes' own may be stale, rounded, or on another graph."""
        first = self.stages[0].trace
        if first.kind == "dictionary":
            return _norm((message - entries.cue)[~entries.missing])
        return _norm(first.graph.operator.forward(scaled(message, first.offset, first.scale)[None]))

    @cached_property
    def _sizes(self) -> dict[str, tuple[float, float]]:
        """For each curve: where it starts, and the size of the cue in its units."""
        first, each = self.stages[0].trace, self.restorations
        cues = [np.nan_to_num(entries.cue) for entries in each]
        gain = first.graph.row_rms if self.entry_side else 1.0
        held = max(_norm(scaled(cue, None, first.scale)) for cue in cues)
        sizes = {"residual": (max(self._residual(e.start, e) for e in each), gain * held)}
        if errors := [_norm(e.start - e.truth) for e in each if e.truth is not None]:
            sizes["error"] = max(errors), max(map(_norm, cues))
        return sizes

    @property
    def is_clean(self) -> bool:
        """Whether the cue met every constraint as it came."""
        if not self.has_message:
            return not self.stages[0].trace.target.any()
        start, size = self._sizes["residual"]
        return start <= ROUNDOFF * size

    @cached_property
    def curves(self) -> Curves:
        rows = self.spread(_CURVE_POINTS)
        if not self.has_message or (self.stages[0].learns and not self.has_truth):
            return Curves(rows, {"residual": self._recorded_residual(rows)}, "the start")
        found: dict[str, list[float]] = {name: [] for name in self._sizes}
        with np.errstate(over="ignore", invalid="ignore"):
            for row in rows:
                message, entries = self.recalled(row), self.restoration(row)
                found["residual"].append(self._residual(message, entries))
                if entries.truth is not None:
                    found["error"].append(_norm(message - entries.truth))
        from_zero = any(start <= ROUNDOFF * size for start, size in self._sizes.values())
        values = {
            name: _drawable(np.array(found[name]) / (sizes[from_zero] or 1))
            for name, sizes in self._sizes.items()
        }
        return Curves(rows, values, "the cue's size" if from_zero else "the start")

    def _recorded_residual(self, rows: Ints) -> Floats:
        shares = []
        for stage, own in self.by_stage(rows):
            start = _norm(stage.trace.target[stage.nodes[0]])
            sizes = np.array([_norm(stage.trace["residual"][row]) for row in own])
            sizes[np.cumsum(sizes) == 0] = start  # until it is first computed, it is all of r
            shares += list(sizes / (start or 1))
        return _drawable(np.array(shares))

    @cached_property
    def diverged(self) -> bool:
        if self.ending:
            return self.ending.status == "diverged"
        return bool(self.curves.values["residual"][-1] > _BLOWN_UP)

    @cached_property
    def sound_rows(self) -> Ints:
        """Some rows that set the scales. A blow-up would leave all else blank, so it has none."""
        rows, residual = self.curves.rows, self.curves.values["residual"]
        rows = rows[residual <= max(3 * residual[0], 3)]
        return np.asarray(rows[spread_rows(len(rows), 60)])

    def limit(self, stage: Stage, *states: str) -> float:
        """The end of the scale for these states, the same in all stages on that graph."""
        values = [
            each.trace[name][rows]
            for each, own in self.by_stage(self.sound_rows)
            for name in states
            if each.trace.graph is stage.trace.graph and name in each.trace.states
            for rows in (slice(2), own)  # round 1 counts even if it is the one that blew up
        ]
        # On a clean cue there is only roundoff, which must not fill the scale.
        return peak(*values, typical(stage.trace.cue) * self.is_clean)

    @cached_property
    def units(self) -> tuple[Floats, Floats] | None:
        """The offset and scale by which to draw a signal whose entries are in unlike units."""
        offset, scale = self.stages[0].trace.offset, self.stages[0].trace.scale
        if self.shape or scale is None or scale.max() < 10 * scale.min():
            return None
        return 0 * scale if offset is None else offset, scale

    def as_drawn(self, message: Floats) -> Floats:
        return scaled(message, *self.units) if self.units else message

    @cached_property
    def value_range(self) -> tuple[float, float]:
        """That of the stored messages or the answers. A signal's also has the cue's errors."""
        cues = [entries.cue for entries in self.restorations]
        truths = [entries.truth for entries in self.restorations if entries.truth is not None]
        answers = cues if self.diverged else [self.recalled(row) for row in self.last_rows]
        sound = np.concatenate([self.as_drawn(message) for message in truths or answers])
        cues = [self.as_drawn(cue) for cue in cues]
        if not np.ptp(np.nan_to_num(sound)):
            return value_range(sound, *cues)
        low, high = value_range(sound)
        # A huge error would flatten all else.
        reach = 0 if self.shape else 2 * (high - low)
        return value_range(sound, *(cue.clip(low - reach, high + reach) for cue in cues))


def value_range(*messages: Floats) -> tuple[float, float]:
    values = np.concatenate(messages)
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    return (low, high) if low < high else (low - (abs(low) or 1), high + (abs(low) or 1))


def _norm(values: Any) -> float:
    return float(np.linalg.norm(values))


def _drawable(shares: Floats) -> Floats:
    return np.clip(np.nan_to_num(shares, nan=np.inf), *CURVE_LIMITS)
