"""Families of memories on which to try the verdict. Most have structure that random ones lack."""

from collections.abc import Callable
from typing import NamedTuple

import networkx as nx
import numpy as np
import scipy.sparse as sp
from scipy.interpolate import BSpline
from scipy.linalg import null_space

import assocmem as am
from assocmem import datasets


class Family(NamedTuple):
    memory: am.Memory
    messages: Callable[[int], np.ndarray]
    units: np.ndarray | float = 1.0  # of each entry, and so of its errors
    rounded: Callable[[np.ndarray], np.ndarray] = np.asarray  # what saving does to a cue
    accuracy: float = 1e-5  # an answer within this many units is right


def given(B, rng) -> Family:
    memory = am.Memory(B)
    return Family(memory, lambda count: datasets.graph_messages(memory.graph, count, rng))


def learned(span, rng, units=1.0, rounded=np.asarray, accuracy=1e-5) -> Family:
    span = span / np.sqrt(np.mean(np.sum(span**2, axis=0)))

    def messages(count):
        return rng.standard_normal((count, len(span))) @ span * units

    memory = am.learn(rounded(messages(3 * len(span) + 20)))
    return Family(memory, messages, units, rounded, accuracy)


def peaks(n, width):
    axis, centres = np.linspace(0, 1, n), np.linspace(0, 1, n // 5)
    return np.exp(-0.5 * ((axis - centres[:, None]) / (width * 5 / n)) ** 2)


def splines(n, degree, spacing=4):
    knots = np.arange(-degree, n // spacing + degree + 2.0) * spacing
    return BSpline.design_matrix(np.arange(n, dtype=float), knots, degree).toarray().T


def local_factors(n, rng, values):
    span = rng.standard_normal((n // 2, n))
    for row, width in zip(span[: max(1, n // 24)], np.resize([3, 7, 5, 10, 4, 9], n), strict=False):
        row[:] = 0
        row[rng.integers(n - width + 1) + np.arange(width)] = values(width)
    return span


def blocks(n, rng):
    block = np.repeat(np.arange(n), rng.integers(3, 12, n))[:n]
    return 1.0 * (block == np.unique(block)[:, None])


def duplicated(n, rng):
    B = rng.standard_normal((n // 2, n))
    B[:, : n // 8] = B[:, -(n // 8) :] * rng.choice([-1, 1, 2], n // 8)
    return B


def badly_scaled(n, rng) -> Family:
    plain, units = given(rng.standard_normal((n // 2, n)), rng), 10 ** rng.uniform(-6, 6, n)
    memory = am.Memory(plain.memory.graph.matrix() / units)
    return Family(memory, lambda count: plain.messages(count) * units, units)


def flows(network):
    """A flow on each edge, conserved at each vertex."""
    return nx.incidence_matrix(network, oriented=True)


def power_grid(n, rng):
    """Meters on every line and every bus of a grid, in the DC model."""
    buses = max(4, 2 * n // 5)
    grid = nx.connected_watts_strogatz_graph(buses, 2, 0.3, seed=int(rng.integers(1e9)))
    while grid.number_of_edges() < n - buses:
        grid.add_edge(*rng.choice(buses, 2, replace=False).tolist())
    incidence = flows(grid).toarray()
    lines = incidence * rng.choice([1.0, 2.0, 5.0], incidence.shape[1])
    return null_space(np.hstack([lines, lines @ incidence.T])).T


def differences(n, order):
    return sp.csr_array(np.diff(np.eye(n), order, axis=0))


def laplacian(n):
    """Harmonic functions on a square grid."""
    side = round(n**0.5)
    second, inner = differences(side, 2), sp.eye_array(side, format="csr")[1:-1]
    return sp.kron(second, inner) + sp.kron(inner, second)


def sums_of_table(n):
    side = round(n**0.5)
    ones, eye = np.ones((1, side)), np.eye(side)
    return np.vstack([np.kron(eye, ones), np.kron(ones, eye)])


def band(n):
    angles = 2 * np.pi * np.outer(np.arange(1, max(2, n // 7)), np.arange(n)) / n
    return np.vstack([np.sin(angles), np.cos(angles)])


def with_digits(count):
    return np.vectorize(lambda value: float(f"{value:.{count}g}"))


def random_span(n, rng):
    return rng.standard_normal((n // 3, n))


def model(name):
    return lambda n, rng: given(datasets.subspace(n, n // 2, name, rng).graph, rng)


def regular(degree, weights):
    return lambda n, rng: given(datasets.regular_graph(n, n // 2, degree, weights, rng), rng)


def seed_of(rng):
    return int(rng.integers(1e9))


ALL, POWERS, LARGER = (8, 16, 40, 100, 300, 1000), (8, 16, 32, 64, 256, 1024), (16, 40, 100, 300)
# Each family: its sizes, and a function of the size and a Generator.
FAMILIES = {
    "random subspace": (ALL, model("gaussian")),
    "Hadamard rows": (POWERS, model("hadamard")),
    "DCT rows": (POWERS, model("dct")),
    "sparse, Gaussian weights": (ALL, regular(3, "gaussian")),
    "sparse, signs": (ALL, regular(4, "signs")),
    "sparse, ones": (ALL, regular(3, "ones")),
    "dense, zeros and ones": (ALL, lambda n, r: given(r.random((n // 4 + 2, n)) < 0.5, r)),
    "narrow peaks": (LARGER, lambda n, r: learned(peaks(n, 0.4), r)),
    "wide peaks": ((*LARGER, 1000), lambda n, r: learned(peaks(n, 0.8), r)),
    "linear splines": (LARGER, lambda n, r: learned(splines(n, 1), r)),
    "quadratic splines": (LARGER[1:], lambda n, r: learned(splines(n, 2, 3), r)),
    "cubic splines": (LARGER[1:], lambda n, r: learned(splines(n, 3), r)),
    "polynomials": (
        ALL,
        lambda n, r: learned(
            np.polynomial.chebyshev.chebvander(np.linspace(-1, 1, n), min(n // 4, 12)).T, r
        ),
    ),
    "band-limited": (LARGER, lambda n, r: learned(band(n), r)),
    "flat local factors": (ALL[1:], lambda n, r: learned(local_factors(n, r, np.ones), r)),
    "random local factors": (
        LARGER,
        lambda n, r: learned(local_factors(n, r, r.standard_normal), r),
    ),
    "binary patterns": (ALL, lambda n, r: learned(r.choice([-1.0, 1.0], (n // 4, n)), r)),
    "sparse binary patterns": (
        LARGER,
        lambda n, r: learned(1.0 * (r.random((n // 4, n)) < 6 / n), r),
    ),
    "blocks": (ALL[1:], lambda n, r: learned(blocks(n, r), r)),
    "flows on a network": (
        ALL[1:],
        lambda n, r: given(flows(nx.random_regular_graph(3, n // 3 * 2, seed_of(r))), r),
    ),
    "flows on a lattice": (
        LARGER,
        lambda n, r: given(flows(nx.grid_2d_graph(*[round((n / 2) ** 0.5) + 1] * 2)), r),
    ),
    "power grid": (ALL[1:], lambda n, r: given(power_grid(n, r), r)),
    "second differences": (ALL[:5], lambda n, r: given(differences(n, 2), r)),
    "Laplacian": (LARGER, lambda n, r: given(laplacian(n), r)),
    "row and column sums": (LARGER, lambda n, r: given(sums_of_table(n), r)),
    "duplicated columns": (ALL[:5], lambda n, r: given(duplicated(n, r), r)),
    "badly scaled columns": (ALL[:5], badly_scaled),
    "entries in small units": (
        ALL[:5],
        lambda n, r: learned(random_span(n, r), r, 10.0 ** r.choice([0, 0, -5, -12], n)),
    ),
    "float32": (ALL, lambda n, r: learned(random_span(n, r), r, 1.0, np.float32, 1e-3)),
    "five decimals": (
        ALL[:5],
        lambda n, r: learned(random_span(n, r), r, 1.0, lambda x: x.round(5), 1e-2),
    ),
    "peaks to six digits": (
        LARGER,
        lambda n, r: learned(peaks(n, 0.6), r, 1.0, with_digits(6), 1e-2),
    ),
}
