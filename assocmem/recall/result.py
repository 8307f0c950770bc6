"""What `recall` returns."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..cues import Given
from ..engine.costs import COST_KINDS, Costs
from ..graph import Graph
from ..inputs import Floats, Ints, frozen
from ..summary import Summarised
from ..trace import Ending, Trace
from .plan import RECALLED, Answers

_STATUSES = np.array(["recalled", "ambiguous", "out_of_rounds", "diverged"])


def shaped(values: NDArray[Any], single: bool) -> Any:
    """Read-only, and without the cue axis if the user passed one cue."""
    if not single:
        return frozen(values)
    return frozen(values[0]) if values.ndim > 1 else values.item()


class Logged(NamedTuple):
    protocol: str
    credited: str
    graph: Graph
    cues: Ints
    counts: Ints  # (fields of Costs, cues)
    trace: Trace | None


class Log(NamedTuple):
    """All that the loop saw of a batch."""

    answers: Answers
    stages: list[Logged]

    @staticmethod
    def join(pieces: Sequence[Log]) -> Log:
        """Stages of different pieces become one if they are alike and at the same place."""
        alike: dict[Any, list[Logged]] = defaultdict(list)
        reasons: dict[int, str] = {}
        keys, first = [], 0
        for answers, stages in pieces:
            own = [(at, s.protocol, s.credited, id(s.graph)) for at, s in enumerate(stages)]
            for key, stage in zip(own, stages, strict=True):
                alike[key].append(stage._replace(cues=first + stage.cues))
            reasons |= {first + cue: reason for cue, reason in answers.reasons.items()}
            keys.append(own)
            first += len(answers.status)
        place = {key: at for at, key in enumerate(sorted(alike, key=lambda key: key[0]))}
        each = [piece.answers for piece in pieces]
        answers = Answers(
            np.concatenate([a.message for a in each]),
            np.concatenate([a.status for a in each]),
            np.concatenate(
                [
                    np.array([place[k] for k in own])[a.stage]
                    for own, a in zip(keys, each, strict=True)
                ]
            ),
            reasons,
            max(a.note for a in each),
            {name: np.concatenate([a.extras[name] for a in each]) for name in each[0].extras},
        )
        return Log(answers, [_as_one(alike[key]) for key in place])

    def trace(self) -> Trace | None:
        """For each cue, the run of the stage that gave its answer, and what led up to it."""
        answers, stages = self.answers, self.stages
        if stages[0].trace is None:
            return None
        places = np.full((len(stages), len(answers.stage)), -1)
        for at, stage in enumerate(stages):
            places[at, stage.cues] = np.arange(len(stage.cues))
        order = np.arange(len(stages))[:, None]
        later = np.count_nonzero((order > answers.stage) & (places >= 0), axis=0)
        places[order >= answers.stage] = -1
        earlier = np.flatnonzero(places.max(axis=1) >= 0)
        endings = tuple(
            Ending(str(status), answers.reasons.get(cue, ""), int(later[cue]))
            for cue, status in enumerate(_STATUSES[answers.status])
        )
        traces: Any = tuple(stages[at].trace for at in earlier)
        return replace(
            self._answering(), endings=endings, earlier=traces, earlier_places=places[earlier]
        )

    def _answering(self) -> Trace:
        answering = self.answers.stage
        first = self.stages[int(answering[0])]
        if first.trace and len(first.cues) == len(answering) and np.ptp(answering) == 0:
            return first.trace
        stages: list[Any] = [self.stages[at] for at in answering]
        rows = (int(np.flatnonzero(stage.cues == cue)[0]) for cue, stage in enumerate(stages))
        return Trace.stack([s.trace.of_cue(row) for s, row in zip(stages, rows, strict=True)])


def _as_one(stages: list[Logged]) -> Logged:
    traces = [s.trace.of_cue(row) for s in stages if s.trace for row in range(len(s.cues))]
    return stages[0]._replace(
        cues=np.concatenate([stage.cues for stage in stages]),
        counts=np.concatenate([stage.counts for stage in stages], axis=1),
        trace=Trace.stack(traces) if traces else None,
    )


def _spanned(values: Any) -> str:
    low, high = np.min(values), np.max(values)
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


@dataclass(frozen=True, eq=False, repr=False)
class StageResult(Summarised):
    """One run within a recall.

    Attributes
    ----------
    protocol : str
        Its name.
    graph : Graph
        The memory's own, or other weights for the same constraints.
    cues : array of int
        The places in the batch of the cues that took part.
    rounds, costs, trace
        As in `Result`, for this stage and those cues alone.
    """

    protocol: str
    graph: Graph
    cues: Ints
    rounds: Any
    costs: Costs
    trace: Trace | None

    def summary(self) -> dict[str, str]:
        return {
            "protocol": self.protocol,
            "graph": repr(self.graph),
            "cues": f"{len(self.cues):,}",
            "rounds": _spanned(self.rounds),
        }


@dataclass(frozen=True, eq=False, repr=False)
class Result(Summarised):
    """What `recall` returns.

    For a batch, all but `stages`, `note` and `trace` have a row or a value for each cue.
    """

    # Attributes are put in shape when they are read. A short recall would spend a tenth on them.
    _log: Log
    _error: Floats
    _given: Given

    @classmethod
    def of(cls, log: Log, cues: Floats, given: Given) -> Result:
        """Internal: from the log of a batch."""
        return cls(log, cues - log.answers.message, given)

    def _by_cue(self, values: Any) -> Any:
        return None if values is None else shaped(values, self._given.single)

    def _by_entry(self, rows: Floats, is_message: bool = False) -> Any:
        return self._by_cue(self._given.restored(rows, is_message))

    def _own(self, trace: Trace | None) -> Trace | None:
        return trace.of_cue(0) if trace and self._given.single else trace

    @cached_property
    def message(self) -> Floats:
        """The answer, shaped like the cues. If it is not `ok`, it is the best estimate."""
        message: Floats = self._by_entry(self._log.answers.message, is_message=True)
        return message

    @cached_property
    def error(self) -> Floats:
        """`cue - message`, so NaN where an entry was missing."""
        error: Floats = self._by_entry(self._error)
        return error

    @cached_property
    def ok(self) -> Any:
        """Whether the answer passed every test, and can be trusted."""
        return self._by_cue(self._log.answers.status == RECALLED)

    @cached_property
    def status(self) -> Any:
        """One of "recalled" (if `ok`), "ambiguous", "out_of_rounds" and "diverged"."""
        return self._by_cue(_STATUSES[self._log.answers.status])

    @cached_property
    def reason(self) -> Any:
        """Why it is not `ok`, in a sentence; or ""."""
        reasons = self._log.answers.reasons
        return self._by_cue(np.array([reasons.get(c, "") for c in range(len(self._error))], object))

    @property
    def rounds(self) -> Any:
        """The rounds of all stages."""
        return self.costs.rounds

    @cached_property
    def protocol(self) -> Any:
        """The name of the protocol that answered."""
        names = np.array([stage.credited for stage in self._log.stages])
        return self._by_cue(names[self._log.answers.stage])

    @cached_property
    def costs(self) -> Costs:
        """The costs of all stages."""
        counts = np.zeros((COST_KINDS, len(self._error)), np.int64)
        for stage in self._log.stages:
            counts[:, stage.cues] += stage.counts
        return Costs.of(counts, self._given.single)

    @cached_property
    def stages(self) -> tuple[StageResult, ...]:
        """What ran, in order."""
        stages = []
        for protocol, _, graph, cues, counts, trace in self._log.stages:
            costs = Costs.of(counts, self._given.single)
            stages.append(
                StageResult(protocol, graph, frozen(cues), costs.rounds, costs, self._own(trace))
            )
        return tuple(stages)

    @property
    def note(self) -> str:
        """The entries that no constraint protects; and if a run diverged, the stable steps."""
        return self._log.answers.note

    @cached_property
    def trace(self) -> Trace | None:
        """If it was recorded, the run of the stage that answered."""
        return self._own(self._log.trace())

    @cached_property
    def std(self) -> Any:
        """The uncertainty of each entry of `message`. None for a dictionary memory."""
        std = self._log.answers.extras.get("std")
        return None if std is None else self._by_entry(np.broadcast_to(std, self._error.shape))

    @cached_property
    def p_value(self) -> Any:
        """The share of valid messages that fit as badly as the cue. None for a dictionary."""
        answers = self._log.answers
        if "p_value" in answers.extras or self.coefficients is not None:
            return self._by_cue(answers.extras.get("p_value"))
        # Under hard constraints, a cue fits or it does not.
        is_changed = (abs(self._error) > 0).any(axis=1)
        return self._by_cue(1.0 * ((answers.status == RECALLED) & ~is_changed))

    @cached_property
    def coefficients(self) -> Floats | None:
        """For a dictionary memory, the size of each atom in `message`."""
        coefficients: Floats | None = self._by_cue(self._log.answers.extras.get("coefficients"))
        return coefficients

    def summary(self) -> dict[str, str]:
        def counted(values: Any) -> str:
            if np.ndim(values) == 0:
                return str(values)
            return ", ".join(f"{n:,} {name}" for name, n in Counter(values.tolist()).most_common())

        rows = {"status": counted(self.status), "protocol": counted(self.protocol)}
        rows["rounds"] = _spanned(self.rounds)
        if self.coefficients is None:
            rows["entries changed"] = _spanned(np.count_nonzero(self.error, axis=-1))
        else:
            rows["atoms used"] = _spanned(np.count_nonzero(self.coefficients, axis=-1))
        if np.ndim(self.reason) == 0 and self.reason:
            rows["reason"] = self.reason
        return rows | ({"note": self.note} if self.note else {})
