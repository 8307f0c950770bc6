"""Reads the rows of a table, a block at a time."""

from __future__ import annotations

import re
from array import array
from collections import deque
from collections.abc import Iterator
from itertools import chain, dropwhile, islice

import numpy as np

from ..errors import InputError
from .cells import TWO_WAYS, Row, is_word, marks_in, numbers
from .layout import Layout, find_layout, is_comment
from .table import Expect, Note, Table, block_rows, unguarded


def parse(rows: Iterator[Row], delimiter: str, expect: Expect) -> Iterator[Table]:
    """The layout comes from the first rows alone, so the size of a block changes nothing."""
    blank: deque[int] = deque(maxlen=expect.size or 0)
    rows = (row for row in rows if any(map(str.strip, row[1])) or blank.append(row[0]))
    head = list(islice(rows, 60 + (expect.first_line or 0)))
    head += islice(rows, min(1000, 10_000 // max((len(cells) for _, cells in head), default=1)))
    marks = {".": ".,", ",": ",."}.get(expect.decimal or "")
    marks = marks or marks_in([cell for _, cells in head for cell in cells[:200]], delimiter)
    layout = find_layout(head, marks, expect)
    line, names = layout.header or (0, None)
    left_out = [at for at, _ in head if line != at < layout.first_line]
    data = dropwhile(lambda row: row[0] < layout.first_line, chain(head, rows))
    entries, (first, *_, last) = layout.entries, layout.columns * 2
    if not entries:
        raise InputError("none of its columns of numbers is left to read")
    aside = sorted(set(layout.columns) - set(entries))
    unused = sorted(set(range(last)) - set(layout.columns))
    span = slice(entries[0], entries[-1] + 1) if np.ptp(entries) < len(entries) else None
    block, sums, most = [], np.zeros(len(entries)), block_rows(len(entries))

    def table() -> Table:
        lines, values, texts = zip(*block, strict=True)
        notes = [
            Note(layout.columns.index(j), names[j] if names else "", list(map(unguarded, cells)))
            for j, cells in zip(aside, zip(*texts, strict=True), strict=True)
        ]
        _, corner, row_names = notes.pop(0) if aside[:1] == [first] else (0, "", None)
        header = names and [names[j] for j in entries]
        return Table(np.array(values), header, row_names, corner, lines, notes, left_out, blank)

    for line, cells in _without_footer(data, layout, left_out):
        if len(cells) <= last or any(
            map(str.strip, cells[last + 1 :] + [cells[j] for j in unused])
        ):
            hint = "; if it is not data, add --header or --first-line" * (line == layout.first_line)
            raise InputError(
                f"line {line} must have {last + 1} cells like the others, got {len(cells)}{hint}"
            )
        chosen = cells[span] if span else [cells[j] for j in entries]
        found = numbers(chosen, marks := marks or marks_in(chosen, delimiter))
        try:
            values = array("d", found)
        except TypeError:
            at = found.index(None)
            raise _not_a_number(line, entries[at], chosen[at], layout) from None
        if len(block) == most:
            yield (done := table())
            block, sums = [], sums + (np.nansum(done.values, axis=0) if aside else 0)
        block.append((line, values, [cells[j] for j in aside]))
    if block and any(re.fullmatch(r"\s*(total|sum)\s*", cell, re.I) for cell in block[-1][2]):
        *parts, total = np.nan_to_num([sums, *(values for _, values, _ in block)])
        if np.allclose(np.sum(parts, 0), total, 0, 1e-3 * np.abs(parts).sum(0)) and np.any(parts):
            left_out.append(block.pop()[0])
    if block:
        yield table()


def _without_footer(rows: Iterator[Row], layout: Layout, left_out: list[int]) -> Iterator[Row]:
    """Rows that start with a word and have hardly a number are a footer, if no data follows."""
    held: list[Row] = []
    previous, first = layout.first_line, layout.columns[0]
    most = min(2, (len(layout.entries) - layout.has_words) / 2)
    for line, cells in rows:
        # Among rows that all start with a name, a footer has to stand apart.
        apart, previous = line > previous + 1 or len(cells) == 1 or not layout.has_words, line
        if is_comment(cells):
            continue
        starts = apart and line > layout.first_line and is_word("".join(cells[first : first + 1]))
        if (held or starts) and sum(bool(c.strip()) and not is_word(c) for c in cells) <= most:
            held.append((line, cells))
        else:
            yield from (*held, (line, cells))
            held.clear()
    left_out += (line for line, _ in held)


def _not_a_number(line: int, column: int, cell: str, layout: Layout) -> InputError:
    fix = f"correct it, or add --skip-columns {column + 1}"
    if TWO_WAYS.fullmatch(cell.strip()) or marks_in([cell], ""):
        fix = "its mark could be for decimals or thousands; use one throughout, or add --decimal"
    elif line == layout.first_line:
        fix += f"; if this line is not data, add --first-line {line + 1}"
    return InputError(
        f"line {line}, column {column + 1} must be a plain number, got {cell[:40]!r}; {fix}"
    )
