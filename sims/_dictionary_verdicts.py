"""Counting true and false `ok`s of dictionary memories."""

import itertools
from collections.abc import Callable

import numpy as np
from scipy.interpolate import BSpline
from scipy.linalg import hadamard

import assocmem as am

ALPHABET, SPARSITY = (-2, -1, 1, 2), 4


def _random(rng, atoms=128):
    return rng.standard_normal((64, atoms)) / 8


def _cosines(n, atoms):
    return np.cos(np.pi * np.outer(np.arange(n) + 0.5, np.arange(atoms)) / atoms)


def _splines(rng):
    """Cubic B-splines at three knot spacings. A coarse one is a sum of five finer ones."""
    grids = (np.arange(-3, knots + 4) / knots for knots in (8, 16, 32))
    points = (np.arange(64) + 0.5) / 64
    return np.hstack([BSpline.design_matrix(points, grid, 3).toarray() for grid in grids])


FAMILIES: dict[str, Callable[[np.random.Generator], np.ndarray]] = {
    "random atoms": _random,
    "steps": lambda rng: np.tril(np.ones((40, 40))),
    "ramps": lambda rng: np.maximum(np.arange(1, 41)[:, None] - np.arange(40), 0) / 8,
    "bumps": lambda rng: np.exp(-0.5 * ((np.arange(64)[:, None] - np.arange(64)) / 2) ** 2),
    "threefold DCT": lambda rng: _cosines(32, 96),
    "splines": _splines,
    "duplicated atoms": lambda rng: _random(rng, 96)[:, np.arange(128) % 96],
    "nearly duplicated atoms": lambda rng: np.tile(_random(rng, 64), 2) + 0.02 * _random(rng),
    "badly scaled atoms": lambda rng: _random(rng) * np.logspace(-2, 2, 128),
    "spikes and Hadamard": lambda rng: np.c_[np.eye(64), hadamard(64) / 8],
}

# What the memory is told (alphabet, sparsity, noise), the noise, and what is missing.
SETTINGS = list(
    itertools.product(
        (ALPHABET, None), (SPARSITY, None), (True, False), (0.0, 0.01, 0.1), ("", "some", "gap")
    )
)


def draw(atoms, count, noise, missing, rng):
    """Codes and their cues. A third of the codes have all their atoms side by side."""
    n, p = atoms.shape
    codes = am.datasets.sparse_codes(p, SPARSITY, count, ALPHABET, rng)
    for code in itertools.compress(codes, rng.random(count) < 1 / 3):
        values, start = code[code != 0], rng.integers(p - 2 * SPARSITY)
        code[:] = 0
        code[start + rng.choice(2 * SPARSITY, SPARSITY, replace=False)] = values
    codes[rng.random(codes.shape) < 0.1] = 0
    cues = rng.normal(codes @ atoms.T, noise)
    if missing == "some":
        cues[rng.random(cues.shape) < 0.15] = np.nan
    elif missing == "gap":
        place = np.arange(n) - rng.integers(n - n // 6 + 1, size=(count, 1))
        cues[(place >= 0) & (place < n // 6)] = np.nan
    return codes, cues


def judged(memory, codes, cues, noise, result):
    """For each cue, the kinds that it counts as."""
    messages = codes @ memory.dictionary.T
    allowed = 1e-4 * np.sqrt(np.mean(messages**2, axis=1))
    if memory.alphabet is None:  # a free coefficient takes up some of the noise
        allowed = np.maximum(allowed, 10 * noise)
    right = np.abs(result.message - messages).max(axis=1) <= allowed
    left, true = (np.nansum((cues - rows) ** 2, axis=1) for rows in (result.message, messages))
    as_well = left <= true + 1e-12 * np.nansum(cues**2, axis=1)
    tie = as_well & (np.count_nonzero(result.coefficients, 1) <= np.count_nonzero(codes, 1))
    return {
        "cues": np.ones(len(cues), bool),
        "right": right,
        "ok": result.ok,
        "right and ok": right & result.ok,
        "ties": result.ok & ~right & tie,
        "false ok": result.ok & ~right & ~tie,
    }


def count_verdicts(name: str, cues: int, seed: int) -> dict[str, int]:
    """The cues are shared out over all `SETTINGS`.

    A tie is a wrong `ok` answer that explains the cue as well as the truth with no more atoms.
    """
    rng = np.random.default_rng(seed)
    atoms, totals = FAMILIES[name](rng), {}
    shares = np.bincount(rng.permutation(len(SETTINGS))[np.arange(cues) % len(SETTINGS)])
    for (alphabet, sparsity, told, noise, missing), count in zip(SETTINGS, shares, strict=False):
        if count:
            memory = am.DictionaryMemory(atoms, alphabet, sparsity)
            codes, rows = draw(atoms, count, noise, missing, rng)
            result = memory.recall(rows, noise=noise if told else None)
            for kind, cases in judged(memory, codes, rows, noise, result).items():
                totals[kind] = totals.get(kind, 0) + int(cases.sum())
    return totals
