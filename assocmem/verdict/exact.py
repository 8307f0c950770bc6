"""The verdict under hard constraints. Past capacity a solver still converges, but wrongly."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..engine.stimulus import Stimulus
from ..graph.basis import Basis
from ..inputs import Bools, Floats, Ints, rms
from ..noise import TOLERANCE, Noise, NoiseFloor, Tolerances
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
from .uniqueness import firmness

# Past this product of gain and nearness, roundoff in G hides whether columns are dependent.
RESOLUTION = 1e6
_ENOUGH_FREE = 16


class Verdict(NamedTuple):
    error: Floats  # (cues, n): the estimate, less what is below the noise floor if it then fits
    findings: Findings


class Judge:
    """Judges answers in `basis.graph`, for a memory with this `noise` and this scaled `offset`."""

    def __init__(self, basis: Basis, noise: Noise, offset: Floats, column_norms: Floats) -> None:
        self.basis, self.graph = basis, basis.graph
        norms, usual = self.graph.column_norms, float(rms(self.graph.column_norms))
        unseen = max(1e-6, min(30 * (basis.leak + noise.typical / (noise.signal or np.inf)), 0.01))
        # Balancing would pass a column of roundoff off as a real one.
        is_real = column_norms > 1e-14 * np.median(column_norms)
        self.protected: Bools = (norms > unseen * usual) & is_real
        # An error leaves a fainter mark through a weak column, so runs must go on for longer.
        marks = (norms if basis.scale is None else norms / basis.scale)[self.protected]
        tolerance = TOLERANCE * min(1.0, 10 * marks.min(initial=1e300) / marks.max(initial=1e-9))
        self.tolerances = Tolerances.of(noise, basis.leak, float(rms(offset)), tolerance)

    @cached_property
    def is_lattice(self) -> bool:
        return is_lattice(self.basis, self.protected)

    def __call__(self, stimulus: Stimulus, floor: NoiseFloor, estimate: Floats) -> Verdict:
        """First as if the cue's right entries were exact, and then as if they were rounded."""
        error, findings = verdict = self._judge(stimulus, floor, estimate, as_rounded=False)
        if not any(findings["failed"].tolist()):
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
        failed = findings["failed"]
        cues = (failed == PASSED).nonzero()[0] if any(failed.tolist()) else slice(None)
        if len(tested := findings[cues]):
            self._test_uniqueness(error[cues], stimulus.known[cues] == 0, tested)
            findings[cues] = tested
        return Verdict(error, findings)

    def _test_uniqueness(self, error: Floats, missing: Bools, findings: Findings) -> None:
        supports, least = (error != 0) | missing, findings["least_distance"]
        measured = firmness(self.graph, supports, self.protected, least, self.basis.leak)
        for cue, firm in enumerate(measured.tolist()):
            found = findings[cue]
            if failure := self._failure(error[cue], missing[cue], found, *firm):
                found["failed"], found["figure"], found["entry"] = failure
                gain, _, distance, *_ = firm
                is_marginal = (
                    failure[0] in (MAGNIFIED, OTHER_ENTRY) and gain < RESOLUTION * distance
                )
                found["can_improve"] &= is_marginal

    def _failure(
        self,
        error: Floats,
        missing: Bools,
        found: Any,
        gain: float,
        gain_entry: int,
        distance: float,
        distance_entry: int,
        may_have_rival: bool,
    ) -> tuple[int, float, int] | None:
        """The first test of uniqueness that one answer fails, with its figure and its entry."""
        if len(free_entries := self.unprotected):
            used = (error[free_entries] != 0) | missing[free_entries]
            if used.any():
                return UNPROTECTED, 0.0, free_entries[used.argmax()]
        if gain > min(found["most_gain"], RESOLUTION):
            return MAGNIFIED, gain, gain_entry
        if distance < max(found["least_distance"], gain / RESOLUTION):
            return OTHER_ENTRY, distance, distance_entry
        # Past half of the constraints, even independent columns allow a sparser rival. It needs
        # a coincidence at each constraint that is left free.
        free = self.graph.m - found["wrong"] - found["missing"]
        is_crowded = bool(free < min(found["wrong"], _ENOUGH_FREE))
        if self.tolerances.is_noisy or not (may_have_rival or is_crowded or self.is_lattice):
            return None
        size = rival_size(self.graph, error, missing, self.protected, is_crowded, found["limit"])
        return (OTHER_GROUP, size, 0) if size else None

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
