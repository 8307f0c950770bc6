"""Chosen rows of an orthonormal basis that has a fast transform."""

from __future__ import annotations

import functools
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import InputError
from ..inputs import Floats, Ints, Singles, frozen
from .operator import Operator


class Transform(Operator):
    """`chosen` lists distinct rows of the n x n basis."""

    name: str

    def __init__(self, n: int, chosen: Ints) -> None:
        is_list = chosen.ndim == 1 and chosen.dtype.kind == "i" and len(chosen) > 0
        if not is_list or chosen.min() < 0 or chosen.max() >= n or np.bincount(chosen).max() > 1:
            raise InputError(f"the rows of a {self.name} basis must be distinct and below {n}")
        self.shape, self._chosen = (len(chosen), n), frozen(chosen)

    @abstractmethod
    def _transform(self, values: Floats, inverse: bool) -> Floats:
        """Of each row. The inverse may overwrite `values`."""

    def forward(self, values: Floats) -> Floats:
        return self._transform(values, inverse=False).take(self._chosen, axis=1)

    def adjoint(self, values: Floats) -> Floats:
        return self._transform(spread(values, self._chosen, self.shape[1]), inverse=True)

    @cached_property
    def _is_chosen(self) -> Singles:
        return np.bincount(self._chosen, minlength=self.shape[1]).astype(np.float32)

    def _filtered(self, values: Floats, gains: Any) -> Floats:
        spectrum = self._transform(values, inverse=False)
        spectrum *= gains
        return self._transform(spectrum, inverse=True)

    def normal(self, nodes: Ints) -> Callable[[Floats], Floats]:
        n, kept = self.shape[1], self._is_chosen
        return lambda values: self._filtered(spread(values, nodes, n), kept).take(nodes, axis=1)

    def _summed_over(self, nodes: Ints, gains: Floats) -> Floats:
        """The sum of these columns of a filter with positive weights, rounded up."""
        inside = spread(np.ones((1, len(nodes)), np.float32), nodes, self.shape[1])
        energy = self._filtered(inside, gains)[0]
        return np.asarray(energy + 1e-5 * energy.max())

    def pack(self) -> dict[str, Any]:
        return {self.name: self._chosen}


def spread(values: Any, places: Ints, n: int) -> Floats:
    """Rows of n zeros, with the values at these places."""
    rows = np.zeros((len(values), n), np.result_type(values, np.float32))
    for row, given in zip(rows, values, strict=True):
        row[places] = given
    return rows


class Hadamard(Transform):
    """In Sylvester's order, as `scipy.linalg.hadamard` gives it."""

    name = "hadamard"

    def __init__(self, n: int, chosen: Ints) -> None:
        if n & (n - 1):
            raise InputError(f"n must be a power of two for the Hadamard model, got {n}")
        super().__init__(n, chosen)

    def _transform(self, values: Floats, inverse: bool) -> Floats:
        # The basis is a Kronecker product of small ones, and small matrix products are fast.
        n, kind = self.shape[1], np.result_type(values, np.float32)
        done = min(n, 32)
        values = values.reshape(-1, done) @ (_sylvester(done, kind) / n**0.5)
        while done < n:
            size = min(n // done, 16)
            values = _sylvester(size, kind) @ values.reshape(-1, size, done)
            done *= size
        return np.asarray(values.reshape(-1, n))

    def squared_norms(self) -> tuple[Floats, Floats]:
        m, n = self.shape
        return np.ones(m), np.full(n, m / n)

    def overlap_energy(self, nodes: Ints) -> Floats:
        return self._summed_over(nodes, self._squared_overlaps)

    @cached_property
    def _squared_overlaps(self) -> Floats:
        """As the gains of a filter: the overlap of columns i and j depends only on i xor j."""
        squares = self._transform(self._is_chosen[None].astype(float), inverse=False) ** 2
        squares[0, 0] = 0
        return np.asarray(self._transform(squares, inverse=False)[0] / np.sqrt(self.shape[1]))


@functools.cache
def _sylvester(size: int, kind: Any) -> Floats:
    is_odd = np.bitwise_count(np.arange(size)[:, None] & np.arange(size)) % 2
    return np.where(is_odd, -1, 1).astype(kind)
