"""Arrays as compressed text, which `unpack` in viewer/data.js reads."""

from __future__ import annotations

import base64
import math
import zlib
from typing import Any

import numpy as np

from .story import peak

# Of float32's 23 bits of fraction, how many are kept for so many decimal digits.
_FRACTION_BITS = {6: 23, 3: 11}


def pack_floats(values: Any, digits: int = 6) -> dict[str, Any] | None:
    """A 2-D array has a row for each round."""
    if values is None:
        return None
    # Float32 has a narrow range, so the largest value goes near the top of it.
    exponent = max(math.frexp(peak(values))[1] - 120, -1000)
    words = np.ldexp(values, -exponent).astype("<f4").view("<u4")
    if dropped := 23 - _FRACTION_BITS[digits]:
        words = (words + np.uint32(1 << dropped - 1)) >> dropped << dropped
    return _pack(words) | {"exponent": exponent}


def pack_counts(values: Any) -> dict[str, Any]:
    return _pack(np.asarray(values).astype("<u4"))


def _pack(words: Any) -> dict[str, Any]:
    """Each row is stored as its difference from the last, and like bytes are put together."""
    changes = np.array(words, "<u4", order="C")
    changes[1:] ^= words[:-1]
    planes = changes.reshape(-1, 1).view(np.uint8).T
    # Run lengths alone find nearly all that there is to find, several times as fast.
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    packed = packer.compress(planes.tobytes()) + packer.flush()
    return {"packed": base64.b64encode(packed).decode(), "width": math.prod(words.shape[1:])}
