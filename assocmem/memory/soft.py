"""The memory of noisy examples: every direction is a constraint, as firm as the examples show."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..engine.stimulus import Stimulus
from ..graph import Graph
from ..graph.low_rank import LowRank
from ..graph.sparse_whitening import SparseWhitening
from ..graph.whitening import DenseWhitening, Whitening
from ..inputs import Floats, Ints, real_array, rms, whole
from ..noise import Noise
from ..protocols.base import Protocol
from ..recall.loop import Options, run_plans
from ..recall.result import Log
from ..recall.soft_plan import SoftConstraints
from ..verdict.calibration import Entries, Levels
from ..verdict.soft import SoftJudge
from .constraints import Memory


class SoftMemory(Memory):
    """The messages x for which `B ((x - offset) / scale)` is noise of unit size. `learn` makes it.

    B is square. `rank` counts the components that stand above the noise, and `spectrum` has the
    standard deviations of all components, in scaled entries.
    """

    def __init__(
        self, constraints: SoftConstraints, rank: int, noise: float, spectrum: Floats
    ) -> None:
        signal = float(np.sqrt(np.sum(spectrum**2) / constraints.graph.n))
        most = noise * np.sqrt(constraints.judge.levels.most_energy)
        super().__init__(
            constraints.graph,
            offset=constraints.offset,
            scale=constraints.scale,
            noise=Noise(noise, float(most), signal),
            spectrum=spectrum,
        )
        self._soft, self._rank = constraints, rank

    @property
    def rank(self) -> int:
        return self._rank

    @property
    def noise(self) -> float:
        """The rms of what lies outside the first `rank` components, in the examples' units."""
        return self._noise.typical * float(rms(self._soft.scale[~self._entries.unchecked]))

    @property
    def is_noisy(self) -> bool:
        return True

    @property
    def foreign_passed(self) -> float:
        """The share of shuffled examples that passed for messages in trial recall."""
        return self._soft.judge.levels.foreign_passed

    @property
    def _entries(self) -> Entries:
        return self._soft.judge.entries

    @property
    def weak_entries(self) -> Ints:
        """Those of which the others explain under a tenth, so only a gross error shows there."""
        entries = self._entries
        varies = self._soft.judge.whitening.joined
        return np.flatnonzero((entries.contrast**2 < 1 / 0.9) & varies | entries.unchecked)

    @cached_property
    def _hard(self) -> Memory:
        axes = self._soft.judge.whitening.axes(self.rank)
        return Memory(
            Graph(LowRank.complement_of(axes), message_labels=self.labels),
            offset=self.offset,
            scale=self.scale,
            noise=self._noise,
            spectrum=self.spectrum,
            remark=self.remark,
        )

    def orthonormal(self) -> Memory:
        """Hard, orthonormal constraints, as VAMP needs: the first `rank` components are free."""
        return self._hard

    def _run(
        self,
        cues: Floats,
        protocol: Protocol | None,
        alphabet: Sequence[float] | None,
        fill_only: bool,
        options: Options,
    ) -> Log:
        """Under noise, an `alphabet` tells too little to be of use."""
        constraints = replace(self._soft, graph=self.graph, labels=self.labels)
        plan = partial(constraints.plan, protocol=protocol, fill_only=fill_only)
        return run_plans(plan, cues, self.graph, options)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Random messages with the examples' mean and covariance."""
        white = rng.standard_normal((count, self.size)) * ~self._entries.unchecked
        return self._soft.offset + self._soft.scale * self._soft.judge.whitening.colour(white)

    def stimulus(self, cues: Floats) -> Stimulus:
        return self._soft.stimulus(cues)

    def _pack(self) -> tuple[str, dict[str, Any], dict[str, Any]]:
        soft, entries = self._soft, self._entries
        header = {
            "labels": self.labels,
            "rank": self.rank,
            "noise": self._noise.typical,
            "levels": asdict(soft.judge.levels),
            "remark": self.remark,
        }
        arrays = {name: getattr(entries, name) for name in _BY_ENTRY} | {
            **soft.judge.whitening.pack(),
            "offset": soft.offset,
            "scale": soft.scale,
            "spectrum": self.spectrum,
            "surprises": soft.surprises,
        }
        return "soft memory", header, arrays

    @classmethod
    def _unpack(cls, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> Memory:
        whitening = _whitening(arrays)
        n = whitening.n
        entries = Entries(
            whitening.norms,
            **{
                name: arrays[name].astype(kind).reshape(*lead, n)
                for name, (kind, lead) in _BY_ENTRY.items()
            },
        )
        levels = Levels(**{name: float(value) for name, value in header["levels"].items()})
        graph = Graph(whitening.graph(), message_labels=_labels(header["labels"]))
        surprises = real_array("the calibration", arrays["surprises"], dims=(1,))
        judge = SoftJudge(whitening, entries, levels)
        constraints = SoftConstraints(graph, judge, arrays["offset"], arrays["scale"], surprises)
        rank = whole("rank", header["rank"], 1, n - 1)
        memory = cls(constraints, rank, float(header["noise"]), arrays["spectrum"])
        memory.remark = str(header["remark"])
        return memory

    def summary(self) -> dict[str, str]:
        return super().summary() | {"entries": "soft constraints, each entry with its own noise"}


_BY_ENTRY: dict[str, tuple[type, tuple[int, ...]]] = {
    "spread": (float, ()),
    "width": (float, ()),
    "freedom": (float, ()),
    "common": (float, (2,)),
    "usual": (float, (2,)),
    "limits": (float, (2,)),
    "unchecked": (bool, ()),
}


def _whitening(arrays: Mapping[str, Any]) -> Whitening:
    if "factor" in arrays:
        return DenseWhitening(real_array("the factor of B", arrays["factor"], dims=(2,)))
    return SparseWhitening.unpack(arrays)


def _labels(saved: Any) -> Any:
    """JSON has turned tuples into lists."""
    return tuple(map(_labels, saved)) if isinstance(saved, list) else saved
