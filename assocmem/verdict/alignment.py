"""A search, at a low rank, for a valid message that an answer's changes follow.

Entries that read zero, or that come from another message, agree with each other. An answer may
side with them and change the right entries instead, and its changes then lie along one valid
message. That message can be too long for the search in `rivals.py`.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..engine.native.vectors import clear, dot
from ..graph import Graph
from ..graph.basis import null_axes
from ..inputs import Floats, frozen
from ..jit import entry
from .tolerance import OTHER_GROUP, PASSED, Findings

# Up to this n x rank^2, a search costs about as much as a recall, so a weak hint may start one.
_CHEAP = 2e6
_RIDGE = 0.05  # keeps messages that barely touch the changes out of the fit
_MOST_STEPS = 40


def axes_of(graph: Graph) -> Floats | None:
    """Orthonormal columns that span the valid messages, if those have a low rank."""
    (m, n), axes = graph.shape, graph.operator.null_space()
    if axes is None and 0 < 4 * (n - m) <= n and graph.is_orthonormal and n * (n - m) < 1e7:
        return frozen(np.ascontiguousarray(null_axes(graph.operator).T))
    return axes


def refuse_aligned(axes: Floats, errors: Floats, known: Floats, findings: Findings) -> None:
    """Fail each answer that has a rival with no more changes."""
    pulls = np.zeros((len(errors), axes.shape[1]))
    if not entry(_find_pulls)(axes, errors, known, findings, pulls):
        return
    for cue in np.flatnonzero(pulls.any(axis=1)):
        found, seen = findings[cue], known[cue] != 0
        rows = axes if seen.all() else axes[seen]
        if size := _rival_size(rows, errors[cue, seen], pulls[cue], 30 * found["limit"]):
            found["failed"], found["figure"], found["can_improve"] = OTHER_GROUP, size, False


def _find_pulls(axes: Floats, errors: Floats, known: Floats, findings: Any, pulls: Floats) -> bool:
    """The signs of each answer's changes, along the axes; zero if random signs would do as much."""
    rank, any_strong = axes.shape[1], False
    deviations = 1 if axes.size * rank < _CHEAP else 3
    for cue in range(len(errors)):
        if findings[cue].failed != PASSED:
            continue
        pull, usual = pulls[cue], 0.0
        for node in range(len(axes)):
            if errors[cue, node] != 0 and known[cue, node] != 0:
                sign, row = math.copysign(1.0, errors[cue, node]), axes[node]
                for axis in range(rank):
                    pull[axis] += sign * row[axis]
                    usual += row[axis] * row[axis]
        if dot(pull, pull, rank) > usual * (1 + deviations * math.sqrt(2 / rank)):  # chi-squared
            any_strong = True
        else:
            clear(pull)
    return any_strong


def _rival_size(axes: Floats, error: Floats, pull: Floats, noise: float) -> int:
    """How many other entries a rival changes, or 0."""
    wrong = np.abs(error) > noise
    gram = axes[wrong].T @ axes[wrong] + _RIDGE * np.eye(len(pull))
    along = axes @ np.linalg.solve(gram, pull)  # the message that best fits the signs
    nodes = np.flatnonzero(wrong & (along * error > 0))
    if not len(nodes):
        return 0
    weights = np.abs(along[nodes])
    start = error - along * _median(error[nodes] / along[nodes], weights)
    rival = _descend(axes, error, start, _median(np.abs(start[nodes]), weights), noise)
    changed = np.abs(rival) > noise
    return int(np.sum(changed & ~wrong)) if changed.sum() <= wrong.sum() else 0


def _descend(axes: Floats, error: Floats, rival: Floats, scale: float, noise: float) -> Floats:
    """On a count of the changes, softened by a falling `scale`. It often ends back at `error`."""
    near = max(10 * noise, np.abs(rival - error).max() / 100)
    for _ in range(_MOST_STEPS):
        weighted = axes * (1 / (1 + (rival / max(scale, noise)) ** 2))[:, None]
        step = axes @ np.linalg.lstsq(weighted.T @ axes, rival @ weighted)[0]
        rival, moved = rival - step, np.abs(step).max()
        if np.abs(rival - error).max() < near:
            return error
        if max(scale, moved) <= noise:
            break
        scale = min(scale / 2, 10 * moved)
    return rival


def _median(values: Floats, weights: Floats) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
