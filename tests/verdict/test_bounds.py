"""A bound may clear an answer only if the exact gain and distance keep their limits."""

import numpy as np
import pytest

import assocmem as am
from assocmem import datasets
from assocmem.graph.cosine import DCT
from assocmem.graph.low_rank import LowRank
from assocmem.graph.transform import Hadamard
from assocmem.verdict import bounds
from assocmem.verdict.tolerance import FINDINGS
from sims._families import local_factors, peaks

N = 256
RNG = np.random.default_rng(0)


def complement(span):
    return LowRank.complement_of(np.linalg.svd(span, full_matrices=False)[2])


def with_a_short_message(width):
    span = RNG.standard_normal((N // 3, N))
    span[0, width:] = 0
    return complement(span).matrix()


GRAPHS = {
    "random": datasets.subspace(N, 150, seed=0).constraints,
    "a message on 3 entries": with_a_short_message(3),
    "a message on 12 entries": with_a_short_message(12),
    "local factors": complement(local_factors(N, RNG, RNG.standard_normal)).matrix(),
    "peaks": complement(peaks(N, 0.6)).matrix(),
    "low rank": complement(RNG.standard_normal((7, N))),
    "polynomials": complement(np.vander(np.linspace(-1, 1, N), 5).T),
    "hadamard": Hadamard(N, RNG.permutation(N)[:200]),
    "hadamard with short messages": Hadamard(N, np.flatnonzero(np.arange(N) % 8)),
    "dct": DCT(N, RNG.permutation(N)[:200]),
    "high cosines": DCT(N, np.arange(30, N)),
}


def exact(B, support):
    """The largest gain, and the least distance of another column."""
    left, singular, right = np.linalg.svd(B[:, support], full_matrices=False)
    gain = np.linalg.norm(right.T / singular.clip(1e-30), axis=1).max()
    others = B[:, ~support] / np.linalg.norm(B[:, ~support], axis=0)
    return gain, np.linalg.norm(others - left @ (left.T @ others), axis=0).min()


@pytest.mark.parametrize("name", GRAPHS)
def test_what_is_cleared_keeps_its_limits(name, monkeypatch):
    graph, rng, count = am.Graph(GRAPHS[name]), np.random.default_rng(1), 150
    if isinstance(graph.operator, DCT | Hadamard):
        monkeypatch.setattr(bounds, "MOST_TABLE", 0)
    supports = np.zeros((count, N), bool)
    for support, size in zip(supports, np.geomspace(1, 150, count).astype(int), strict=True):
        start = rng.integers(N - size) * rng.integers(2)
        support[rng.permutation(N)[:size] if rng.integers(2) else start + np.arange(size)] = True
    findings = np.zeros(count, FINDINGS)
    findings["wrong"] = supports.sum(axis=1)
    findings["most_gain"] = rng.choice([1.1, 1.5, 3.5, 10, 1e4], count)
    findings["least_distance"] = rng.choice([1e-4, 0.3, 0.8], count)
    bound = bounds.bound_for(graph, np.ones(N, bool))
    assert bound(1.0 * supports, np.ones((count, N)), findings)
    gains, distances = np.transpose([exact(graph.matrix(), support) for support in supports])
    keeps = (gains <= findings["most_gain"]) & (distances >= findings["least_distance"])
    assert keeps[findings["is_firm"]].all() and not keeps.all()
    assert findings["is_firm"].any()


@pytest.mark.parametrize(
    "graph",
    [
        datasets.subspace(1000, 500, seed=0).graph,
        datasets.subspace(2**13, 2**12, "dct", seed=0).graph,
        datasets.subspace(2**13, 2**12, "hadamard", seed=0).graph,
        datasets.subspace(800, 760, seed=0).graph,
    ],
    ids=["table", "dct", "hadamard", "table of low rank"],
)
def test_a_tenth_of_the_entries_needs_no_measuring(graph, monkeypatch):
    monkeypatch.setattr("assocmem.verdict.exact.firmness", None)
    cues = datasets.errors(graph.n, graph.n // 10, count=3, seed=1)
    assert am.Memory(graph).recall(cues).ok.all()
