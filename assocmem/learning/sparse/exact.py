"""The memory of the sparse constraints that examples obey exactly, or up to rounding."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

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
from .search import search

_EPS = float(np.finfo(float).eps)
LEAST_EXAMPLES = 5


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
        fan_in: int,
        reference: Memory | None,
        local: bool,
        rng: np.random.Generator,
    ) -> SparseFit:
        mean, spread, varies = _moments(examples)
        entries, weights = [], []
        if reference or constants_hold(np.abs(examples - np.median(examples, axis=0)) * varies):
            entries = [np.array([constant]) for constant in np.flatnonzero(~varies)]
            weights = [np.ones(1)] * len(entries)
        wanted = reference.graph.m - len(entries) if reference else None
        if varies.sum() >= 2 and len(examples) >= LEAST_EXAMPLES and wanted != 0:
            mean, spread, place = mean[varies], spread[varies], np.flatnonzero(varies)
            columns = np.ascontiguousarray(((examples[:, varies] - mean) / spread).T)
            fitter = Fitter(columns, np.hypot(mean, spread) / spread, fan_in, rng)
            proposer = Growth(fitter, rng)
            some = examples[:: 1 + len(examples) // 10]
            rounding = float(np.median([rounding_of(row, 5) for row in some]))
            for found in search(fitter, proposer, wanted, rounding, rng):
                whole = fitter.in_whole_numbers(found, spread)
                row = found.weights / spread[found.entries] if whole is None else whole
                entries.append(place[found.entries])
                weights.append(row * np.sign(row[0]))
        order = sorted(range(len(entries)), key=lambda row: entries[row].tolist())
        entries, weights = ([part[row] for row in order] for part in (entries, weights))
        return cls(examples, fan_in, reference, entries, weights)

    @property
    def covered(self) -> float:
        """The share of the varying entries that are in a constraint with more than a copy."""
        joined = {entry for row in self.entries if len(row) > 2 for entry in row.tolist()}
        return len(joined) / max(self.examples.shape[1] - sum(len(r) < 3 for r in self.entries), 1)

    def memory(self) -> Memory:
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
            remark=self.remark(),
        )

    def remark(self) -> str:
        """What is known of the constraints that are missing."""
        (count, n), found = self.examples.shape, len(self.entries)
        kind = f"of at most {self.fan_in} entries"
        if self.reference and found == self.reference.graph.m:
            return ""
        if self.reference:
            return (
                f"Found {found:,} constraints {kind}, of the {self.reference.graph.m:,} that the "
                f"SVD of the {count:,} examples shows; raise fan_in, or leave it out."
            )
        return (
            f"Found {found:,} exact constraints {kind} in {count:,} examples. The SVD would need "
            f"up to {n - found + 2:,} examples to count the constraints, so nothing shows that "
            "these are all; more examples or a larger fan_in may find more."
        )


def _moments(examples: Floats) -> tuple[Floats, Floats, Bools]:
    mean, spread = examples.mean(axis=0), examples.std(axis=0)
    return mean, spread, spread > ROUNDOFF * np.abs(mean)


def _missed(graph: Graph) -> Any:
    """The rms by which rows miss the constraints, as a memory's verdict measures it."""
    basis = basis_of(graph, balance=True)
    scale = 1.0 if basis.scale is None else basis.scale
    return lambda rows: rms(basis.graph.operator.forward(rows / scale))
