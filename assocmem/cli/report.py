"""What `recall` tells about each cue, besides its message."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from ..io.table_files import write_rows
from . import options as o

_MOST_REASONS = 10


def write_report(path: Path, result: Any, names: list[str], columns: list[str]) -> None:
    """`names` are those of the cues, and `columns` those of the memory's entries."""
    header, fields = (
        ["cue", "status", "protocol", "rounds"],
        [result.status, result.protocol, result.rounds],
    )
    texts = [["reason", *result.reason]]
    if result.coefficients is None:
        changed, filled = np.abs(result.error) > 0, np.isnan(result.error)
        largest = np.max(result.std, axis=1, where=changed | filled, initial=0)
        header += ["p_value", "largest_std"]
        fields += [[f"{value:.3g}" for value in values] for values in (result.p_value, largest)]

        def cells(cue: int, chosen: Any, was: bool) -> str:
            message, error, std = result.message[cue], result.error[cue], result.std[cue]
            return "; ".join(
                f"{columns[j]}: {f'{message[j] + error[j]:.6g} to ' * was}{message[j]:.6g} "
                f"(std {std[j]:.2g})"
                for j in np.flatnonzero(chosen[cue])
            )

        for title, chosen in (("changed", changed), ("filled", filled)):
            texts.append(
                [title, *(cells(cue, chosen, chosen is changed) for cue in range(len(names)))]
            )
    write_rows(path, header, map(list, zip(*fields, strict=True)), names, texts)


def say_refusals(result: Any, names: list[str]) -> None:
    failed = np.flatnonzero(~result.ok)
    o.say("not recalled, and written as best estimates:")
    for cue in failed[:_MOST_REASONS]:
        o.say(f"cue {names[cue]}: {result.reason[cue]}")
    if len(failed) > _MOST_REASONS:
        o.say(f"and {len(failed) - _MOST_REASONS:,} more; --report lists them all")
