"""Rows of cells from text, and numbers from cells. csv splits, and msgspec converts."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any

import msgspec
import numpy as np

Row = tuple[int, list[str]]  # a line's number, and its cells

_MISSING = re.compile(r"|n/?a|<na>|null|none|[?.]|[-\u2013\u2014]{1,3}|#(n/a|nv|[a-z/0]+[!?])")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,'\xa0\u202f]\d{3})+(\.\d*)?")
_DECIMAL = re.compile(r"[-+\u2212]?([\d.,'\xa0\u202f]*)([.,])\d+([eE][-+]?\d+)?")
# Such as 1,5 or 12%, (3.5), <0.1 and 4 kg, but not the date 31.01.2024.
_FIGURE = re.compile(r"(?!\d\d?\.\d\d?\.)[-+\u2212(<>$€£ ]*\d[\d.,'\s]*([-)%]|\s\D{1,5})?")
_TWO_WAYS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_FLOATS = list[float]
_SWAPPED = str.maketrans(".,", ",.")


def number(cell: str, is_grouped: bool = True) -> float | None:
    """NaN for a missing value, and None for text. 1,234 is text unless numbers are grouped."""
    try:
        return None if "_" in cell else float(cell.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        cell = cell.strip().lower().replace("\N{MINUS SIGN}", "-")
    if _GROUPED.fullmatch(cell) and (is_grouped or not _TWO_WAYS.fullmatch(cell)):
        return float(re.sub(r"[^-\d.]", "", cell))
    return np.nan if _MISSING.fullmatch(cell) else None


def is_word(cell: str) -> bool:
    """Whether it is text that nobody meant as a number."""
    return number(cell.replace(",", ".")) is None and not _FIGURE.fullmatch(cell.strip())


def numbers(cells: list[str], marks: str) -> list[Any]:
    """None stands for text. `marks` is from `marks_in`."""
    if marks.startswith(","):
        cells = "\x1f".join(cells).translate(_SWAPPED).split("\x1f")
    try:  # four times as fast as float(), and as exact
        return msgspec.convert(cells, _FLOATS, strict=False)
    except msgspec.ValidationError:
        if "" in cells:
            return numbers([cell or "nan" for cell in cells], "." * len(marks))
        return [number(cell, len(marks) == 2) for cell in cells]


def marks_in(cells: list[str], delimiter: str) -> str:
    """The decimal mark and then the thousands mark, as far as these cells show them."""
    if "," not in (joined := "".join(cells)):
        return "." * ("." in joined and any("." in cell and not is_word(cell) for cell in cells))
    found = [match for cell in cells if (match := _DECIMAL.fullmatch(cell.strip()))]
    commas = [match[0] for match in found if match[2] == ","]
    is_clear = delimiter == ";" or not all(map(_TWO_WAYS.fullmatch, commas))
    marks = ",." if 2 * len(commas) > len(found) and is_clear else ".,"
    return marks[: bool(found) + any(m[2] == marks[0] and marks[1] in m[1] for m in found)]


def _split(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return ((reader.line_num, cells) for cells in reader)


def split_rows(text: IO[str], size: int | None) -> tuple[Iterator[Row], str]:
    """The rows, and the delimiter: the one that yields the most numbers."""
    head = list(islice(text, 200))
    filled = [line[:300].strip("\r\n") for line in head if line.strip() and line[:2] != "# "]

    def merit(delimiter: str) -> int:
        cells = (c for _, row in _split(filled[:: 1 + len(filled) // 30], delimiter) for c in row)
        count = sum(bool(_DECIMAL.fullmatch(c)) or number(c) is not None for c in cells if c)
        return count if delimiter == " " else 3 * count  # names such as "row 1" have spaces too

    delimiter = max("\t;|, ", key=merit)
    commas = [line.strip() for line in filled[1:] if "," in line]
    if (size or 0) > 2 and commas and all(re.fullmatch(r"[-+]?\d+,\d[-+\deE]*", c) for c in commas):
        # One cue as a column with decimal commas, unless what stands before them counts the lines.
        delimiter = "," if set(np.diff([int(c.split(",")[0]) for c in commas])) == {1} else ";"
    return _split(chain(head, text), delimiter), delimiter
