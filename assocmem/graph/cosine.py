"""Chosen rows of the discrete cosine transform."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ..inputs import Floats, Ints
from ..threads import in_parallel, thread_count
from .transform import Transform

# From this length two halves are faster than the whole: each has a thread, and fits the cache.
_LONG = 2**17


class _Cosines(Transform):
    """Orthonormal, of scipy's type II or IV."""

    name = "dct"

    def __init__(self, n: int, chosen: Ints, kind: int = 2) -> None:
        super().__init__(n, chosen)
        self._kind = kind

    def _transform(self, values: Floats, inverse: bool) -> Floats:
        from scipy.fft import dct, idct

        transform = idct if inverse else dct
        return np.asarray(transform(values, self._kind, norm="ortho", overwrite_x=inverse))


class DCT(_Cosines):
    """Of type II. Its even rows are symmetric about the middle, and its odd rows antisymmetric."""

    @cached_property
    def _halves(self) -> list[tuple[Ints, Transform]]:
        """For the even and the odd rows: their places, and what they are on the folded values."""
        n, is_odd = self.shape[1], self._chosen % 2 == 1
        if n < _LONG or n % 2 or is_odd.all() or not is_odd.any():
            return []
        return [
            (np.flatnonzero(own), _Cosines(n // 2, self._chosen[own] // 2, kind))
            for own, kind in ((~is_odd, 2), (is_odd, 4))
        ]

    def _each_half(self, function: Callable[[int], Any]) -> list[Any]:
        return in_parallel(function, range(2), thread_count(None))

    def forward(self, values: Floats) -> Floats:
        if not self._halves:
            return super().forward(values)
        half, products = self.shape[1] // 2, np.empty((len(values), self.shape[0]))

        def of_half(odd: int) -> Floats:
            folded = (np.subtract if odd else np.add)(values[:, :half], values[:, : half - 1 : -1])
            return np.asarray(self._halves[odd][1].forward(folded) * 0.5**0.5)

        for (places, _), found in zip(self._halves, self._each_half(of_half), strict=True):
            for row, given in zip(products, found, strict=True):
                row[places] = given
        return products

    def adjoint(self, values: Floats) -> Floats:
        if not self._halves:
            return super().adjoint(values)
        half, products = self.shape[1] // 2, np.empty((len(values), self.shape[1]))

        def of_half(odd: int) -> Floats:
            places, rows = self._halves[odd]
            return rows.adjoint(values.take(places, axis=1) * 0.5**0.5)

        even, odd = self._each_half(of_half)
        sides = (np.add, products[:, :half]), (np.subtract, products[:, : half - 1 : -1])
        self._each_half(lambda side: sides[side][0](even, odd, out=sides[side][1]))
        return products

    def normal(self, nodes: Ints) -> Callable[[Floats], Floats]:
        from scipy.sparse import csr_array

        if not self._halves:
            return super().normal(nodes)
        mirrored = self.shape[1] - 1 - nodes
        places, slots = np.unique(np.minimum(nodes, mirrored), return_inverse=True)
        signs = np.ones(len(nodes), np.int8), np.where(nodes < mirrored, 1, -1).astype(np.int8)
        folds = [csr_array((sign, (slots, np.arange(len(nodes))))) for sign in signs]
        normals = [rows.normal(places) for _, rows in self._halves]

        def product(values: Floats) -> Floats:
            even, odd = self._each_half(lambda i: normals[i]((folds[i] @ values.T).T) @ folds[i])
            return np.asarray((even + odd) / 2)

        return product

    def _overlaps(self) -> Floats:
        """t, such that columns i and j overlap by t[i - j] + t[i + j + 1]."""
        return np.fft.irfft(np.append(self._is_chosen.astype(float), 0.0), 2 * self.shape[1])

    def squared_norms(self) -> tuple[Floats, Floats]:
        overlaps = self._overlaps()
        squares = overlaps[0] + overlaps[1::2]
        return np.ones(self.shape[0]), np.where(squares > 1e-15, squares, 0.0)

    def overlap_energy(self, nodes: Ints) -> Floats:
        return self._summed_over(nodes, self._squared_overlaps)

    @cached_property
    def _squared_overlaps(self) -> Floats:
        """The gains of a filter whose weights are at least as large, off the diagonal."""
        squares = 2 * self._overlaps() ** 2  # since (a + b)^2 is at most 2 a^2 + 2 b^2
        squares[0] = 0
        return np.fft.rfft(squares).real[:-1].copy()
