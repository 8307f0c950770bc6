"""Timing contestants in turn, and printing the table."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

HEADER = "| Work | assocmem | Peers | Ratio | Target |\n|---|---|---|---|---|"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("us", 1e-6)):
        if seconds >= size or unit == "us":
            return f"{seconds / size:.3g} {unit}"
    raise AssertionError


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    answer = work()
    return time.perf_counter() - start, answer


def medians(
    contestants: dict[str, Callable[[], Any]], verify: Callable[[str, Any], None], turns: int = 5
) -> dict[str, float]:
    """Each runs once to warm up, and then they take turns. Every answer is verified."""
    times: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(turns + 1):
        for name, work in contestants.items():
            time.sleep(0.25)  # lets the threads of the one before stop spinning
            seconds, answer = timed(work)
            verify(name, answer)
            times[name].append(seconds)
    return {name: float(np.median(each[1:])) for name, each in times.items()}


def report(work: str, times: dict[str, float], target: float, per: int = 1, note: str = "") -> None:
    """The ratio is against the fastest peer."""
    peers = sorted((seconds, name) for name, seconds in times.items() if name != "assocmem")
    ratio = peers[0][0] / times["assocmem"]
    listed = ", ".join(f"{name} {duration(seconds / per)}" for seconds, name in peers)
    missed = "" if ratio >= target else ", missed"
    aim = f"{target:g}x{missed}" if target else "none"
    ours = duration(times["assocmem"] / per)
    print(f"| {work} | {ours} | {listed}{note} | {ratio:.1f}x | {aim} |", flush=True)
