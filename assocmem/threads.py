"""Threads: plain Python ones that run compiled code without the GIL.

numba's own parallel layers abort when entered from two Python threads or after a fork.
"""

from __future__ import annotations

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

import numba
from threadpoolctl import ThreadpoolController

from .inputs import whole

T = TypeVar("T")
R = TypeVar("R")

MOST_THREADS = 1024


class _Current(threading.local):
    abandoned: threading.Event | None = None  # inside `in_parallel`: whether to give up
    most: int | None = None  # inside `at_most`


_current = _Current()
_pool: ThreadPoolExecutor
_blas_lock = threading.Lock()


def _new_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(max(os.cpu_count() or 1, 4), thread_name_prefix="assocmem")


_new_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_pool)  # a child inherits the pool but not its threads


def thread_count(threads: int | None) -> int:
    """All cores that numba sees by default, and one inside `in_parallel`."""
    if threads is not None:
        whole("threads", threads, 1, MOST_THREADS)
    if _current.abandoned:
        return 1
    return int(threads or _current.most or min(numba.config.NUMBA_NUM_THREADS, MOST_THREADS))


@contextmanager
def at_most(threads: int) -> Iterator[None]:
    """Set the default, for code that a user's `threads` does not reach."""
    before, _current.most = _current.most, threads
    try:
        yield
    finally:
        _current.most = before


@functools.cache
def _blas(with_scipy: bool) -> Any:
    """Finding the libraries takes a millisecond. scipy brings one of its own."""
    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread while ours are busy, unless another caller does so already."""
    if not _blas_lock.acquire(blocking=False):
        yield
        return
    before = []
    try:
        # threadpoolctl's own `limit` takes as long as a tenth of a short recall.
        for library in _blas("scipy.linalg" in sys.modules):
            before.append((library, library.num_threads))
            library.set_num_threads(1)
        yield
    finally:
        for library, threads in before:
            library.set_num_threads(threads)
        _blas_lock.release()


def in_background(function: Callable[..., R], *arguments: Any) -> Future[R]:
    try:
        return _pool.submit(function, *arguments)
    except RuntimeError:  # the main thread has ended; a caller does what no helper takes
        return Future()


def stop_if_abandoned() -> None:
    """Only the main thread sees Ctrl-C. This passes it on to the others."""
    if _current.abandoned and _current.abandoned.is_set():
        raise CancelledError


def in_parallel(function: Callable[[T], R], items: Sequence[T], threads: int) -> list[R]:
    """`[function(item) for item in items]`, shared between this thread and helpers."""
    if threads == 1 or len(items) <= 1:
        return [function(item) for item in items]
    results: dict[int, R] = {}
    waiting = iter(range(len(items)))
    abandoned = threading.Event()

    def work() -> None:
        _current.abandoned = abandoned
        try:
            for index in waiting:
                stop_if_abandoned()
                results[index] = function(items[index])
        except CancelledError:
            pass  # the thread that failed raises the reason
        except BaseException:
            abandoned.set()
            raise
        finally:
            _current.abandoned = None

    helpers = [in_background(work) for _ in range(min(threads, len(items)) - 1)]
    try:
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    finally:
        abandoned.set()
        # After Ctrl-C, let helpers finish their chunk, but not a long compilation.
        wait([helper for helper in helpers if not helper.cancel()], timeout=0.8)
    return [results[index] for index in range(len(items))]
