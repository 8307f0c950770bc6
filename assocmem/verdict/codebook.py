"""A dictionary with unit atoms, and how its atoms overlap."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ..inputs import Bools, Floats, Ints, reciprocal

_PARALLEL = 1 - 1e-14  # as a cosine


def nearest_value(values: Floats, coefficients: Floats) -> Floats:
    """Each coefficient rounded to the sorted `values`."""
    return values[np.searchsorted((values[1:] + values[:-1]) / 2, coefficients)]


class Codebook:
    """An amplitude is a coefficient times its atom's norm: the coefficient of the unit atom."""

    def __init__(self, dictionary: Floats, alphabet: Floats | None, sparsity: int | None) -> None:
        self.norms: Floats = np.linalg.norm(dictionary, axis=0)
        self.atoms: Floats = np.ascontiguousarray((dictionary * reciprocal(self.norms)).T)
        self.sparsity = sparsity
        # The alphabet with its zero, sorted.
        self.values = None if alphabet is None else np.unique(np.append(alphabet, 0.0))
        # Twice the nats that it takes to name an atom. It is also the square of the number of
        # standard deviations that the largest correlation of noise with an atom reaches.
        self.atom_cost = float(2 * np.log(max(len(self.atoms), 3)))

    @cached_property
    def gram(self) -> Floats:
        return self.atoms @ self.atoms.T

    @property
    def coherence(self) -> float:
        return float(min(np.abs(np.triu(self.gram, 1)).max(), 1))

    @cached_property
    def reach(self) -> Floats:
        """The most that each atom can add to an entry of a message."""
        if self.values is None:
            return np.where(self.norms > 0, np.inf, 0.0)
        return np.asarray(np.abs(self.atoms).max(axis=1) * self.norms * np.abs(self.values).max())

    @cached_property
    def twin(self) -> Ints:
        """For each atom, the first that is parallel to it, which is most often itself."""
        parallel = np.abs(self.gram) > _PARALLEL
        np.fill_diagonal(parallel, True)
        return np.asarray(parallel.argmax(axis=1))

    @cached_property
    def distinct(self) -> Bools:
        """The atoms that are not zero, and are the first of their twins."""
        return np.asarray((self.twin == np.arange(len(self.twin))) & (self.norms > 0))

    @cached_property
    def _copies(self) -> list[tuple[int, int, float]]:
        """Each later twin, its first, and the sign between them."""
        later = np.flatnonzero(self.twin != np.arange(len(self.twin)))
        return [(j, self.twin[j], np.sign(self.gram[j, self.twin[j]])) for j in later.tolist()]

    def merge_twins(self, amplitudes: Floats) -> Floats:
        """The same messages, from the distinct atoms alone."""
        merged = amplitudes.copy() if self._copies else amplitudes
        for later, first, sign in self._copies:
            merged[:, first] += sign * merged[:, later]
            merged[:, later] = 0
        return merged

    def best_twins(self, amplitudes: Floats) -> Floats:
        """The same messages, each amplitude on the twin whose alphabet comes nearest to it."""
        if self.values is None or not self._copies:
            return amplitudes
        merged = self.merge_twins(amplitudes)
        row, atom = merged.nonzero()
        size, chosen = merged[row, atom], np.zeros(merged.shape)
        pair, twin = np.nonzero(atom[:, None] == self.twin)
        signed = size[pair] * np.sign(self.gram[atom[pair], twin])
        norms = self.norms[twin]
        miss = np.abs(nearest_value(self.values, signed * reciprocal(norms)) * norms - signed)
        best = np.lexsort((miss, pair))[np.searchsorted(pair, np.arange(len(row)))]
        chosen[row, twin[best]] = signed[best]
        return chosen

    @cached_property
    def _whole_view(self) -> tuple[Floats, Ints, Floats, float]:
        return self.gram, *self._nearest(self.gram)

    def seen_through(self, known: Bools) -> tuple[Floats, Ints, Floats, float]:
        """On the known entries: the Gram matrix, nearest non-twins, their cosines, the largest."""
        if known.all():
            return self._whole_view
        hidden = self.atoms[:, ~known]
        gram = hidden @ np.ascontiguousarray(-hidden.T)
        gram += self.gram
        return gram, *self._nearest(gram)

    def _nearest(self, gram: Floats) -> tuple[Ints, Floats, float]:
        scale = reciprocal(np.sqrt(gram.diagonal().clip(0)))
        cosines = np.abs(gram)
        cosines *= scale
        cosines[self.twin[:, None] == self.twin] = 0
        partner = cosines.argmax(axis=1)
        nearest = np.minimum(cosines[np.arange(len(gram)), partner] * scale, 1)
        return partner, nearest, float(nearest.max())

    def rounded(self, amplitudes: Floats) -> Floats:
        """The nearest amplitudes that the alphabet allows."""
        if self.values is None:
            return amplitudes
        return nearest_value(self.values, amplitudes * reciprocal(self.norms)) * self.norms
