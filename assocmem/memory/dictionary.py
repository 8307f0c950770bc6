"""The dictionary memory of Appendix C: messages are D c for a sparse c, and cues add noise."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..cues import as_cues
from ..engine.native.threads import in_parallel, one_blas_thread, thread_count
from ..engine.recorder import Record
from ..engine.stimulus import Stimulus
from ..errors import InputError
from ..graph import Graph
from ..hardware import Hardware
from ..inputs import Floats, frozen, number, reciprocal, whole
from ..io import container
from ..learning.coherence import overlaps
from ..protocols.base import Protocol
from ..protocols.mixture import nonzero_values
from ..recall.dictionary_plan import Codebook, Decoding
from ..recall.loop import Options
from ..recall.result import Result
from ..summary import Summarised
from ..verdict.spacing import SpacingCondition, spacing_condition


class DictionaryMemory(Summarised):
    """`dictionary` is (n, atoms), with atoms of any norm.

    Its graph has a constraint node for each entry of a message and a message node for each atom.
    `alphabet` lists the non-zero values of a coefficient, and `sparsity` is the most that a
    message uses.
    """

    offset = scale = None
    is_noisy = True

    def __init__(
        self,
        dictionary: Any,
        alphabet: Sequence[float] | Floats | None = None,
        sparsity: int | None = None,
        *,
        remark: str = "",
    ) -> None:
        self.remark = remark
        self.graph = Graph.of(dictionary)
        if self.graph.edge_count == 0:
            raise InputError("dictionary must have a non-zero atom, got all zeros")
        self.alphabet = None if alphabet is None else frozen(nonzero_values(alphabet))
        self.sparsity = None if sparsity is None else whole("sparsity", sparsity, 1, self.size)

    @cached_property
    def dictionary(self) -> Floats:
        return frozen(self.graph.matrix())

    @property
    def size(self) -> int:
        """The number of entries in a message."""
        return self.graph.m

    @property
    def labels(self) -> tuple[Any, ...] | None:
        """The names of a message's entries."""
        return self.graph.constraint_labels

    @property
    def coherence(self) -> float:
        """The largest cosine between two atoms."""
        return float(self._codebook.nearest.max())

    @cached_property
    def _codebook(self) -> Codebook:
        unit = self.dictionary * reciprocal(self.graph.column_norms)
        nearest = overlaps(unit).max(axis=0)
        return Codebook(
            self.graph,
            Graph(unit),
            self.graph.column_norms == 0,
            nearest,
            self.alphabet,
            self.sparsity,
        )

    def condition(self, noise: float, sparsity: int | None = None) -> SpacingCondition:
        """Whether the alphabet's spacing meets Appendix C's condition at this noise."""
        sparsity = sparsity or self.sparsity
        if self.alphabet is None or sparsity is None:
            raise InputError("the condition needs an alphabet and a sparsity; give the memory both")
        return spacing_condition(self._codebook, number("noise", noise), sparsity)

    def recall(
        self,
        cues: Any,
        *,
        noise: float | None = None,
        protocol: Protocol | None = None,
        rounds: int | None = None,
        hardware: Hardware | None = None,
        seed: int = 0,
        record: bool | Record = False,
        threads: int | None = None,
    ) -> Result:
        """Solve the Lasso on the graph, refit on its support, and round to the alphabet.

        `noise` is the standard deviation in each entry; without it, each cue's is estimated.
        The other arguments are those of `Memory.recall`.
        """
        options = Options.checked(protocol, rounds, hardware, seed, record, threads)
        rows, given = as_cues(cues, self.size, self.labels)
        noise = None if noise is None else number("noise", noise)
        workers, present = thread_count(threads), ~np.isnan(rows)
        if options.as_one:
            _require_complete(rows)
            groups = [np.arange(len(rows))]
        elif present.all():
            groups = [
                np.arange(len(rows))[chunk] for chunk in in_chunks(len(rows), self.graph, workers)
            ]
        else:
            pattern = np.unique(present, axis=0, return_inverse=True)[1].ravel()
            groups = [np.flatnonzero(pattern == index) for index in range(pattern.max() + 1)]

        def decode(group: Any) -> Decoding:
            known = present[group[0]]
            decoding = Decoding(
                self._seeing(known), np.nan_to_num(rows[group]) * known, noise, options
            )
            decoding.run(protocol, int(known.sum()))
            return decoding

        with one_blas_thread() if len(groups) > 1 else nullcontext():
            done = in_parallel(decode, groups, workers)
        order = np.argsort(np.concatenate(groups))
        coefficients = np.concatenate([part.coefficients for part in done])[order]
        message = self.message_of(rows, coefficients)
        return Result.of(
            given.single,
            np.concatenate([part.status for part in done])[order],
            np.concatenate([part.counts for part in done], axis=1)[:, order],
            max(part.note for part in done),
            done[0].engine.trace(rows, None, None) if done[0].engine else None,
            message=given.restored(message),
            error=given.restored(rows - message),
            protocol=np.full(len(rows), protocol.name if protocol else "FISTA"),
            coefficients=coefficients,
        )

    def _seeing(self, known: Any) -> Codebook:
        """The constraint node of a missing entry drops out of the graph."""
        if known.all() or not self.dictionary[known].any():
            return self._codebook
        visible = self.dictionary * known[:, None]
        book = DictionaryMemory(visible, self.alphabet, self.sparsity)._codebook
        return replace(book, idle=self._codebook.idle)

    def stimulus(self, cues: Floats) -> Stimulus:
        """Checked (cues, n) rows, as the nodes of this memory's own graph get them."""
        _require_complete(cues)
        decoding = Decoding(self._codebook, cues, None, Options(None, None, 0, False, None))
        decoding.run(None, self.size)
        return decoding.own_stimulus()

    def message_of(self, cues: Floats, estimate: Floats) -> Floats:
        return np.asarray(estimate @ self.dictionary.T)

    def save(self, path: str | Path) -> None:
        graph, arrays = self.graph.pack()
        alphabet = None if self.alphabet is None else self.alphabet.tolist()
        header = {
            "graph": graph,
            "alphabet": alphabet,
            "sparsity": self.sparsity,
            "remark": self.remark,
        }
        container.write(path, "dictionary", header, arrays)

    @classmethod
    def unpack(cls, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> DictionaryMemory:
        return cls(
            Graph.unpack(header["graph"], arrays),
            header["alphabet"],
            header["sparsity"],
            remark=str(header["remark"]),
        )

    def summary(self) -> dict[str, str]:
        values = [] if self.alphabet is None else [f"{value:g}" for value in self.alphabet]
        return {
            "dictionary": f"{self.graph.n:,} atoms of {self.size:,} entries",
            "coherence": f"{self.coherence:.3f}",
            "alphabet": ", ".join(values) or "none",
            "sparsity": str(self.sparsity or "not given"),
        } | ({"remark": self.remark} if self.remark else {})


def _require_complete(cues: Floats) -> None:
    if np.isnan(cues).any():
        raise InputError(
            "a dictionary memory takes missing entries only in plain recall; "
            "fill them in, or leave out the recording and the hardware"
        )
