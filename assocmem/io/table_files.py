"""Reading examples and cues from any kind of file."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..inputs import require_room
from . import arrays, sheets
from .body import parse
from .cells import split_rows
from .files import existing, opened, parsing
from .table import Expect, Table


def read_blocks(path: str | Path, expect: Expect) -> Iterator[Table]:
    """A table, some rows at a time; or at once, if it is transposed. "-" is standard input."""
    if expect.transpose:
        yield Table.joined(_blocks(path, replace(expect, size=None, labels=None))).transposed()
        return
    for block in (blocks := _blocks(path, expect)):
        if expect.size and block.values.shape[1] == 1 < expect.size:
            block = Table.joined([block, *blocks])
            if block.lines and not block.texts():
                block = _with_gaps(block, expect.size, expect)
        yield block


def _blocks(path: str | Path, expect: Expect) -> Iterator[Table]:
    name, suffix = "standard input" if path == "-" else existing(path), Path(path).suffix.lower()
    with parsing(name, "a table of numbers"):
        if suffix in (".xls", ".ods"):
            raise InputError(f"{suffix} files are not read; save the sheet as .xlsx or CSV")
        if suffix in arrays.SUFFIXES:
            for rows in arrays.read_rows(Path(path), expect.variable):
                yield Table(rows.take(expect.chosen(list(range(rows.shape[1])), None), axis=1))
        elif suffix == ".xlsx":
            yield from parse(sheets.excel_rows(Path(path), expect.variable), "", expect)
        elif suffix == ".parquet":
            yield from parse(sheets.parquet_rows(Path(path)), "", replace(expect, first_line=2))
        else:
            with opened(path, expect.encoding) as text:
                arrays.refuse_octave(text.read(500), is_table=True)
                text.seek(0)
                yield from parse(*split_rows(text, expect.size), expect)


def read_table(path: str | Path, expect: Expect = Expect()) -> Table:  # noqa: B008
    """The whole table. Cells may be empty."""
    if path != "-":
        require_room(f"reading {path}", existing(path).stat().st_size, "use a smaller file")
    return Table.joined(read_blocks(path, expect))


def read_complete(path: str | Path, expect: Expect = Expect()) -> Table:  # noqa: B008
    """A table in which every cell must hold a number, as weights must."""
    table = read_table(path, expect)
    saved = table.transposed() if expect.transpose else table
    if (bad := ~np.isfinite(saved.values)).any():
        row, column = divmod(int(bad.argmax()), bad.shape[1])
        line = f" (line {saved.lines[row]})" if saved.lines else ""
        name = f" ({saved.header[column]!r})" if saved.header else ""
        places = saved.with_texts(list(range(bad.shape[1])), saved.texts())
        complaint = "is empty or not a number; fill it in or remove that row"
        raise InputError(
            f"{path}: row {row + 1}{line}, column {places.index(column) + 1}{name} "
            + ("is infinite; correct it" if np.isinf(saved.values[row, column]) else complaint)
        )
    return table


def _with_gaps(column: Table, size: int, expect: Expect) -> Table:
    """One cue as a column, where an empty cell is a blank line. It counts if the cue needs it."""
    lines, values = list(column.lines), column.values[:, 0]
    inside = [line for line in column.blank if lines[0] < line < lines[-1]]
    is_series = column.header is None and expect.header is None and values[0] == 0
    if is_series and size + 1 in (len(lines), len(lines) + len(inside)):
        column, lines, values = replace(column, header=["0"]), lines[1:], values[1:]  # by pandas
    for gaps in ([], inside, column.blank):
        if len(lines) + len(gaps) == size:
            whole = np.full((size, 1), np.nan)
            whole[np.searchsorted(sorted([*lines, *gaps]), lines), 0] = values
            return replace(column, values=whole)
    return column
