"""What held-out examples showed about a memory of soft constraints.

Values are in scaled entries, as the message nodes hold them. An entry's z-score is its deviation
from what the others predict, over the noise of that prediction.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import gammaln

from ..inputs import Bools, Floats

# With nothing else known, an error is as likely anywhere in a band of this many spreads.
ERROR_BAND = 8.0
# An entry outside the examples' range needs only this share of the usual evidence.
_OUTSIDE = 0.7
_SHORTFALL = 2.0
# An entry that is never checked has this many times its spread as its scale.
UNCHECKED = 1e6


@dataclass(frozen=True)
class Entries:
    """For each entry. Its z-scores follow Student's t, as real data has heavy tails."""

    norms: Floats  # of the columns of B
    spread: Floats  # the standard deviation over the examples
    width: Floats  # the scale of that t
    freedom: Floats  # its degrees of freedom
    common: Floats  # (2, n): the range that holds 99% of the examples
    usual: Floats  # (2, n): the examples' range, with a margin
    limits: Floats  # (2, n): in the data's units, what no value can pass, such as 0; or infinite
    unchecked: Bools

    @cached_property
    def contrast(self) -> Floats:
        """The z-score of an error of one spread."""
        return self.spread * self.norms

    @cached_property
    def _peak(self) -> Floats:
        """The density of deviations at zero, for each spread."""
        half = self.freedom / 2
        height = np.exp(gammaln(half + 0.5) - gammaln(half)) / np.sqrt(np.pi * self.freedom)
        return np.asarray(height * self.contrast / self.width)

    def threshold(self, density: Any, at: Any = slice(None)) -> Floats:
        """The z-score at which noise is as likely as errors of this density, for each spread."""
        freedom = self.freedom[at]
        squared = freedom * ((self._peak[at] / density) ** (2 / (freedom + 1)) - 1)
        return np.asarray(self.width[at] * np.sqrt(np.maximum(squared, 4)))

    @cached_property
    def lone_threshold(self) -> Floats:
        """For one error in the whole cue."""
        return self.threshold(1 / (len(self.norms) * ERROR_BAND))

    def scores(self, held: Floats, inbox: Floats, kept: Bools) -> Floats:
        """From the inboxes that message nodes get when they send `held`."""
        return restored(inbox / self.norms, np.vecdot(held, inbox), kept)

    def is_rare(self, values: Floats) -> Bools:
        return np.asarray((values < self.common[0]) | (values > self.common[1]))

    def leniency(self, values: Floats) -> Floats:
        """The factor on each threshold."""
        return np.where((values < self.usual[0]) | (values > self.usual[1]), _OUTSIDE, 1.0)

    def surprise(self, scores: Floats, values: Floats) -> Floats:
        """For each cue, its largest z-score relative to the threshold."""
        return np.asarray(np.max(np.abs(scores) / (self.lone_threshold * self.leniency(values)), 1))

    def misfits(self, scores: Floats, values: Floats, counted: Bools) -> Floats:
        """What each entry adds to its cue's misfit: how much of it is unlike the examples.

        Real rows that lie far from the mean are noisier too, so z-scores are taken relative to the
        cue's size. No one entry can add much, and those that the others predict well count most.
        """
        size = np.vecdot((values / self.spread) ** 2, counted) / counted.sum(axis=1).clip(1)
        relative = 2 * (scores / self.lone_threshold) ** 2 / (size[:, None] + 0.3)
        weights = counted * np.log(0.55 + self.contrast.clip(1, 3) ** 2 / 2)
        terms = np.log1p(np.minimum(relative, 3))
        return np.asarray(terms * weights / weights.sum(axis=1, keepdims=True).clip(1e-9))


@dataclass(frozen=True)
class Levels:
    """For whole cues. The defaults pass everything, and serve while the rest are measured."""

    gate: float = 1.0  # the surprise above which a cue is searched for errors
    energy: float = 1.0  # the mean square residual of a typical example
    most_energy: float = np.inf
    most_misfit: float = np.inf
    foreign_passed: float = 0.0  # the share of shuffled examples that stay below that
    change_weight: float = 1.0  # on the misfit of the changed entries
    most_coupling: float = np.inf
    noise_factor: float = 1.0  # on an entry's variance given all the others
    gap_factor: float = 1.0  # on the variance that other unknown entries add to that


def restored(scores: Floats, energy: Floats, kept: Bools) -> Floats:
    """Z-scores of the entries that are `kept`, for cues whose residual has this sum of squares.

    An exact constraint, such as a fixed sum, makes every column long. While it holds, it hides what
    the softer ones say: the scores then fall far short of the energy, and are scaled up to it.
    """
    shortfall = energy.clip(0) / np.vecdot(scores**2, kept).clip(1e-300)
    return np.asarray(kept * scores * np.sqrt(shortfall / _SHORTFALL).clip(1)[:, None])


def p_values(surprises: Floats, held_out: Floats) -> Floats:
    """The share of the sorted `held_out` surprises that are as large. Past them, a power law."""
    count, top = len(held_out), held_out[-1]
    inside = np.interp(surprises, held_out, np.arange(count, 0, -1) / (count + 1), left=1.0)
    tail = held_out[-max(count // 10, 2) :].clip(1e-300)
    exponent = np.clip(1 / max(np.log(tail[1:] / tail[0]).mean(), 1e-9), 2, 30)  # Hill's estimate
    # Below its threshold a z-score is noise, even if exact examples never got that far.
    start = max(top, 0.5)
    beyond = (start / np.maximum(surprises, start)) ** exponent
    return np.asarray(np.where(surprises <= start, inside, inside * beyond))
