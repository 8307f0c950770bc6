"""Reads the rows of a table, a block at a time."""

from __future__ import annotations

import re
import struct
from collections import deque
from collections.abc import Iterator
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from ..errors import InputError
from .cells import Row, is_word, marks_in, numbers
from .layout import Layout, find_layout, is_comment
from .table import Expect, Note, Table, block_rows, unguarded


def parse(rows: Iterator[Row], delimiter: str, expect: Expect) -> Iterator[Table]:
    """The layout comes from the first rows alone, so the size of a block changes nothing."""
    blank: deque[int] = deque(maxlen=expect.size or 0)
    rows = (row for row in rows if any(map(str.strip, row[1])) or blank.append(row[0]))  # type: ignore[func-returns-value]
    head, room = [], 8000  # about that many cells, or 16 long rows
    while room > 0 and (row := next(rows, None)):
        head.append(row)
        room -= min(10 + len(row[1]) - row[1].count(""), 500) * (row[0] >= (expect.first_line or 0))
    marks = {".": ".,", ",": ",."}.get(expect.decimal or "")
    marks = marks or marks_in([cell for _, cells in head for cell in cells[:200]], delimiter)
    layout = find_layout(head, marks, expect)
    line, names = layout.header or (0, None)
    left_out = [at for at, _ in head if line != at < layout.first_line]
    entries, first, end = layout.entries, layout.columns.start, layout.columns.stop
    if not entries:
        raise InputError("none of its columns of numbers is left to read")
    aside = sorted(set(layout.columns) - set(entries))
    is_run = entries[-1] - entries[0] < len(entries)
    pick = itemgetter(*[slice(entries[0], entries[-1] + 1)] if is_run else entries)
    block, sums, most = list[Any](), np.zeros(len(entries)), block_rows(len(entries))
    packed = struct.Struct(f"{len(entries)}d").pack

    def table() -> Table:
        lines, data, texts = zip(*block, strict=True)
        values = np.frombuffer(bytearray().join(data)).reshape(len(lines), -1)
        notes = [
            Note(j - first, names[j] if names else "", list(map(unguarded, cells)))
            for j, cells in zip(aside, zip(*texts, strict=True), strict=True)
        ]
        _, corner, row_names = notes.pop(0) if aside[:1] == [first] else (0, "", None)
        header = names and [names[j] for j in entries]
        return Table(values, header, row_names, corner, lines, notes, left_out, blank)

    for line, cells in _without_footer(chain(head, rows), layout, left_out):
        if len(cells) < end or "".join(cells[:first] + cells[end:]).strip():
            complaint = f" must have {end} cells like the others, got {len(cells)}"
            raise _refusal(line, complaint, layout)
        chosen = cells if len(cells) == len(entries) else pick(cells)
        found = numbers(chosen, marks := marks or marks_in(chosen, delimiter))
        try:
            values = packed(*found)
        except struct.error:
            at = found.index(None)
            raise _refusal(line, _complaint(entries[at] + 1, chosen[at]), layout) from None
        if len(block) == most:
            yield (done := table())
            block, sums = [], sums + (np.nansum(done.values, axis=0) if aside else 0)
        block.append((line, values, [cells[j] for j in aside]))
    if block and any(re.fullmatch(r"\s*(total|sum)\s*", cell, re.I) for cell in block[-1][2]):
        *parts, total = np.nan_to_num([sums, *table().values])
        if np.allclose(np.sum(parts, 0), total, 0, 1e-3 * np.abs(parts).sum(0)) and np.any(parts):
            left_out.append(block.pop()[0])
    if block:
        yield table()


def _without_footer(rows: Iterator[Row], layout: Layout, left_out: list[int]) -> Iterator[Row]:
    """Rows that start with a word and have hardly a number are a footer, if no data follows."""
    held, first = list[Row](), layout.columns.start
    previous, most = layout.first_line, min(2, (len(layout.entries) - layout.has_words) / 2)
    for line, cells in rows:
        # Among rows that all start with a name, a footer has to stand apart.
        apart, previous = line > previous + 1 or len(cells) == 1 or not layout.has_words, line
        if line < layout.first_line or (cells[0][:1] == "#" and is_comment(cells)):
            continue
        may_end = held or (apart and line > layout.first_line and is_word(cells[: first + 1][-1]))
        if may_end and sum(bool(cell.strip()) and not is_word(cell) for cell in cells) <= most:
            held.append((line, cells))
            continue
        while held:
            yield held.pop(0)
        yield line, cells
    left_out += (line for line, _ in held)


def _complaint(column: int, cell: str) -> str:
    fix = f"correct it, or add --skip-columns {column}"
    if re.fullmatch(r"[-+]?\d+[.,]\d+", cell.strip()):
        fix = "its mark could be for decimals or thousands; use one throughout, or add --decimal"
    return f", column {column} must be a plain number, got {cell[:40]!r}; {fix}"


def _refusal(line: int, complaint: str, layout: Layout) -> InputError:
    hint = f"; if it is not data, add --first-line {line + 1}" * (line == layout.first_line)
    return InputError(f"line {line}{complaint}{hint}")
