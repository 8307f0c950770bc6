"""One test that every operator passes, against a matrix that is made another way."""

import pickle

import numpy as np
import pylops
import pytest
import scipy.fft
import scipy.linalg
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import assocmem as am
from assocmem.graph.cosine import DCT
from assocmem.graph.low_rank import LowRank
from assocmem.graph.transform import Hadamard
from assocmem.threads import at_most

RNG = np.random.default_rng(0)
ROWS = RNG.permutation(128)[:70]
AXES = np.linalg.qr(RNG.standard_normal((301, 7)))[0].T
FACTOR = 0.05 * RNG.standard_normal((5, 290))
TABLE = RNG.standard_normal((40, 75))
EDGES = sp.random_array((50, 90), density=0.1, rng=RNG)
COSINES = scipy.fft.dct(np.eye(128), norm="ortho", axis=0)
REFLECTION = LowRank.complement_of(AXES)
CASES = {
    "dense": (TABLE, TABLE),
    "sparse": (EDGES, EDGES.toarray()),
    "reflection": (REFLECTION, (np.eye(301) - REFLECTION.factor.T @ REFLECTION.factor)[:294]),
    "low rank": (LowRank(FACTOR, 290), np.eye(290) - FACTOR.T @ FACTOR),
    "hadamard": (Hadamard(128, ROWS), scipy.linalg.hadamard(128)[ROWS] / np.sqrt(128)),
    "dct": (DCT(128, np.append(ROWS[ROWS > 0], 0)), COSINES[np.append(ROWS[ROWS > 0], 0)]),
    "scipy": (aslinearoperator(TABLE), TABLE),
    "pylops": (pylops.Restriction(128, ROWS) @ pylops.signalprocessing.DCT(128), COSINES[ROWS]),
}
each_operator = pytest.mark.parametrize(("given", "B"), CASES.values(), ids=CASES)


@each_operator
def test_the_interface(given, B, tmp_path):
    graph, (m, n) = am.Graph(given), B.shape
    operator, some = graph.operator, np.array([n - 1, 3, 17])
    x, z = RNG.standard_normal((3, n)), RNG.standard_normal((3, m))
    kept = x.copy(), z.copy()
    there, back = np.empty((3, m)), np.empty((3, n))
    operator.write(x, there, adjoint=False), operator.write(z, back, adjoint=True)
    for found, expected in (
        (there, x @ B.T),
        (back, z @ B),
        (operator.forward(x), x @ B.T),
        (operator.adjoint(z), z @ B),
        (operator.columns(some), B[:, some]),
        (operator.rows(some[1:]), B[some[1:]]),
        (operator.block(some[1:], some), B[some[1:]][:, some]),
        (operator.overlaps(some), B[:, some].T @ B[:, some]),
        (operator.normal(some)(x[:, :3]), x[:, :3] @ B[:, some].T @ B[:, some]),
        (operator.scaled(z[0], x[0]).matrix(), z[0, :, None] * B * x[0]),
        (operator.pattern().forward(x), x @ (B != 0).T),
        (graph.matrix(), B),
        (graph.to_scipy().toarray(), B),
        (graph.column_norms, np.linalg.norm(B, axis=0)),
        (graph.row_norms, np.linalg.norm(B, axis=1)),
        (graph.message_degrees, np.count_nonzero(B, axis=0)),
        (graph.lipschitz, np.linalg.norm(B, 2) ** 2),
        (am.Graph(graph.to_networkx()).matrix(), B),
    ):
        assert np.allclose(found, expected, atol=1e-12)
    assert np.array_equal(x, kept[0]) and np.array_equal(z, kept[1])
    assert graph.is_orthonormal == np.allclose(B @ B.T, np.eye(m))
    am.Memory(graph).save(tmp_path / "m.npz")
    assert am.load(tmp_path / "m.npz").graph == graph == pickle.loads(pickle.dumps(graph))


@each_operator
@pytest.mark.parametrize("cues", [1, 8])
def test_every_protocol_runs_as_on_the_matrix(given, B, cues):
    graph, errors = am.Graph(given), am.datasets.errors(B.shape[1], 4, count=cues, seed=0)
    protocols = [am.IST(), am.Bregman(), am.FISTA(), am.Gated(), am.Spiking()]
    for protocol in protocols + [am.VAMP(), am.MixtureVAMP()] * graph.is_orthonormal:
        run, plain = (am.simulate(weights, errors, protocol, 12) for weights in (graph, B))
        assert np.allclose(run.estimate, plain.estimate, atol=1e-9), protocol
        assert am.check(run.trace).ok, protocol


@each_operator
def test_hardware_and_pictures_take_it(given, B, tmp_path):
    cue, faults = am.datasets.errors(B.shape[1], 3, seed=0), am.Hardware(drop=0.2, weight_bits=9)
    run, plain = (am.simulate(weights, cue, rounds=9, hardware=faults) for weights in (given, B))
    assert np.allclose(run.estimate, plain.estimate) and run.estimate.any()
    am.animate(run.trace, tmp_path / "run.html")
    assert "message nodes" in (tmp_path / "run.html").read_text()


def test_a_reflection_has_the_axes_as_its_messages():
    assert np.abs(REFLECTION.forward(AXES)).max() < 1e-14
    axes = REFLECTION.null_space()
    assert np.allclose(axes @ axes.T, AXES.T @ AXES) and LowRank(FACTOR, 290).null_space() is None


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({}, "must have an adjoint"),
        ({"rmatvec": lambda z: 2 * z @ TABLE}, "its own adjoint"),
        ({"rmatvec": lambda z: np.float32(z @ TABLE)}, "float64"),
        ({"rmatvec": lambda z: 1j * z @ TABLE}, "must be real"),
    ],
)
def test_a_faulty_operator_is_refused(options, complaint):
    with pytest.raises(am.InputError, match=complaint):
        am.Memory(LinearOperator(TABLE.shape, TABLE.__matmul__, dtype=float, **options))


@each_operator
def test_an_overlap_energy_is_a_close_bound(given, B):
    nodes = RNG.permutation(B.shape[1])[:12]
    if (bound := am.Graph(given).operator.overlap_energy(nodes)) is None:
        assert not isinstance(given, DCT | Hadamard)
        return
    exact, bound = (np.delete(v, nodes) for v in (np.sum((B.T @ B[:, nodes]) ** 2, axis=1), bound))
    assert np.all(bound >= exact) and bound.sum() < 2.5 * exact.sum()


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("n", "step"), [(2**17, 1), (2**17 + 2, 1), (2**17, 2), (135_135, 1), (131_101, 1)], ids=str
)
def test_a_long_cosine_transform_is_scipys(n, step, threads):
    rows, nodes = step * RNG.permutation(n // step)[: n // 3], RNG.permutation(n)[:40_000]
    operator = DCT(n, rows)
    x, z = RNG.standard_normal((2, n)), RNG.standard_normal((2, n // 3))
    spectrum, spread = np.zeros((2, 2, n))
    spectrum[:, rows], spread[:, nodes] = z, x[:, nodes]
    with at_most(threads):
        assert np.allclose(operator.forward(x), scipy.fft.dct(x, norm="ortho")[:, rows])
        assert np.allclose(operator.adjoint(z), scipy.fft.idct(spectrum, norm="ortho"))
        expected = operator.adjoint(operator.forward(spread))[:, nodes]
        assert np.allclose(operator.normal(nodes)(x[:, nodes]), expected)
        assert np.allclose(operator.normal(nodes)(np.float32(x[:, nodes])), expected, atol=1e-5)
