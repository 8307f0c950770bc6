"""The verdict on an estimate. Stopping is not recalling: past capacity solvers still converge."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.carry import carry
from ..engine.stimulus import Stimulus
from ..graph.basis import Frame
from ..inputs import Bools, Floats, Ints, frozen, rms
from ..jit import entry, helper, routine
from .rivals import may_be_coincidence
from .tolerance import Floor, Limits, floor_of, has_second_level, levels
from .uniqueness import is_unique, sparsest_equivalent

# An entry counts as wrong when its mark on r is this many times the floor.
_SIGNIFICANT = 3.0

_FINDINGS = np.dtype(
    [
        ("wrong", np.int64),  # how many entries of the error are above the floor
        ("missing", np.int64),
        ("limit", float),  # the floor
        ("left", float),  # the rms residual for each constraint that those entries leave free
        ("fits", bool),  # the residual is at the floor
        ("few", bool),  # the wrong entries are few enough to rule out chance
        ("ok", bool),
        ("has_second_level", bool),
    ],
    align=True,
)


class Verdict(NamedTuple):
    error: Floats  # (cues, n): the estimate, less what is below the floor if it then still fits
    findings: NDArray[Any]  # one record a cue

    @property
    def all_ok(self) -> bool:
        return all(self.findings["ok"].tolist())

    def take(self, cues: Ints, other: Verdict, taken: Bools) -> None:
        """`other` is a verdict on these cues. Adopt it where `taken`."""
        for mine, theirs in zip(self, other, strict=True):
            mine[cues[taken]] = theirs[taken]


@dataclass
class Case:
    """Some cues and all that is needed to judge estimates for them. `stimulus` is in the frame."""

    frame: Frame
    limits: Limits
    stimulus: Stimulus
    floor: Floor

    @classmethod
    def of(cls, cues: Floats, scaled: Floats, frame: Frame, limits: Limits, threads: int) -> Case:
        """`scaled` has the cues as the message nodes hold them."""
        drive, weight = scaled.copy(), np.empty(cues.shape)
        entry(_silence_missing)(drive, weight)
        target = carry(frame.graph, drive, threads)
        floor = floor_of(limits, frozen(cues), drive, target)
        return cls(frame, limits, Stimulus(target, weight, floor["noise"], drive), floor)

    def __getitem__(self, cues: Any) -> Case:
        return Case(self.frame, self.limits, self.stimulus[cues], self.floor[cues])

    @property
    def is_noisy(self) -> bool:
        return self.limits.is_noisy

    def goal(self, estimate: Floats) -> Floats:
        assert self.stimulus.drive is not None
        return np.asarray(levels(self.limits, self.floor, rms(self.stimulus.drive - estimate))[0])

    def support(self, estimate: Floats, level: Floats) -> Bools:
        norms, weight = self.frame.graph.column_norms, self.stimulus.weight
        return np.asarray(_in_support(estimate, norms, weight, level[:, None]))

    def judge(self, estimate: Floats, *, trusted: bool = False) -> Verdict:
        """`trusted` skips the test for rival explanations where the frame is generic."""
        verdict = self._at_floor(estimate, False, trusted)
        if verdict.all_ok:
            return verdict
        first = verdict.findings
        again = np.flatnonzero(~first["ok"] & first["has_second_level"])
        if len(again):
            second = self[again]._at_floor(estimate[again], True, trusted)
            taken = second.findings["ok"] | ~(first["fits"][again] | self.is_noisy)
            verdict.take(again, second, taken)
        if not self.is_noisy:
            verdict.error[~first["fits"]] = estimate[~first["fits"]]
        return verdict

    def judge_sparsest(self, estimate: Floats, *, trusted: bool) -> Verdict:
        """As `judge`, but an answer that is one of many gives way to the sparsest of them."""
        verdict = self.judge(estimate, trusted=trusted)
        if verdict.all_ok or self.is_noisy:
            return verdict
        found = verdict.findings
        tied = np.flatnonzero(found["fits"] & found["few"] & ~found["ok"])
        if len(tied):
            missing = self.stimulus.weight == 0
            sparsest = [sparsest_equivalent(self.frame, verdict.error[i], missing[i]) for i in tied]
            second = self[tied].judge(np.array(sparsest))
            verdict.take(tied, second, second.findings["fits"])
        return verdict

    def _at_floor(self, estimate: Floats, second_level: bool, trusted: bool) -> Verdict:
        frame, stimulus, floor = self.frame, self.stimulus, self.floor
        error, findings = np.empty(estimate.shape), np.empty(len(estimate), _FINDINGS)
        nodes = estimate, stimulus.drive, stimulus.weight, frame.graph.column_norms
        entry(_trim)(self.limits, floor, second_level, nodes, error, findings)
        strict = bool(frame.sparse or frame.is_lattice)
        entry(_weigh)(carry(frame.graph, error), stimulus.target, floor, strict, findings)
        if not (trusted and frame.is_generic):
            for cue in np.flatnonzero(findings["ok"]):
                findings["ok"][cue] = self._has_no_rival(error[cue], stimulus.weight[cue] == 0)
        return Verdict(error, findings)

    def _has_no_rival(self, error: Floats, missing: Bools) -> bool:
        frame, support = self.frame, (error != 0) | missing
        if self.is_noisy:  # then only an undetermined missing entry can be told for sure
            return is_unique(frame, missing)
        if not is_unique(frame, support):
            return False
        return not (
            frame.is_lattice and may_be_coincidence(frame, error, support, support & ~missing)
        )


def _silence_missing(drive: Floats, weight: Floats) -> None:
    for cue in range(len(drive)):
        for node in range(drive.shape[1]):
            known = drive[cue, node] == drive[cue, node]
            drive[cue, node], weight[cue, node] = drive[cue, node] if known else 0.0, known


@helper
def _in_support(estimate: Any, column_norm: Any, weight: Any, level: Any) -> Any:
    """Whether an entry is missing, or wrong by clearly more than `level`."""
    return (np.abs(estimate) * column_norm > _SIGNIFICANT * level) | (weight == 0)


def _trim(
    limits: Limits, floor: Floor, second_level: bool, nodes: Any, error: Floats, findings: Any
) -> None:
    """Set each cue's floor by the message that its estimate leaves, and drop what is below."""
    estimate, drive, weight, column_norms = nodes
    for cue in range(len(estimate)):
        found, used, missing = findings[cue], 0, 0
        size = math.sqrt(_squared_distance(drive[cue], estimate[cue]) / len(column_norms))
        goal, tight, loose = levels(limits, floor[cue], size)
        if limits.is_noisy:
            level, found.limit = loose / (_SIGNIFICANT / 2) if second_level else goal, loose
        else:
            level, found.limit = (loose, loose) if second_level else (tight / 4, tight)
        for node in range(len(column_norms)):
            kept = _in_support(estimate[cue, node], column_norms[node], weight[cue, node], level)
            error[cue, node] = estimate[cue, node] * kept
            used += kept
            missing += weight[cue, node] == 0
        found.wrong, found.missing = used - missing, missing
        found.has_second_level = has_second_level(limits, tight, loose)


def _weigh(explained: Floats, target: Floats, floor: Floor, strict: bool, findings: Any) -> None:
    for cue in range(len(target)):
        found, energy = findings[cue], _squared_distance(explained[cue], target[cue])
        spare = target.shape[1] - found.missing
        found.left = math.sqrt(energy / max(spare - found.wrong, 1))
        found.fits = found.left <= found.limit
        # The nearer the floor is to the errors, the easier it is to reach by chance.
        share = 0.5 if strict or found.limit > 1e-3 * floor[cue].misfit else 0.8
        found.few = spare > 0 and found.wrong <= share * spare
        found.ok = found.fits and found.few


@routine
def _squared_distance(a: Floats, b: Floats) -> float:
    total = 0.0
    for node in range(len(a)):
        gap = a[node] - b[node]
        total += gap * gap
    return total
