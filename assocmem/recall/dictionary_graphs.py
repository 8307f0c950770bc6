"""The graphs on which dictionary recall runs: the user's, and better conditioned ones."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..graph import Graph
from ..inputs import Floats, Ints, reciprocal
from ..verdict.codebook import Codebook

# Whitening stops at these shares of the atoms' largest variance. Noisy cues need a coarse level,
# and clean ones gain most from a fine one.
_RIDGES = (1e-2, 1e-4, 1e-7, 1e-11)


class AtomGraph(NamedTuple):
    """A graph whose first message nodes stand for the atoms."""

    graph: Graph
    unit: Floats  # (atoms,): the amplitude that an estimate of one stands for
    mixing: Floats | None = None  # its constraint nodes hold this times the cue


class DictionaryGraphs:
    def __init__(self, graph: Graph, book: Codebook) -> None:
        self.book, self.own = book, AtomGraph(graph, book.norms)
        self._whitened: dict[tuple[float, bool], AtomGraph] = {}

    @cached_property
    def unit(self) -> AtomGraph:
        """With unit atoms, one step size suits them all."""
        labels = self.own.graph.constraint_labels
        graph = Graph(self.book.atoms.T, constraint_labels=labels)
        return AtomGraph(graph, np.ones(graph.n))

    @cached_property
    def neighbours(self) -> Ints:
        """(atoms, 2): those that are most like each, twins aside."""
        book = self.book
        cosines = np.abs(book.gram) * book.distinct * (book.twin[:, None] != book.twin)
        return np.argsort(-cosines, axis=1)[:, :2].copy()

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats]:
        directions, singular, _ = np.linalg.svd(self.book.atoms.T, full_matrices=False)
        return directions, (singular / singular[0]) ** 2

    @property
    def ridges(self) -> tuple[float, ...]:
        """The levels of whitening that differ on this dictionary."""
        return _RIDGES[: 1 + int(np.sum(np.array(_RIDGES) > self._spectrum[1].min()))]

    def whitened(self, ridge: float, with_gaps: bool) -> AtomGraph:
        """Mixing the entries so that the atoms spread evenly makes alike atoms less alike.

        A mixed constraint node cannot be cut off for one missing entry. So `with_gaps` adds a
        message node for each entry, which is free to fill it in where it is missing.
        """
        if (ridge, with_gaps) not in self._whitened:
            directions, variances = self._spectrum
            mixing = (directions / np.sqrt(variances + ridge)).T
            columns = mixing @ self.book.atoms.T
            columns = np.c_[columns, mixing] if with_gaps else columns
            scale = reciprocal(np.linalg.norm(columns, axis=0))
            made = AtomGraph(Graph(columns * scale), scale[: len(self.book.atoms)], mixing)
            self._whitened.setdefault((ridge, with_gaps), made)
        return self._whitened[ridge, with_gaps]
