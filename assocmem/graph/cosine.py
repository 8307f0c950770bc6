"""Chosen rows of the discrete cosine transform."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ..inputs import Floats, Ints
from ..threads import in_parallel, thread_count
from .transform import Transform, spread

# From this length two halves are faster than the whole: each has a thread, and fits the cache.
_LONG = 2**17


def _table_height(n: int) -> int:
    return max(height for height in (1, *range(32, 200)) if n % height == 0) if n >= _LONG else 1


def _cosines(values: Floats, kind: int, inverse: bool, overwrite: bool) -> Floats:
    from scipy.fft import dct, idct

    return np.asarray((idct if inverse else dct)(values, kind, norm="ortho", overwrite_x=overwrite))


class _Half(Transform):
    """Of scipy's type II or IV. It overwrites what it is given."""

    name = "dct"

    def __init__(self, n: int, chosen: Ints, kind: int) -> None:
        super().__init__(n, chosen)
        self._kind = kind

    def _transform(self, values: Floats, inverse: bool) -> Floats:
        return _cosines(values, self._kind, inverse, overwrite=True)


class DCT(Transform):
    """Orthonormal, of type II. About the middle, even rows are symmetric and odd ones flip."""

    name = "dct"

    def _transform(self, values: Floats, inverse: bool) -> Floats:
        return _cosines(values, 2, inverse, overwrite=inverse)

    @cached_property
    def _halves(self) -> list[tuple[Ints, Transform]]:
        """For the even and the odd rows: their places, and what they are on the folded values."""
        n, is_odd = self.shape[1], self._chosen % 2 == 1
        if n < _LONG or n % 2 or is_odd.all() or not is_odd.any():
            return []
        return [
            (np.flatnonzero(own), _Half(n // 2, self._chosen[own] // 2, kind))
            for own, kind in ((~is_odd, 2), (is_odd, 4))
        ]

    def forward(self, values: Floats) -> Floats:
        return self._product(values, adjoint=False) if self._halves else super().forward(values)

    def adjoint(self, values: Floats) -> Floats:
        return self._product(values, adjoint=True) if self._halves else super().adjoint(values)

    def _product(self, values: Floats, adjoint: bool) -> Floats:
        self.write(values, out := np.empty((len(values), self.shape[adjoint])), adjoint)
        return out

    def write(self, values: Floats, out: Floats, adjoint: bool) -> None:
        if not self._halves:
            return super().write(values, out, adjoint)
        half, combine, threads = self.shape[1] // 2, (np.add, np.subtract), thread_count(None)

        def forward(odd: int) -> None:
            places, rows = self._halves[odd]
            found = rows.forward(combine[odd](values[:, :half], values[:, : half - 1 : -1]))
            found *= 0.5**0.5
            for row, given in zip(out, found, strict=True):
                row[places] = given

        def backward(odd: int) -> Floats:
            places, rows = self._halves[odd]
            return rows.adjoint(values.take(places, axis=1) * 0.5**0.5)

        # The odd half is the slower, so it goes to the thread that is awake already.
        if adjoint:
            odd, even = in_parallel(backward, (1, 0), threads)
            sides = out[:, :half], out[:, : half - 1 : -1]
            in_parallel(lambda i: combine[i](even, odd, out=sides[i]), (0, 1), threads)
        else:
            in_parallel(forward, (1, 0), threads)

    def normal(self, nodes: Ints) -> Callable[[Floats], Floats]:
        """By a Fourier transform of the reordered values (Makhoul 1980), done as a table.

        scipy works on several rows or columns at once, which in float32 is twice as fast.
        """
        from scipy import fft

        n = self.shape[1]
        height, exact = _table_height(n), super().normal(nodes)
        places = np.where(nodes % 2, n - 1 - nodes // 2, nodes // 2)

        def product(values: Floats) -> Floats:
            if values.dtype != np.float32 or height == 1:
                return exact(values)
            (twiddles, inverses, own, mirrored), workers = self._in_table, thread_count(None)
            table = spread(values, places, n).reshape(len(values), height, -1)
            table = fft.rfft(table, axis=1, workers=workers)
            table *= twiddles
            table = fft.fft(table, overwrite_x=True, workers=workers)
            mirror = table.conj()
            mirror *= mirrored
            table *= own
            table += mirror
            table = fft.ifft(table, overwrite_x=True, workers=workers)
            table *= inverses
            table = fft.irfft(table, height, axis=1, overwrite_x=True, workers=workers)
            return np.asarray(table.reshape(-1, n).take(places, axis=1))

        return product

    @cached_property
    def _in_table(self) -> tuple[Any, ...]:
        """The twiddle factors and their inverses; the gains of a coefficient and of its conjugate.

        Fourier coefficient k, rotated, has cosines k and n - k as its real and imaginary parts.
        """
        n, height = self.shape[1], _table_height(self.shape[1])
        rows, columns = np.ogrid[: height // 2 + 1, : n // height]
        twiddles, waves = np.exp(-2j * np.pi / n * rows * columns), rows + height * columns
        real, imaginary = self._is_chosen[waves], self._is_chosen[-waves]
        mirrored = (real - imaginary) / 2 * np.exp(1j * np.pi / n * waves)
        parts = twiddles, twiddles.conj(), (real + imaginary) / 2, mirrored
        return tuple(part.astype(np.complex64) for part in parts)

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
