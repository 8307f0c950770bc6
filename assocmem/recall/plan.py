"""What a memory hands to the recall loop.

A plan is a generator. It yields a stage, gets back how that stage ended, decides on the next, and
in the end returns its answers.
"""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ..engine.stimulus import Stimulus
from ..engine.stopping import Stopping
from ..graph import Graph
from ..inputs import Bools, Floats, Ints
from ..protocols.base import Protocol
from ..trace import Source

RECALLED, AMBIGUOUS, OUT_OF_ROUNDS, DIVERGED = range(4)


@dataclass
class Stage:
    """One run of one protocol on one graph. Arrays have a row for each of `cues`."""

    graph: Graph
    protocol: Protocol
    stopping: Stopping  # the loop cuts its rounds to what the user's limit leaves
    cues: Ints  # among those that the plan was given
    stimulus: Stimulus
    source: Source
    mixed_precision: bool = False  # whether float32 sums will do
    finishes: str | None = None  # the protocol that gets the credit, if this stage only refits
    reads: str | None = None  # a further state that the plan wants back


class Outcome(NamedTuple):
    """How a stage ended, for each of its cues."""

    stage: int  # its place in the order
    estimate: Floats
    ending: Ints  # as in engine/stopping.py
    best_round: Ints  # in which the residual was smallest
    spent: Bools  # whether the user's limit leaves no more rounds
    rounds: Ints  # that it took
    why_diverged: str  # if any cue did
    state: Any  # the one that the stage `reads`


@dataclass
class Answers:
    """For each cue that the plan was given."""

    message: Floats
    status: Ints
    stage: Ints  # the one whose last estimate is the message
    reasons: dict[int, str]  # of those that are not recalled
    note: str = ""
    extras: dict[str, NDArray[Any]] = field(default_factory=dict)  # further fields of the result


Plan = Generator[Stage, Outcome, Answers]
