"""The dictionary memory of Appendix C: messages are D c for a sparse c, and cues add noise."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..cues import as_cues
from ..engine.recorder import Record
from ..engine.stimulus import Stimulus
from ..errors import InputError
from ..graph import Graph
from ..hardware import Hardware
from ..inputs import LARGEST, Floats, frozen, number, reciprocal, whole
from ..io import container
from ..protocols.base import Protocol
from ..protocols.mixture import nonzero_values
from ..recall.dictionary_graphs import AtomGraph, DictionaryGraphs
from ..recall.dictionary_plan import DictionaryPlan
from ..recall.dictionary_stages import DictionaryStages, lasso_stimulus
from ..recall.loop import Options, run_plans
from ..recall.plan import Plan
from ..recall.result import Result
from ..summary import Summarised
from ..trace import Source
from ..verdict.codebook import Codebook
from ..verdict.dictionary import DictionaryVerdict
from ..verdict.spacing import SpacingCondition, spacing_condition


class DictionaryMemory(Summarised):
    """Messages that are sums of a few atoms. It removes noise from every entry of a cue.

    Parameters
    ----------
    dictionary : (n, atoms) array, or anything that Graph takes
        One atom a column, of any norm.
    alphabet : list of float, optional
        The values, other than zero, that an atom's coefficient can take.
    sparsity : int, optional
        The most atoms that a message uses.
    remark : str
        Cautions to print with the memory. `learn_dictionary` writes its own here.

    Attributes
    ----------
    graph : Graph
        It has a constraint node for each entry of a message, and a message node for each atom.

    Examples
    --------
    >>> import numpy as np
    >>> import assocmem as am
    >>> atoms = np.random.default_rng(0).normal(size=(30, 40))
    >>> memory = am.DictionaryMemory(atoms, alphabet=[-1, 1], sparsity=2)
    >>> memory.recall(atoms[:, 3] - atoms[:, 8] + 0.05).coefficients.nonzero()[0].tolist()
    [3, 8]
    """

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
        """The atoms, as the columns of an (n, atoms) array."""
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
        return self._codebook.coherence

    @cached_property
    def _codebook(self) -> Codebook:
        return Codebook(self.dictionary, self.alphabet, self.sparsity)

    @cached_property
    def _graphs(self) -> DictionaryGraphs:
        return DictionaryGraphs(self.graph, self._codebook)

    def condition(self, noise: float, sparsity: int | None = None) -> SpacingCondition:
        """Test whether the alphabet's values are far enough apart to prove that recall is exact.

        This is the condition of the paper's Appendix C.

        Parameters
        ----------
        noise : float
            The standard deviation in each entry of a cue.
        sparsity : int, optional
            By default, the memory's.

        Returns
        -------
        SpacingCondition
        """
        sparsity = self.sparsity if sparsity is None else whole("sparsity", sparsity, 1)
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
        """Pick atoms by a Lasso on the graph, fit their sizes, and round those to the alphabet.

        Parameters
        ----------
        cues, protocol, rounds, hardware, seed, record, threads
            As in `Memory.recall`.
        noise : float, optional
            The standard deviation in each entry. By default it is estimated for each cue.

        Returns
        -------
        Result
        """
        options = Options.checked(protocol, rounds, hardware, seed, record, threads)
        rows, given = as_cues(cues, self.size, self.labels)
        noise = None if noise is None else number("noise", noise, high=LARGEST)

        def plan_for(some: Floats) -> Plan:
            stages = DictionaryStages(self._graphs, some, protocol, options)
            return DictionaryPlan(stages, DictionaryVerdict(self._codebook, some, noise)).run()

        return Result.of(run_plans(plan_for, rows, self.graph, options), rows, given)

    def stimulus(self, cues: Floats) -> Stimulus:
        """Internal: checked (cues, n) rows, as the nodes of this memory's own graph get them.

        The noise is not known, so the penalty is a tenth of the one that would silence all nodes.
        """
        norms = self.graph.column_norms
        pull = self.graph.operator.adjoint(np.nan_to_num(cues)) * reciprocal(norms)
        return lasso_stimulus(AtomGraph(self.graph, norms), cues, np.abs(pull).max(axis=1) / 10)

    def source(self, cues: Floats) -> Source:
        """Internal: what a trace needs to turn estimates back into messages."""
        return Source(cues, kind="dictionary")

    def save(self, path: str | Path) -> None:
        """Write the memory to a file that `load` opens.

        Parameters
        ----------
        path : str or Path
            An .npz file.
        """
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
        """Internal: the memory in a saved file's header and arrays."""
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
