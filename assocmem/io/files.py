"""Opening files: reads that fail in plain words, and writes that are all or nothing."""

from __future__ import annotations

import errno
import gzip
import io
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from ..errors import InputError

# A table has too few letters to tell other code pages from these.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_NOT_TEXT = "it is not UTF-8, UTF-16 or Western Windows text; name its encoding with --encoding"


def existing(path: str | Path) -> Path:
    path = Path(path)
    if not path.exists() or path.is_dir():
        raise InputError(f"{path} {'is a folder' if path.is_dir() else 'does not exist'}")
    return path


def writable(path: str | Path) -> Path:
    """Check an output's place before any work is done for it."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder; name a file")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {path.parent} does not exist")
    return path


@contextmanager
def opened(path: str | Path, encoding: str | None = None) -> Iterator[IO[str]]:
    """The file as text, gzipped or not; "-" is standard input."""
    with ExitStack() as stack:
        file: Any = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
        is_packed = file.peek(2).startswith(b"\x1f\x8b")
        if path == "-" or is_packed or not file.seekable():  # it has to be gone through twice
            source = stack.enter_context(gzip.open(file)) if is_packed else file
            shutil.copyfileobj(source, file := stack.enter_context(tempfile.TemporaryFile()))
            file.seek(0)
        encoding = encoding or _encoding_of(file)
        file.seek(0)
        try:
            yield stack.enter_context(io.TextIOWrapper(file, encoding))
        except UnicodeError:
            raise InputError(_NOT_TEXT) from None


def _encoding_of(file: IO[bytes]) -> str:
    """From the first block that is not plain ASCII, since a file's one accent may be far down."""
    for block in iter(partial(file.read, 2**16), b""):
        if not block.isascii() or b"\0" in block:
            import chardet

            sample = block + file.read(2**10)
            if found := chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]:
                return found
            raise InputError(_NOT_TEXT)
    return "ascii"


def cause_of(error: OSError) -> str:
    """The system's words, and what they mean where that is not plain."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"the disk is full ({os.strerror(error.errno)})"
    hint = "; is it open in another program?" * isinstance(error, PermissionError)
    return f"{error.strerror}{hint}"


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that becomes `path` once the block is done."""
    path = writable(path)
    if path.exists() and not path.is_file():  # a pipe or a device cannot be swapped for a file
        yield path
        return
    target = path.resolve()
    draft = target.with_name(f".{target.stem[:40]}.{secrets.token_hex(4)}.partial{path.suffix}")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.filename in (None, str(draft)) and error.errno:
            error.filename = str(path)  # the user has never heard of the draft
        raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def parsing(path: str | Path, kind: str) -> Iterator[None]:
    """Report whatever a reader raises on a damaged file as an InputError that names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error) if str(path) in str(error) else f"{path}: {error}") from None
    except Exception as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOSPC:
            raise  # the machine's fault, and not the file's
        raise InputError(f"{path} cannot be read as {kind}: {error}") from error
