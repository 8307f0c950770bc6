"""Writing tables, a block of rows at a time. The suffix gives the format."""

from __future__ import annotations

import codecs
import csv
import gzip
import io
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ..errors import InputError
from . import sheets
from .files import replacing, writable
from .table import Table, guarded

Writer = Callable[[Table], None]


def check_output(path: str | Path) -> None:
    suffix = "" if path == "-" else writable(path).suffix.lower()
    if suffix in (".xls", ".ods"):
        raise InputError(
            f"cannot write {path}: use .csv, .tsv, .xlsx, .parquet, .npy, .npz or .mat"
        )
    if suffix in sheets.SUFFIXES:
        sheets.library(suffix)


def write_table(path: str | Path, table: Table) -> None:
    with table_writer(path) as write:
        write(table)


@contextmanager
def table_writer(path: str | Path) -> Iterator[Writer]:
    """Yields a function that takes each block. "-" is standard output."""
    suffixes = [suffix.lower() for suffix in Path(path).suffixes[-2:]]
    writers: dict[str, Any] = {
        ".npy": _npy_writer,
        ".npz": _archive_writer,
        ".mat": _archive_writer,
        ".xlsx": sheets.excel_writer,
        ".parquet": sheets.parquet_writer,
    }
    other = writers.get(Path(path).suffix.lower())
    delimiter = "\t" if {".tsv", ".txt"} & set(suffixes) else ","
    with (
        nullcontext() if path == "-" else replacing(path) as draft,
        other(draft) if other else _text_writer(draft, delimiter) as write,
    ):
        yield write


@contextmanager
def _text_writer(path: Path | None, delimiter: str) -> Iterator[Writer]:
    is_packed, is_first, is_ascii = bool(path and path.suffix.lower() == ".gz"), True, True

    def quoted(text: str) -> str:
        nonlocal is_ascii
        is_ascii &= text.isascii()
        csv.writer(line := io.StringIO(), delimiter=delimiter).writerow([guarded(text), ""])
        return line.getvalue()[:-3]

    def write(table: Table) -> None:
        nonlocal is_first
        if is_first and table.header:
            file.write(delimiter.join(map(quoted, table.titles())) + "\n")
        is_first = False
        for row, *texts in zip(table.values, *(note.cells for note in table.texts()), strict=True):
            # The shortest digits that read back exactly, as with str(), at ten times the speed.
            line = msgspec.json.encode(row.tolist())[1:-1].decode()
            if "n" in line:  # JSON has null for both NaN and infinity
                line = ",".join(map(str, row.tolist()))
            if table.notes:
                line = delimiter.join(table.with_texts(line.split(","), map(quoted, texts)))
            else:
                line = delimiter.join([*map(quoted, texts), line.replace(",", delimiter)])
            file.write(line + "\n")

    opener: Any = gzip.open if is_packed else open
    with (
        opener(path, "wt", encoding="utf-8", newline="")
        if path
        else nullcontext(sys.stdout) as file
    ):
        yield write
    if path and path.is_file() and not (is_ascii or is_packed):
        # Excel takes text for UTF-8 only after a byte-order mark, and other readers dislike one.
        with replacing(path) as draft, draft.open("wb") as marked, path.open("rb") as plain:
            marked.write(codecs.BOM_UTF8)
            shutil.copyfileobj(plain, marked)


@contextmanager
def _npy_writer(path: Path) -> Iterator[Writer]:
    count = 0

    def write(table: Table) -> None:
        nonlocal count
        rows = np.ascontiguousarray(table.values, "<f8")
        shape = (count := count + len(rows)), rows.shape[1]
        file.seek(0)  # numpy pads the header so that the number of rows can grow
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": shape}
        )
        file.seek(0, io.SEEK_END)
        file.write(rows.data)

    with path.open("wb") as file:
        yield write


@contextmanager
def _archive_writer(path: Path) -> Iterator[Writer]:
    blocks: list[Any] = []
    yield lambda table: blocks.append(table.values)
    with path.open("wb") as file:
        if path.suffix.lower() == ".mat":
            import scipy.io

            scipy.io.savemat(file, {"recalled": np.concatenate(blocks)})
        else:
            np.savez(file, recalled=np.concatenate(blocks))
