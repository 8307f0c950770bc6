"""Protocols by name, for commands and sweeps."""

from __future__ import annotations

import sys
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..inputs import one_of
from .base import Protocol
from .bp import BP
from .bregman import Bregman
from .expander import Expander
from .fista import FISTA
from .gated import Gated
from .ist import IST
from .mixture import MixtureVAMP
from .spiking import Spiking
from .vamp import VAMP
from .vote import Vote

_BUILT_IN = {
    kind.__name__.lower(): kind
    for kind in (IST, Bregman, FISTA, VAMP, MixtureVAMP, Gated, Spiking, BP, Expander, Vote)
}


def protocol_named(name: str, constants: Mapping[str, Any] | None = None) -> Protocol:
    """A built-in protocol, such as "bregman", or a user's, as "file.py:ClassName"."""
    file, _, class_name = name.rpartition(":")
    if file.endswith(".py"):
        kind = _from_file(Path(file), class_name)
    else:
        one_of("protocol", name.lower(), _BUILT_IN)
        kind = _BUILT_IN[name.lower()]
    try:
        return kind(**(constants or {}))
    except TypeError as error:
        raise InputError(f"{name} cannot be made with {dict(constants or {})}: {error}") from None


def _from_file(path: Path, class_name: str) -> type[Protocol]:
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    name = f"user_protocol_{path.stem}"
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(path.resolve())
    # An import would trust cached bytecode after an edit of equal size within the same second.
    exec(compile(path.read_bytes(), module.__file__, "exec", dont_inherit=True), vars(module))
    kind = getattr(module, class_name, None)
    if not (isinstance(kind, type) and issubclass(kind, Protocol)):
        raise InputError(f"{path} has no subclass of Protocol named {class_name!r}")
    return kind
