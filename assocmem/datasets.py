"""The paper's data and error models, and sparse graphs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from .errors import InputError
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
    whole("degree", degree, 1, whole("m", m, 1))
    _check_edges(n, degree, weights)
    rng = np.random.default_rng(seed)
    return _weighted(_even_ends(n, m, degree, rng), m, weights, rng)


def coupled_graph(
    n: int,
    m: int,
    degree: int = 20,
    weights: str = "signs",
    seed: Any = None,
    *,
    blocks: int = 30,
    reach: int = 5,
) -> Graph:
    """Draw a spatially coupled graph, on which BP corrects more errors than on a regular one.

    Nodes form a chain of blocks, and edges join only nearby blocks. The first constraint nodes have
    fewer edges than the rest, so recall succeeds there, and then spreads along the chain.

    Parameters
    ----------
    n, m, degree, weights, seed
        As for `regular_graph`. Blocks should have over a thousand message nodes each.
    blocks : int
        Of message nodes.
    reach : int
        How many blocks of constraint nodes a message node joins. It must divide `degree`.

    Returns
    -------
    Graph
    """
    _check_edges(n, whole("degree", degree, 1), weights)
    if degree % whole("reach", reach, 1, whole("blocks", blocks, 1, n)):
        raise InputError(f"reach must divide the degree, {degree}, got {reach}")
    # Past the last message nodes, blocks shrink with the edges that reach them.
    shares = np.append(np.full(blocks, reach), np.arange(reach - 1, 0, -1))
    each = degree // reach
    whole("m", m, each * int(shares.sum()))
    bounds = np.append(0, np.cumsum(shares)) * m // shares.sum()
    rng, block = np.random.default_rng(seed), np.arange(n) * blocks // n
    ends = np.empty((n, reach, each), np.int32)
    for place, (start, stop) in enumerate(pairwise(bounds)):
        nodes = rng.permutation(np.flatnonzero((block <= place) & (block > place - reach)))
        ends[nodes, place - block[nodes]] = start + _even_ends(len(nodes), stop - start, each, rng)
    return _weighted(ends.reshape(n, degree), m, weights, rng)


def _check_edges(n: int, degree: int, weights: str) -> None:
    one_of("weights", weights, ("gaussian", "signs", "ones"))
    require_room(f"{whole('n', n, 1) * degree:,} edges", 50 * n * degree, "lower n or the degree")


def _even_ends(n: int, m: int, degree: int, rng: np.random.Generator) -> Any:
    """(n, degree): distinct constraint nodes for each message node, all about equally often."""
    # One shuffle of the constraints after another; only a node across a seam can get one twice.
    ends = np.concatenate([rng.permutation(m).astype(np.int32) for _ in range(-(-n * degree // m))])
    for seam in range(m, len(ends), m):
        if before := seam % degree:
            shuffle = ends[seam : seam + m]
            free = np.flatnonzero(~np.isin(shuffle, ends[seam - before : seam]))[: degree - before]
            shuffle[:] = np.concatenate([shuffle[free], np.delete(shuffle, free)])
    return ends[: n * degree].reshape(n, degree)


def _weighted(ends: Any, m: int, weights: str, rng: np.random.Generator) -> Graph:
    import scipy.sparse

    values = rng.standard_normal(ends.size) if weights != "ones" else np.ones(ends.size)
    values = np.sign(values) if weights == "signs" else values
    starts = np.arange(0, ends.size + 1, ends.shape[1])
    return Graph(scipy.sparse.csc_array((values, ends.ravel(), starts), (m, len(ends))))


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
