"""Weights stored as a full table."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..inputs import Floats, Ints, frozen
from .operator import Operator


class Dense(Operator):
    def __init__(self, B: Floats) -> None:
        self._table: Floats = frozen(np.array(B.T, order="C"))  # a row for each message node
        self.shape = B.shape[0], B.shape[1]

    def forward(self, values: Floats) -> Floats:
        return values @ self._table

    def adjoint(self, values: Floats) -> Floats:
        return values @ self._table.T

    def columns(self, nodes: Ints) -> Floats:
        return self._table[nodes].T

    def rows(self, nodes: Ints) -> Floats:
        return self._table[:, nodes].T

    def matrix(self) -> Floats:
        return self._table.T

    def normal(self, nodes: Ints) -> Callable[[Floats], Floats]:
        columns = self.columns(nodes)
        return lambda values: values @ columns.T @ columns

    def degrees(self) -> tuple[Ints, Ints]:
        joined = self._table != 0
        return joined.sum(axis=0), joined.sum(axis=1)

    def pattern(self) -> Operator:
        return super().pattern() if self._table.all() else Dense(1.0 * (self.matrix() != 0))

    def squared_norms(self) -> tuple[Floats, Floats]:
        table = self._table
        return np.einsum("ji,ji->i", table, table), np.einsum("ji,ji->j", table, table)

    def scaled(self, rows: Floats, columns: Floats) -> Operator:
        return Dense(rows[:, None] * self.matrix() * columns)

    def sample(self) -> Floats:
        return self._table.ravel()

    def __reduce__(self) -> tuple[Any, ...]:
        return Dense, (self.matrix(),)  # a plain copy would be writable
