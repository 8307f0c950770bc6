"""The stopping rule. It watches a run from outside the network and never acts on a node."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..inputs import Bools, Floats, Ints
from ..jit import routine

RUNNING, REACHED, SETTLED, OUT_OF_ROUNDS, DIVERGED = range(5)
NEVER = 2**62  # as a round
# A run that converges moves by about its residual in a round, but the two swing out of step.
_SWING = 10

_WATCH = np.dtype(
    [(name, np.int64) for name in ("ending", "rounds", "limit", "patience", "best_round", "held")]
    + [(name, np.float64) for name in ("goal", "near", "start", "progress", "best")]
    + [("blown_up", np.bool_)],  # the last residual was far above the first
    align=True,
)


@dataclass
class Stopping:
    """When a cue's run ends. Sizes are the rms of the residual, a number or one for each cue.

    It has REACHED its `goal`; or it has SETTLED, with no fall by the share `progress` for
    `patience` rounds, or for three once it is below `near`; or it is OUT_OF_ROUNDS.
    A small residual does not end a run whose estimate still slides: see `resume_sliding`.
    """

    rounds: int | Ints = NEVER
    goal: float | Floats = -1.0
    near: float | Floats = -1.0
    patience: int = 0
    progress: float = 1e-6

    def __getitem__(self, cues: Any) -> Stopping:
        return Stopping(*(v[cues] if np.ndim(v) else v for v in vars(self).values()))


def watch(stopping: Stopping, start: Floats) -> NDArray[Any]:
    """One record a cue. `start` is the size of its residual before any round."""
    records = np.zeros(len(start), _WATCH)
    records["limit"], records["patience"] = stopping.rounds, stopping.patience
    records["goal"], records["near"] = stopping.goal, stopping.near
    records["progress"], records["start"], records["best"] = stopping.progress, start, np.inf
    return records


def running(records: NDArray[Any], cues: Ints) -> Bools:
    """`is_running` for these cues, outside compiled code."""
    spent = (records["ending"] == RUNNING) & (records["rounds"] >= records["limit"])
    records["ending"][spent] = OUT_OF_ROUNDS
    return np.asarray(records["ending"][cues] == RUNNING)


def resume_sliding(records: NDArray[Any], move: Floats) -> bool:
    """Let runs go on that ended on a small residual, though their last `move` was far larger.

    They meet the constraints but have not arrived. Returns whether there are any.
    """
    ending, near = records["ending"], records["near"]
    fits = (ending == REACHED) | ((ending == SETTLED) & (records["best"] <= near))
    sliding = fits & (move > _SWING * np.maximum(records["goal"], near))
    # The residual returns where the slide ends, so progress is measured anew.
    ending[sliding], records["best"][sliding] = RUNNING, np.inf
    # A slide can be long, so look again only after a share of the rounds so far.
    records["held"][sliding] = 9 * records["rounds"][sliding] // 8
    return bool(sliding.any())


@routine
def is_running(record: Any) -> Any:
    if record.ending == RUNNING and record.rounds >= record.limit:
        record.ending = OUT_OF_ROUNDS
    return record.ending == RUNNING


@routine
def observe(record: Any, residual: float, t: int) -> None:
    record.rounds, record.blown_up = t, not residual <= 100 * record.start
    near = residual <= record.near
    if residual < record.best * (1 - (0.1 if near else record.progress)):
        record.best, record.best_round = residual, t
    patience = 3 if near else record.patience
    if not residual <= 1e8 * record.start:
        record.ending = DIVERGED
    elif t <= record.held:
        return
    elif residual <= record.goal:
        record.ending = REACHED
    elif patience and t - record.best_round >= patience:
        record.ending = SETTLED
