"""Why an answer under hard constraints was refused, in a sentence."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..inputs import Ints
from .tolerance import (
    CHANCE,
    MAGNIFIED,
    MISFIT,
    OTHER_ENTRY,
    TOO_MANY,
    UNPROTECTED,
    is_past_capacity,
)
from .uniqueness import RESOLUTION

_MORE = "more constraints, or fewer wrong and missing entries, would help"


def entries_in_words(entries: Sequence[int] | Ints, labels: Sequence[Any] | None) -> str:
    names = [repr(labels[j]) if labels else str(j) for j in entries[:10]]
    rest = f" and {len(entries) - 10:,} more" if len(entries) > 10 else ""
    return f"{'entry' if len(entries) == 1 else 'entries'} {', '.join(names)}{rest}"


def reason_for(found: Any, m: int, labels: Sequence[Any] | None, advice: str) -> str:
    """`found` is one cue's findings. `advice` is what would help a run that did not fit."""
    failed, figure, missing = found["failed"], float(found["figure"]), int(found["missing"])
    entry, spare = entries_in_words([found["entry"]], labels), m - missing
    changes = f"{found['wrong']:,} changed" + f" and {missing:,} filled" * (missing > 0)
    changes += " entry" if found["wrong"] == 1 and not missing else " entries"
    if spare <= 0:
        return (
            f"With {missing:,} entries missing, none of the {m:,} constraints is left to check the "
            "answer; fewer missing entries would help."
        )
    if failed == MISFIT and not is_past_capacity(found):
        return (
            f"With {changes} the constraints are still missed by {found['left']:.2g}, where the "
            f"noise allows {found['limit']:.2g}; {advice or _MORE}."
        )
    if failed in (MISFIT, TOO_MANY):
        return (
            f"The answer needs {changes}, and {spare:,} spare constraints can vouch for at most "
            f"{found['most']:,} changes; {_MORE}."
        )
    if failed == CHANCE:
        return (
            f"With {changes} only {spare - found['wrong']:,} of the constraints check the answer, "
            f"so at this precision a wrong one fits with a chance of up to "
            f"{math.exp(min(figure, 0)):.1g}; more digits, or fewer missing entries, would help."
        )
    if failed == UNPROTECTED:
        return f"No constraint protects {entry}, so its value cannot be found; give that value."
    if failed == MAGNIFIED:
        effect = (
            f"magnify noise {figure:.2g} times at {entry}, and {found['most_gain']:.2g} is allowed"
            if figure < RESOLUTION
            else f"hold a valid message that includes {entry}, so the answer is one of many"
        )
        return f"The {changes} {effect}; more known entries around it would help."
    if failed == OTHER_ENTRY:
        return (
            f"A change at {entry} could stand in for part of the {changes}, as its column is only "
            f"{figure:.1g} from their span; a constraint that tells them apart would help."
        )
    return (
        f"Changes at {figure:.0f} other entries would cancel several of the {changes} at once, so "
        "the answer may not be the sparsest; a constraint that tells them apart would help."
    )
