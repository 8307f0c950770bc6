"""Which message nodes hold an error, under soft constraints. Arrays are (cues, n)."""

from __future__ import annotations

import numpy as np

from ..inputs import Bools, Floats, Ints
from ..verdict.calibration import ERROR_BAND, Entries

_FAR = 6.0  # spreads
# An error raises its neighbours' z-scores too. So those well below the top one wait.
_OF_THE_TOP = 0.35


def far_off(entries: Entries, values: Floats, inbox: Floats) -> Bools:
    """Entries far from their mean, which the others do not explain: they wake all at once."""
    sizes = np.abs(values)
    return (sizes > _FAR * entries.spread) & (np.abs(inbox) > 0.3 * sizes * entries.norms**2)


def review(
    entries: Entries, values: Floats, error: Floats, inbox: Floats, awake: Bools, unknown: Bools
) -> tuple[Bools, Floats]:
    """The nodes that are awake next, and their ridges.

    Under the ridge (threshold / 2 z)^2, repeated fits drive a correction to zero unless it passes
    the threshold given all other corrections, however alike their columns are. That is the
    adaptive ridge (Frommlet and Nuel 2016), and it needs nothing but the node's own estimate.
    """
    asleep = ~awake & ~unknown
    scores = np.abs(
        np.where(awake, error * entries.norms, entries.scores(values - error, inbox, asleep))
    )
    cue, node = at = np.nonzero(awake | (scores > 1.4 * entries.width))
    score, was = scores[at].clip(1e-12), awake[at]
    density = _error_density(cue, score / entries.contrast[node], was, len(values))
    threshold = entries.threshold(density / values.shape[1], node) * entries.leniency(values)[at]
    threshold *= _caution(entries, scores, asleep)[cue]
    wakes, top = ~was & (score > threshold), np.zeros(len(values))
    np.maximum.at(top, cue[wakes], score[wakes])
    now, ridge = np.zeros(awake.shape, bool), np.zeros(awake.shape)
    now[at] = np.where(was, score >= threshold / 2, wakes & (score >= _OF_THE_TOP * top[cue]))
    ridge[at] = now[at] * (threshold / (2 * score)) ** 2
    return now, ridge


def _caution(entries: Entries, scores: Floats, asleep: Bools) -> Floats:
    """The root of each cue's noise level: errors not yet found raise that level too."""
    squares = np.minimum((scores / entries.width) ** 2, 9)
    return np.asarray(((np.vecdot(squares, asleep) + 5) / (asleep.sum(1) + 5)).clip(0.5) ** 0.25)


def _error_density(cue: Ints, sizes: Floats, awake: Bools, count: int) -> Floats:
    """How many errors of about each size to expect, going by the cue's other corrections.

    Among spikes, a small deviation is noise. Among many small errors, it is one more of them.
    """

    def pooled(values: Floats | Bools | float) -> Floats:
        return np.bincount(cue, awake * values, count)[cue].astype(float)

    logs, found = np.log(sizes), pooled(1.0)
    squares = (logs - pooled(logs) / found.clip(1)) ** 2
    variance, others = (pooled(squares) + 1) / (found + 2), found - awake
    lognormal = np.exp(-squares / (2 * variance)) / (np.sqrt(2 * np.pi * variance) * 2 * sizes)
    unlike = np.where(others > 0, 0.1, 1.0) + 0.1 * pooled(sizes < ERROR_BAND)
    # At half weight, since false alarms would otherwise vouch for each other.
    return np.asarray(others * lognormal / 2 + unlike / ERROR_BAND)
