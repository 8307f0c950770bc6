"""The bipartite graph of message nodes and constraint nodes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..inputs import Bools, Floats, Ints, frozen, real_array, require_room, rms

T = TypeVar("T")

# With at least this share of all possible edges, a full table of weights is the faster layout.
DENSE_SHARE = 0.25


class Edges(NamedTuple):
    """Flat edge arrays. Message node j has the edges from `start[j]` up to `start[j + 1]`."""

    start: NDArray[np.uint32]
    constraint: NDArray[np.uint32]
    weight: Floats


class Graph:
    """An immutable bipartite graph whose weights are the non-zero entries of an m x n matrix B.

    `B` is a 2-D array, a scipy sparse matrix, a networkx graph or another Graph. Row i is
    constraint node i and column j is message node j.
    """

    message_labels: tuple[Any, ...] | None
    constraint_labels: tuple[Any, ...] | None
    _weights: Any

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
            B = B._weights
        self._weights = _canonical(B)
        self.message_labels = _labels("message_labels", message_labels, self.n)
        self.constraint_labels = _labels("constraint_labels", constraint_labels, self.m)
        self._derived: dict[Callable[[Graph], Any], Any] = {}

    @staticmethod
    def of(B: Any) -> Graph:
        """`B` itself if it is a Graph already, so that it keeps what was derived from it."""
        return B if isinstance(B, Graph) else Graph(B)

    @classmethod
    def read(cls, path: str | Path, variable: str | None = None) -> Graph:
        """Read an alist, Matrix Market, GraphML, NumPy, MATLAB or table file."""
        from ..io.graphs import read_graph

        weights, message_labels, constraint_labels = read_graph(path, variable)
        return cls(weights, message_labels=message_labels, constraint_labels=constraint_labels)

    @classmethod
    def from_networkx(cls, graph: Any) -> Graph:
        """Nodes with `bipartite=0` become message nodes, those with 1 constraint nodes."""
        from ..io.networks import from_networkx

        weights, message_labels, constraint_labels = from_networkx(graph)
        return cls(weights, message_labels=message_labels, constraint_labels=constraint_labels)

    def to_networkx(self) -> Any:
        """A networkx graph with `bipartite` on its nodes and `weight` on its edges."""
        from ..io.networks import to_networkx

        return to_networkx(self.to_scipy(), self.message_labels, self.constraint_labels)

    def matrix(self) -> Floats:
        """B as a new dense (m, n) array."""
        require_room("a dense B", 8 * self.m * self.n, "use graph.to_scipy()")
        dense = self._weights.toarray() if self.is_sparse else self._weights
        return np.array(dense, order="C")

    def to_scipy(self) -> Any:
        """B as a new scipy sparse array."""
        import scipy.sparse

        return scipy.sparse.csc_array(self._weights, copy=True)

    @property
    def weights(self) -> Any:
        """B as stored, read-only: a numpy array, or a scipy CSC array if the graph is sparse."""
        return self._weights

    @property
    def shape(self) -> tuple[int, int]:
        return self.m, self.n

    @cached_property
    def m(self) -> int:
        """The number of constraint nodes."""
        return int(self._weights.shape[0])

    @cached_property
    def n(self) -> int:
        """The number of message nodes."""
        return int(self._weights.shape[1])

    @cached_property
    def is_sparse(self) -> bool:
        return not isinstance(self._weights, np.ndarray)

    @cached_property
    def edge_count(self) -> int:
        return int(self.message_degrees.sum())

    @cached_property
    def edges(self) -> Edges:
        columns = self._weights if self.is_sparse else self.to_scipy()
        start, constraint = (
            index.astype(np.int32, copy=False).view(np.uint32)
            for index in (columns.indptr, columns.indices)
        )
        return Edges(frozen(start), frozen(constraint), frozen(columns.data))

    @cached_property
    def adjacency(self) -> Any:
        """B with every weight set to one, in float32 and stored like `weights`."""
        return (self._weights != 0).astype(np.float32)

    @cached_property
    def message_degrees(self) -> Ints:
        B = self._weights
        degrees = np.diff(B.indptr) if self.is_sparse else np.count_nonzero(B, axis=0)
        return frozen(degrees.astype(np.int64))

    @cached_property
    def constraint_degrees(self) -> Ints:
        B = self._weights
        if self.is_sparse:
            return frozen(np.bincount(B.indices, minlength=self.m))
        return frozen(np.count_nonzero(B, axis=1))

    @cached_property
    def column_norms(self) -> Floats:
        return self._norms(axis=0)

    @cached_property
    def row_norms(self) -> Floats:
        return self._norms(axis=1)

    @cached_property
    def row_rms(self) -> float:
        """The typical norm of a row of B."""
        return float(rms(self.row_norms))

    def _norms(self, axis: int) -> Floats:
        B = self._weights
        if self.is_sparse:
            return frozen(np.sqrt(B.power(2).sum(axis=axis)))
        return frozen(np.sqrt(np.einsum("ij,ij->" + "ji"[axis], B, B)))

    @cached_property
    def is_orthonormal(self) -> bool:
        """Whether B B' = I, tested on one fixed random vector."""
        probe = np.random.default_rng(0).standard_normal(self.m)
        return bool(np.abs(self._weights @ (probe @ self._weights) - probe).max() < 1e-11)

    @cached_property
    def lipschitz(self) -> float:
        """L, the largest eigenvalue of B'B. On large graphs it is up to 1% too high."""
        if self.is_orthonormal or self.edge_count == 0:
            return 1.0
        unit = float(self.row_norms.max())
        B = self._weights if self.m <= self.n else self._weights.T
        side = B.shape[0]
        if side <= 600:
            gram = B @ B.T / unit**2
            return unit**2 * float(
                np.linalg.eigvalsh(gram.toarray() if self.is_sparse else gram)[-1]
            )
        from scipy.sparse.linalg import LinearOperator, eigsh

        gram = LinearOperator((side, side), lambda x: B @ (B.T @ x) / unit**2, dtype=float)
        start = np.random.default_rng(0).standard_normal(side)
        top = eigsh(gram, k=1, v0=start, tol=1e-2, ncv=16, return_eigenvectors=False)
        return 1.01 * unit**2 * float(top[0])

    def with_messages(self, kept: Bools) -> Graph:
        """The graph without the message nodes that are not `kept`."""
        return Graph(self._weights[:, np.flatnonzero(kept)])

    def stored_dense(self) -> Graph:
        """The same graph with a full table of weights, however few its edges are."""
        twin = Graph(self)
        twin._weights, twin.is_sparse = frozen(np.asfortranarray(self.matrix())), False
        return twin

    def derived(self, build: Callable[[Graph], T]) -> T:
        """`build(self)`, worked out once for this graph."""
        if build not in self._derived:
            self._derived[build] = build(self)
        result: T = self._derived[build]
        return result

    def pack(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """The graph as JSON and arrays, for a saved file."""
        header = {
            "shape": self.shape,
            "message_labels": self.message_labels,
            "constraint_labels": self.constraint_labels,
        }
        arrays = self.edges._asdict() if self.is_sparse else {"matrix": self._weights}
        return header, {f"graph.{name}": array for name, array in arrays.items()}

    @classmethod
    def unpack(cls, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> Graph:
        weights = arrays.get("graph.matrix")
        if weights is None:
            import scipy.sparse

            parts = [arrays[f"graph.{name}"] for name in reversed(Edges._fields)]
            weights = scipy.sparse.csc_array(tuple(parts), shape=tuple(header["shape"]))
        return cls(
            weights,
            message_labels=_hashable(header["message_labels"]),
            constraint_labels=_hashable(header["constraint_labels"]),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph.unpack, self.pack()  # leaves out all that was derived

    def __eq__(self, other: object) -> bool:
        """Graphs are equal when their weights are. Labels do not count."""
        if not isinstance(other, Graph):
            return NotImplemented
        alike = (self.shape, self.is_sparse) == (other.shape, other.is_sparse)
        return alike and not (self._weights != other._weights).sum()

    def __hash__(self) -> int:
        return hash((self.shape, self.edge_count))

    def __repr__(self) -> str:
        return (
            f"Graph({self.n:,} message nodes, {self.m:,} constraint nodes, "
            f"{self.edge_count:,} edges)"
        )


def _canonical(B: Any) -> Any:
    """A read-only copy, by columns, whose storage depends on the weights alone."""
    if not hasattr(B, "tocsc"):
        B = real_array("B", B, dims=(2,))
        if np.count_nonzero(B) >= DENSE_SHARE * B.size:
            return frozen(np.array(B, order="F"))
    import scipy.sparse

    if B.ndim != 2 or 0 in B.shape:
        raise InputError(f"B must be 2-D and not empty, got shape {B.shape}; reshape it")
    m, n = map(int, B.shape)
    require_room(f"a graph of {m:,} + {n:,} nodes", 100 * (m + n), "use a smaller one")
    try:
        # scipy's conversions trust the indices, and so do the kernels.
        if hasattr(B, "check_format"):
            B = B.copy()
            B.check_format(full_check=True)
        columns = scipy.sparse.csc_array(B)
    except ValueError as error:
        raise InputError(f"B is not a valid sparse matrix: {error}") from None
    weights = real_array("B's weights", columns.data, dims=(1,)) if columns.nnz else np.zeros(0)
    columns = scipy.sparse.csc_array((weights, columns.indices, columns.indptr), shape=(m, n))
    columns.sum_duplicates()
    columns.eliminate_zeros()
    if columns.nnz >= DENSE_SHARE * m * n:
        return frozen(columns.toarray(order="F"))
    if max(columns.nnz, m, n) >= 2**31:
        raise InputError(f"a sparse B must have under 2^31 edges, got {columns.nnz:,}")
    columns.indices = frozen(columns.indices.astype(np.int32, copy=False))
    columns.indptr = frozen(columns.indptr.astype(np.int32, copy=False))
    columns.data = frozen(columns.data)
    return columns


def _labels(name: str, labels: Sequence[Hashable] | None, count: int) -> tuple[Any, ...] | None:
    if labels is None:
        return None
    if len(labels) != count:
        raise InputError(f"{name} must have one label a node ({count}), got {len(labels)}")
    return tuple(label.item() if isinstance(label, np.generic) else label for label in labels)


def _hashable(value: Any) -> Any:
    """JSON turned tuples into lists; turn them back."""
    return tuple(map(_hashable, value)) if isinstance(value, list) else value
