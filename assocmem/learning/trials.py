"""Trial recall of held-out examples under several kinds of damage."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..inputs import Bools, Floats
from ..recall.loop import Options, run_plans
from ..recall.plan import Answers, Plan
from ..recall.soft_plan import Search, SoftConstraints

# Cues of each kind: as many as this work allows, in entries times components.
_WORK, _LEAST_CUES, _MOST_CUES = 2e7, 6, 160


@dataclass(frozen=True)
class Trial:
    """How each cue came back, in scaled entries."""

    found: NDArray[Any]
    surprise: Floats
    damage: Floats
    missed: Floats  # the answer less the example; NaN where the example has no value
    own: Floats  # each entry's variance given all the others
    added: Floats
    spread: Floats
    filled: Bools

    def fills(self) -> tuple[Floats, Floats, Floats]:
        """For each filled entry: its squared miss for a cue of usual noise, and its variances."""
        at = self.filled & ~np.isnan(self.missed)
        squares = (self.missed / self.found["noise"][:, None]) ** 2
        return squares[at], np.broadcast_to(self.own, at.shape)[at], self.added[at]

    def is_wrong(self) -> Bools:
        """Whether the answer is off by far more than it claims, and by much of the damage."""
        std = np.sqrt(self.own + self.added) * self.found["noise"][:, None]
        left, damage = (
            np.nansum((x / self.spread) ** 2, axis=1) for x in (self.missed, self.damage)
        )
        return np.asarray(np.any(np.abs(self.missed) > 10 * std, axis=1) & (left > damage / 4))


class Trials:
    def __init__(
        self, memory: SoftConstraints, examples: Floats, known: Bools, rng: np.random.Generator
    ) -> None:
        self.memory, self.rng, self.n = memory, rng, examples.shape[1]
        work = memory.judge.whitening.work
        chosen = rng.permutation(int(np.clip(_WORK // work, _LEAST_CUES, _MOST_CUES))) % len(
            examples
        )
        self.stored, self.known = examples[chosen], known[chosen]
        self.spread = memory.judge.entries.spread * memory.scale

    def spikes(self) -> Trial:
        return self._add(self._scattered(0.03) * self.rng.uniform(10, 30, self.stored.shape))

    def moderate(self) -> Trial:
        sizes = self.rng.uniform(2, 5, self.stored.shape) * self.rng.choice(
            [-1, 1], self.stored.shape
        )
        return self._add(self._scattered(0.1) * sizes)

    def replaced(self) -> Trial:
        """By values that are possible, so that only their context shows them to be wrong."""
        memory = self.memory
        low, high = memory.offset + memory.scale * memory.judge.entries.usual
        values = low + (high - low) * self.rng.random(self.stored.shape)
        return self._recall(np.where(self._scattered(0.1), values, self.stored))

    def bursts(self) -> Trial:
        shares = self.rng.uniform(0.02, 0.12, (len(self.stored), 1))
        return self._add(self._in_a_run(shares) * self.rng.uniform(1.5, 4, shares.shape))

    def scattered_gaps(self) -> Trial:
        return self._recall(np.where(self._scattered(0.2), np.nan, self.stored), fill_only=True)

    def long_gaps(self) -> Trial:
        return self._recall(np.where(self._in_a_run(0.15), np.nan, self.stored), fill_only=True)

    def shuffled(self, examples: Floats) -> Trial:
        """Each entry is from another example, so the cue is foreign though no value shows it."""
        rows = self.rng.integers(len(examples), size=(len(self.stored) // 2, self.n))
        return self._recall(examples[rows, np.arange(self.n)])

    def _scattered(self, share: float) -> Bools:
        some = np.arange(self.n) < max(1, round(share * self.n))
        return self.rng.permuted(np.tile(some, (len(self.stored), 1)), axis=1)

    def _in_a_run(self, share: Any) -> Bools:
        length = np.maximum(1, np.round(share * self.n)).astype(int)
        place = np.arange(self.n) - self.rng.integers(
            self.n - length + 1, size=(len(self.stored), 1)
        )
        return np.asarray((place >= 0) & (place < length))

    def _add(self, errors: Floats) -> Trial:
        return self._recall(
            self.stored + errors * self.spread * ~self.memory.judge.entries.unchecked
        )

    def _recall(self, cues: Floats, fill_only: bool = False) -> Trial:
        memory, entries = self.memory, self.memory.judge.entries

        def plan(some: Floats) -> Plan:
            search = Search(memory, some, fill_only)
            yield from search.run()
            found, added = memory.judge.examine(search.repair())
            extras = {"found": found, "added": added, "surprise": search.surprise}
            return Answers(
                search.message(), np.zeros(len(some), np.int64), search.stage, {}, "", extras
            )

        answers = run_plans(plan, cues, memory.graph, Options(None, None, 0, None, None)).answers
        stored = np.where(self.known, self.stored, np.nan)[: len(cues)]
        return Trial(
            damage=(cues - stored) / memory.scale,
            missed=(answers.message - stored) / memory.scale,
            own=entries.norms**-2,
            spread=entries.spread,
            filled=np.isnan(cues) & ~entries.unchecked,
            **answers.extras,
        )
