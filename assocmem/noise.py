"""The noise floor: how much of r may be left over when a cue is recalled."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .engine.delivery.choice import deliver
from .engine.native.vectors import dot
from .engine.stimulus import Stimulus
from .graph import Graph
from .inputs import Floats, frozen
from .jit import entry, helper, routine
from .precision import SAMPLE, SUM_ROUNDOFF, draw_sample, rounding

# Recall aims at this residual, relative to the smaller of the message and its errors.
TOLERANCE = 1e-9
# Noise below this share of a message's size is rounding, which grows with the message.
ROUNDING_LEVEL = 1e-4
# Errors swamp a message when their own roundoff is above this share of it.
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


class Tolerances(NamedTuple):
    """What a memory adds to the noise floor of every cue."""

    is_noisy: bool
    typical: float
    most: float
    signal: float
    leak: float  # the share of a valid message that reaches r through rounding in B
    offset: float  # its rms
    tolerance: float

    @classmethod
    def of(
        cls, noise: Noise, leak: float, offset: float, tolerance: float = TOLERANCE
    ) -> Tolerances:
        sizes = noise.typical, noise.most, noise.signal or 1.0, leak, offset, tolerance
        return cls(not noise.is_rounding, *map(float, sizes))


# One record a cue. Sizes are an rms over the entries as the nodes hold them.
NoiseFloor = NDArray[Any]
_NOISE_FLOOR = np.dtype(
    [
        ("misfit", float),  # the size of r
        ("roundoff", float),  # of float64 sums over this cue
        ("rounding", float),  # of the cue's digits, relative
        ("goal", float),  # of the `levels`, for a guess at the message's size
        ("near", float),  # their `loose` if a run may have to settle for it, or else 0
        ("noise", float),  # what protocols are told
        ("size_guess", float),
        ("looks_clean", bool),
        ("may_be_swamped", bool),
    ],
    align=True,
)


@helper
def levels(memory: Tolerances, floor: Any, size: Any) -> tuple[Any, Any, Any, Any]:
    """Four sizes of the residual, for a message of this `size`:

    goal        where a run may stop
    tight       what may be left of a cue whose right entries are exact
    loose       what may be left if the cue and B were rounded as their digits suggest
    inherent    the part of that which is in the data, so that no further round removes it
    """
    goal = np.maximum(floor["roundoff"], memory.tolerance * np.minimum(floor["misfit"], size))
    if memory.is_noisy:
        learned = 1.3 * memory.most + 0 * size
        goal, tight = np.maximum(goal, memory.typical), np.maximum(10 * floor["roundoff"], learned)
    else:
        learned = size * (2 * memory.most / memory.signal)
        tight = np.maximum(10 * goal, learned)
    rounded = floor["rounding"] * (size + memory.offset) + 4 * memory.leak * size
    least = 1.3 * memory.most
    return goal, tight, np.maximum(tight + rounded, least), np.maximum(learned + rounded, least)


@routine
def may_be_rounded(memory: Tolerances, tight: Any, loose: Any) -> Any:
    return (loose > 1.5 * tight) | memory.is_noisy


def present(
    graph: Graph, memory: Tolerances, cues: Floats, scaled: Floats
) -> tuple[Stimulus, NoiseFloor]:
    """Round 0. `scaled` has the cues as the message nodes hold them."""
    drive, known = np.empty(cues.shape), np.empty(cues.shape)
    given = frozen(cues)
    entry(_silence_missing)(given if scaled is cues else frozen(scaled), drive, known)
    target, floor = deliver(graph, drive), np.empty(len(cues), _NOISE_FLOOR)
    entry(_survey, allocates=True)(memory, given, drive, target, floor)
    return Stimulus(target, known, floor["noise"], drive), floor


def _silence_missing(scaled: Floats, drive: Floats, known: Floats) -> None:
    for cue in range(len(drive)):
        for node in range(drive.shape[1]):
            is_known = scaled[cue, node] == scaled[cue, node]
            drive[cue, node], known[cue, node] = scaled[cue, node] if is_known else 0.0, is_known


def _survey(memory: Tolerances, cues: Floats, drive: Floats, target: Floats, floors: Any) -> None:
    places, some = np.empty(SAMPLE, np.int64), np.empty(SAMPLE)
    for cue in range(len(cues)):
        floor, size = floors[cue], _size(drive[cue])
        floor.misfit = _size(target[cue])
        floor.roundoff = SUM_ROUNDOFF * (size + memory.offset)
        for with_zeros in (False, True):
            count = draw_sample(cues[cue], with_zeros, places)
            for index in range(count):
                some[index] = abs((drive if with_zeros else cues)[cue, places[index]])
            if with_zeros:  # a low quantile, so that huge errors do not pass for a huge message
                floor.size_guess = size = min(size, 3 * _lower_quartile(some[:count]))
            else:
                floor.rounding = rounding(some[:count], 4)
        goal, tight, loose, _ = levels(memory, floor, size)
        floor.goal = goal
        floor.near = loose if may_be_rounded(memory, tight, loose) else 0.0
        floor.noise = goal if memory.is_noisy else loose / 10 + floor.rounding * size / 4
        # A run would only fit B's rounding with changes too small to matter.
        leaked = min(floor.near, 4 * memory.leak * size, memory.tolerance * size)
        floor.looks_clean = floor.misfit <= max(tight, leaked) and not memory.is_noisy
        floor.may_be_swamped = floor.roundoff > SWAMPING * size


@routine
def _size(values: Floats) -> float:
    return math.sqrt(dot(values, values, len(values)) / len(values))


@routine
def _lower_quartile(sizes: Floats) -> float:
    low = math.inf
    for size in sizes:
        below = 0
        for other in sizes:
            below += other <= size
        low = min(low, size) if below > len(sizes) // 4 else low
    return low
