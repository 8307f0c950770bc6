"""A recalled message beside its cue and the stored message: which entries are right by now."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..inputs import Bools, Floats
from ..trace import Trace, corrected

UNMARKED, CORRECTED, WRONG = range(3)
ROUNDOFF = 1e-10


def typical(values: Floats) -> float:
    """The median size of the values that are not zero, which a few huge errors do not move."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return float(np.median(sizes)) if len(sizes) else 0.0


class Restoration:
    """For one cue. `trace` gives the units, and `answer` is the last recall from this cue."""

    def __init__(self, trace: Trace, cue: Floats, truth: Floats | None, answer: Floats) -> None:
        self.cue, self.truth, self.missing = cue, truth, np.isnan(cue)
        # A dictionary memory builds its answer from nothing, and so changes every entry.
        self._builds = trace.kind == "dictionary"
        zeros = np.zeros(len(cue))
        self.start = zeros if self._builds else corrected(cue, zeros, trace.offset, None)
        self._unit = 1.0 if trace.scale is None else trace.scale
        size = typical(cue / self._unit)
        changes = np.nan_to_num(self._gap(answer, cue))
        # Smaller changes are what an iteration leaves behind on entries that were right.
        self._least_change = max(ROUNDOFF * size, 1e-3 * min(changes.max(), size))
        self.damaged: Bools = self.missing
        if truth is not None:
            damage = self._gap(cue, truth)
            # Noise in every entry is no damage. Its lower quartile is a third of its deviation.
            known = damage[~self.missing]
            noise = max(ROUNDOFF * size, 15 * np.quantile(known, 0.25) if len(known) else 0)
            self.damaged = ~(damage <= noise)
            usual = typical(self._gap(self.start, truth)[self.damaged])
            self._tolerance = max(noise, usual / 10 or self._least_change)

    def _gap(self, first: Floats, second: Floats) -> Floats:
        return np.asarray(np.abs(first - second) / self._unit)

    def changed(self, recalled: Floats) -> Bools:
        filled = self.missing & (recalled != self.start)
        if self._builds:
            return np.asarray(filled)
        return np.asarray(filled | (self._gap(recalled, self.cue) > self._least_change))

    def marks(self, recalled: Floats) -> NDArray[Any]:
        """Without the truth, any change is CORRECTED.

        With it, an entry is WRONG if it is off by over a tenth of the cue's typical error, or if
        it was wrong in the cue and has been left as it was.
        """
        if self.truth is None:
            return self.changed(recalled).astype(np.uint8)
        wrong = ~(self._gap(recalled, self.truth) <= self._tolerance)
        wrong |= self.damaged & (recalled == self.cue)
        return np.where(wrong, WRONG, CORRECTED * self.damaged).astype(np.uint8)
