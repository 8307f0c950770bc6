"""Progress of long work, on standard error, shown only on a terminal or in a notebook."""

from __future__ import annotations

import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

_DELAY, _INTERVAL = 2.0, 0.25  # seconds


def _write(text: str) -> None:
    with suppress(OSError, ValueError):  # a closed terminal is no reason to stop the work
        print(text, end="", file=sys.stderr, flush=True)


@dataclass
class _Bar:
    title: str
    total: float | None
    due: float  # when it first shows
    done: float = 0.0
    line: str = ""

    def update(self, done: float) -> None:
        self.done = done

    def draw(self) -> None:
        if (late := time.monotonic() - self.due) >= 0:
            share = min(self.done / self.total, 1) if self.total else None
            bar = "" if share is None else f"[{'#' * int(20 * share):.<20}] {share:4.0%}, "
            self.line = f"{self.title}: {bar}{late + _DELAY:.0f} s"
            _write(f"\r{self.line}")

    def erase(self) -> None:
        if self.line:
            _write(f"\r{' ' * len(self.line)}\r")


class _Display:
    """One bar at a time. A run of short calls shares a thread, which is slow to start."""

    def __init__(self) -> None:
        self._lock, self._is_watched = threading.Lock(), False
        self._bar: _Bar | None = None

    def open(self, bar: _Bar) -> None:
        with self._lock:
            self._bar = self._bar or bar  # only the outermost call reports
            if not self._is_watched:
                threading.Thread(target=self._watch, daemon=True).start()
                self._is_watched = True

    def close(self, bar: _Bar) -> None:
        with self._lock:
            if self._bar is bar:
                self._bar = None
                bar.erase()

    def _watch(self) -> None:
        while True:
            time.sleep(_INTERVAL)
            with self._lock:
                if self._bar is None:
                    self._is_watched = False
                    return
                self._bar.draw()


_display = _Display()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=partial(_Display.__init__, _display))


def _has_audience() -> bool:
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return is_notebook or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def progress_bar(
    title: str, total: float | None = None, wanted: bool = True
) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes how much is done. With no `total`, only the time is shown.

    It also serves as a decorator.
    """
    if not _has_audience():
        yield lambda _: None
        return
    bar = _Bar(title, total, time.monotonic() + _DELAY if wanted else math.inf)
    try:
        _display.open(bar)
        yield bar.update
    finally:
        _display.close(bar)
