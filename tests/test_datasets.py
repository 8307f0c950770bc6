import numpy as np
import pytest

import assocmem as am
from assocmem import datasets


@pytest.mark.parametrize("model", ["gaussian", "bernoulli", "hadamard", "dct"])
def test_messages_fill_the_subspace_of_their_constraints(model):
    subspace = datasets.subspace(64, 24, model, seed=0)
    messages, B = subspace.messages(100, seed=1), subspace.constraints
    assert np.abs(messages @ B.T).max() < 1e-12
    assert np.allclose(B @ B.T, np.eye(24))
    assert np.linalg.matrix_rank(messages) == 40


def test_errors_are_nested_and_bursts_are_adjacent():
    few, many = (datasets.errors(50, k, count=20, seed=0) for k in (5, 9))
    assert set(np.count_nonzero(few, axis=1)) == {5}
    assert np.array_equal(many[few != 0], few[few != 0])
    assert set(np.unique(many)) == {0, *datasets.DISCRETE_ERRORS}
    for burst in datasets.errors(50, 7, count=30, burst=True, seed=0):
        assert np.diff(np.flatnonzero(burst)).tolist() == [1] * 6


@pytest.mark.parametrize(("n", "m", "degree"), [(40, 7, 5), (101, 50, 3), (4000, 2001, 6)])
def test_regular_graphs_and_their_messages(n, m, degree):
    graph = datasets.regular_graph(n, m, degree, "ones", seed=0)
    assert set(graph.message_degrees) == {degree} and set(graph.edges.weight) == {1}
    assert np.ptp(graph.constraint_degrees) <= 1
    message = datasets.graph_messages(graph, 1, seed=0)[0]
    assert np.abs(graph.weights @ message).max() < 1e-12 < 0.3 < message.std()


@pytest.mark.parametrize(("n", "m", "blocks", "reach"), [(101, 70, 4, 3), (3000, 1500, 10, 2)])
def test_a_coupled_graph_joins_only_nearby_blocks(n, m, blocks, reach):
    graph = datasets.coupled_graph(n, m, 6, "ones", seed=0, blocks=blocks, reach=reach)
    assert set(graph.message_degrees) == {6} and set(graph.edges.weight) == {1}
    constraints, messages = graph.to_scipy().nonzero()
    assert np.abs(constraints / m - messages / n).max() < reach / blocks
    assert graph.constraint_degrees[0] < 0.6 * np.median(graph.constraint_degrees)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [({"degree": 7}, "must divide"), ({"m": 300}, "m must be at least"), ({"blocks": 3}, "reach")],
)
def test_an_impossible_coupled_graph_is_refused(options, complaint):
    with pytest.raises(am.InputError, match=complaint):
        datasets.coupled_graph(**{"n": 2000, "m": 1000} | options)
