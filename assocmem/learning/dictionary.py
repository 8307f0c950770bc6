"""Learning a dictionary: sparse coding and least squares in turn, with poor atoms replaced."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse

from ..cues import labels_of, without_times
from ..errors import InputError
from ..graph import Graph
from ..inputs import Floats, real_array, reciprocal, require_room, rms, whole
from ..memory.dictionary import DictionaryMemory
from ..progress import progress_bar
from ..protocols.mixture import nonzero_values
from ..threads import one_blas_thread
from ..verdict.codebook import nearest_value
from .pursuit import encode

_SAMPLE = 1024
_PATIENCE = 16


@progress_bar("learning the dictionary")
def learn_dictionary(
    examples: Any,
    atoms: int,
    sparsity: int | None = None,
    *,
    alphabet: Sequence[float] | None = None,
    iterations: int = 200,
    labels: Any = None,
    seed: int = 0,
) -> DictionaryMemory:
    """Learn a list of vectors, the atoms, such that each example is a weighted sum of a few.

    Parameters
    ----------
    examples : (count, n) array or DataFrame
        One a row, with no missing cell. About 50 for each atom are enough.
    atoms : int
        How many to learn.
    sparsity : int
        How many atoms make up an example. It is lowered if it proves too generous.
    alphabet : list of float, optional
        The values of the coefficients. Each atom gets the size and sign that put them there.
    iterations : int
        The most passes over the examples in one fit.
    labels : list, optional
        The names of the entries. By default, a DataFrame's columns.
    seed : int
        Fixes everything random.

    Returns
    -------
    DictionaryMemory

    Examples
    --------
    >>> import assocmem as am
    >>> examples = am.datasets.sparse_codes(atoms=8, sparsity=1, count=400, seed=0)
    >>> am.learn_dictionary(examples, atoms=8, sparsity=1).dictionary.shape
    (8, 8)
    """
    examples = without_times(examples)[0]
    rows = real_array("examples", examples, dims=(2,))
    if sparsity is None:
        raise InputError(
            "sparsity must say how many atoms make up an example (--sparsity), got none"
        )
    whole("sparsity", sparsity, 1, min(rows.shape[1], whole("atoms", atoms, 1)))
    require_room(f"learning {atoms:,} atoms", 32 * atoms**2, "use fewer")
    values = None if alphabet is None else nonzero_values(alphabet)
    rows = rows[rms(rows) > 0]
    if len(rows) < atoms:
        raise InputError(
            f"atoms must be at most the number of non-zero examples, {len(rows)}, got {atoms}; "
            "about 50 examples for each atom is enough"
        )
    rng = np.random.default_rng(whole("seed", seed))
    size = float(rms(rms(rows)))
    rows = rows / size
    unit = _normalised(rows[rng.choice(len(rows), atoms, replace=False)])
    whole("iterations", iterations, 1)
    with one_blas_thread():
        unit, codes = _alternate(rows, unit, sparsity, iterations, rng)
        # A spare atom in each example soaks up the atoms' errors, so that they stay inexact.
        while sparsity > 1 and _has_spare_atom(encode(rows[:_SAMPLE], unit, sparsity)[1]):
            sparsity -= 1
            unit, codes = _alternate(rows, unit, sparsity, iterations, rng)
        misfit = encode(rows[: 4 * _SAMPLE], unit, sparsity)[2]
    remark = ""
    if np.mean(misfit < 1e-4) < 0.98:
        remark = (
            f"These atoms fit {np.mean(misfit < 1e-4):.0%} of the examples exactly, and leave "
            f"{rms(misfit):.1%} of their size. Recall is no more exact than that. If the examples "
            "are clean, try more atoms, another sparsity or another seed."
        )
    scales = np.ones(atoms) if values is None else _fit_scales(size * codes.tocsc(), values)
    labels = labels_of(examples) if labels is None else labels
    graph = Graph(unit.T * scales, constraint_labels=labels)
    return DictionaryMemory(
        graph, None if values is None else values.tolist(), sparsity, remark=remark
    )


def _alternate(
    rows: Floats, unit: Floats, sparsity: int, iterations: int, rng: np.random.Generator
) -> tuple[Floats, Any]:
    """The best atoms found, as rows, and the codes of the examples that they fit well."""
    least, stale, before = np.inf, 0, np.full(len(unit), np.inf)
    for iteration in range(iterations):
        chosen, weights, misfit = encode(rows, unit, sparsity)
        starts = np.arange(0, chosen.size + 1, sparsity)
        codes = scipy.sparse.csr_array(
            (weights.ravel(), chosen.ravel(), starts), (len(rows), len(unit))
        )
        logs = np.log(misfit + 1e-9)
        score = float(np.mean(logs))
        stale = 0 if score < least - 0.3 / len(unit) else stale + 1
        # An example counts less if it fits worse than is usual for its atoms: its coding failed.
        uses = np.maximum(np.bincount(chosen.ravel(), minlength=len(unit)), 1)
        by_atom = np.bincount(chosen.ravel(), np.repeat(logs, sparsity), len(unit)) / uses
        usual = 3 * np.exp(by_atom)[chosen].max(axis=1)
        # The first atoms are examples, and fit themselves misleadingly well.
        if score < least and iteration >= min(3, iterations - 1):
            least, best = score, (unit, codes[misfit <= usual])
        if stale >= _PATIENCE:
            break
        unit = _least_squares(codes, rows, usual.min() / np.maximum(misfit, usual), unit)
        if iteration % 2 and stale < _PATIENCE - 5:
            # Atoms that blend two true ones stay far behind the rest, and never catch up.
            stuck = (by_atom > np.median(by_atom) + 7) & (by_atom > before - 0.5)
            replaced = _replace_poor_atoms(unit, rows, (codes * ~stuck).tocsr(), misfit, rng)
            before = np.where(stuck, np.inf, by_atom)
            if not replaced and by_atom.max() < np.log(1e-9) + 3 and stale >= 2:
                break
    return best


def _has_spare_atom(weights: Floats) -> bool:
    sizes = np.abs(weights)
    return bool(np.median(sizes.min(axis=1) / (sizes.max(axis=1) + 1e-300)) < 1e-3)


def _normalised(atoms: Floats) -> Floats:
    return atoms * reciprocal(np.linalg.norm(atoms, axis=1))[:, None]


def _least_squares(codes: Any, rows: Floats, trust: Floats, unit: Floats) -> Floats:
    """A slight pull towards the old atoms keeps the unused ones in place."""
    weighted = (codes * trust[:, None]).tocsr().T  # by example, so that `rows` is read in order
    gram = (weighted @ codes).toarray()
    pull = 1e-12 * np.mean(gram.diagonal())
    return _normalised(
        np.linalg.solve(gram + pull * np.eye(len(gram)), weighted @ rows + pull * unit)
    )


def _replace_poor_atoms(
    unit: Floats, rows: Floats, codes: Any, misfit: Floats, rng: np.random.Generator
) -> int:
    """Give the least missed atoms the directions that the worst examples lack, where that pays."""
    usage = codes.power(2).sum(axis=0)
    order = np.argsort(-usage)
    twin = np.triu(np.abs(unit[order] @ unit[order].T), 1).max(axis=0)
    worth = usage[order] * (1 - twin**2)
    worst = np.argsort(-misfit)[: min(len(rows) // 4 + 1, 8 * len(unit) + 1000)]
    lacking = rows[worst] - codes[worst] @ unit
    replaced = 0
    for place in np.argsort(worth)[: max(2, len(unit) // 12)]:
        direction = lacking[rng.integers(len(lacking) // 8 + 1)]
        for _ in range(4):  # cubing draws it to a direction that several examples share
            along = lacking @ direction
            direction = _normalised((along * along * along @ lacking)[None])[0]
        along = lacking @ direction
        if 2 * along @ along <= worth[place]:
            break
        unit[order[place]], replaced = direction, replaced + 1
        lacking[np.abs(along) > 0.5 * np.abs(along).max()] = 0
    return replaced


def _fit_scales(codes: Any, values: Floats) -> Floats:
    """For each atom, the signed factor that brings its coefficients nearest to the alphabet."""
    grid = np.sort(np.append(values, 0.0))
    scales = np.ones(codes.shape[1])
    for atom in range(len(scales)):
        found = codes.data[codes.indptr[atom] : codes.indptr[atom + 1]]
        found = found[np.abs(found) > 0.02 * np.abs(found).max(initial=0)]
        if not len(found):
            continue
        anchor = found[np.argsort(np.abs(found))[3 * len(found) // 4]]
        fits = []
        for value in values:
            scale = anchor / value
            for _ in range(2):
                letters = nearest_value(grid, found / scale)
                scale = np.median(found[letters != 0] / letters[letters != 0])
            fits.append((np.mean(np.abs(found - scale * letters)), scale))
        scales[atom] = min(fits)[1]
    return scales
