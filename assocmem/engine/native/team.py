"""A crew: helper threads that share one job with their leader, with no Python in between.

The leader posts the job on a board and helpers claim its parts. The leader takes whatever is
unclaimed, so a late or missing helper costs no more than its share, and the result does not
depend on who did what.
"""

from __future__ import annotations

import ctypes
import functools
import os
import sys
import time
from typing import Any

import numpy as np

from ...inputs import Ints
from ...jit import entry, routine
from ..job import Job
from ..state import aligned_zeros
from .intrinsics import atomic_add, atomic_load, atomic_max, call
from .threads import MOST_THREADS, in_background

# Slots of the board. Those that different threads write are a cache line apart.
_TICKET, _FUNCTION, _ARGUMENT, _YIELD, _DONE, _CLAIMS, _SHIFT = 0, 1, 2, 3, 8, 16, 17
# Workers below the number in this slot wait for the next job however long it takes.
STAND_BY = 4
# A ticket is the job's number times this, plus the count of its parts.
_JOB = 2 * MOST_THREADS
# Waking a thread takes as long as several rounds, so idle helpers linger for about a millisecond.
_LINGER = 2_000_000
_SHIFT_SECONDS = 0.25
# Below this many edge visits a job, threads cost more than they save.
_TEAM_WORK = 1.5e5
_CACHED_WORK = 2e6

if sys.platform == "win32":
    _yield = ctypes.windll.kernel32.SwitchToThread
else:
    _yield = ctypes.CDLL(None).sched_yield

_idle: list[Ints] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)  # a child inherits boards but no helpers


def team_size(lanes: int, work: float, threads: int) -> int:
    """The parts to cut a job into, for `work` edge visits a lane."""
    # Threads do best with lanes of their own, unless each would fetch the weights from afar.
    if lanes >= threads * (2 if work < _CACHED_WORK else 6):
        return 1
    return min(threads, 1 + int(lanes * work // _TEAM_WORK))


def lead(function: Any, parts: int, *arguments: Any) -> Any:
    """`function(board, *arguments)`, where the board has helpers for that many parts."""
    try:
        board = _idle.pop()
    except IndexError:
        board = aligned_zeros((_CLAIMS + 8 * MOST_THREADS,), np.int64)
        board[_YIELD] = ctypes.cast(_yield, ctypes.c_void_p).value or 0
    # A helper serves one short shift. Python waits for helpers at exit, and starts no new ones.
    shift = 1 + int(time.monotonic() / _SHIFT_SECONDS)
    for worker in range(1, parts):
        if board[_SHIFT + 8 * worker] != shift:
            helping, board[_SHIFT + 8 * worker] = _compiled_help(), shift
            in_background(helping, board, worker, shift)
    answer = function(board, *arguments)
    _idle.append(board)
    return answer


def run_job(job: Job, parts: int) -> None:
    lead(entry(_run_job), parts, job, parts)


def _run_job(board: Ints, job: Job, parts: int) -> None:
    share_out(board, job, parts)


@routine
def share_out(board: Ints, job: Job, parts: int) -> None:
    function, argument = job.function, job.arguments.ctypes.data
    if parts == 1:
        call(function, (argument, 0, 1))
        return
    board[_FUNCTION], board[_ARGUMENT], board[_DONE] = function, argument, 0
    ticket = (board[_TICKET] // _JOB + 1) * _JOB + parts
    atomic_max(board, _TICKET, ticket)
    _take_parts(board, np.int64(0), ticket)
    spins = 0
    while atomic_load(board, _DONE, 0) < parts:
        spins = _spin(board, spins)


@functools.cache
def _compiled_help() -> Any:
    """Compiled by the leader: a fork while a helper held the compiler's lock would hang."""
    compiled: Any = entry(_help)
    compiled.compile("(int64[::1], int64, int64)")
    return compiled


def _help(board: Ints, worker: int, shift: int) -> None:
    seen = spins = 0
    while spins < _LINGER or worker < atomic_load(board, STAND_BY, 0):
        if atomic_load(board, _SHIFT + 8 * worker, 0) != shift:
            return
        ticket = atomic_load(board, _TICKET, 0)
        if ticket > seen and worker < ticket % _JOB:
            _take_parts(board, worker, ticket)
            seen, spins = ticket, 0
        spins = _spin(board, spins)
    board[_SHIFT + 8 * worker] = 0


@routine
def _spin(board: Ints, spins: int) -> int:
    if spins % 4096 == 4095:  # the thread we wait for may need this core
        call(board[_YIELD], ())
    return spins + 1


@routine
def _take_parts(board: Ints, worker: Any, ticket: int) -> None:
    parts = ticket % _JOB
    for offset in range(parts):
        part = (worker + offset) % parts  # its own part first: those weights are in its cache
        if atomic_max(board, _CLAIMS + 8 * part, ticket) < ticket:
            call(board[_FUNCTION], (board[_ARGUMENT], part, parts))
            atomic_add(board, _DONE, 1)
