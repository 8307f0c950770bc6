"""Progress of long work, on standard error, shown only on a terminal or in a notebook."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_DELAY, _INTERVAL = 2.0, 0.25  # seconds
_showing = threading.Lock()  # only the outermost call reports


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
    done = [0.0]
    if not (_has_audience() and _showing.acquire(blocking=False)):
        yield lambda _: None
        return
    ended, start = threading.Event(), time.monotonic()

    def report() -> None:
        line = ""
        while not ended.wait(_INTERVAL if line else _DELAY):
            share = min(done[0] / total, 1) if total else None
            bar = "" if share is None else f"[{'#' * int(20 * share):.<20}] {share:4.0%}, "
            line = f"{title}: {bar}{time.monotonic() - start:.0f} s"
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
        if line:
            print(f"\r{' ' * len(line)}\r", end="", file=sys.stderr, flush=True)

    reporter = threading.Thread(target=report, daemon=True)
    try:
        if wanted:
            reporter.start()
        yield lambda amount: done.__setitem__(0, amount)
    finally:
        ended.set()
        _showing.release()
        if reporter.is_alive() and time.monotonic() - start > _DELAY / 2:
            reporter.join()
