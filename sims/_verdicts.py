"""Counting true and false `ok`s."""

from collections import Counter

import numpy as np

from assocmem import datasets

from ._families import FAMILIES, Family

DAMAGE = ("scattered", "burst", "gap", "missing", "replaced")


def damaged(kind: str, k: int, n: int, spare: int, rng) -> np.ndarray:
    """An error with k wrong entries; a "gap" or "missing" one has NaN in others."""
    values = rng.choice([*datasets.ERRORS, "discrete", "equal", "signs"])
    model = values if values in datasets.ERRORS else "discrete"
    error = datasets.errors(n, k, model, burst=kind == "burst", seed=rng)
    error = {"equal": 2.0 * (error != 0), "signs": np.sign(error)}.get(values, error)
    if kind in ("gap", "missing"):
        lost = datasets.errors(n, rng.integers(1, spare + 1), burst=kind == "gap", seed=rng)
        error[lost != 0] = np.nan
    return error


def replaced(message: np.ndarray, other: np.ndarray, k: int, rng) -> np.ndarray:
    """The error if k entries read zero, or come from another message. Some get junk besides."""
    n = len(message)
    orders = rng.permutation(n), np.roll(np.arange(n), rng.integers(n)), np.argsort(-abs(message))
    nodes, error = orders[rng.integers(3)][:k], np.zeros(n)
    error[nodes] = (rng.integers(2) * other - message)[nodes]
    error[np.abs(error) < 0.01] = 0  # as small as the other kinds go
    return error + datasets.errors(n, rng.integers(2) * (k // 5), seed=rng)


def trials(family: Family, kind: str, cues: int, rng):
    """The errors and the answers, in the family's units. Most cues have few wrong entries."""
    n, spare = family.memory.size, family.memory.size - family.memory.rank
    most = spare // 3 + 1 if kind in ("gap", "missing") else spare
    counts = np.rint(most * rng.random(cues) ** 2.5).astype(int)
    if kind == "replaced":
        messages, others = np.split(family.messages(2 * cues), 2)
        cases = zip(messages / family.units, others / family.units, counts, strict=True)
        errors = np.array([replaced(*case, rng) for case in cases])
    else:
        errors = np.array([damaged(kind, k, n, spare, rng) for k in counts])
        messages = family.messages(cues)
    result = family.memory.recall(family.rounded(messages + errors * family.units))
    return errors, np.abs(result.message - messages) / family.units, result


def count_verdicts(name: str, n: int, cues: int, seed: int, damage=DAMAGE) -> Counter:
    """For so many cues with each kind of damage.

    A tie is an `ok` answer that is wrong, but changes no more entries than were wrong.
    """
    rng, counts = np.random.default_rng([seed, n]), Counter()
    family = FAMILIES[name][1](n, rng)
    for kind in damage:
        errors, off, result = trials(family, kind, cues, rng)
        right = off.max(axis=1) < family.accuracy
        wrong, changed = (
            np.count_nonzero(np.nan_to_num(e), axis=1) for e in (errors, result.error)
        )
        kinds = {
            "cues": wrong >= 0,
            "right": right,
            "ok": result.ok,
            "right and ok": right & result.ok,
            "ties": result.ok & ~right & (changed <= wrong),
            "false ok": result.ok & ~right & (changed > wrong),
        }
        counts.update({name: int(cases.sum()) for name, cases in kinds.items()})
    return counts
