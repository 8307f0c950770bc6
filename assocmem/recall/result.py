"""What `recall` returns."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engine.costs import Costs
from ..inputs import Floats, Ints, frozen
from ..summary import Summarised
from ..trace import Trace

_STATUSES = np.array(["recalled", "ambiguous", "out_of_rounds", "diverged"])
RECALLED, AMBIGUOUS, OUT_OF_ROUNDS, DIVERGED = range(4)


def shaped(values: NDArray[Any], single: bool) -> Any:
    """Read-only, and without the cue axis if the user passed one cue."""
    if not single:
        return frozen(values)
    return frozen(values[0]) if values.ndim > 1 else values.item()


@dataclass(frozen=True, eq=False, repr=False)
class Result(Summarised):
    """`message` and `error` are shaped like the cues. The rest has one value for each cue."""

    message: Floats
    error: Floats  # cue - message, so NaN where an entry was missing
    ok: Any  # status == "recalled"
    status: Any  # or "ambiguous", "out_of_rounds", "diverged"
    rounds: Any  # over all protocols tried
    protocol: Any  # the name of the one that answered
    costs: Costs
    note: str = ""  # the stable range, if a run diverged
    trace: Trace | None = None
    coefficients: Floats | None = None  # of a dictionary memory

    @classmethod
    def of(
        cls,
        single: bool,
        status: Ints,
        counts: Ints,
        note: str,
        trace: Trace | None,
        **by_cue: NDArray[Any],
    ) -> Result:
        costs = Costs.of(counts, single)
        by_cue |= {"ok": status == RECALLED, "status": _STATUSES[status]}
        shown = {name: shaped(values, single) for name, values in by_cue.items()}
        trace = trace.of_cue(0) if trace and single else trace
        note = note if note and DIVERGED in status else ""
        return cls(rounds=costs.rounds, costs=costs, note=note, trace=trace, **shown)

    def summary(self) -> dict[str, str]:
        def counted(values: Any) -> str:
            if np.ndim(values) == 0:
                return str(values)
            return ", ".join(f"{n:,} {name}" for name, n in Counter(values.tolist()).most_common())

        def spanned(values: Any) -> str:
            low, high = np.min(values), np.max(values)
            return f"{low:,}" if low == high else f"{low:,} to {high:,}"

        rows = {"status": counted(self.status), "protocol": counted(self.protocol)}
        rows["rounds"] = spanned(self.rounds)
        if self.coefficients is None:
            rows["entries changed"] = spanned(np.count_nonzero(self.error, axis=-1))
        else:
            rows["atoms used"] = spanned(np.count_nonzero(self.coefficients, axis=-1))
        return rows | ({"note": self.note} if self.note else {})
