"""A table of numbers with the text around it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..cues import name_key
from ..errors import InputError
from ..inputs import Floats

BLOCK_CELLS = 500_000


def block_rows(width: int) -> int:
    """Few enough for a block to take little memory, and enough to keep recall's threads busy."""
    return max(BLOCK_CELLS // (width + 50), 16)


class Note(NamedTuple):
    """A column that is carried along as text."""

    place: int  # among all the columns, row names included
    name: str
    cells: list[str]


@dataclass(frozen=True)
class Table:
    values: Floats  # 2-D; NaN where a cell is empty
    header: list[str] | None = None
    row_names: list[str] | None = None
    corner: str = ""  # the header of the row names
    lines: Sequence[int] = ()  # where each row was in the file
    notes: Sequence[Note] = ()
    # These two are for the whole file, and grow as it is read.
    left_out: Sequence[int] = ()  # lines with titles, settings, units or totals
    blank: Sequence[int] = ()

    def transposed(self) -> Table:
        """Lines and notes stay as in the file, so that a second call restores the table."""
        return replace(self, values=self.values.T, header=self.row_names, row_names=self.header)

    def texts(self) -> list[Note]:
        """Every column that is not among the values."""
        return [*([Note(0, self.corner, self.row_names)] if self.row_names else []), *self.notes]

    def with_texts(self, entries: list[Any], texts: Iterable[Any]) -> list[Any]:
        """`entries`, with one item for each of `texts()` put in that column's place."""
        for note, text in zip(self.texts(), texts, strict=True):
            entries.insert(note.place, text)
        return entries

    def titles(self) -> list[str]:
        header = self.header or map(str, range(self.values.shape[1]))
        return self.with_texts(list(header), [note.name for note in self.texts()])

    @staticmethod
    def joined(blocks: Iterable[Table]) -> Table:
        first, *rest = parts = list(blocks)
        if not rest:
            return first
        return replace(
            first,
            values=np.concatenate([part.values for part in parts]),
            row_names=first.row_names and [name for p in parts for name in p.row_names or ()],
            lines=[line for part in parts for line in part.lines],
            notes=[
                note._replace(cells=[cell for part in parts for cell in part.notes[at].cells])
                for at, note in enumerate(first.notes)
            ],
        )


@dataclass(frozen=True)
class Expect:
    """What the reader is told about the file. None leaves a question for it to settle."""

    header: bool | None = None
    row_names: bool | None = None
    size: int | None = None  # the entries in a cue
    labels: Sequence[Any] | None = None  # their names
    transpose: bool | None = False
    columns: str | None = None
    skip_columns: str | None = None
    first_line: int | None = None
    decimal: str | None = None
    encoding: str | None = None
    variable: str | None = None  # or sheet

    def chosen(self, columns: list[int], names: Sequence[str] | None) -> list[int]:
        """What `columns` and `skip_columns` leave. They list names, places and ranges of either."""

        def place(name: str) -> int:
            if name_key(name) in (keys := list(map(name_key, names or ()))):
                return keys.index(name_key(name))
            if name.strip().isdecimal() and 1 <= int(name) <= columns[-1] + 1:
                return int(name) - 1
            raise InputError(
                f"it has no column {name.strip()!r}; give a name from its header, or a place "
                f"from 1 to {columns[-1] + 1}"
            )

        def listed(text: str | None) -> set[int]:
            places: set[int] = set()
            for part in text.split(",") if text else ():
                ends = [
                    place(end) for end in ([part] if part in (names or ()) else part.split(":"))
                ]
                places.update(range(min(ends), max(ends) + 1))
            return places

        wanted = (listed(self.columns) or set(columns)) - listed(self.skip_columns)
        return [column for column in columns if column in wanted]


def guarded(text: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    risky = text.lstrip()[:1] in ("=", "+", "-", "@") or text[:1] in ("\t", "\r")
    return f"'{text}" if risky and not re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?", text) else text


def unguarded(text: str) -> str:
    text = text.strip()
    return text[1:] if text[:1] == "'" and guarded(text[1:]) == text else text
