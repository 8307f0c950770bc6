"""Protocols by name, for commands and sweeps."""

from __future__ import annotations

import sys
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..inputs import one_of
from ..io.files import existing, parsing
from .base import Protocol
from .bp import BP
from .bregman import Bregman
from .expander import Expander
from .fista import FISTA
from .gated import Gated
from .ist import IST
from .lif import LIF
from .mixture import MixtureVAMP
from .spiking import Spiking
from .vamp import VAMP
from .vote import Vote

_BUILT_IN = {
    kind.__name__.lower(): kind
    for kind in (IST, Bregman, FISTA, VAMP, MixtureVAMP, Gated, Spiking, LIF, BP, Expander, Vote)
}


def source_of(name: object) -> bytes | None:
    """The file's text, if `name` is like "file.py:ClassName"."""
    file = name.rpartition(":")[0] if isinstance(name, str) else ""
    return existing(file).read_bytes() if file.endswith(".py") else None


def protocol_named(
    name: str, constants: Mapping[str, Any] | None = None, source: bytes | None = None
) -> Protocol:
    """A built-in protocol, such as "bregman", or a user's, as "file.py:ClassName".

    `source` stands in for the file, on a machine that does not have it.
    """
    if (source := source or source_of(name)) is not None:
        kind = _from_source(name, source)
    else:
        one_of("protocol", name.lower(), _BUILT_IN)
        kind = _BUILT_IN[name.lower()]
    try:
        return kind(**(constants or {}))
    except TypeError as error:
        raise InputError(f"{name} cannot be made with {dict(constants or {})}: {error}") from None


def _from_source(name: str, source: bytes) -> type[Protocol]:
    file, _, class_name = name.rpartition(":")
    path = Path(file)
    module = types.ModuleType(f"user_protocol_{path.stem}")
    sys.modules[module.__name__], module.__file__ = module, str(path.resolve())
    # An import would trust cached bytecode after an edit of equal size within the same second.
    with parsing(path, "a protocol"):
        exec(compile(source, module.__file__, "exec", dont_inherit=True), vars(module))
    kind = getattr(module, class_name, None)
    if not (isinstance(kind, type) and issubclass(kind, Protocol)):
        raise InputError(f"{path} has no subclass of Protocol named {class_name!r}")
    return kind
