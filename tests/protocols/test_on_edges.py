from dataclasses import replace

import numpy as np
import pytest

import assocmem as am
from assocmem import datasets
from assocmem.viz.story import Story

GRAPH = datasets.regular_graph(1000, 500, 6, "signs", seed=3)
MEMORY, MESSAGES = am.Memory(GRAPH), datasets.graph_messages(GRAPH, 30, seed=1)


def recalled(k, model="discrete", **options):
    result = MEMORY.recall(MESSAGES + datasets.errors(1000, k, model, count=30, seed=k), **options)
    assert np.abs(result.message - MESSAGES)[result.ok].max(initial=0) < 1e-6
    return result


@pytest.mark.parametrize(("k", "model"), [(240, "discrete"), (285, "gaussian"), (220, "mixed")])
def test_bp_goes_past_the_l1_limit(k, model):
    assert recalled(k, model, protocol=am.BP()).ok.mean() >= 0.5


@pytest.mark.parametrize(
    ("protocol", "few", "many"), [(am.Expander(), 35, 120), (am.Vote(), 15, 80)]
)
def test_the_classics_correct_few_errors(protocol, few, many):
    assert recalled(few, protocol=protocol).ok.mean() > 0.85
    assert not recalled(many, protocol=protocol).ok.any()


def test_the_default_stays_on_the_edges_with_missing_entries_too():
    cues = MESSAGES + datasets.errors(1000, 140, count=30, seed=0)
    cues[:, :100] = np.nan
    result = MEMORY.recall(cues)
    assert result.ok.all() and np.abs(result.message - MESSAGES).max() < 1e-6
    assert set(result.protocol) == {"BP"} and all(s.graph.is_sparse for s in result.stages)


def test_an_alphabet_helps_bp():
    flips = 1.0 * (datasets.errors(1000, 330, count=5, seed=0) != 0)
    assert (
        np.abs(am.simulate(MEMORY, flips, am.BP(alphabet=[1]), 100).estimate - flips).max() < 1e-6
    )
    assert np.abs(am.simulate(MEMORY, flips, am.BP(), 100).estimate - flips).max(axis=1).min() > 0.5


@pytest.mark.parametrize("faults", [{"drop": 0.3}, {"delay": 2}, {"update": 0.5}], ids=str)
def test_bp_survives_faults(faults):
    run = am.simulate(
        MEMORY,
        datasets.errors(1000, 60, seed=0),
        am.BP(),
        400,
        hardware=am.Hardware(**faults),
        record=False,
    )
    assert np.abs(run.message).max() < 1e-6


@pytest.mark.parametrize(
    "protocol", [am.BP(spread=4, noise=1e-9), am.Expander(tolerance=1e-9), am.Vote(tolerance=1e-9)]
)
def test_with_their_constants_they_need_nothing_global(protocol):
    report = am.audit(protocol, GRAPH)
    assert (report.local, report.global_needs) == (True, ())


def test_the_audit_catches_a_pool_under_this_contract_too():
    class Pooled(am.Vote):
        @staticmethod
        def message(state, edges, own, shared, t):
            edges.guess[:] = 0.0
            return (shared.level,), (state.estimate / 1000 + edges.vote.sum(),)

        @staticmethod
        def pool_messages(shared, total, t):
            return (total[0],)

        def setup(self, problem):
            return replace(super().setup(problem), broadcast={"level": 0.0})

    assert not am.audit(Pooled(tolerance=1e-9), GRAPH).local
    assert "spread: taken from the whole cue" in am.audit(am.BP(), GRAPH).global_needs


