import numpy as np
import pandas as pd
import pytest

import assocmem as am
from assocmem.errors import NoStructureError


def graph_of(weights="signs"):
    return am.datasets.regular_graph(200, 100, 4, weights, seed=0)


def messages(B, count):
    return am.datasets.graph_messages(B, count, seed=1)


def rows_of(B):
    """As a set, with no regard to sign."""
    return {tuple(row * np.sign(row[row != 0][0]) + 0.0) for row in am.Graph(B).matrix()}


def six_digits(values):
    return np.vectorize(lambda value: float(f"{value:.6g}"))(values)


def assert_recalls(memory, stored, tolerance=1e-6):
    spread = np.abs(stored).max(axis=0)
    result = memory.recall(stored + spread * am.datasets.errors(len(spread), 3, seed=2))
    assert result.ok.all()
    assert np.all(np.abs(result.message - stored) <= tolerance * spread)


def test_the_whole_graph_comes_back_from_a_third_of_the_rank():
    graph = am.datasets.regular_graph(1000, 500, 6, "signs", seed=0)
    memory = am.learn(messages(graph, 165), fan_in=20)
    assert rows_of(memory.graph) == rows_of(graph)
    assert memory.offset is None and memory.scale is None
    assert "500 exact constraints of at most 20 entries in 165" in memory.remark
    assert "Nothing shows that these are all" in memory.remark


def test_several_tiny_weights_hide_no_constraint():
    """Each shows only in the residual of all the larger ones."""
    B = am.datasets.regular_graph(600, 300, 4, "signs", seed=0).matrix()
    for row in B[:20]:
        row[np.flatnonzero(row)[::2]] *= 1e-3, 1e-5, 1e-7, 1e-9
    memory = am.learn(messages(B, 150), fan_in=12)
    assert rows_of(1.0 * (memory.graph.matrix() != 0)) == rows_of(1.0 * (B != 0))


def test_enough_examples_show_that_the_set_is_complete():
    assert am.learn(messages(graph_of(), 110), fan_in=8).remark == ""


@pytest.mark.parametrize("count", [70, 300])
@pytest.mark.parametrize("weights", ["signs", "gaussian"])
@pytest.mark.parametrize("digits", [np.float64, np.float32, six_digits])
def test_shifted_rounded_and_in_other_units(weights, count, digits):
    graph, rng = graph_of(weights), np.random.default_rng(3)
    rows = (messages(graph, count + 5) + rng.normal(0, 3, 200)) * 10 ** rng.uniform(-4, 4, 200)
    memory = am.learn(digits(rows[:count]), fan_in=12)
    assert rows_of(1.0 * (memory.graph.matrix() != 0)) == rows_of(1.0 * (graph.matrix() != 0))
    assert_recalls(memory, rows[count:], 1e-6 if digits is np.float64 else 1e-3)


@pytest.mark.parametrize("digits", [np.float64, np.float32, six_digits])
def test_whole_weights_come_back_whole(digits):
    B = graph_of().matrix() * np.random.default_rng(0).choice([2, 3, 5], (100, 200))
    B /= np.gcd.reduce(B.astype(int), axis=1)[:, None]
    assert rows_of(am.learn(digits(messages(B, 80)), fan_in=12).graph) == rows_of(B)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_finite_differences(order):
    B = np.diff(np.eye(150), order, axis=0)
    assert rows_of(am.learn(messages(B, 15), fan_in=6).graph) == rows_of(B)


def test_flows_and_harmonic_functions_on_a_grid():
    step, bend, same = np.diff(np.eye(10), axis=0), np.diff(np.eye(10), 2, axis=0), np.eye(10)
    flows = np.vstack([np.kron(step, same), np.kron(same, step)]).T
    B = am.learn(messages(flows, 50), fan_in=8).graph.matrix()
    # One node's balance follows from the others', and a corner's two edges can swap places.
    assert len(B) == 99 == np.linalg.matrix_rank(np.vstack([B, flows]))
    assert np.abs(B).sum() == np.abs(flows).sum() - 4
    laplacian = np.kron(bend, same[1:-1]) + np.kron(same[1:-1], bend)
    graph = am.learn(messages(laplacian, 60), fan_in=8).graph
    assert graph.m == 64 and graph.edge_count <= 1.05 * 5 * 64


@pytest.mark.parametrize("count", [70, 300])
def test_copies_constants_and_labels(count):
    rows = messages(graph_of(), count + 5)
    rows = np.column_stack([rows, rows[:, :3], -2 * rows[:, 0], np.full(len(rows), 7.0)])
    table = pd.DataFrame(rows[:count]).add_prefix("x")
    memory = am.learn(table, fan_in=12)
    assert (memory.graph.m, memory.graph.edge_count) == (105, 800 + 4 * 2 + 1)
    assert memory.labels == tuple(table.columns)
    assert_recalls(memory, rows[count:])


def test_one_total_is_exact_unless_it_would_hide_other_structure():
    rng = np.random.default_rng(0)
    parts = rng.normal(size=(200, 8))
    memory = am.learn(np.column_stack([parts, parts[:, :3].sum(axis=1)]), fan_in=5)
    assert memory.graph.matrix().tolist() == [[1, 1, 1, 0, 0, 0, 0, 0, -1]]
    parts += 3 * rng.normal(size=(200, 1))
    assert am.learn(np.column_stack([parts, parts[:, :3].sum(axis=1)]), fan_in=5).is_noisy


def test_gaps_and_gross_errors_are_set_aside():
    rows = messages(graph_of(), 300)
    rows[5, 7], rows[9, 2] = 50, np.nan
    memory = am.learn(rows, fan_in=12)
    assert rows_of(memory.graph) == rows_of(graph_of())
    assert memory.suspects.tolist() == [[5, 7], [9, 2]]


def test_too_few_or_none_are_reported_with_figures():
    B = np.vstack([graph_of().matrix()[:90], np.random.default_rng(0).normal(size=(10, 200))])
    memory = am.learn(messages(B, 150), fan_in=10)
    assert memory.graph.m == 90
    assert "only 90 exact constraints of at most 10 entries in 150" in memory.remark
    assert "SVD shows 100" in memory.remark
    with pytest.raises(NoStructureError, match=r"0 exact .* at most 6 .* 150 .* SVD shows 100"):
        am.learn(messages(graph_of(), 150), fan_in=6)


@pytest.mark.parametrize(("count", "share"), [(8, None), (25, None), (14, 0.5), (40, 0.04)])
def test_nothing_is_found_by_chance(count, share):
    """Any `count` entries are dependent, and far fewer if they are mostly zero."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(count, 200)) if share is None else rng.random((count, 200)) < share
    with pytest.raises(NoStructureError, match="found 0 exact"):
        am.learn(1.0 * rows, fan_in=30)


def test_the_local_rule_finds_the_graph():
    graph = am.datasets.regular_graph(100, 50, 4, "signs", seed=0)
    memory = am.learn(messages(graph, 200), fan_in=12, method="local")
    assert memory.graph.m == 50 and memory.graph.edge_count <= 1.05 * graph.edge_count
    assert_recalls(memory, am.datasets.graph_messages(graph, 5, seed=5))


@pytest.mark.parametrize(
    "options", [{"fan_in": 1}, {"fan_in": 2.5}, {"rank": 3}, {"low_coherence": True}]
)
def test_bad_options(options):
    with pytest.raises(am.InputError, match="fan_in"):
        am.learn(np.eye(9), **{"fan_in": 4} | options)
