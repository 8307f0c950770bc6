"""The bipartite graph of message nodes and constraint nodes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..inputs import Floats, Ints, frozen, own_generator, rms
from .operator import Operator
from .sparse import Edges
from .storage import operator_of, unpack_operator

T = TypeVar("T")


class Graph:
    """A network of two layers, whose edges are the non-zero entries of B. It cannot be changed.

    Parameters
    ----------
    B : 2-D array, scipy sparse matrix, LinearOperator, networkx graph or Graph
        Row i is constraint node i, and column j is message node j.
    message_labels, constraint_labels : list, optional
        The names of the nodes.

    Attributes
    ----------
    m, n : int
        The numbers of constraint nodes and of message nodes.
    shape : (int, int)
        The two together.

    Examples
    --------
    >>> import assocmem as am
    >>> am.Graph([[1, 2, 0], [0, 1, -1]])
    Graph(3 message nodes, 2 constraint nodes, 4 edges)
    """

    message_labels: tuple[Any, ...] | None
    constraint_labels: tuple[Any, ...] | None
    operator: Operator

    def __init__(
        self,
        B: Any,
        *,
        message_labels: Sequence[Hashable] | None = None,
        constraint_labels: Sequence[Hashable] | None = None,
    ) -> None:
        if hasattr(B, "is_multigraph"):
            B = Graph.from_networkx(B)
        if isinstance(B, Graph):
            message_labels = B.message_labels if message_labels is None else message_labels
            if constraint_labels is None:
                constraint_labels = B.constraint_labels
            B = B.operator
        self.operator = operator_of(B)
        self.shape = self.m, self.n = self.operator.shape
        self.message_labels = _labels("message_labels", message_labels, self.n)
        self.constraint_labels = _labels("constraint_labels", constraint_labels, self.m)
        self._derived: dict[Callable[[Graph], Any], Any] = {}

    @staticmethod
    def of(B: Any) -> Graph:
        """Internal: `B` itself if it is a Graph already, so that it keeps what was derived."""
        return B if isinstance(B, Graph) else Graph(B)

    @classmethod
    def read(cls, path: str | Path, variable: str | None = None) -> Graph:
        """Read a graph from a file.

        Parameters
        ----------
        path : str or Path
            An alist, Matrix Market, GraphML, NumPy, MATLAB or table file.
        variable : str, optional
            The array to take, if the file has several.

        Returns
        -------
        Graph
        """
        from ..io.graphs import read_graph

        weights, message_labels, constraint_labels = read_graph(path, variable)
        return cls(weights, message_labels=message_labels, constraint_labels=constraint_labels)

    @classmethod
    def from_networkx(cls, graph: Any) -> Graph:
        """Convert a networkx graph.

        Parameters
        ----------
        graph : networkx.Graph
            Message nodes have `bipartite=0`, constraint nodes `bipartite=1`, and edges a `weight`.

        Returns
        -------
        Graph
        """
        from ..io.networks import from_networkx

        weights, message_labels, constraint_labels = from_networkx(graph)
        return cls(weights, message_labels=message_labels, constraint_labels=constraint_labels)

    def to_networkx(self) -> Any:
        """A networkx graph with `bipartite` on its nodes and `weight` on its edges."""
        from ..io.networks import to_networkx

        return to_networkx(self.to_scipy(), self.message_labels, self.constraint_labels)

    def matrix(self) -> Floats:
        """B as a new dense (m, n) array."""
        return np.array(self.operator.matrix(), order="C")

    def to_scipy(self) -> Any:
        """B as a new scipy sparse array."""
        return self.operator.to_scipy().copy()

    @property
    def weights(self) -> Any:
        """B, read-only: a scipy CSC array if the graph is sparse, or else a numpy array."""
        return self.operator.to_scipy() if self.is_sparse else frozen(self.operator.matrix())

    @property
    def is_sparse(self) -> bool:
        """Whether under a quarter of all pairs of nodes are known to be joined."""
        return self.operator.is_sparse

    @property
    def is_orthonormal(self) -> bool:
        """Whether B B' = I."""
        return self.operator.is_orthonormal

    @cached_property
    def edges(self) -> Edges:
        """Internal: the edges as arrays, in the order of the message nodes."""
        return Edges.of(self.operator.to_scipy())

    @cached_property
    def edge_count(self) -> int:
        """The number of edges. In an implicit graph, every pair of nodes counts as joined."""
        return int(self.message_degrees.sum())

    @cached_property
    def degrees(self) -> tuple[Ints, Ints]:
        """The number of edges at each constraint node, and at each message node."""
        constraints, messages = self.operator.degrees()
        return frozen(constraints), frozen(messages)

    @property
    def constraint_degrees(self) -> Ints:
        """The number of edges at each constraint node."""
        return self.degrees[0]

    @property
    def message_degrees(self) -> Ints:
        """The number of edges at each message node."""
        return self.degrees[1]

    @cached_property
    def _norms(self) -> list[Floats]:
        return [frozen(np.sqrt(squares)) for squares in self.operator.squared_norms()]

    @property
    def row_norms(self) -> Floats:
        """The Euclidean norm of each row of B."""
        return self._norms[0]

    @property
    def column_norms(self) -> Floats:
        """The Euclidean norm of each column of B."""
        return self._norms[1]

    @cached_property
    def row_rms(self) -> float:
        """The typical norm of a row of B."""
        return float(rms(self.row_norms))

    @cached_property
    def lipschitz(self) -> float:
        """L, the largest eigenvalue of B'B. On large graphs it is up to 1% too high."""
        if self.is_orthonormal or self.edge_count == 0:
            return 1.0
        unit, side = float(self.row_norms.max()), min(self.shape)
        first, second = self.operator.adjoint, self.operator.forward
        if self.m > self.n:
            first, second = second, first

        def gram(values: Floats) -> Floats:
            return second(first(values.reshape(-1, side)) / unit) / unit

        if side <= 20 or (side <= 600 and self.m * self.n <= 1e7):
            return unit**2 * float(np.linalg.eigvalsh(gram(np.eye(side)))[-1])
        from scipy.sparse.linalg import LinearOperator, eigsh

        start = own_generator().standard_normal(side)
        product = LinearOperator((side, side), gram, dtype=float)
        top = eigsh(product, k=1, v0=start, tol=1e-2, ncv=16, return_eigenvectors=False)
        return 1.01 * unit**2 * float(top[0])

    def derived(self, build: Callable[[Graph], T]) -> T:
        """Internal: `build(self)`, kept. It must not refer to this graph, or neither is freed."""
        if build not in self._derived:
            self._derived[build] = build(self)
        result: T = self._derived[build]
        return result

    def pack(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """Internal: the graph as JSON and arrays, for a saved file."""
        header = {
            "shape": self.shape,
            "message_labels": self.message_labels,
            "constraint_labels": self.constraint_labels,
        }
        return header, {f"graph.{name}": array for name, array in self.operator.pack().items()}

    @classmethod
    def unpack(cls, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> Graph:
        """Internal: the reverse of `pack`."""
        own = {name[6:]: array for name, array in arrays.items() if name.startswith("graph.")}
        m, n = header["shape"]
        return cls(
            unpack_operator(m, n, own),
            message_labels=_hashable(header["message_labels"]),
            constraint_labels=_hashable(header["constraint_labels"]),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # This leaves out all that was derived.
        return _rebuilt, (self.operator, self.message_labels, self.constraint_labels)

    def __eq__(self, other: object) -> bool:
        """Graphs are equal when their weights are. Labels do not count."""
        if not isinstance(other, Graph):
            return NotImplemented
        if self.operator is other.operator or self.shape != other.shape:
            return self.shape == other.shape
        mine, theirs = self.operator.pack(), other.operator.pack()
        if mine.keys() == theirs.keys():
            return all(np.array_equal(array, theirs[name]) for name, array in mine.items())
        return np.array_equal(self.operator.matrix(), other.operator.matrix())

    def __hash__(self) -> int:
        return hash(self.shape)

    def __repr__(self) -> str:
        return (
            f"Graph({self.n:,} message nodes, {self.m:,} constraint nodes, "
            f"{self.edge_count:,} edges)"
        )


def _rebuilt(operator: Operator, message_labels: Any, constraint_labels: Any) -> Graph:
    return Graph(operator, message_labels=message_labels, constraint_labels=constraint_labels)


def _labels(name: str, labels: Sequence[Hashable] | None, count: int) -> tuple[Any, ...] | None:
    if labels is None:
        return None
    if len(labels) != count:
        raise InputError(f"{name} must have one label a node ({count}), got {len(labels)}")
    return tuple(label.item() if isinstance(label, np.generic) else label for label in labels)


def _hashable(value: Any) -> Any:
    """JSON turned tuples into lists; turn them back."""
    return tuple(map(_hashable, value)) if isinstance(value, list) else value
