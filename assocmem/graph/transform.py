"""Chosen rows of an orthonormal basis that has a fast transform."""

from __future__ import annotations

import functools
from abc import abstractmethod
from typing import Any

import numpy as np

from ..errors import InputError
from ..inputs import Floats, Ints, frozen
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
        spread = np.zeros((len(values), self.shape[1]))
        for row, given in zip(spread, values, strict=True):
            row[self._chosen] = given
        return self._transform(spread, inverse=True)

    def pack(self) -> dict[str, Any]:
        return {self.name: self._chosen}


class Hadamard(Transform):
    """In Sylvester's order, as `scipy.linalg.hadamard` gives it."""

    name = "hadamard"

    def __init__(self, n: int, chosen: Ints) -> None:
        if n & (n - 1):
            raise InputError(f"n must be a power of two for the Hadamard model, got {n}")
        super().__init__(n, chosen)

    def _transform(self, values: Floats, inverse: bool) -> Floats:
        # The basis is a Kronecker product of small ones, and small matrix products are fast.
        n = self.shape[1]
        done = min(n, 32)
        values = values.reshape(-1, done) @ (_sylvester(done) / np.sqrt(n))
        while done < n:
            size = min(n // done, 16)
            values = _sylvester(size) @ values.reshape(-1, size, done)
            done *= size
        return np.asarray(values.reshape(-1, n))

    def squared_norms(self) -> tuple[Floats, Floats]:
        m, n = self.shape
        return np.ones(m), np.full(n, m / n)


@functools.cache
def _sylvester(size: int) -> Floats:
    return np.where(np.bitwise_count(np.arange(size)[:, None] & np.arange(size)) % 2, -1.0, 1.0)


class DCT(Transform):
    """The orthonormal discrete cosine transform of type II."""

    name = "dct"

    def _transform(self, values: Floats, inverse: bool) -> Floats:
        from scipy.fft import dct, idct

        return np.asarray((idct if inverse else dct)(values, norm="ortho", overwrite_x=inverse))

    def squared_norms(self) -> tuple[Floats, Floats]:
        # From 2 cos(a)^2 = 1 + cos(2 a), whose sum over the rows is a Fourier transform.
        m, n = self.shape
        phases, waves = np.zeros(n, complex), self._chosen[self._chosen > 0]
        phases[waves] = np.exp(1j * np.pi * waves / n)
        squares = m / n + np.fft.ifft(phases).real
        return np.ones(m), np.where(squares > 1e-15, squares, 0.0)
