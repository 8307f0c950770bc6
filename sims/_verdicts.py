"""Counting true and false `ok`s."""

from collections import Counter

import numpy as np

from assocmem import datasets

from ._families import FAMILIES, Family

DAMAGE = ("scattered", "burst", "gap", "missing")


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


def trials(family: Family, kind: str, cues: int, rng):
    """The errors and the answers, in the family's units. Most cues have few wrong entries."""
    n, spare = family.memory.size, family.memory.size - family.memory.rank
    most = spare if kind in ("scattered", "burst") else spare // 3 + 1
    counts = np.rint(most * rng.random(cues) ** 2.5).astype(int)
    errors = np.array([damaged(kind, k, n, spare, rng) for k in counts])
    messages = family.messages(cues)
    result = family.memory.recall(family.rounded(messages + errors * family.units))
    return errors, np.abs(result.message - messages) / family.units, result


def count_verdicts(name: str, n: int, cues: int, seed: int) -> Counter:
    """A tie is an `ok` answer that is wrong, but changes no more entries than were wrong."""
    rng, counts = np.random.default_rng([seed, n]), Counter()
    family = FAMILIES[name][1](n, rng)
    for kind in DAMAGE:
        errors, off, result = trials(family, kind, cues // len(DAMAGE), rng)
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
