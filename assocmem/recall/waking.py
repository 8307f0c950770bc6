"""Which message nodes hold an error, under soft constraints. Arrays are (cues, n)."""

from __future__ import annotations

import numpy as np

from ..inputs import Bools, Floats, Ints
from ..verdict.calibration import ERROR_BAND, Entries

_FAR = 6.0  # spreads
_OF_THE_TOP, _AT_ONCE = 0.35, 0.12  # shares of the highest bid, and of the nodes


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
    scores = np.abs(np.where(awake, error * entries.norms, inbox / entries.norms))
    cue, node = at = np.nonzero(awake | ((scores > 1.4 * entries.width) & ~unknown))
    score, was = scores[at].clip(1e-12), awake[at]
    density = _error_density(cue, score / entries.contrast[node], was, len(values))
    threshold = entries.threshold(density / values.shape[1], node) * entries.leniency(values)[at]
    threshold *= _caution(entries, scores, ~awake & ~unknown)[cue]
    now, ridge, bids = np.zeros(awake.shape, bool), np.zeros(awake.shape), np.zeros(awake.shape)
    bids[at] = score * (~was & (score > threshold))
    now[at] = np.where(was, score >= threshold / 2, bids[at] > _bar(bids)[cue])
    ridge[at] = now[at] * (threshold / (2 * score)) ** 2
    return now, ridge


def _bar(bids: Floats) -> Floats:
    """An error raises other entries' z-scores too, so only each cue's highest bids wake at once."""
    n = bids.shape[1]
    bar, most = _OF_THE_TOP * bids.max(axis=1), max(2, round(_AT_ONCE * n))
    crowded = np.count_nonzero(bids > bar[:, None], axis=1) > most
    bar[crowded] = np.nextafter(np.partition(bids[crowded], -most, axis=1)[:, -most], 0)
    return np.asarray(bar)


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
