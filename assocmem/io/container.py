"""The saved form of memories and traces: an .npz of arrays with a JSON header, and no pickle."""

from __future__ import annotations

import json
import math
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..errors import InputError
from ..inputs import require_room
from .files import existing, parsing, replacing

VERSION = 2
_HEADER = "assocmem"
_KIND = "a saved memory or trace (it is cut short, or another kind of file)"


def write(
    path: str | Path, kind: str, header: Mapping[str, Any], arrays: Mapping[str, Any]
) -> None:
    text = json.dumps({"version": VERSION, "holds": kind, **header}, default=_plain)
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(
            file, allow_pickle=False, **{_HEADER: np.frombuffer(text.encode(), np.uint8)}, **arrays
        )


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    raise InputError(f"only text, numbers and tuples of them can be saved as labels, got {value!r}")


def read(path: str | Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The header, whose "holds" names what was saved, and the arrays."""
    with parsing(existing(path), _KIND):
        arrays = read_npz(path)
        if _HEADER not in arrays:
            raise InputError("this .npz was not saved by assocmem; make one with `assocmem learn`")
        header = json.loads(arrays.pop(_HEADER).tobytes())
        if not 1 <= header["version"] <= VERSION:
            raise InputError(
                f"it has format version {header['version']}, and this release reads up to "
                f"{VERSION}; upgrade assocmem"
            )
    return header, arrays


def is_container(path: str | Path) -> bool:
    if Path(path).suffix.lower() != ".npz" and not zipfile.is_zipfile(path):
        return False
    with parsing(existing(path), _KIND), zipfile.ZipFile(path) as archive:
        return f"{_HEADER}.npy" in archive.namelist()


def read_npz(path: str | Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        require_room(
            "its arrays", sum(member.file_size for member in members), "use a smaller file"
        )
        arrays = {}
        for member in members:
            with archive.open(member) as file:
                arrays[member.filename.removesuffix(".npy")] = read_npy(file, member.file_size)
        return arrays


def npy_header(file: IO[bytes], size: int) -> tuple[tuple[int, ...], bool, Any]:
    """The shape, order and type. numpy would allocate whatever they declare, even past `size`."""
    npy = np.lib.format
    old = npy.read_magic(file) == (1, 0)
    shape, order, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    if dtype.hasobject:
        raise InputError("it holds pickled objects, which are never loaded; save plain numbers")
    if math.prod(shape) * dtype.itemsize > size:
        raise InputError(f"it declares an array of shape {shape} in {size:,} bytes; it is damaged")
    return shape, order, dtype


def read_npy(file: IO[bytes], size: int) -> Any:
    npy_header(file, size)
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)
