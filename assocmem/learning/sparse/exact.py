"""The memory of the sparse constraints that examples obey exactly, or up to rounding."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...errors import NoStructureError
from ...graph import Graph
from ...graph.basis import basis_of
from ...inputs import Bools, Floats, Ints, rms
from ...memory.constraints import Memory
from ...noise import Noise
from ...precision import rounding_of
from ..columns import constants_hold
from ..exact import OTHER_UNITS
from .basis import as_matrix
from .fitting import ROUNDOFF, Fitter
from .growth import Growth
from .hebbian import Hebbian
from .search import Search

_EPS = float(np.finfo(float).eps)
_LEAST_EXAMPLES = 5


@dataclass(frozen=True)
class SparseFit:
    """Constraints on the examples less their mean, in the examples' own units."""

    examples: Floats
    fan_in: int
    reference: Memory | None  # the SVD's memory, if the examples are enough for it
    entries: list[Ints]
    weights: list[Floats]

    @classmethod
    def of(
        cls,
        examples: Floats,
        reference: Memory | None,
        fan_in: int,
        local: bool,
        rng: np.random.Generator,
    ) -> SparseFit:
        if len(examples) < _LEAST_EXAMPLES:
            return cls(examples, fan_in, reference, [], [])
        mean, spread, varies = _moments(examples)
        entries, weights = [], []
        if reference or constants_hold(np.abs(examples - np.median(examples, axis=0))):
            entries = [np.array([constant]) for constant in np.flatnonzero(~varies)]
            weights = [np.ones(1)] * len(entries)
        most = (reference.graph.m if reference else examples.shape[1] - 1) - len(entries)
        if varies.sum() >= 2 and most > 0:
            mean, spread, place = mean[varies], spread[varies], np.flatnonzero(varies)
            columns = np.ascontiguousarray(((examples[:, varies] - mean) / spread).T)
            fitter = Fitter(columns, np.hypot(mean, spread) / spread, fan_in, rng)
            proposer = Hebbian(fitter, rng) if local else Growth(fitter, rng)
            some = examples[:: 1 + len(examples) // 10]
            rounding = float(np.median([rounding_of(row, 5) for row in some]))
            for found in Search(fitter, proposer, most, rounding, rng).run():
                whole = fitter.in_whole_numbers(found, spread)
                row = found.weights / spread[found.entries] if whole is None else whole
                entries.append(place[found.entries])
                weights.append(row * np.sign(row[0]))
        order = sorted(range(len(entries)), key=lambda row: entries[row].tolist())
        entries, weights = [entries[row] for row in order], [weights[row] for row in order]
        return cls(examples, fan_in, reference, entries, weights)

    @property
    def covered(self) -> float:
        """The share of the varying entries that are in a constraint with more than a copy."""
        joined = {entry for row in self.entries if len(row) > 2 for entry in row.tolist()}
        return len(joined) / max(self.examples.shape[1] - sum(len(r) < 3 for r in self.entries), 1)

    def memory(self) -> Memory:
        if not self.entries:
            raise NoStructureError(self._why_none())
        (count, n), (mean, spread, varies) = self.examples.shape, _moments(self.examples)
        usual = np.median(spread[varies])
        own = np.where(varies, spread, np.where(mean != 0, np.abs(mean), usual))
        whole = [bool(np.all(row == np.rint(row))) for row in self.weights]
        in_other_units = own.max() > OTHER_UNITS * usual or own.min() < usual / OTHER_UNITS
        scale = own if in_other_units and not all(whole) else None
        unit = np.ones(n) if scale is None else scale
        rows = [row * unit[at] for at, row in zip(self.entries, self.weights, strict=True)]
        rows = [
            row if is_whole and scale is None else row / np.sqrt(row @ row)
            for row, is_whole in zip(rows, whole, strict=True)
        ]
        graph = Graph(as_matrix(self.entries, rows, n))
        missed = _missed(graph)
        some, centre = (self.examples - mean)[:: 1 + count // 500] / unit, mean / unit
        # The weights were fitted to these examples, so others miss by more.
        left = missed(some) * count / max(count - self.fan_in, 1)
        typical = float(np.median(left))
        is_linear = missed(centre[None])[0] <= typical + 10 * _EPS * rms(centre)
        signal = float(np.median(rms(some + centre if is_linear else some)))
        return Memory(
            graph,
            offset=None if is_linear else mean,
            scale=scale,
            noise=Noise(typical, float(min(left.max(), 10 * typical)), signal),
            remark=self._remark(),
        )

    @property
    def figures(self) -> str:
        found = f"{len(self.entries):,} exact constraint{'s' * (len(self.entries) != 1)}"
        count = f"{len(self.examples):,} distinct, complete examples"
        figures = f"{found} of at most {self.fan_in} entries in {count}"
        if self.reference:
            return f"{figures}, where the SVD shows {self.reference.graph.m:,} of any size"
        return figures

    def _remark(self) -> str:
        """What is known of the constraints that are missing."""
        if self.reference is None:
            return (
                f"Found {self.figures}. Nothing shows that these are all: the SVD could not count "
                "them, as it needs more examples than the rank. More examples or a larger fan_in "
                "may find more."
            )
        if len(self.entries) < self.reference.graph.m:
            return f"Found only {self.figures}; raise fan_in, or leave it out."
        return ""

    def _why_none(self) -> str:
        if self.reference:
            return f"found {self.figures}; raise fan_in, or leave it out"
        return (
            f"found {self.figures}, and no soft constraints could be learned from them either; "
            "add examples, raise fan_in, or leave it out"
        )


def _moments(examples: Floats) -> tuple[Floats, Floats, Bools]:
    mean, spread = examples.mean(axis=0), examples.std(axis=0)
    return mean, spread, spread > ROUNDOFF * np.abs(mean)


def _missed(graph: Graph) -> Callable[[Floats], Floats]:
    """The rms by which rows miss the constraints, as a memory's verdict measures it."""
    basis = basis_of(graph, balance=True)
    scale = 1.0 if basis.scale is None else basis.scale
    return lambda rows: rms(basis.graph.operator.forward(rows / scale))
