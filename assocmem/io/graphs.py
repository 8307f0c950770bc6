"""Reading the weights of a graph from a file."""

from __future__ import annotations

from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..errors import InputError
from ..inputs import one_of, require_room
from . import arrays
from .files import existing, opened, parsing
from .table import Expect
from .table_files import read_complete

_OWN_FORMATS = (".alist", ".mtx", ".graphml")
_MIRRORS = {"general": 0, "symmetric": 1, "hermitian": 1, "skew-symmetric": -1}


def format_of(path: str | Path) -> str | None:
    """The suffix, if it is that of a format for graphs alone."""
    suffix = Path(str(path).lower().removesuffix(".gz")).suffix
    return suffix if suffix in _OWN_FORMATS else None


def read_graph(
    path: str | Path, variable: str | None = None, expect: Expect | None = None
) -> tuple[Any, Any, Any]:
    """The weights, the message nodes' labels and the constraint nodes' labels."""
    kind = format_of(path)
    if kind is None and Path(path).suffix.lower() not in arrays.SUFFIXES:
        table = read_complete(path, expect or Expect(variable=variable))
        return table.values, table.header, table.row_names
    if expect and (expect.columns or expect.skip_columns):
        raise InputError("--columns and --skip-columns are for tables, and not for a graph's file")
    with parsing(existing(path), f"a {kind or Path(path).suffix} graph"):
        if kind == ".graphml":
            from .networks import read_graphml

            weights, columns, rows = read_graphml(Path(path))
        elif kind is None:
            weights, columns, rows = arrays.read_array(Path(path), variable), None, None
        else:
            with opened(path) as text:
                read = _read_alist if kind == ".alist" else _read_matrix_market
                weights, columns, rows = read(text), None, None
    return (weights.T, rows, columns) if expect and expect.transpose else (weights, columns, rows)


def _read_matrix_market(text: IO[str]) -> Any:
    """Not by scipy, whose reader drops what follows a number's first digits, or crashes on it."""
    import scipy.sparse

    banner = text.readline().lower().split()
    if len(banner) != 5 or banner[1] != "matrix" or banner[2] not in ("array", "coordinate"):
        raise InputError(
            "its first line must be like %%MatrixMarket matrix coordinate real general"
        )
    is_listed, field, symmetry = banner[2] == "coordinate", *banner[3:]
    one_of("its field", field, ("real", "double", "integer", "unsigned-integer", "pattern"))
    one_of("its symmetry", symmetry, _MIRRORS)
    line = next(line for line in chain(text, "0") if line.strip()[:1] not in ("", "%"))
    m, n, *declared = map(int, line.split())
    count = declared[0] if is_listed else m * n
    size = 100 * (m + n) + 64 * count
    require_room(f"a {m:,} x {n:,} matrix of {count:,} entries", size, "check its size line")
    width, mirror = 2 * is_listed + (field != "pattern"), _MIRRORS[symmetry]
    if not is_listed:  # down each column in turn
        columns, rows = np.triu_indices(n, mirror < 0) if mirror else np.divmod(np.arange(count), m)
        count = len(rows)
    fortran = (line.replace("D", "e").replace("d", "e") for line in text)
    entries = np.loadtxt(fortran, comments="%", ndmin=2) if count else np.zeros((0, width))
    if entries.shape != (count, width) or np.any(entries[:, : 2 * is_listed] % 1):
        raise InputError(
            f"it must have {count:,} lines of {width} numbers, with whole indices, "
            f"got {len(entries):,} of {entries.shape[1]}"
        )
    if is_listed:
        rows, columns = entries[:, :2].T.astype(np.int64) - 1
    values = np.ones(count) if field == "pattern" else entries[:, -1]
    weights = scipy.sparse.coo_array((values, (rows, columns)), (m, n))
    if mirror:
        mirrored = mirror * values * (rows != columns)
        weights = weights + scipy.sparse.coo_array((mirrored, (columns, rows)), (m, n))
    return weights


def _read_alist(text: IO[str]) -> Any:
    """MacKay's format: sizes, largest degrees, degrees, then each column's and each row's list."""
    import scipy.sparse

    lines = [words for line in text if (words := line.partition("#")[0].split())]
    if lines and len(lines[0]) == 3:
        raise InputError(
            f"it is a non-binary alist, over GF({lines[0][2]}), whose entries are not real "
            "weights; only binary ones are read"
        )
    numbers = np.array(list(chain.from_iterable(lines)), np.int64)
    n, m = map(int, numbers[:2])
    if not (n > 0 and m > 0 and 4 + n + m <= len(numbers)):
        raise InputError(f"it declares {n:,} + {m:,} nodes but holds {len(numbers):,} numbers")
    by_column, by_row, lists = np.split(numbers[4:], [n, n + m])
    lists = lists[lists != 0] - 1  # zeros are padding
    edges = int(by_column.sum())
    if min(by_column.min(), by_row.min()) < 0 or not by_row.sum() == edges == len(lists) / 2:
        raise InputError("its degrees do not match its lists of neighbours; is it cut short?")
    rows, columns = lists[:edges], np.repeat(np.arange(n), by_column)
    again = np.repeat(np.arange(m), by_row), lists[edges:]
    if edges and (lists.min() < 0 or rows.max() >= m or again[1].max() >= n):
        raise InputError("it lists a neighbour that is out of range")
    if not np.array_equal(np.sort(rows * n + columns), np.sort(again[0] * n + again[1])):
        raise InputError("its column lists and its row lists describe different graphs")
    return scipy.sparse.coo_array((np.ones(edges), (rows, columns)), (m, n))
