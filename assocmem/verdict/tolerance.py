"""Whether an answer meets the constraints to within the noise, with few enough changes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engine.delivery.choice import deliver
from ..engine.stimulus import Stimulus
from ..graph import Graph
from ..inputs import Floats
from ..jit import entry, helper, routine
from ..noise import NoiseFloor, Tolerances, levels, may_be_rounded

# The first test that an answer failed.
PASSED, MISFIT, TOO_MANY, CHANCE, UNPROTECTED, MAGNIFIED, OTHER_ENTRY, OTHER_GROUP = range(8)

# An entry counts as wrong when its mark on r is this many times the noise floor.
_SIGNIFICANT = 3.0
_LOG_CHANCE = math.log(1e-5)
_ENOUGH_FREE = 16

# One record a cue. Sizes are an rms.
Findings = NDArray[Any]
FINDINGS = np.dtype(
    [
        ("failed", np.int64),
        ("wrong", np.int64),  # how many entries of the error are above the noise floor
        ("missing", np.int64),
        ("most", np.int64),  # the most wrong entries that can be vouched for
        ("limit", float),  # the noise floor
        ("left", float),  # the residual, for each constraint that those entries leave free
        ("misfit", float),  # the residual before any change
        ("size", float),  # of the message
        ("most_gain", float),  # how far the changed entries may magnify what is left
        ("least_distance", float),  # how near another column may come to their span
        ("figure", float),  # what the failed test measured
        ("entry", np.int64),  # and where
        ("trimmed", bool),  # whether more than roundoff of the estimate is at the noise floor
        ("may_be_rounded", bool),
        ("reached", bool),  # whether the run ended on its goal
        ("can_improve", bool),  # a smaller residual would loosen the two limits above
        ("is_crowded", bool),  # few constraints are left free
        ("is_firm", bool),  # a bound shows that it keeps those two limits
        ("may_have_rival", bool),  # the columns that overlap it most may depend on it
    ],
    align=True,
)


def weigh(
    graph: Graph,
    memory: Tolerances,
    stimulus: Stimulus,
    floor: NoiseFloor,
    estimate: Floats,
    as_rounded: bool,
    share: float,
) -> tuple[Floats, Findings]:
    """The estimate less its entries below the noise floor, and how that fares.

    It may change at most this `share` of the constraints that missing entries leave over.
    """
    error, findings = np.empty(estimate.shape), np.zeros(len(estimate), FINDINGS)
    nodes = estimate, stimulus.drive, stimulus.known, graph.column_norms, error
    entry(_trim)(memory, floor, as_rounded, nodes, findings)
    entry(_test)(memory, floor, share, deliver(graph, error), stimulus.target, nodes, findings)
    return error, findings


def is_past_capacity(found: Any) -> Any:
    """Whether a run is close to an answer that has too many changes, so more rounds are no use."""
    return (found["wrong"] > found["most"]) & (found["left"] < 0.05 * found["misfit"])


@helper
def is_significant(estimate: Any, column_norm: Any, known: Any, level: Any) -> Any:
    """Whether an entry is missing, or wrong by clearly more than `level`."""
    return (np.abs(estimate) * column_norm > _SIGNIFICANT * level) | (known == 0)


def _trim(
    memory: Tolerances, floor: NoiseFloor, as_rounded: bool, nodes: Any, findings: Any
) -> None:
    """Set each cue's noise floor by the message that it leaves, and drop what is below."""
    estimates, drive, known, norms, error = nodes
    for cue in range(len(estimates)):
        found, estimate, used, missing, doubtful = findings[cue], estimates[cue], 0, 0, 0.0
        found.size = math.sqrt(_squared_distance(drive[cue], estimate) / len(norms))
        goal, tight, loose, _ = levels(memory, floor[cue], found.size)
        if memory.is_noisy:
            level, found.limit = loose / (_SIGNIFICANT / 2) if as_rounded else goal, loose
        else:
            level, found.limit = (loose, loose) if as_rounded else (tight / 4, tight)
        for node in range(len(norms)):
            kept = is_significant(estimate[node], norms[node], known[cue, node], level)
            error[cue, node] = estimate[node] * kept
            # A change that barely stands out may be left over from the solver.
            is_faint = (abs(estimate[node]) * norms[node] < 100 * goal) & (known[cue, node] != 0)
            doubtful += estimate[node] ** 2 * (is_faint | (not kept))
            used += kept
            missing += known[cue, node] == 0
        found.wrong, found.missing = used - missing, missing
        found.trimmed = math.sqrt(doubtful) > 1e-9 * found.size + 100 * floor[cue].roundoff
        found.may_be_rounded = may_be_rounded(memory, tight, loose)


def _test(
    memory: Tolerances,
    floor: NoiseFloor,
    share: float,
    explained: Floats,
    target: Floats,
    nodes: Any,
    findings: Any,
) -> None:
    _, _, known, norms, error = nodes
    m, n = target.shape[1], len(norms)
    for cue in range(len(target)):
        found, energy = findings[cue], _squared_distance(explained[cue], target[cue])
        spare, roundoff = m - found.missing, floor[cue].roundoff
        free = spare - found.wrong
        found.misfit = floor[cue].misfit
        found.left = math.sqrt(energy / max(free, 1))
        found.most = int(share * spare) if spare > 0 else -1
        if m < n:  # the entries that it changes could agree on another message, and outvote it
            found.most = min(found.most, (n - found.missing - 1) // 2)
        # Past half of the constraints, even independent columns allow a sparser rival. It needs
        # a coincidence at each constraint that is left free.
        found.is_crowded = free < min(found.wrong, _ENOUGH_FREE)
        found.figure = _log_chance(found, error[cue], known[cue], norms, m)
        if not found.left <= found.limit:
            found.failed = MISFIT
        elif found.wrong > found.most:
            found.failed = TOO_MANY
        elif found.figure > _LOG_CHANCE:
            found.failed = CHANCE
        # An `ok` message is right to 3e-8 of its size, or to 10 times the noise in the data.
        inherent, unconverged = levels(memory, floor[cue], found.size)[3], math.sqrt(energy / n)
        accuracy = max(3e-8 * found.size, 1e4 * roundoff, 10 * inherent, 1e-300)
        noise = max(roundoff, inherent / 3, 1e-306)
        found.most_gain = accuracy / max(noise, unconverged)
        found.least_distance = 0.6 * max(noise, unconverged / 100) / accuracy
        found.can_improve = unconverged > max(3 * roundoff, inherent)


@routine
def _log_chance(found: Any, error: Floats, known: Floats, norms: Floats, m: int) -> float:
    """That some choice of as many entries would fit this well, were the true errors elsewhere."""
    wrong, choices = found.wrong, len(norms) - found.missing
    if wrong + found.missing == 0:
        return -math.inf
    # The harmonic mean, since the smallest changes are the likeliest to be chance.
    inverse = 0.0
    for node in range(len(norms)):
        mark = abs(error[node]) * norms[node] * known[node]
        inverse += 1 / mark if mark > 0 else 0.0
    usual = wrong / inverse * math.sqrt(wrong / m) if wrong else 0.1 * found.size
    ways = math.lgamma(choices + 1) - math.lgamma(wrong + 1) - math.lgamma(choices - wrong + 1)
    nearness = min(0.1, max(found.limit, 1e-300) / max(usual, 1e-290))
    return float(ways + (m - found.missing - wrong) * math.log(nearness))


@routine
def _squared_distance(a: Floats, b: Floats) -> float:
    total = 0.0
    for node in range(len(a)):
        gap = a[node] - b[node]
        total += gap * gap
    return total
