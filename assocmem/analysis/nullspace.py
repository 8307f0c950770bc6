"""Bounds on how much of a null vector's l1 norm its k largest entries can hold.

Call that share gamma_k. Basis pursuit corrects every k errors exactly when gamma_k < 1/2, and
the null-space constant is alpha = gamma / (1 - gamma). `Q` has orthonormal rows throughout.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.optimize import linprog

from ..inputs import Floats

# Rounding must not turn a tie at 1/2 into a proof, or into a witness.
MARGIN = 1e-7
_BATCH = 2000


def corrected(gamma: Floats) -> int:
    """The largest k with gamma_k below 1/2; `gamma[0]` is for k = 1."""
    return int(np.sum(gamma < 0.5 - MARGIN))


def concentration(vectors: Floats) -> Floats:
    """For each row, the share of its l1 norm in its 1, 2, ... n largest entries."""
    sums = np.cumsum(-np.sort(-np.abs(vectors), axis=-1), axis=-1)
    return np.asarray(sums / np.maximum(sums[..., -1:], 1e-300))


def by_coherence(B: Floats) -> Floats:
    """From B'B h = 0. With unit columns this gives the classic k < (1 + 1/coherence) / 2."""
    gram = np.abs(B.T @ B)
    own = gram.diagonal().copy()
    np.fill_diagonal(gram, 0)
    other = gram.max(axis=1)
    shares = np.divide(other, own + other, out=np.ones(len(own)), where=own > 1e-18 * own.max())
    return np.asarray(np.minimum(np.cumsum(np.sort(shares)[::-1]), 1))


def _by_certificate(H: Floats) -> Floats:
    """Any H = I - Y'B leaves null vectors as they are, so its columns bound their entries."""
    return np.asarray(np.minimum(np.cumsum(-np.sort(-np.abs(H), axis=0), axis=0).max(axis=1), 1))


def by_linear_programs(Q: Floats, simplex: bool) -> Iterator[tuple[Floats, bool]]:
    """The k = 1 form of Juditsky and Nemirovski's bound: ever better gammas, and if one is final.

    Row i of H should have the least possible largest entry, which is a linear program. A cheap
    splitting method brings all rows near that, and the `simplex` method settles them, worst first.
    That H is best for k = 1, and bounds every k. Their full form solves for each k, in one large
    program, and can prove more.
    """
    n = Q.shape[1]
    identity, projector = np.eye(n), Q.T @ Q
    H = trial = identity - projector
    peaks = np.abs(H).max(axis=1)
    yield _by_certificate(H), False
    for step in range(120):
        if step % 10 == 0:
            level = 0.85 * np.median(peaks)
        clipped = np.clip(trial, -level, level)
        feasible = identity + (2 * clipped - trial - identity) @ projector
        trial = trial + feasible - clipped
        if step % 10 == 9 or n > 1500:  # there, ten steps would overrun a time budget
            better = np.abs(feasible).max(axis=1) < peaks
            H = np.where(better[:, None], feasible, H)
            peaks = np.abs(H).max(axis=1)
            yield _by_certificate(H), False
    solved = np.zeros(n, bool)
    bounds = np.block([[Q.T, -np.ones((n, 1))], [-Q.T, -np.ones((n, 1))]])
    while simplex and not solved.all():
        row = int(np.argmax(np.where(solved, -1, peaks)))
        target = np.concatenate([identity[row], -identity[row]])
        found = linprog(np.eye(1, len(Q) + 1, len(Q))[0], bounds, target, bounds=(None, None))
        if found.success:
            H[row] = identity[row] - found.x[:-1] @ Q
        solved[row] = True
        yield _by_certificate(H), bool(solved.all())


def vertex_count(Q: Floats) -> int:
    m, n = Q.shape
    return math.comb(n, n - m - 1)


def by_enumeration(Q: Floats) -> Iterator[Floats]:
    """Batches of all null vectors of minimal support. Each gamma_k is reached at one of them."""
    m, n = Q.shape
    null = np.linalg.svd(Q)[2][m:]
    if len(null) == 1:
        yield null
        return
    # Work in whichever space is smaller: choose the zeros of a null vector, or its non-zeros.
    by_zeros = len(null) <= m
    choices = itertools.combinations(range(n), len(null) - 1 if by_zeros else m + 1)
    while len(batch := np.array(list(itertools.islice(choices, _BATCH)))):
        blocks = null.T[batch].swapaxes(1, 2) if by_zeros else Q.T[batch]
        normal = np.linalg.qr(blocks, mode="complete")[0][..., -1]
        if by_zeros:
            yield normal @ null
        else:
            vectors = np.zeros((len(batch), n))
            np.put_along_axis(vectors, batch, normal, axis=1)
            yield vectors


def by_search(Q: Floats, rng: np.random.Generator) -> Iterator[Floats]:
    """Endless batches of concentrated null vectors.

    Each maximises its weight on a guessed support for a given l1 norm, by Douglas-Rachford
    splitting, and then guesses again: its own largest entries.
    """
    n = Q.shape[1]

    def project(vectors: Floats) -> Floats:
        return np.asarray(vectors - vectors @ Q.T @ Q)

    weakest = np.argsort(np.einsum("ij,ij->j", Q, Q))[:16]
    vectors = project(np.eye(n)[weakest])
    while True:
        trial = vectors / np.maximum(np.abs(vectors).mean(axis=1, keepdims=True), 1e-300)
        for _ in range(12):
            ranks = np.argsort(np.argsort(-np.abs(vectors), axis=1), axis=1)
            needed = np.sum(concentration(vectors) <= 0.5, axis=1, keepdims=True)
            pull = project(np.sign(vectors) * (ranks < np.maximum(needed, 1)))
            length = np.maximum(np.sum(pull**2, axis=1, keepdims=True), 1e-12)
            for _ in range(25):
                vectors = project(trial)
                vectors += pull * (n / 2 - np.sum(pull * vectors, axis=1, keepdims=True)) / length
                reflected = 2 * vectors - trial
                trial = trial + reflected - np.clip(reflected, -0.7, 0.7) - vectors
            yield vectors
        vectors = project(
            rng.standard_normal((16, n)) * (rng.random((16, n)) < 2 / n) + 1e-3 * vectors[:1]
        )


def witness(vector: Floats) -> Any:
    """The fewest entries that hold over half of a null vector.

    As an error, they leave the same r as minus the rest, whose l1 norm is smaller.
    """
    count = int(np.sum(concentration(vector) <= 0.5 + MARGIN)) + 1
    largest = np.argsort(-np.abs(vector))[:count]
    error = np.zeros(len(vector))
    error[largest] = vector[largest] / np.abs(vector).max()
    return error
