"""Excel and Parquet files. They are read as rows of text, so that one reader serves all tables."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ..errors import InputError
from .cells import Row
from .table import Table, block_rows

_LIBRARIES = {".xlsx": "openpyxl", ".parquet": "pyarrow.parquet"}
SUFFIXES = tuple(_LIBRARIES)
_MOST_ROWS, _MOST_COLUMNS = 1_048_576, 16_384  # of a sheet


def library(suffix: str) -> Any:
    try:
        return import_module(_LIBRARIES[suffix])
    except ImportError:
        name = _LIBRARIES[suffix].partition(".")[0]
        raise InputError(
            f"a {suffix} file needs the extra `{suffix[1:]}`: pip install {name}"
        ) from None


def excel_rows(path: Path, name: str | None) -> Iterator[Row]:
    """Of the sheet called `name`, or else of the only visible one that has numbers."""
    with closing(library(".xlsx").load_workbook(path, read_only=True, data_only=True)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs declare too few rows
        sheets = [sheet for sheet in book.worksheets if sheet.title == name]
        if name is None or len(book.worksheets) == 1:
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            sheets = [sheet for sheet in sheets if _has_numbers(sheet)] or sheets
        if len(sheets) != 1:
            names = ", ".join(book.sheetnames)
            raise InputError(f"it holds the sheets {names}; choose one with --sheet")
        rows = sheets[0].values
        head = list(islice(rows, 200))
        width = max(map(len, head), default=0)  # a sheet leaves out the empty cells that end a row
        for line, row in enumerate(chain(head, rows), 1):
            cells = ["" if value is None else str(value) for value in row]
            yield line, cells + [""] * (width - len(cells))


def _has_numbers(sheet: Any) -> bool:
    return any(type(value) in (int, float) for row in islice(sheet.values, 200) for value in row)


def parquet_rows(path: Path) -> Iterator[Row]:
    """The names come first, as line 1."""
    with library(".parquet").ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
        # pandas keeps its index after the columns.
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        names = file.schema_arrow.names
        order = sorted(range(len(names)), key=lambda place: names[place] not in index)
        yield 1, ["" if names[j].startswith("__index_level_") else names[j] for j in order]
        batches = file.iter_batches(block_rows(len(names)), use_threads=False)
        rows = (zip(*(_as_text(batch[j]) for j in order), strict=True) for batch in batches)
        yield from enumerate(map(list, chain.from_iterable(rows)), 2)


def _as_text(column: Any) -> Any:
    import pyarrow

    if pyarrow.types.is_floating(column.type):
        return column.cast("float64").cast("string").fill_null("nan").to_pylist()
    return ["" if value is None else str(value) for value in column.to_pylist()]


@contextmanager
def excel_writer(path: Path) -> Iterator[Callable[[Table], None]]:
    openpyxl = library(".xlsx")
    book, count = openpyxl.Workbook(write_only=True), 0
    sheet = book.create_sheet("assocmem")

    def cell(value: Any) -> Any:
        if value == "" or value != value:
            return None
        text = openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE.sub(" ", str(value))
        made = openpyxl.cell.WriteOnlyCell(sheet, text)
        # Left to openpyxl, "=a" would be a formula, and a number would lose its last digit.
        made.data_type = "s" if isinstance(value, str) or math.isinf(value) else "n"
        return made

    def write(table: Table) -> None:
        nonlocal count
        header = [table.titles()] if table.header and not count else []
        rows = zip(table.values.tolist(), *(note.cells for note in table.texts()), strict=True)
        for row in chain(header, (table.with_texts(values, texts) for values, *texts in rows)):
            if (count := count + 1) > _MOST_ROWS or len(row) > _MOST_COLUMNS:
                raise InputError(
                    f"a sheet has at most {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns; "
                    "write .csv or .parquet"
                )
            sheet.append([cell(value) for value in row])

    try:
        yield write
    finally:
        sheet.close()
    book.save(path)


@contextmanager
def parquet_writer(path: Path) -> Iterator[Callable[[Table], None]]:
    parquet, writer = library(".parquet"), None
    import pyarrow

    def write(table: Table) -> None:
        nonlocal writer
        columns = table.with_texts(list(table.values.T), [note.cells for note in table.texts()])
        block = pyarrow.table([pyarrow.array(column) for column in columns], table.titles())
        writer = writer or parquet.ParquetWriter(path, block.schema)
        writer.write_table(block)

    try:
        yield write
    finally:
        if writer:
            writer.close()
