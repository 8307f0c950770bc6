"""Still pictures of a sweep."""

from __future__ import annotations

import math
from collections import defaultdict
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.ticker import PercentFormatter

from ..errors import InputError
from ..inputs import Floats, one_of
from . import style

_SETTINGS = {
    "k": "wrong entries, k",
    "n": "message nodes, n",
    "m": "constraint nodes, m",
    "missing": "missing entries",
    "drop": "chance that a message is lost",
    "update": "chance that a node acts in a round",
    "delay": "delay, in rounds",
    "dead": "share of dead nodes",
}
_RESULTS = {
    "failure_rate": "failure rate, with 95% interval",
    "median_error": "median error, relative to the cue's",
    "mean_rounds": "mean number of rounds",
}


def sweep(
    result: Any, x: str | None = None, ax: Axes | None = None, *, y: str = "failure_rate"
) -> Axes:
    """Plot a sweep's results against one setting, with a line for each of the others' values.

    An axis is logarithmic if its values span decades.

    Parameters
    ----------
    result : Sweep
        From `assocmem.sweep`.
    x : str, optional
        The setting on the x axis. By default `k` if that varies, or else the last that does.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    y : {"failure_rate", "median_error", "mean_rounds"}
        The result on the y axis. A failure rate comes with its 95% interval.

    Returns
    -------
    matplotlib.axes.Axes
    """
    _require_sweep(result)
    x = x or ("k" if "k" in result.varied else result.varied[-1])
    one_of("x", x, result.rows[0])
    one_of("y", y, _RESULTS)
    ax = style.axes(ax, (7, 4))
    lines: dict[str, list[Any]] = defaultdict(list)
    for row in result.rows:
        label = ", ".join(f"{name}={row[name]}" for name in result.varied if name != x)
        lines[label.replace("protocol=", "") or row["protocol"]].append(row)
    numeric = all(isinstance(row[x], int | float) for row in result.rows)
    # Open markers and dashes let lines that coincide show through each other.
    looks = zip(cycle(style.SERIES), cycle("os^Dv"), cycle(("-", "--", "-.", ":")))
    for (label, rows), (colour, marker, dashes) in zip(lines.items(), looks, strict=False):
        rows = sorted(rows, key=lambda row: row[x]) if numeric else rows
        at: Any = [row[x] if numeric else str(row[x]) for row in rows]
        values = [row[y] for row in rows]
        ax.plot(at, values, color=colour, marker=marker, ls=dashes, mfc="none", label=label)
        if y == "failure_rate":
            low, high = ([row[end] for row in rows] for end in ("low", "high"))
            ax.fill_between(at, low, high, color=colour, alpha=0.15, lw=0)
    if numeric and _is_geometric(np.unique(result[x])):
        _log_scale(ax.set_xscale, result[x])
    if y == "failure_rate":
        ax.set_ylim(-0.03, 1.03)
    elif _spans_decades(result[y]):
        _log_scale(ax.set_yscale, result[y])
    ax.autoscale_view()
    style.tidy(ax, _SETTINGS.get(x, x.replace("_", " ")), _RESULTS[y])
    style.legend_above(ax, max(1, 70 // (6 + max(map(len, lines)))))
    return ax


def _spans_decades(values: Floats) -> bool:
    positive = values[values > 0]
    return len(positive) > 1 and positive.max() >= 100 * positive.min()


def _is_geometric(values: Floats) -> bool:
    """Even steps such as 1, 2, ... 200 span decades too, but suit a linear axis."""
    steps = np.diff(values[values > 0])
    return _spans_decades(values) and steps[-1] >= 3 * steps[0]


def _log_scale(set_scale: Any, values: Floats) -> None:
    if values.min() > 0:
        set_scale("log")
    else:
        set_scale("symlog", linthresh=10 ** math.floor(math.log10(values[values > 0].min())))


def donoho_tanner() -> tuple[Floats, Floats]:
    """Points (m/n, k/m) of the limit up to which basis pursuit succeeds on a large dense graph."""
    z = np.linspace(6, 1e-3, 2000)
    density = np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    tail = np.array([math.erfc(value / math.sqrt(2)) / 2 for value in z])
    return 2 * density / (z + 2 * (density - z * tail)), 1 - z * tail / density


def phase(sweep: Any, ax: Axes | None = None, **settings: Any) -> Axes:
    """Plot the failure rate over m/n and k/m, with the Donoho-Tanner limit of basis pursuit.

    Each point of the sweep is a cell. Points that fall on the same place are pooled.

    Parameters
    ----------
    sweep : Sweep
        From `assocmem.sweep`, with lists for `m` and `k`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    **settings
        The value to show of each further setting that varies, such as `protocol="bregman"`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import assocmem as am
    >>> result = am.sweep(n=40, m=[10, 20, 30], k=[2, 6, 12], trials=5, progress=False)
    >>> am.plot.phase(result).get_ylabel()
    'wrong entries per constraint, k/m'
    """
    rows = _chosen(sweep, settings)
    columns: dict[float, dict[float, Floats]] = defaultdict(
        lambda: defaultdict(lambda: np.zeros(2))
    )
    for row in rows:
        columns[row["m"] / row["n"]][row["k"] / row["m"]] += row["failures"], row["trials"]
    xs = sorted(columns)
    cells, rates, halves = [], [], []
    for x, (left, right) in zip(xs, _cells(xs), strict=True):
        ys = sorted(columns[x])
        column = np.array([np.divide(*columns[x][y]) for y in ys])
        cells += [[(left, a), (right, a), (right, b), (left, b)] for a, b in _cells(ys)]
        rates += list(column)
        halves.append(_half_failing(ys, column))
    ax = style.axes(ax, (6.4, 4.8))
    mesh = PolyCollection(cells, array=rates, cmap=style.FAILURE, norm=Normalize(0, 1), lw=0)
    ax.add_collection(mesh)
    ax.plot(*donoho_tanner(), color="black", label="Donoho-Tanner limit of basis pursuit")
    ax.plot(xs, halves, "o", color="black", mfc="white", label="half of the trials fail")
    ax.set(xlim=(0, max(1, xs[-1])), ylim=(0, 1))
    ax.figure.colorbar(
        mesh, ax=ax, format=PercentFormatter(1), label="failure rate (white: no data)"
    )
    style.tidy(ax, "constraints per entry, m/n", "wrong entries per constraint, k/m")
    style.legend_above(ax, 1)
    return ax


def _require_sweep(result: Any) -> None:
    if not hasattr(result, "varied"):
        raise InputError(f"this plot needs the result of am.sweep, got {type(result).__name__}")


def _chosen(result: Any, settings: dict[str, Any]) -> list[Any]:
    _require_sweep(result)
    rows = list(result.rows)
    for name, value in settings.items():
        one_of("a setting", name, rows[0])
        one_of(name, str(value), dict.fromkeys(str(row[name]) for row in rows))
        rows = [row for row in rows if str(row[name]) == str(value)]
    for name in result.varied:
        if name not in {"n", "m", "k", "seed", "trials", *settings}:
            raise InputError(
                f"a phase diagram shows one value of {name}, and the sweep has several; "
                f"choose one, as in phase(sweep, {name}={rows[0][name]!r})"
            )
    return rows


def _cells(centres: list[float]) -> Floats:
    """(centres, 2): the ends of cells that meet half way."""
    steps = np.diff(centres) if len(centres) > 1 else np.array([0.1])
    below, above = np.r_[steps[0], steps][: len(centres)], np.r_[steps, steps[-1]][: len(centres)]
    return np.column_stack([centres - below / 2, centres + above / 2])


def _half_failing(loads: list[float], rates: Floats) -> float:
    """Where the rate first passes one half, or NaN if the sweep does not bracket that."""
    above = int(np.argmax(rates >= 0.5))
    pair = slice(above - 1, above + 1)
    return float(np.interp(0.5, rates[pair], loads[pair])) if above else math.nan
