"""Reading and writing examples and cues."""

from __future__ import annotations

import csv
import gzip
import io
import sys
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np

from ..errors import InputError
from ..inputs import real_array, require_room
from . import arrays
from .cells import opened
from .files import existing, parsing, replacing, writable
from .layout import parse
from .table import Expect, Table, guarded

_SPREADSHEETS = (".xlsx", ".xls", ".ods")


def read_table(
    path: str | Path, expect: Expect | None = None, variable: str | None = None
) -> Table:
    """A table from any supported file, or from standard input for "-". Cells may be empty."""
    name, suffix = "standard input" if str(path) == "-" else path, Path(path).suffix.lower()
    size = 0 if str(path) == "-" else existing(path).stat().st_size
    with parsing(name, "a table of numbers"):
        if suffix in _SPREADSHEETS:
            raise InputError("spreadsheet files are not read; save the sheet as CSV UTF-8")
        if suffix in arrays.SUFFIXES:
            array = arrays.read_array(Path(path), variable)
            return Table(np.atleast_2d(real_array("its array", array, dims=(1, 2), missing=True)))
        require_room("reading it", size, "use a smaller file")
        with opened(path) as text:
            table = parse(text, expect or Expect())
        return table


def read_complete(
    path: str | Path, expect: Expect | None = None, variable: str | None = None
) -> Table:
    """A table in which every cell must hold a number, as weights must."""
    table = read_table(path, expect, variable)
    with parsing(path, "a table"):
        _refuse(table, np.isinf(table.values), "is infinite; correct it")
        _refuse(
            table, np.isnan(table.values), "is empty or not a number; fill it in or remove that row"
        )
    return table


def _refuse(table: Table, bad: Any, complaint: str) -> None:
    if bad.any():
        row, column = np.unravel_index(bad.argmax(), bad.shape)
        line = f" (line {table.lines[row]})" if table.lines else ""
        name = f" ({table.header[column]!r})" if table.header else ""
        place = column + 1 + bool(table.row_names)
        raise InputError(f"row {row + 1}{line}, column {place}{name} {complaint}")


def check_output(path: str | Path) -> None:
    if str(path) != "-" and writable(path).suffix.lower() in _SPREADSHEETS:
        raise InputError(f"cannot write {path}: use .csv, .tsv, .txt, .npy, .npz or .mat")


def write_table(path: str | Path, table: Table) -> None:
    """The suffix gives the format. Text keeps all the digits, the header and the row names."""
    suffix = Path(path).suffix.lower()
    if suffix not in arrays.SUFFIXES:
        header = table.header and [table.corner] * bool(table.row_names) + table.header
        write_rows(path, header, table.values, table.row_names, table.notes)
        return
    with replacing(path) as partial, partial.open("wb") as file:
        if suffix == ".mat":
            import scipy.io

            scipy.io.savemat(file, {"recalled": table.values})
        elif suffix == ".npz":
            np.savez(file, recalled=table.values)
        else:
            np.save(file, table.values)


def write_rows(
    path: str | Path,
    header: Sequence[str] | None,
    rows: Iterable[Any],
    names: Sequence[str] | None,
    notes: Sequence[list[str]] = (),
) -> None:
    """`header`, `names` and `notes` are the user's text; `rows` are ours and need no quoting."""
    suffixes = [suffix.lower() for suffix in Path(path).suffixes[-2:]]
    delimiter = "\t" if {".tsv", ".txt"} & set(suffixes) else ","

    def quoted(cells: Iterable[str]) -> str:
        line = io.StringIO()
        csv.writer(line, delimiter=delimiter).writerow(map(guarded, cells))
        return line.getvalue().removesuffix("\r\n")

    def plain(row: Any) -> Iterable[str]:
        if not (isinstance(row, np.ndarray) and np.isfinite(row).all()):
            return map(str, row)
        # The shortest digits that read back exactly, as with str(), at ten times the speed.
        return [msgspec.json.encode(row.tolist())[1:-1].decode().replace(",", delimiter)]

    def write(file: IO[str]) -> None:
        if header:
            file.write(quoted([*header, *(note[0] for note in notes)]) + "\n")
        for index, row in enumerate(rows):
            name = [quoted([names[index]])] if names else []
            words = [quoted(note[index + 1] for note in notes)] if notes else []
            file.write(delimiter.join([*name, *plain(row), *words]) + "\n")

    if str(path) == "-":
        write(sys.stdout)
        return
    # Excel takes text for UTF-8 only after a byte-order mark.
    encoding = (
        "utf-8" if all(map(str.isascii, chain(header or (), names or (), *notes))) else "utf-8-sig"
    )
    open_text: Any = gzip.open if suffixes[-1:] == [".gz"] else open
    with (
        replacing(path) as partial,
        open_text(partial, "wt", encoding=encoding, newline="") as file,
    ):
        write(file)
