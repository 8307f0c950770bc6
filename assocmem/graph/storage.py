"""Which operator holds the weights that a user or a saved file gives."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..inputs import real_array, require_room, whole
from .cosine import DCT
from .dense import Dense
from .low_rank import LowRank
from .operator import Operator
from .sparse import Edges, Sparse
from .transform import Hadamard
from .wrapped import Wrapped

# With at least this share of all possible edges, a full table of weights is the faster layout.
_DENSE_SHARE = 0.25


def operator_of(B: Any) -> Operator:
    """The storage of a matrix depends on its weights alone, not on the form that it came in."""
    if isinstance(B, Operator):
        return B
    if hasattr(B, "rmatvec"):
        return Wrapped(B)
    if not hasattr(B, "tocsc"):
        B = real_array("B", B, dims=(2,))
        return Dense(B) if np.count_nonzero(B) >= _DENSE_SHARE * B.size else Sparse(B)
    sparse, (m, n) = Sparse(B), map(int, B.shape)
    return Dense(sparse.matrix()) if sparse.to_scipy().nnz >= _DENSE_SHARE * m * n else sparse


def unpack_operator(m: int, n: int, arrays: Mapping[str, Any]) -> Operator:
    """The inverse of `Operator.pack`."""
    require_room(f"a graph of {m:,} + {whole('n', n, 1):,} nodes", 100 * (m + n), "it is damaged")
    if "matrix" in arrays:
        return Dense(real_array("B", arrays["matrix"], dims=(2,)))
    if "factor" in arrays:
        return LowRank(arrays["factor"], m)
    for kind in (Hadamard, DCT):
        if kind.name in arrays:
            return kind(n, arrays[kind.name])
    import scipy.sparse

    parts = tuple(arrays[name] for name in reversed(Edges._fields))
    return Sparse(scipy.sparse.csc_array(parts, shape=(m, n)))
