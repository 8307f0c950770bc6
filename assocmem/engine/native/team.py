"""A team: helper threads that share each step of one compiled run with its leader.

The leader posts a ticket on a board, and helpers claim parts of that step. The leader takes
whatever is unclaimed, so a late or missing helper costs no more than its share, and the result
does not depend on who did what. Helpers leave when the run ends.
"""

from __future__ import annotations

import ctypes
import sys
from typing import Any

import numpy as np

from ...inputs import Ints
from ...jit import routine
from ...threads import MOST_THREADS, in_background
from .intrinsics import atomic_add, atomic_load, atomic_max, call

# Slots of the board. Those that different threads write are a cache line apart.
_TICKET, _YIELD, _STEPS, _DONE, _CLAIMS = 0, 1, 16, 24, 32
# A ticket is the step's number times this, plus the count of its parts.
_STEP = 2 * MOST_THREADS
DISMISSED = 2**62
# Below this many edge visits a round, threads cost more than they save.
_TEAM_WORK = 3e5
CACHED_WORK = 2e6

if sys.platform == "win32":
    _yield = ctypes.windll.kernel32.SwitchToThread
else:
    _yield = ctypes.CDLL(None).sched_yield
_YIELD_ADDRESS = ctypes.cast(_yield, ctypes.c_void_p).value or 0


def team_size(cues: int, work: float, threads: int, apart: bool) -> int:
    """The parts to cut a step into, for `work` edge visits a cue."""
    # Threads do best with cues of their own, unless each would fetch the weights from afar.
    if cues >= threads * (1 if apart else 2 if work < CACHED_WORK else 6):
        return 1
    return min(threads, 1 + int(cues * work // _TEAM_WORK))


def lead(function: Any, parts: int, threads: int, *arguments: Any) -> Any:
    """`function(worker, board, *arguments)`, here as worker 0 and in `threads - 1` helpers."""
    board = np.zeros(_CLAIMS + 8 * parts, np.int64)
    board[_YIELD] = _YIELD_ADDRESS
    try:
        # The leader compiles alone: a fork while a helper held the compiler's lock would hang.
        for worker in range(1, threads if function.overloads else 1):
            in_background(function, worker, board, *arguments)
        return function(0, board, *arguments)
    finally:
        board[_TICKET] = DISMISSED


@routine
def post_ticket(board: Ints, parts: int) -> int:
    board[_DONE] = 0
    board[_STEPS] += 1
    ticket: int = board[_STEPS] * _STEP + parts
    if parts > 1:
        atomic_max(board, _TICKET, ticket)
    return ticket


@routine
def next_ticket(board: Ints, last: int) -> int:
    """A helper's wait for the step after the one of ticket `last`."""
    spins = 0
    while atomic_load(board, _TICKET, 0) == last:
        spins = _spin(board, spins)
    return int(atomic_load(board, _TICKET, 0))


@routine
def parts_of(ticket: int) -> int:
    return ticket % _STEP


@routine
def claim(board: Ints, ticket: int, part: int) -> bool:
    return bool(atomic_max(board, _CLAIMS + 8 * part, ticket) < ticket)


@routine
def report_done(board: Ints) -> None:
    atomic_add(board, _DONE, 1)


@routine
def wait_until_done(board: Ints, parts: int) -> None:
    spins = 0
    while atomic_load(board, _DONE, 0) < parts:
        spins = _spin(board, spins)


@routine
def dismiss(board: Ints) -> None:
    atomic_max(board, _TICKET, DISMISSED)


@routine
def _spin(board: Ints, spins: int) -> int:
    if spins % 4096 == 4095:  # the thread we wait for may need this core
        call(board[_YIELD], ())
    return spins + 1
