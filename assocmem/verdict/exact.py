"""The verdict under hard constraints. Past capacity a solver still converges, but wrongly."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..engine.stimulus import Stimulus
from ..graph.basis import Basis
from ..inputs import Bools, Floats, Ints, rms
from ..noise import TOLERANCE, Noise, NoiseFloor, Tolerances
from .alignment import axes_of, refuse_aligned
from .bounds import Bound, bound_for
from .rivals import is_lattice, rival_size
from .tolerance import (
    MAGNIFIED,
    MISFIT,
    OTHER_ENTRY,
    OTHER_GROUP,
    PASSED,
    TOO_MANY,
    UNPROTECTED,
    Findings,
    weigh,
)
from .uniqueness import RESOLUTION, firmness


class Verdict(NamedTuple):
    error: Floats  # (cues, n): the estimate, less what is below the noise floor if it then fits
    findings: Findings


class Judge:
    """Judges answers in `basis.graph`, for a memory with this `noise` and this scaled `offset`."""

    def __init__(self, basis: Basis, noise: Noise, offset: Floats) -> None:
        self.basis, self.graph = basis, basis.graph
        norms, usual = self.graph.column_norms, float(rms(self.graph.column_norms))
        unseen = max(1e-6, min(30 * (basis.leak + noise.typical / (noise.signal or np.inf)), 0.01))
        self.protected: Bools = norms > unseen * usual
        # An error leaves a fainter mark through a weak column, so runs must go on for longer.
        marks = (norms if basis.scale is None else norms / basis.scale)[self.protected]
        tolerance = TOLERANCE * min(1.0, 10 * marks.min(initial=1e300) / marks.max(initial=1e-9))
        self.tolerances = Tolerances.of(noise, basis.leak, float(rms(offset)), tolerance)

    @cached_property
    def is_lattice(self) -> bool:
        return is_lattice(self.basis, self.protected)

    @cached_property
    def _bound(self) -> Bound:
        return bound_for(self.graph, self.protected)

    def __call__(self, stimulus: Stimulus, floor: NoiseFloor, estimate: Floats) -> Verdict:
        """First as if the cue's right entries were exact, and then as if they were rounded."""
        error, findings = verdict = self._judge(stimulus, floor, estimate, as_rounded=False)
        if set(findings["failed"].tolist()) == {PASSED}:
            return verdict
        again = np.flatnonzero((findings["failed"] != PASSED) & findings["may_be_rounded"])
        if len(again):
            second = self._judge(stimulus[again], floor[again], estimate[again], as_rounded=True)
            taken = second.findings["failed"] == PASSED
            if not self.tolerances.is_noisy:
                taken |= findings["failed"][again] == MISFIT
            error[again[taken]], findings[again[taken]] = (part[taken] for part in second)
        if not self.tolerances.is_noisy:
            unfit = findings["failed"] == MISFIT
            error[unfit], findings["trimmed"][unfit] = estimate[unfit], False
        return verdict

    def _judge(
        self, stimulus: Stimulus, floor: NoiseFloor, estimate: Floats, as_rounded: bool
    ) -> Verdict:
        share = 0.5 if self.tolerances.is_noisy else 0.8
        error, findings = weigh(
            self.graph, self.tolerances, stimulus, floor, estimate, as_rounded, share
        )
        if self.is_lattice:
            _hold_to_half(error, stimulus.known, findings, self.graph.m)
        if self._bound(error, stimulus.known, findings) or self.is_lattice:
            missing = stimulus.known == 0
            self._test_firmness(error, missing, findings)
            if not self.tolerances.is_noisy:
                self._search_for_rivals(error, missing, findings)
        if not self.tolerances.is_noisy and (axes := self.graph.derived(axes_of)) is not None:
            refuse_aligned(axes, error, stimulus.known, findings)
        return Verdict(error, findings)

    def _test_firmness(self, error: Floats, missing: Bools, findings: Findings) -> None:
        cues = np.flatnonzero((findings["failed"] == PASSED) & ~findings["is_firm"])
        if not len(cues):
            return
        supports, least = (error[cues] != 0) | missing[cues], findings["least_distance"][cues]
        measured = firmness(self.graph, supports, self.protected, least, self.basis.leak)
        findings["may_have_rival"][cues] = measured["may_have_rival"]
        for cue, support, firm in zip(cues, supports, measured.tolist(), strict=True):
            found, (gain, gain_entry, distance, distance_entry, _) = findings[cue], firm
            failure: Any
            if (used := support[self.unprotected]).any():
                failure = UNPROTECTED, 0.0, self.unprotected[used.argmax()]
            elif gain > min(found["most_gain"], RESOLUTION):
                failure = MAGNIFIED, gain, gain_entry
            elif distance < max(found["least_distance"], gain / RESOLUTION):
                failure = OTHER_ENTRY, distance, distance_entry
            else:
                continue
            found["failed"], found["figure"], found["entry"] = failure
            found["can_improve"] &= failure[0] != UNPROTECTED and gain < RESOLUTION * distance

    def _search_for_rivals(self, error: Floats, missing: Bools, findings: Findings) -> None:
        is_open = findings["may_have_rival"] | findings["is_crowded"] | self.is_lattice
        for cue in np.flatnonzero(is_open & (findings["failed"] == PASSED)):
            found = findings[cue]
            rule = bool(found["is_crowded"]), found["limit"]
            if size := rival_size(self.graph, error[cue], missing[cue], self.protected, *rule):
                found["failed"], found["figure"], found["can_improve"] = OTHER_GROUP, size, False

    @cached_property
    def unprotected(self) -> Ints:
        """The entries at which an error leaves no mark on the constraints."""
        return np.flatnonzero(~self.protected)


def _hold_to_half(error: Floats, known: Floats, findings: Findings, m: int) -> None:
    """On a lattice, errors of equal sizes can cancel in more ways than any search could try."""
    half = (m - findings["missing"]) // 2
    for cue in np.flatnonzero((findings["failed"] == PASSED) & (findings["wrong"] > half)):
        sizes = np.sort(np.abs(error[cue, (error[cue] != 0) & (known[cue] != 0)]))
        equal = np.sum(np.diff(sizes) < 30 * findings["limit"][cue])
        if equal > len(sizes) // 20:
            findings["failed"][cue], findings["most"][cue] = TOO_MANY, half[cue]
