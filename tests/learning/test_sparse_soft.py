import pickle

import numpy as np
import pytest
from sklearn.datasets import load_digits

import assocmem as am
from assocmem.graph.sparse_whitening import SparseWhitening
from assocmem.graph.whitening import DenseWhitening

ROWS = np.random.default_rng(0).permutation(load_digits().data)
EXAMPLES, STORED = ROWS[200:], ROWS[:200]
SPIKED = STORED + 40 * am.datasets.errors(64, 3, count=200, seed=1)
GAPPED = np.where(np.random.default_rng(2).random(STORED.shape) < 0.2, np.nan, STORED)


@pytest.fixture(scope="module")
def memory():
    return am.learn(EXAMPLES, fan_in=8)


def error(result):
    return np.median(np.linalg.norm(result.message - STORED, axis=1))


def test_repair_is_nearly_as_good_as_on_the_dense_graph(memory):
    dense = am.learn(EXAMPLES)
    assert memory.graph.is_sparse and memory.graph.constraint_degrees.max() == 8
    for cues in (SPIKED, GAPPED):
        result = memory.recall(cues)
        assert result.ok.mean() > 0.9
        assert error(result) < 1.3 * error(dense.recall(cues))


def test_std_p_value_and_verdict_are_calibrated(memory):
    filled = memory.recall(GAPPED)
    assert np.mean((np.abs(filled.message - STORED) <= 2 * filled.std)[np.isnan(GAPPED)]) > 0.9
    assert 0.1 < np.mean(memory.recall(STORED).p_value < 0.2) < 0.3
    assert memory.recall(np.random.default_rng(3).permuted(STORED, axis=0)).ok.mean() < 0.2


def test_no_entry_becomes_a_hub():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, 1)) + rng.normal(size=(400, 120)) * np.geomspace(0.02, 2, 120)
    assert am.learn(rows, fan_in=3).graph.message_degrees.max() == 9


def test_it_is_saved_and_pickled_whole(memory, tmp_path):
    memory.save(tmp_path / "memory.npz")
    memory.sample(1, np.random.default_rng(0))
    expected = memory.recall(SPIKED[:20])
    for copy in (am.load(tmp_path / "memory.npz"), pickle.loads(pickle.dumps(memory))):
        result = copy.recall(SPIKED[:20])
        assert copy.graph == memory.graph and copy.orthonormal().rank == memory.rank
        for name in ("message", "std", "p_value", "ok"):
            np.testing.assert_array_equal(getattr(result, name), getattr(expected, name))


def test_the_local_rule_refuses_noisy_examples():
    with pytest.raises(am.InputError, match="exact constraints only"):
        am.learn(EXAMPLES[:300], fan_in=8, method="local")


@pytest.mark.parametrize("kind", ["dense", "sparse"])
def test_a_whitening_agrees_with_its_matrix(kind):
    import scipy.sparse

    rng, n = np.random.default_rng(0), 30
    if kind == "dense":
        axes = np.linalg.qr(rng.normal(size=(n, 3)))[0].T
        whitening = DenseWhitening.of(axes, np.array([50.0, 20, 5]))
    else:
        B = np.eye(n) + np.tril(rng.normal(size=(n, n)) * (rng.random((n, n)) < 0.15), -1)
        order = rng.permutation(n)
        whitening = SparseWhitening(scipy.sparse.csr_array(B[order][:, order]))
    inner, own = whitening.graph().matrix(), np.arange(n + 3) % 11 != 4
    whitening, B = whitening.padded(own), np.eye(n + 3)
    B[np.ix_(own, own)] = inner
    precision, rows, nodes = B.T @ B, rng.normal(size=(2, n + 3)), np.arange(2, 20, 2)
    covariance = np.linalg.inv(precision[np.ix_(nodes, nodes)])
    variances, times = whitening.given_the_rest(nodes)
    leading = np.linalg.eigh(precision)[1][:, 0]
    for found, expected in (
        (whitening.graph().matrix(), B),
        (whitening.norms**2, precision.diagonal()),
        (whitening.precision(rows), rows @ precision),
        (whitening.colour(rows) @ B.T, rows),
        (whitening.overlaps(nodes, nodes + 1), precision[np.ix_(nodes, nodes + 1)]),
        (variances, covariance.diagonal()),
        (times(np.eye(len(nodes))), covariance),
        (abs(whitening.axes(2)[0] @ leading), 1),
    ):
        np.testing.assert_allclose(found, expected, atol=1e-8)
    assert not whitening.joined[~own].any()
