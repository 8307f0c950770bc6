"""One array from a .npy, .npz or MATLAB file."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..inputs import Floats, real_array, require_room
from .container import npy_header, read_npy, read_npz
from .table import block_rows

SUFFIXES = (".npy", ".npz", ".mat")


def read_array(path: Path, variable: str | None) -> Any:
    """A numpy array, or a scipy sparse matrix if that is what was saved."""
    suffix = path.suffix.lower()
    if suffix == ".npy":
        require_room("its array", path.stat().st_size, "use a smaller file")
        with path.open("rb") as file:
            return read_npy(file, path.stat().st_size)
    if suffix == ".mat":
        return _read_matlab(path, variable)
    arrays = read_npz(path)
    if "assocmem" in arrays:
        raise InputError("it is a saved memory or trace, where a table of numbers is needed")
    if {"format", "shape", "data"} <= set(arrays):
        import scipy.sparse

        return scipy.sparse.load_npz(path)
    return arrays[_chosen(arrays, variable)]


def read_rows(path: Path, variable: str | None) -> Iterator[Floats]:
    """Blocks of rows. Only an .npy file in C order can be read a block at a time."""
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            shape, by_columns, dtype = npy_header(file, path.stat().st_size)
            if len(shape) == 2 and all(shape) and not by_columns:
                count, width = shape
                for first in range(0, count, step := block_rows(width)):
                    rows = min(step, count - first)
                    yield _as_rows(np.fromfile(file, dtype, rows * width).reshape(rows, width))
                return
    yield _as_rows(read_array(path, variable))


def _as_rows(array: Any) -> Floats:
    return np.atleast_2d(real_array("its array", array, dims=(1, 2), missing=True))


def refuse_octave(start: str, is_table: bool = False) -> None:
    """Octave saves text by default. Only its plain matrix can be read, as a table."""
    kind = re.search(r"^# name: .*\n# type: (.*)", start, re.M)
    if kind and not (is_table and kind[1] in ("matrix", "bool matrix")):
        raise InputError("it is in Octave's text format; save it again with save('-v7', file)")


def _read_matlab(path: Path, variable: str | None) -> Any:
    import scipy.io

    with path.open(encoding="latin-1") as file:
        refuse_octave(file.read(500))
    if scipy.io.matlab.matfile_version(path)[0] == 2:
        raise InputError("it is in MATLAB's v7.3 format; save it again with save(file, '-v7')")
    found = {name: (shape, kind) for name, shape, kind in scipy.io.whosmat(path)}
    name = _chosen(found, variable)
    if found[name][1] not in ("sparse", "logical"):  # "logical" does not tell if it is sparse
        require_room(f"the variable {name}", 8 * math.prod(found[name][0]), "use a smaller one")
    return scipy.io.loadmat(path, variable_names=[name], spmatrix=False)[name]


def _chosen(names: Collection[str], variable: str | None) -> str:
    if len(names) == 1:  # `variable` may be meant for the command's other file
        return next(iter(names))
    if variable is None or variable not in names:
        raise InputError(f"it holds the variables {', '.join(names)}; choose one with --variable")
    return variable
