"""The constraint memory: messages satisfy B x = 0, and recall finds the sparse error."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from ..cues import as_cues
from ..engine.recorder import Record
from ..engine.stimulus import Stimulus
from ..errors import InputError
from ..graph import Graph
from ..graph.basis import Basis, basis_of, compact
from ..hardware import Hardware
from ..inputs import Floats, Ints, frozen, number, real_array, reciprocal, rms, without_infinity
from ..io import container
from ..noise import Noise, Tolerances, present
from ..protocols.base import Protocol
from ..protocols.bregman import Bregman
from ..protocols.fista import FISTA
from ..protocols.mixture import nonzero_values
from ..recall import policy
from ..recall.exact_plan import HardConstraints
from ..recall.loop import Options, run_plans
from ..recall.result import Log, Result
from ..summary import Summarised
from ..trace import Source, scaled
from ..verdict.exact import Judge

ONLY_THE_EXAMPLES = (
    "The examples show no low-rank structure, or are too few to show it. This memory recalls them "
    "and their combinations, and no other message of their kind."
)

_DERIVED = "_usual", "_judge"  # they hold closures and tables, which a copy can make again


class Memory(Summarised):
    """The messages x that meet the constraints `B ((x - offset) / scale) = 0`.

    `learn` makes one from examples. Make it yourself if you have the constraints already.

    Parameters
    ----------
    B : (m, n) array, or anything that Graph takes
        One constraint a row.
    offset, scale : (n,) array, optional
        For each entry, its origin and its unit.
    noise : float
        The standard deviation, in each scaled entry, by which valid messages miss the constraints.
    spectrum : array, optional
        The examples' standard deviations along their principal components, for `info` to show.
    remark : str
        Cautions to print with the memory. `learn` writes its own here.

    Attributes
    ----------
    graph : Graph
        B, as a network.
    suspects : (count, 2) array
        The row and the column of each cell of the examples that learning set aside.

    Examples
    --------
    >>> import assocmem as am
    >>> am.Memory([[1, -1, 0], [0, 1, -1]]).rank  # all three entries are equal
    1
    """

    def __init__(
        self,
        B: Any,
        *,
        offset: Any = None,
        scale: Any = None,
        noise: float | Noise = 0.0,
        spectrum: Any = None,
        remark: str = "",
    ) -> None:
        self.graph = Graph.of(B)
        if not self.graph.column_norms.any():
            raise InputError("B must have a non-zero weight, got all zeros")
        self.offset, self.scale = self._per_entry("offset", offset), self._per_entry("scale", scale)
        if self.scale is not None and self.scale.min() <= 0:
            raise InputError(f"scale must be positive, got {self.scale.min()}")
        if not isinstance(noise, Noise):
            noise = Noise(number("noise", noise), noise * (1 + 3 / np.sqrt(self.graph.m)))
        self._noise = noise
        self.spectrum = None if spectrum is None else frozen(np.array(spectrum, float))
        self.remark = remark
        self.suspects: Ints = np.zeros((0, 2), np.int64)

    def _per_entry(self, name: str, values: Any) -> Floats | None:
        if values is None:
            return None
        array = real_array(name, values, dims=(1,))
        if len(array) != self.graph.n:
            raise InputError(f"{name} must have {self.graph.n} entries, got {len(array)}")
        return frozen(array.copy())

    @cached_property
    def basis(self) -> Basis:
        """Internal: the same constraints, well conditioned, with the columns in like units."""
        return compact(basis_of(self.graph, balance=True))

    @cached_property
    def _judge(self) -> Judge:
        origin = scaled(np.zeros(self.size), self.offset, self._balanced_scale)
        return Judge(self.basis, self._noise, origin)

    @cached_property
    def _balanced_scale(self) -> Floats | None:
        if self.basis.scale is None or self.scale is None:
            return self.scale if self.basis.scale is None else self.basis.scale
        return self.scale * self.basis.scale

    @property
    def rank(self) -> int:
        """The dimension of the messages. A large sparse B's rows are taken as independent."""
        return max(self.graph.n - self.basis.graph.m, 0)

    @property
    def noise(self) -> float:
        """The rms by which a typical valid message misses the constraints.

        It is in scaled entries, or for soft constraints in the examples' units.
        """
        return self._noise.typical

    @property
    def is_noisy(self) -> bool:
        """Whether that noise is more than rounding."""
        return not self._noise.is_rounding

    @property
    def noise_share(self) -> float:
        """That noise relative to a typical example, or 0 if no examples were seen."""
        return self._noise.typical / self._noise.signal if self._noise.signal else 0.0

    @property
    def weak_entries(self) -> Ints:
        """The entries at which an error is hard to see, as it looks much like a valid message."""
        norms = self.basis.graph.column_norms
        return np.flatnonzero(norms < 0.25 * rms(norms))

    @property
    def generalises(self) -> bool:
        """Whether it recalls new messages, and not only its examples and their combinations."""
        return ONLY_THE_EXAMPLES not in self.remark

    @property
    def labels(self) -> tuple[Any, ...] | None:
        """The names of a message's entries."""
        return self.graph.message_labels

    @property
    def size(self) -> int:
        """The number of entries in a message."""
        return self.graph.n

    def with_weights(self, B: Any, noise: Noise | None = None, remark: str = "") -> Memory:
        """Internal: the same messages under another basis of the constraints."""
        return Memory(
            Graph(B, message_labels=self.labels),
            offset=self.offset,
            scale=self.scale,
            noise=noise or self._noise,
            spectrum=self.spectrum,
            remark=f"{self.remark} {remark}".strip(),
        )

    def orthonormal(self) -> Memory:
        """The same messages under orthonormal constraints, which VAMP needs."""
        graph = basis_of(self.graph).graph
        if not graph.is_orthonormal:
            raise InputError(f"{self.graph} is too large for a dense basis; use Gated or Bregman")
        return self.with_weights(graph)

    def recall(
        self,
        cues: Any,
        *,
        fill_only: bool = False,
        protocol: Protocol | None = None,
        alphabet: Sequence[float] | None = None,
        rounds: int | None = None,
        hardware: Hardware | None = None,
        seed: int = 0,
        record: bool | Record = False,
        threads: int | None = None,
    ) -> Result:
        """Correct the wrong entries of each cue, fill the missing ones, and judge the answer.

        Parameters
        ----------
        cues : (n,) or (cues, n) array, Series or DataFrame
            One cue or a batch. NaN marks a missing entry. Named entries are matched by name.
        fill_only : bool
            Change no entry that has a finite value.
        protocol : Protocol, optional
            Run this one alone, on the memory's own graph. By default fast protocols go first, and
            a surer one takes the cues that they leave.
        alphabet : list of float, optional
            The values that errors can take.
        rounds : int, optional
            The most rounds for one cue, over all stages.
        hardware : Hardware, optional
            The faults to run under. The protocol then defaults to Bregman, or FISTA on noisy data.
        seed : int
            Fixes every random event.
        record : bool or Record
            Keep a trace of each stage. It does not change the answer.
        threads : int, optional
            By default, one for each core.

        Returns
        -------
        Result

        Examples
        --------
        >>> import assocmem as am
        >>> space = am.datasets.subspace(n=60, m=30, seed=0)
        >>> cue = space.messages(1, seed=1)[0]
        >>> cue[7] += 5
        >>> result = am.Memory(space.graph).recall(cue)
        >>> result.ok, result.error.nonzero()[0].tolist()
        (True, [7])
        """
        options = Options.checked(protocol, rounds, hardware, seed, record, threads)
        rows, given = as_cues(cues, self.size, self.labels, keep_infinity=True)
        if alphabet is not None:
            alphabet = nonzero_values(alphabet).tolist()
            if protocol or options.hardware:
                raise InputError(
                    "alphabet works with the default protocol on ideal hardware; leave it out, or "
                    "name MixtureVAMP(alphabet=...) as the protocol"
                )
        if fill_only and (protocol or options.hardware):
            raise InputError(
                "fill_only works with the default protocol on ideal hardware; leave one of them out"
            )
        if protocol is None and options.hardware:
            protocol = FISTA() if self.is_noisy else Bregman()
        return Result.of(self._run(rows, protocol, alphabet, fill_only, options), rows, given)

    def _run(
        self,
        cues: Floats,
        protocol: Protocol | None,
        alphabet: Sequence[float] | None,
        fill_only: bool,
        options: Options,
    ) -> Log:
        if protocol:
            named = policy.named(protocol, self.graph, self.basis, self.is_noisy, options.rounds)
            constraints = self._constraints(named)
        elif fill_only:
            constraints = self._constraints([partial(policy.filling, self.basis.graph)])
            constraints = replace(constraints, signal=0.0)  # so that no entry passes for huge
        elif alphabet is None or self._balanced_scale is not None:
            constraints = self._usual  # in scaled entries, errors have other values
        else:
            constraints = self._by_default(alphabet)
        graph = self.graph if protocol else self.basis.sparse or self.basis.graph
        log = run_plans(constraints.plan, without_infinity(cues), graph, options)
        log.answers.extras["std"] = self._std
        return log

    @cached_property
    def _std(self) -> Floats:
        """Of each entry, given all the others."""
        norms, scale = self.basis.graph.column_norms, self._balanced_scale
        std = self.noise * reciprocal(norms) * (1.0 if scale is None else scale)
        return np.where(self._judge.protected, std, np.inf)

    def _constraints(self, attempts: Sequence[Callable[[], policy.Attempt]]) -> HardConstraints:
        scales = self.scale, self._balanced_scale
        return HardConstraints(
            self._judge, attempts, self.offset, *scales, self.labels, self._noise.signal
        )

    def _by_default(self, alphabet: Sequence[float] | None) -> HardConstraints:
        plain = partial(basis_of, self.graph)
        return self._constraints(policy.default(self.basis, plain, self.is_noisy, alphabet))

    @cached_property
    def _usual(self) -> HardConstraints:
        return self._by_default(None)

    def scaled(self, messages: Floats) -> Floats:
        """Internal: messages as the message nodes hold them."""
        return scaled(messages, self.offset, self.scale)

    def stimulus(self, cues: Floats) -> Stimulus:
        """Internal: checked (cues, n) rows, as the nodes of this memory's own graph get them."""
        tolerances = Tolerances.of(self._noise, 0.0, float(rms(self.scaled(np.zeros(self.size)))))
        stimulus = present(self.graph, tolerances, cues, self.scaled(cues))[0]
        return replace(stimulus, noise=stimulus.noise * self.graph.row_rms)

    def source(self, cues: Floats) -> Source:
        """Internal: what a trace needs to turn estimates back into messages."""
        return Source(cues, self.offset, self.scale)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _DERIVED}

    def save(self, path: str | Path) -> None:
        """Write the memory to a file that `load` opens.

        Parameters
        ----------
        path : str or Path
            An .npz file.
        """
        kind, header, arrays = self._pack()
        suspects = {"suspects": self.suspects} if len(self.suspects) else {}
        container.write(path, kind, header, arrays | suspects)

    @classmethod
    def unpack(cls, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> Memory:
        """Internal: the memory in a saved file's header and arrays."""
        memory = cls._unpack(header, arrays)
        memory.suspects = arrays.get("suspects", memory.suspects).astype(np.int64).reshape(-1, 2)
        return memory

    def _pack(self) -> tuple[str, dict[str, Any], dict[str, Any]]:
        graph, arrays = self.graph.pack()
        optional = {"offset": self.offset, "scale": self.scale, "spectrum": self.spectrum}
        arrays |= {name: value for name, value in optional.items() if value is not None}
        header = {"graph": graph, "noise": asdict(self._noise), "remark": self.remark}
        return "memory", header, arrays

    @classmethod
    def _unpack(cls, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> Memory:
        return cls(
            Graph.unpack(header["graph"], arrays),
            noise=Noise(**{name: number(name, value) for name, value in header["noise"].items()}),
            remark=str(header["remark"]),
            **{name: arrays.get(name) for name in ("offset", "scale", "spectrum")},
        )

    def summary(self) -> dict[str, str]:
        shifted = "mean removed" if self.offset is not None else "mean kept"
        rows = {
            "graph": repr(self.graph),
            "rank": f"{self.rank:,}",
            "noise": f"{self.noise:.3g}"
            + (
                f", {self.noise_share:.1%} of a typical example"
                if self.is_noisy and self.noise_share
                else ""
            ),
            "entries": f"{shifted}, {'not ' if self.scale is None else ''}scaled",
        }
        if len(self.suspects):
            rows["suspects"] = f"{len(self.suspects):,} cells of the examples were set aside"
        return rows | ({"remark": self.remark} if self.remark else {})
