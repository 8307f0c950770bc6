"""Cues in the form that the network takes them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..inputs import Bools, Floats


@dataclass
class Stimulus:
    """One row a cue."""

    target: Floats  # (cues, m): r, as ideal hardware delivers it
    known: Floats  # (cues, n): the factor on each node's penalty; 1, or 0 for a missing entry
    noise: Floats  # (cues,): the noise floor of r
    drive: Floats | None = None  # (cues, n): sent in round 0; None if r is at its nodes already
    allowed: Bools | None = None  # (cues, n): the support of a refit
    start: Floats | None = None  # (cues, n): the estimate that an earlier stage left
    heard: Bools | None = None  # (cues, m): False where a missing entry cuts a constraint node off
    identity: Floats | None = None  # (cues, any): what random numbers depend on, if not on the cue

    @property
    def cue(self) -> Floats:
        return self.target if self.drive is None else self.drive

    def __getitem__(self, cues: Any) -> Stimulus:
        parts: Any = (None if part is None else part[cues] for part in vars(self).values())
        return Stimulus(*parts)