def test_sweeps_and_pictures_take_them(tmp_path):
    options = {"n": 200, "model": "sparse", "weights": "signs", "k": [2, 70], "trials": 6}
    assert am.sweep(protocol=["bp", "expander"], **options)["failures"].tolist() == [0, 6, 0, 6]
    small = datasets.regular_graph(24, 14, 3, "signs", seed=0)
    run = am.simulate(small, datasets.errors(24, 2, seed=0), am.BP(), 8)
    story = Story(run)
    expected = small.to_scipy()
    expected.data = run.trace["mean"][5].copy()
    assert np.array_equal(story.carried(1, 5), expected.toarray())
    for name in ("bp.gif", "bp.html"):
        am.animate(run.trace, tmp_path / name, frames=5)
        assert (tmp_path / name).stat().st_size > 5000


@pytest.mark.parametrize(("lost", "size"), [("last", 1), ("zero", 4)])
def test_bp_meets_the_neural_constraints_all_at_once(lost, size):
    memory = am.learn(datasets.graph_messages(GRAPH, 300, seed=5), fan_in=12)
    hardware = am.Hardware(weight_bits=2, message_bits=8, drop=0.3, dead_constraints=0.1, lost=lost)
    messages, protocol = size * MESSAGES[:10], am.BP(alphabet=datasets.DISCRETE_ERRORS)
    cues = messages + datasets.errors(1000, 150, count=10, seed=6)
    result = memory.recall(cues, protocol=protocol, hardware=hardware, threads=1)
    assert result.ok.sum() >= 8 and np.abs(result.message - messages)[result.ok].max() < 1e-9
    simulator = am.Simulator(memory, cues[0], protocol, hardware=hardware, threads=1).run(5)
    sent = [simulator.message_node(j).sent for j in range(3)]
    sent += [simulator.constraint_node(i).sent for i in range(3)]
    levels = np.concatenate([values for node in sent for values in node.values()]) * 128 / 16
    assert np.all(levels % 1 == 0) and np.abs(levels).max() < 128


@pytest.mark.parametrize(
    ("faults", "within"),
    [
        ({"message_bits": 8}, 0.25),
        ({"message_bits": 16, "state_bits": 12}, 0.03),
        ({"edge_noise": 0.01, "dead_constraints": 0.1}, 0.1),
        ({"drop": 0.6, "lost": "zero"}, 1e-6),
    ],
    ids=str,
)
def test_bp_needs_no_alphabet_on_imperfect_edges(faults, within):
    cue = MESSAGES[0] + datasets.errors(1000, 100, "gaussian", seed=0)
    cue[:20] = np.nan
    # The cue's last bits, which vary with BLAS, pick the noise. Each copy gets its own.
    run = am.simulate(MEMORY, [cue] * 9, am.BP(), hardware=am.Hardware(**faults), record=False)
    assert np.median(np.abs(run.message - MESSAGES[0]).max(axis=1)) < within


@pytest.mark.parametrize("bits", [8, None])
def test_bp_forgets_a_node_that_dies(bits):
    first, second = datasets.errors(1000, 100, count=2, seed=0)
    protocol = am.BP(alphabet=datasets.DISCRETE_ERRORS)
    hardware = am.Hardware(message_bits=bits, drop=0.2, lost="zero")
    simulator = am.Simulator(
        MEMORY, first, protocol, hardware=hardware, record=False, threads=1
    ).run(40)
    assert np.array_equal(simulator.kill(constraints=0.1).present(second).run(150).estimate, second)


def test_coupling_takes_default_recall_past_the_limit_of_a_regular_graph():
    n, m = 8000, 4000
    error = am.datasets.errors(n, int(0.68 * m), "gaussian", seed=1)
    coupled = am.datasets.coupled_graph(n, m, 12, seed=0, blocks=12, reach=3)
    result = am.Memory(coupled).recall(am.datasets.graph_messages(coupled, 1, seed=2) + error)
    assert result.ok and result.protocol == "BP" and np.abs(result.error - error).max() < 1e-7
    regular = am.datasets.regular_graph(n, m, 6, "signs", seed=0)
    assert not am.Memory(regular).recall(error, protocol=am.BP(), rounds=600).ok
