"""What `recall` returns."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..cues import Given
from ..engine.costs import Costs
from ..graph import Graph
from ..inputs import Floats, Ints, frozen
from ..summary import Summarised
from ..trace import Ending, Trace
from .plan import RECALLED, Answers

_STATUSES = np.array(["recalled", "ambiguous", "out_of_rounds", "diverged"])
# Extras that have a value for each entry, and so follow the order of the user's columns.
_BY_ENTRY = ("std",)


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
    counts: Ints
    stages: list[Logged]

    @staticmethod
    def join(pieces: Sequence[Log]) -> Log:
        """Stages of different pieces become one if they are alike and at the same place."""
        alike: dict[Any, list[Logged]] = defaultdict(list)
        reasons: dict[int, str] = {}
        keys, first = [], 0
        for answers, _, stages in pieces:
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
        counts = np.concatenate([piece.counts for piece in pieces], axis=1)
        return Log(answers, counts, [_as_one(alike[key]) for key in place])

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
    """What `recall` returns. For a batch, `ok` to `costs` and `p_value` have a value for each cue.

    Attributes
    ----------
    message : array
        The answer, shaped like the cues. If it is not `ok`, it is the best estimate.
    error : array
        `cue - message`, so NaN where an entry was missing.
    ok : bool
        Whether the answer passed every test, and can be trusted.
    status : str
        "recalled" if `ok`; or "ambiguous", "out_of_rounds" or "diverged".
    reason : str
        Why it is not `ok`, in a sentence; or "".
    rounds : int
        Over all stages.
    protocol : str
        The name of the one that answered.
    costs : Costs
        Over all stages.
    stages : tuple of StageResult
        What ran, in order.
    note : str
        The entries that no constraint protects; and if a run diverged, the steps that are stable.
    trace : Trace or None
        If it was recorded, the run of the stage that answered.
    std : array
        The uncertainty of each entry of `message`. None for a dictionary memory.
    p_value : float
        The share of valid messages that fit as badly as the cue. None for a dictionary memory.
    coefficients : array or None
        For a dictionary memory, the size of each atom in `message`.
    """

    message: Floats
    error: Floats
    ok: Any
    status: Any
    reason: Any
    rounds: Any
    protocol: Any
    costs: Costs
    stages: tuple[StageResult, ...]
    note: str = ""
    trace: Trace | None = None
    std: Any = None
    p_value: Any = None
    coefficients: Floats | None = None

    @classmethod
    def of(cls, log: Log, cues: Floats, given: Given) -> Result:
        """Internal: from the log of a batch."""
        answers, single = log.answers, given.single

        def own(trace: Trace | None) -> Trace | None:
            return trace.of_cue(0) if trace and single else trace

        reason = np.full(len(cues), "", object)
        for cue, text in answers.reasons.items():
            reason[cue] = text
        by_cue = answers.extras | {
            "message": answers.message,
            "error": cues - answers.message,
            "ok": answers.status == RECALLED,
            "status": _STATUSES[answers.status],
            "reason": reason,
            "protocol": np.array([stage.credited for stage in log.stages]).take(answers.stage),
        }
        for name in {"message", "error", *_BY_ENTRY} & by_cue.keys():
            by_cue[name] = given.restored(by_cue[name], is_message=name == "message")
        stages = []
        for protocol, _, graph, which, counts, trace in log.stages:
            cost = Costs.of(counts, single)
            stages.append(
                StageResult(protocol, graph, frozen(which), cost.rounds, cost, own(trace))
            )
        costs = Costs.of(log.counts, single)
        return cls(
            rounds=costs.rounds,
            costs=costs,
            stages=tuple(stages),
            note=answers.note,
            trace=own(log.trace()),
            **{name: shaped(values, single) for name, values in by_cue.items()},
        )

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
