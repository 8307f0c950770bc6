"""What `recall` tells about the cues, besides their messages."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

import numpy as np

from ..io.table import Note, Table
from ..summary import Summarised
from . import options as o

_MOST_REASONS = 10


def cue_names(table: Table, done: int, is_transposed: bool) -> list[str]:
    """From the first column of text, with a time of day beside it; or else their numbers."""
    texts = [table.row_names] if is_transposed else [note.cells for note in table.texts()]
    if not texts or not texts[0]:
        return [str(done + row + 1) for row in range(len(table.values))]
    times = texts[1] if len(texts) > 1 and texts[1] else [""] * len(table.values)
    return [
        f"{name} {time}" if re.match(r"\d+:\d\d", time) else name or str(done + row + 1)
        for row, (name, time) in enumerate(zip(texts[0], times, strict=True))
    ]


def report_on(result: Any, names: list[str], columns: list[str]) -> Table:
    """`names` are those of the cues, and `columns` those of the memory's entries."""
    figures = {"rounds": result.rounds.tolist()}
    texts = {"reason": result.reason.tolist()}
    if result.coefficients is None:
        changed, filled = np.abs(result.error) > 0, np.isnan(result.error)
        largest = np.max(result.std, axis=1, where=changed | filled, initial=0)
        for title, values in (("p_value", result.p_value), ("largest_std", largest)):
            figures[title] = [float(f"{value:.3g}") for value in values]

        def cells(cue: int, chosen: Any, was: bool) -> str:
            message, error, std = result.message[cue], result.error[cue], result.std[cue]
            return "; ".join(
                f"{columns[j]}: {f'{message[j] + error[j]:.6g} to ' * was}{message[j]:.6g} "
                f"(std {std[j]:.2g})"
                for j in np.flatnonzero(chosen[cue])
            )

        for title, chosen in (("changed", changed), ("filled", filled)):
            texts[title] = [cells(cue, chosen, chosen is changed) for cue in range(len(names))]
    notes = [
        Note(1, "status", result.status.tolist()),
        Note(2, "protocol", result.protocol.tolist()),
    ]
    notes += [Note(at, *text) for at, text in enumerate(texts.items(), 3 + len(figures))]
    rows = np.array(list(figures.values()), object).T  # so that rounds stay whole
    return Table(rows, list(figures), names, "cue", notes=notes)


class Tally(Summarised):
    """The results of all blocks so far, in a space that does not grow with them."""

    def __init__(self) -> None:
        self.count = self.missing = self.failed = 0
        self._counts: dict[str, Counter[Any]] = {}
        self._reasons: list[str] = []
        self._note = ""

    def add(self, cues: Table, names: list[str], result: Any) -> None:
        changes = {"entries changed": result.error, "atoms used": result.coefficients}
        title = "entries changed" if result.coefficients is None else "atoms used"
        facts = {name: getattr(result, name) for name in ("status", "protocol", "rounds")}
        for name, values in (facts | {title: np.count_nonzero(changes[title], axis=1)}).items():
            self._counts.setdefault(name, Counter()).update(values.tolist())
        failed = np.flatnonzero(~result.ok)
        shown = failed[: _MOST_REASONS - len(self._reasons)]
        self._reasons += [f"cue {names[cue]}: {result.reason[cue]}" for cue in shown]
        self._note = max(self._note, result.note, key=len)
        self.count, self.failed = self.count + len(names), self.failed + len(failed)
        self.missing += int(np.isnan(cues.values).sum())

    def summary(self) -> dict[str, str]:
        rows = {}
        for title, counts in self._counts.items():
            low, high = min(counts), max(counts)
            if isinstance(low, str):
                rows[title] = ", ".join(f"{n:,} {name}" for name, n in counts.most_common())
            else:
                rows[title] = f"{low:,}" if low == high else f"{low:,} to {high:,}"
        return rows | ({"note": self._note} if self._note else {})

    def say(self) -> None:
        o.say(repr(self).replace("Tally", "Result", 1))
        if self.failed:
            o.say("\n".join(["not recalled, and written as best estimates:", *self._reasons]))
        if self.failed > _MOST_REASONS:
            o.say(f"and {self.failed - _MOST_REASONS:,} more; --report lists them all")
