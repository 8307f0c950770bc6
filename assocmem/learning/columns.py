"""What each column of a table of examples is like, taken alone. NaN marks a gap."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..inputs import Bools, Floats, rms

# The share at each end of a column that may be gross errors. Of few cells, it can be more.
_TRIM, _TRIMMED_CELLS = 0.03, 4
# In spreads: a deviation that is gross, however heavy the tails are.
_GROSS = 7.0
# In widths of a column's middle 70%: a value so far out may be a code, not a measurement.
_CODE = 100
# A value that this share of the cells holds, at the end of their range, is a limit such as black.
_AT_LIMIT, _AT_SHARED_LIMIT = 0.05, 0.005


@dataclass(frozen=True)
class Columns:
    median: Floats
    spread: Floats  # a standard deviation that gross errors do not inflate
    jump: Floats  # of a column that rarely leaves its median: half its usual step away; else 0
    share_a_unit: bool  # as the pixels of an image do

    @classmethod
    def of(cls, rows: Floats) -> Columns:
        trim = max(_TRIM, min(_TRIMMED_CELLS / len(rows), 0.1))
        low, median, high, *inner = quantiles(rows, trim, 0.5, 1 - trim, 0.15, 0.85)
        # A code such as -9999 may fill more cells than are trimmed. Other columns have it too.
        reach = np.where(inner[1] > inner[0], _CODE * (inner[1] - inner[0]), np.inf)
        for end, nearer in zip((low, high), inner, strict=True):
            for column in np.flatnonzero((np.abs(end - median) > reach) & (end != 0)):
                if np.any(rows == end[column], axis=0).sum() > max(1, len(end) // 4):
                    end[column] = nearer[column]
        spread = np.nanstd(rows.clip(low, high), axis=0)
        if _look_like_pixels(low, high):
            return cls(median, np.full(len(low), rms(spread)), np.zeros(len(low)), True)
        away = np.abs(rows - median)
        moves, counts = np.sum(away > 0, axis=0), np.sum(away >= 0, axis=0)
        rare, jump = (moves < 0.2 * counts) | (low == high), np.zeros(len(low))
        # Gross errors strike all columns alike. One that moves no more often than that is constant.
        gross = np.sum(away > _GROSS * spread, axis=0)[~rare]
        errors = float(np.median(gross)) if len(gross) else 0.0
        rare &= (spread > 0) | (moves > errors + 4 * np.sqrt(errors))
        jump[rare] = quantiles(np.where(away[:, rare] > 0, away[:, rare], np.nan), 0.5)[0] / 2
        return cls(median, np.maximum(spread, jump), jump, False)

    def is_gross(self, deviation: Floats) -> Bools:
        return np.abs(deviation) > _GROSS * self.spread

    def __getitem__(self, some: Bools) -> Columns:
        return Columns(self.median[some], self.spread[some], self.jump[some], self.share_a_unit)


def quantiles(rows: Floats, *shares: float) -> list[Floats]:
    """Of each column, without its gaps. numpy's nanquantile loops over columns in Python."""
    ordered, last = np.sort(rows, axis=0), np.sum(rows == rows, axis=0) - 1
    columns = np.arange(rows.shape[1])
    return [ordered[np.round(share * last).astype(int), columns] for share in shares]


def _look_like_pixels(low: Floats, high: Floats) -> bool:
    """Most columns start from the same value, and most of those that vary go about as far."""
    widths = (high - low)[high > low]
    if len(widths) < 16 or np.mean(low == np.median(low)) <= 0.5:
        return False
    return bool(np.mean(np.abs(np.log(widths / np.median(widths))) < np.log(1.5)) > 0.6)


def clocks(rows: Floats) -> Bools:
    """A few columns that only rise or only fall, such as a time. New values leave their range."""
    count, n = rows.shape
    rises, falls = (np.sum(sign(rows[1:], rows[:-1]), axis=0) for sign in (np.greater, np.less))
    found: Bools = (np.minimum(rises, falls) == 0) & (rises + falls >= max(9, count // 2))
    return found if found.sum() <= min(max(3, n // 10), n - 2) else np.zeros(n, bool)


def constants_hold(away: Floats) -> bool:
    """Whether a column that is constant will stay so, going by those that moved in one row only.

    That is Good and Turing's estimate. `away` has each cell's distance from its column's median.
    """
    moved = away > 0
    return bool(np.mean(moved[:, moved.sum(axis=0) == 1].any(axis=1)) <= 0.02)


def limits(rows: Floats, share_a_unit: bool) -> tuple[Floats, Floats]:
    """(2, n) each: the columns' ranges, and those ends of them that no value can pass."""
    ends = np.array([np.fmin.reduce(rows), np.fmax.reduce(rows)])
    if share_a_unit:
        ends[0], ends[1] = np.fmin.reduce(ends[0]), np.fmax.reduce(ends[1])
        is_limit = np.array([[np.mean(rows == end) > _AT_SHARED_LIMIT] for end in ends])
    else:
        counts = np.array([np.sum(rows == end, axis=0) for end in ends])
        is_limit = counts > max(_AT_LIMIT * len(rows), 4)
    return ends, np.where(is_limit, ends, [[-np.inf], [np.inf]])
