"""Where the signal in a falling spectrum of variances ends, and the noise after it."""

from __future__ import annotations

import numpy as np

from ..inputs import Floats


def plain_edge(variances: Floats) -> int | None:
    """The rank at which a signal clearly gives way to noise, if it does."""
    falls = variances[:-1] / variances[1:]
    for edge in np.flatnonzero(falls[: int(0.85 * len(falls))] > 4)[::-1] + 1:
        if variances[edge] < max(9, falls[edge - 1]) * np.median(variances[edge:]):
            return int(edge)
    return None


def signal_rank(variances: Floats, noise: float, count: int, n: int) -> int:
    """With no plain edge: the components above what that noise gives (Marchenko and Pastur)."""
    edge = noise * (1 + np.sqrt(n / count)) ** 2  # 0, if exact constraints hide the noise
    above = np.sum(variances > max(edge, np.quantile(variances, 0.25)))
    return plain_edge(variances) or int(np.clip(above, 1, n - 1))


def noise_beyond(rank: int, variances: Floats, count: int, n: int) -> float:
    """The standard deviation in the directions after the first `rank`."""
    freedom = max(count - 1 - rank, 1) * max(n - rank, 1)
    return float(np.sqrt(max(variances[rank:].sum() * count / freedom, 1e-12)))
