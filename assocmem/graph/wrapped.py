"""Weights that a user's scipy or PyLops LinearOperator applies."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import InputError
from ..inputs import Floats, own_generator, require_room
from .operator import Operator


class Wrapped(Operator):
    def __init__(self, linear: Any) -> None:
        self._linear = linear
        self.shape = m, n = int(linear.shape[0]), int(linear.shape[1])
        if min(m, n) < 1:
            raise InputError(f"B must not be empty, got shape {self.shape}")
        require_room(f"a graph of {m:,} + {n:,} nodes", 100 * (m + n), "use a smaller one")
        self._dot_test()

    def forward(self, values: Floats) -> Floats:
        return _each_row(self._linear.matvec, values, self.shape[0])

    def adjoint(self, values: Floats) -> Floats:
        return _each_row(self._linear.rmatvec, values, self.shape[1])

    def _dot_test(self) -> None:
        """z . B x = B' z . x, or no protocol would converge."""
        rng = own_generator()
        z, x = (rng.standard_normal((1, size)) for size in self.shape)
        there = self.forward(x)
        try:
            back = self.adjoint(z)
        except (NotImplementedError, TypeError):
            raise InputError("the operator B must have an adjoint; give it an rmatvec") from None
        size = np.linalg.norm(there) + np.linalg.norm(back)
        if not 0 < size < np.inf:
            raise InputError("the operator B must give finite values that are not all zero")
        gap = abs(np.vdot(z, there) - np.vdot(back, x)) / size
        if gap > 1e-10:
            cause = "compute in float64" if gap < 1e-4 else "have its own adjoint as rmatvec"
            raise InputError(
                f"the operator B must {cause}: z . B x and B' z . x differ by {gap:.1e} of their "
                "size"
            )


def _each_row(product: Callable[[Floats], Any], values: Floats, length: int) -> Floats:
    results = np.empty((len(values), length))
    for result, row in zip(results, values, strict=True):
        found = np.asarray(product(row.copy()))  # it may write to its argument
        if found.dtype.kind == "c":
            raise InputError("the operator B must be real; stack its real and imaginary parts")
        result[:] = found.ravel()
    return results
