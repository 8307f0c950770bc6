"""The paper's data and error models, and sparse graphs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .graph import Graph
from .graph.cosine import DCT
from .graph.projection import project
from .graph.transform import Hadamard
from .inputs import Floats, one_of, real_array, require_room, whole

MODELS = ("gaussian", "bernoulli", "hadamard", "dct", "sparse")
ERRORS = ("discrete", "gaussian", "mixed")
DISCRETE_ERRORS = (-4.0, -3.0, -2.0, -1.0, 1.0, 2.0, 3.0, 4.0)


@dataclass(frozen=True)
class Subspace:
    """What `subspace` returns: a set of messages, and its constraints.

    Attributes
    ----------
    graph : Graph
        B, with orthonormal rows.
    """

    graph: Graph
    _span: Graph

    @cached_property
    def constraints(self) -> Floats:
        """B as an (m, n) array."""
        return self.graph.matrix()

    @cached_property
    def span(self) -> Floats:
        """An (n - m, n) array. The messages are the combinations of its rows."""
        return self._span.matrix()

    def messages(self, count: int, seed: Any = None) -> Floats:
        """Draw messages whose entries have a variance of about one.

        Parameters
        ----------
        count : int
            How many.
        seed : int or Generator, optional
            Fixes the draw.

        Returns
        -------
        (count, n) array
        """
        rank, n = self._span.shape
        require_room(f"{whole('count', count):,} messages", 32 * count * n, "ask for fewer")
        weights = np.random.default_rng(seed).standard_normal((count, rank))
        return np.asarray(
            self._span.operator.adjoint(weights) * np.sqrt(n / rank) / self._span.row_rms
        )


def subspace(n: int, m: int, model: str = "gaussian", seed: Any = None) -> Subspace:
    """Draw a set of messages, as in Section 3 of the paper.

    Parameters
    ----------
    n, m : int
        The numbers of entries and of constraints.
    model : {"gaussian", "bernoulli", "hadamard", "dct"}
        What spans the messages: vectors of independent N(0, 1) or +-1 entries, or random rows of
        that transform. With a transform, the graph needs no table of weights.
    seed : int or Generator, optional
        Fixes the draw.

    Returns
    -------
    Subspace

    Examples
    --------
    >>> import assocmem as am
    >>> space = am.datasets.subspace(n=60, m=30, seed=0)
    >>> bool(abs(space.constraints @ space.messages(1)[0]).max() < 1e-12)
    True
    """
    whole("m", m, 1, whole("n", n, 2) - 1)
    one_of("model", model, MODELS[:4])
    rng = np.random.default_rng(seed)
    if model in ("hadamard", "dct"):
        require_room(f"a graph of {n:,} message nodes", 200 * n, "use a smaller one")
        basis, rows = Hadamard if model == "hadamard" else DCT, rng.permutation(n)
        return Subspace(Graph(basis(n, rows[:m])), Graph(basis(n, rows[m:])))
    require_room(f"a dense basis for n = {n:,}", 24 * n * n, 'use "dct", or regular_graph')
    shape = (n - m, n)
    span = rng.standard_normal(shape) if model == "gaussian" else rng.choice([-1.0, 1.0], shape)
    completed = np.vstack([span, rng.standard_normal((m, n))])
    return Subspace(Graph(np.linalg.qr(completed.T)[0][:, n - m :].T), Graph(span))


def errors(
    n: int,
    k: int,
    model: str = "discrete",
    *,
    count: int | None = None,
    burst: bool = False,
    seed: Any = None,
) -> Floats:
    """Draw sparse errors, to add to messages.

    Parameters
    ----------
    n, k : int
        The numbers of entries, and of those that are not zero.
    model : {"discrete", "gaussian", "mixed"}
        Their values: from +-1 to +-4, from N(0, 1), or of sizes from 0.01 to 100.
    count : int, optional
        Draw that many rows.
    burst : bool
        Put the k entries side by side, and not at random places.
    seed : int or Generator, optional
        With one seed, the errors for a smaller k are a part of those for a larger k.

    Returns
    -------
    (n,) or (count, n) array

    Examples
    --------
    >>> import assocmem as am
    >>> (am.datasets.errors(n=60, k=3, count=2) != 0).sum(axis=1).tolist()
    [3, 3]
    """
    whole("k", k, 0, whole("n", n, 1))
    one_of("model", model, ERRORS)
    shape = (1 if count is None else whole("count", count), n)
    rng = np.random.default_rng(seed)
    if burst:
        place = np.arange(n) - (rng.random((shape[0], 1)) * (n - k + 1)).astype(int)
    else:
        place = rng.permuted(np.broadcast_to(np.arange(n), shape), axis=1)
    if model == "discrete":
        values = rng.choice(DISCRETE_ERRORS, shape)
    elif model == "gaussian":
        values = rng.standard_normal(shape)
    else:
        values = rng.choice([-1.0, 1.0], shape) * 10 ** rng.uniform(-2, 2, shape)
    drawn: Floats = np.where((place >= 0) & (place < k), values, 0.0)
    return drawn[0] if count is None else drawn


def regular_graph(
    n: int, m: int, degree: int = 6, weights: str = "gaussian", seed: Any = None
) -> Graph:
    """Draw a sparse graph whose constraint nodes differ by at most one in their number of edges.

    Parameters
    ----------
    n, m : int
        The numbers of message nodes and of constraint nodes.
    degree : int
        The edges at each message node.
    weights : {"gaussian", "signs", "ones"}
        From N(0, 1), +-1, or all 1.
    seed : int or Generator, optional
        Fixes the draw.

    Returns
    -------
    Graph
    """
    import scipy.sparse

    whole("degree", degree, 1, whole("m", m, 1))
    one_of("weights", weights, ("gaussian", "signs", "ones"))
    require_room(f"{whole('n', n, 1) * degree:,} edges", 50 * n * degree, "lower n or the degree")
    rng = np.random.default_rng(seed)
    # One shuffle of the constraints after another; only a node across a seam can get one twice.
    ends = np.concatenate([rng.permutation(m).astype(np.int32) for _ in range(-(-n * degree // m))])
    for seam in range(m, len(ends), m):
        if before := seam % degree:
            shuffle = ends[seam : seam + m]
            free = np.flatnonzero(~np.isin(shuffle, ends[seam - before : seam]))[: degree - before]
            shuffle[:] = np.concatenate([shuffle[free], np.delete(shuffle, free)])
    size = n * degree
    values = rng.standard_normal(size) if weights != "ones" else np.ones(size)
    values = np.sign(values) if weights == "signs" else values
    return Graph(
        scipy.sparse.csc_array((values, ends[:size], np.arange(0, size + 1, degree)), (m, n))
    )


def graph_messages(B: Any, count: int, seed: Any = None) -> Floats:
    """Draw messages that meet a graph's constraints.

    Parameters
    ----------
    B : anything that Graph takes
        The constraints.
    count : int
        How many.
    seed : int or Generator, optional
        Fixes the draw.

    Returns
    -------
    (count, n) array
    """
    graph = Graph.of(B)
    draws = np.random.default_rng(seed).standard_normal((whole("count", count), graph.n))
    return project(graph, draws)


def sparse_codes(
    atoms: int, sparsity: int, count: int, alphabet: Any = (-2, -1, 1, 2), seed: Any = None
) -> Floats:
    """Draw coefficients for a dictionary. `codes @ dictionary.T` are then messages.

    Parameters
    ----------
    atoms, sparsity : int
        The numbers of coefficients in a row, and of those that are not zero.
    count : int
        How many rows.
    alphabet : list of float
        The values to draw from.
    seed : int or Generator, optional
        Fixes the draw.

    Returns
    -------
    (count, atoms) array
    """
    rng = np.random.default_rng(seed)
    used = errors(atoms, sparsity, count=count, seed=rng) != 0
    return np.where(used, rng.choice(real_array("alphabet", alphabet, dims=(1,)), used.shape), 0.0)
