import pickle

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import assocmem as am

matrices = arrays(
    float,
    array_shapes(min_dims=2, max_dims=2, max_side=9),
    elements=st.integers(-900, 900).map(lambda value: value / 7),
    fill=st.just(0.0),
)


@given(matrices)
def test_every_storage_gives_the_same_graph(B):
    graph = am.Graph(B)
    for same in (
        sp.csr_array(B),
        sp.coo_matrix(B),
        sp.lil_array(B),
        B.tolist(),
        graph.to_networkx(),
    ):
        assert am.Graph(same) == graph
        assert am.Graph(same).is_sparse == graph.is_sparse
    assert np.array_equal(graph.matrix(), B)
    assert graph.edge_count == np.count_nonzero(B)
    assert pickle.loads(pickle.dumps(graph)) == graph
    assert am.Graph(B + 1) != graph


def test_labels_and_their_order_survive_networkx_and_a_file(tmp_path):
    network = nx.Graph()
    network.add_nodes_from(["z", ("a", 1), 7], bipartite=0)
    network.add_nodes_from(["q", "b"], bipartite=1)
    network.add_weighted_edges_from([("b", 7, 2.5), ("z", "q", -1)])
    graph = am.Graph.from_networkx(network)
    assert graph.matrix().tolist() == [[-1, 0, 0], [0, 0, 2.5]]
    am.Memory(graph).save(tmp_path / "m.npz")
    assert nx.utils.graphs_equal(am.load(tmp_path / "m.npz").graph.to_networkx(), network)
    assert list(graph.to_networkx()) == list(network)


def test_labels_shared_by_both_layers_survive():
    graph = am.Graph(np.eye(2), message_labels=[0, 1], constraint_labels=[1, 0])
    again = am.Graph.from_networkx(graph.to_networkx())
    assert (again.message_labels, again.constraint_labels) == ((0, 1), (1, 0))


def test_a_graph_neither_shares_nor_changes_its_source():
    source = sp.csc_array(([1.0, 2.0, 0.0], [5, 5, 1], [0, 3, 3]), shape=(9, 2))
    graph = am.Graph(source)
    assert source.data.tolist() == [1, 2, 0]
    source.data[:] = 9
    assert graph.edge_count == 1 and graph.matrix()[5, 0] == 3
    with pytest.raises(ValueError, match="read-only"):
        graph.edges.weight[0] = 1


@pytest.mark.parametrize("shape", [(30, 50), (700, 900)])
def test_lipschitz_is_safe_and_close(shape):
    B = np.random.default_rng(0).standard_normal(shape)
    assert 1 - 1e-12 <= am.Graph(B).lipschitz / np.linalg.norm(B, 2) ** 2 <= 1.011


def test_bad_graphs_are_refused():
    broken = sp.csr_array(np.eye(8))
    broken.indices[3] = 99
    with pytest.raises(am.InputError, match="not a valid sparse matrix"):
        am.Graph(broken)
    with pytest.raises(am.InputError, match="bipartite=0"):
        am.Graph.from_networkx(nx.path_graph(3))
    inside = nx.complete_bipartite_graph(2, 2)
    inside.add_edge(0, 1)
    with pytest.raises(am.InputError, match="between 0 and 1"):
        am.Graph.from_networkx(inside)
    with pytest.raises(am.InputError, match=r"4 TB.*to_scipy"):
        am.Graph(sp.eye_array(500_000, 10**6)).matrix()
