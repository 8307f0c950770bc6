"""The noise floor: how much of r may be left over when a cue is recalled."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.state import dot
from ..inputs import Floats
from ..jit import entry, helper, routine
from ..precision import rounding, sample_of

# Recall aims at this residual, relative to the smaller of the message and its errors.
_TOLERANCE = 1e-9
_ROUNDOFF = 2e-15
# Noise below this share of a message's size is rounding, which grows with the message.
ROUNDING_LEVEL = 1e-4
# Errors swamp a message when their own rounding is above this share of it.
SWAMPING = 1e-10


@dataclass(frozen=True)
class Noise:
    """How far valid messages lie from the subspace, as an rms over entries."""

    typical: float = 0.0
    most: float = 0.0  # of any held-out example
    signal: float = 0.0  # the size of a typical example, where known

    @property
    def is_rounding(self) -> bool:
        return self.typical <= ROUNDING_LEVEL * self.signal


class Limits(NamedTuple):
    """What a memory adds to the floor of every cue."""

    is_noisy: bool
    typical: float
    most: float
    signal: float
    leak: float
    offset: float  # its rms

    @classmethod
    def of(cls, noise: Noise, leak: float, offset: float) -> Limits:
        sizes = noise.typical, noise.most, noise.signal or 1.0, leak, offset
        return cls(not noise.is_rounding, *map(float, sizes))


# One record a cue. Sizes are an rms over the entries as the nodes hold them.
Floor = NDArray[Any]
_FLOOR = np.dtype(
    [
        ("misfit", float),  # the size of r
        ("roundoff", float),
        ("rounding", float),  # relative
        ("size_guess", float),  # of the message
        ("goal", float),  # of the `levels` before the message is known
        ("near", float),  # their `loose` if a run may have to settle for it, or else 0
        ("noise", float),  # what protocols are told
        ("may_be_clean", bool),
        ("may_be_swamped", bool),
    ],
    align=True,
)


@helper
def levels(limits: Limits, floor: Any, size: Any) -> tuple[Any, Any, Any]:
    """Three sizes of the residual, for a message of this `size`:

    goal    where a run may stop
    tight   what may be left of a cue whose right entries are exact
    loose   what may be left if the cue and B were rounded as their digits suggest
    """
    goal = np.maximum(floor["roundoff"], _TOLERANCE * np.minimum(floor["misfit"], size))
    if limits.is_noisy:
        tight = np.maximum(10 * floor["roundoff"], 1.3 * limits.most)
        goal = np.maximum(goal, limits.typical)
    else:
        tight = np.maximum(10 * goal, size * (2 * limits.most / limits.signal))
    rounded = floor["rounding"] * (size + limits.offset) + 4 * limits.leak * size
    return goal, tight, np.maximum(tight + rounded, 1.3 * limits.most)


@routine
def has_second_level(limits: Limits, tight: Any, loose: Any) -> Any:
    return (loose > 1.5 * tight) | limits.is_noisy


def floor_of(limits: Limits, cues: Floats, drive: Floats, target: Floats) -> Floor:
    """`cues` are read-only rows, `drive` is what their nodes send, and `target` what arrives."""
    floor = np.empty(len(cues), _FLOOR)
    entry(_survey)(limits, cues, drive, target, floor)
    return floor


def _survey(limits: Limits, cues: Floats, drive: Floats, target: Floats, floors: Any) -> None:
    sample = sample_of(cues.shape[1])
    for cue in range(len(cues)):
        floor, some, size = floors[cue], cues[cue, sample], _size(drive[cue])
        floor.misfit = _size(target[cue])
        floor.roundoff = _ROUNDOFF * (size + limits.offset)
        floor.rounding = rounding(some, 4)
        # A low quantile, so that huge errors do not pass for a huge message.
        floor.size_guess = size = min(size, 3 * _lower_quartile(drive[cue, sample], some))
        goal, tight, loose = levels(limits, floor, size)
        floor.goal = goal
        floor.near = loose if has_second_level(limits, tight, loose) else 0.0
        floor.noise = goal if limits.is_noisy else loose / 10 + floor.rounding * size / 4
        floor.may_be_clean = floor.misfit <= 3 * tight and not limits.is_noisy
        floor.may_be_swamped = floor.roundoff > SWAMPING * size


@routine
def _size(values: Floats) -> float:
    return math.sqrt(dot(values, values, len(values)) / len(values))


@routine
def _lower_quartile(values: Floats, given: Floats) -> float:
    """Of the values' sizes, where those that were not `given` count as infinite."""
    low = math.inf
    for index in range(len(values)):
        size, below = abs(values[index]), 0
        if size < low and given[index] == given[index]:
            for other in range(len(values)):
                below += (abs(values[other]) <= size) & (given[other] == given[other])
            low = size if below > len(values) // 4 else low
    return low
