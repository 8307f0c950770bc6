"""The second kernel contract, and what both contracts gained with it."""

import copy
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import assocmem as am

CLASSICS = [am.BP(), am.BP(alphabet=[-2, 1, 3]), am.Expander(), am.Vote()]


class Counter(am.EdgeProtocol):
    """Each edge carries the round times its weight, and keeps a total of what arrived."""

    to_messages, to_constraints = ("down",), ("up", "minus_up")
    constraint_edge_state, message_edge_state = ("heard_up",), ("heard_down",)

    @staticmethod
    def constraint(state, edges, own, shared, t):
        for k in range(len(edges.weight)):
            edges.down[k], edges.heard_up[k] = t * edges.weight[k], edges.up[k]
        return (edges.up.sum() + edges.minus_up.sum(),), ()

    @staticmethod
    def message(state, edges, own, shared, t):
        edges.heard_down[:] = edges.down
        edges.up[:] = t * edges.weight
        edges.minus_up[:] = -edges.up
        return (state.estimate + 1,), ()


B = am.datasets.regular_graph(300, 100, 4, seed=0)
WEIGHTS = B.to_scipy().data


def listen(rounds, **faults):
    return am.simulate(B, np.ones(300), Counter(), rounds, hardware=am.Hardware(**faults))


@pytest.mark.filterwarnings("ignore::assocmem.DivergenceWarning")  # from an r of zero
@given(
    m=st.integers(1, 20),
    n=st.integers(1, 40),
    share=st.sampled_from([0.05, 0.2, 1]),
    cues=st.integers(1, 3),
    protocol=st.sampled_from(CLASSICS),
    seed=st.integers(0, 999),
)
def test_any_graph_agrees_with_the_matrix_form(m, n, share, cues, protocol, seed):
    rng = np.random.default_rng(seed)
    weights = rng.choice([-1.0, 1, 2], (m, n)) * (rng.random((m, n)) < share)
    weights[0, 0] = 1
    values = rng.choice([0, 0, 0, 0, 1, -2, np.nan], (cues, n))
    assert am.check(am.simulate(weights, values, protocol, rounds=8).trace).ok


def test_a_trace_of_edges_is_saved_checked_and_can_fail(sparse, tmp_path):
    am.simulate(sparse.memory, sparse.cues, am.BP(), 9).trace.save(tmp_path / "t.npz")
    trace = am.load(tmp_path / "t.npz")
    assert trace["precision"].shape == (10, 4, 1500) and am.check(trace).ok
    altered = trace["mean"].copy()
    altered[5, 2, 77] += 1e-6
    first = am.check(replace(trace, states={**trace.states, "mean": altered})).first
    assert (first.round, first.step, first.node, first.cue) == (5, "mean", 77, 2)


def test_threads_batches_subsets_and_copies_change_nothing():
    graph = am.datasets.regular_graph(3000, 1500, 6, seed=0)
    cues = am.datasets.errors(3000, 300, count=7, seed=1)
    batch = am.simulate(graph, cues, am.BP(), 6, threads=2)
    alone = am.Simulator(graph, cues[3], am.BP(), threads=3, record=am.Record(messages=[2, 9])).run(
        2
    )
    alone = copy.deepcopy(alone).run(4)
    assert np.array_equal(alone.estimate, batch.estimate[3])
    assert alone.trace.edges.tolist() == [*range(12, 18), *range(54, 60)]
    assert np.array_equal(alone.trace["value"], batch.trace["value"][:, 3, alone.trace.edges])


def test_edges_carry_their_own_messages_and_are_counted():
    simulator = am.Simulator(B, np.ones(300), Counter()).run(5)
    assert np.array_equal(simulator["heard_down"], 5 * WEIGHTS)
    assert np.array_equal(simulator["heard_up"], 4 * WEIGHTS)
    node = simulator.constraint_node(7)
    assert np.array_equal(node.sent["down"], 5 * node.weights) and len(node.weights) == 12
    assert np.array_equal(node.incoming["minus_up"], -5 * node.weights)
    costs = simulator.result().costs
    assert (costs.messages, costs.operations) == (300 + 5 * 3 * 1200, 1200 + 5 * 3 * 1200)


@pytest.mark.parametrize("hardware", [None, am.Hardware(dead=1e-9)])
def test_three_numbers_on_an_edge_and_a_finishing_kernel(hardware):
    class Triples(am.EdgeProtocol):
        to_messages, to_constraints = ("a", "b", "c"), ("up",)

        @staticmethod
        def constraint(state, edges, own, shared, t):
            edges.a[:], edges.b[:], edges.c[:] = edges.weight, 2 * edges.weight, t * edges.weight
            return (0.0,), ()

        @staticmethod
        def message(state, edges, own, shared, t):
            return (np.sum(edges.a * edges.b * edges.c),), ()

        @staticmethod
        def message_finish(state, own, shared, t):
            return (state.estimate + t,)

    simulator = am.Simulator(B, np.ones(300), Triples(), hardware=hardware).run(3)
    assert np.allclose(simulator.estimate, 6 * np.sum(WEIGHTS.reshape(300, 4) ** 3, axis=1) + 3)


def test_hardware_with_no_effect_is_the_ideal_run(sparse):
    ideal, faulty = (
        am.simulate(sparse.memory, sparse.cue, am.BP(noise=1e-9), 20, hardware=hardware)
        for hardware in (None, am.Hardware(dead=1e-9))
    )
    assert faulty.trace.hardware and np.allclose(ideal.estimate, faulty.estimate, atol=1e-9)
    assert ideal.costs.rounds == faulty.costs.rounds and ideal.estimate.any()


def test_delay_loss_and_noise_on_edges():
    rounds = np.arange(41)[:, None]
    late = listen(40, delay=3).trace
    assert np.array_equal(late["heard_down"], (rounds - 3).clip(0) * WEIGHTS)
    assert np.array_equal(late["heard_up"], (rounds - 4).clip(0) * WEIGHTS)
    zeroed, held = (listen(40, drop=0.3, lost=lost) for lost in ("zero", "last"))
    lost = zeroed.trace["heard_down"][1:] == 0
    assert lost.mean() == pytest.approx(0.3, abs=0.01)
    assert np.array_equal(held.trace["heard_down"][1:][lost], held.trace["heard_down"][:-1][lost])
    assert not zeroed.trace["residual"].any()  # the two numbers on an edge are lost together
    assert zeroed.costs.lost / zeroed.costs.operations == pytest.approx(0.3, abs=0.015)
    own = listen(40, edge_noise=0.1).trace["heard_down"] - rounds * WEIGHTS
    shared = listen(40, node_noise=0.1).trace["heard_up"][2:] - rounds[1:-1] * WEIGHTS
    assert own[1:].std() == pytest.approx(0.1, rel=0.03) == shared.std()
    assert np.ptp(shared.reshape(39, 300, 4), axis=2).max() < 1e-12


def test_idle_dead_and_rounded_nodes():
    trace = listen(200, update=0.25).trace
    assert trace["estimate"][-1].mean() == pytest.approx(50, abs=1.5)
    idle = np.repeat(np.diff(trace["estimate"], axis=0) == 0, 4, axis=1)
    assert np.array_equal(np.diff(trace["up"], axis=0) == 0, idle)
    assert np.sum(listen(3, dead=0.1).estimate == 0) == 30
    arrived = listen(1, message_bits=4, full_scale=2).trace["heard_down"][1]
    assert np.array_equal(arrived, np.rint(4 * WEIGHTS).clip(-7, 7) / 4)


def test_a_write_past_the_edges_or_to_what_arrives_is_caught():
    class Overruns(Counter):
        @staticmethod
        def message(state, edges, own, shared, t):
            edges.up[t] = 1.0
            return (0.0,), ()

    class Answers(Counter):
        @staticmethod
        def message(state, edges, own, shared, t):
            edges.down[0] = 1.0
            return (0.0,), ()

    with pytest.raises(am.InputError, match=r"round 4, at message node \d+: IndexError"):
        am.simulate(B, np.ones(300), Overruns(), 9)
    with pytest.raises(am.InputError, match="writes only what its own layer"):
        am.simulate(B, np.ones(300), Answers(), 9)


class Gambler(am.Protocol):
    """Keeps its entry of the cue and two random numbers, and tells the pool."""

    message_state = ("estimate", "uniform", "normal")
    message_maxima = (1,)

    @staticmethod
    def constraint(state, inbox, own, shared, t):
        return (0.0,), 0.0, ()

    @staticmethod
    def message(state, inbox, own, shared, t):
        drawn = am.normal(own.key, t, 1) - 10
        return (own.cue, am.uniform(own.key, t), drawn), 0.0, (drawn, drawn)

    @staticmethod
    def pool_messages(shared, total, t):
        return total[0], total[1]

    def setup(self, problem):
        own = {"cue": problem.cue, "key": problem.keys("message")}
        return am.Setup(message=own, broadcast={"sum": 0.0, "largest": 0.0})


def test_the_cue_a_maximum_and_seeded_random_numbers(paper):
    trace = am.simulate(paper.memory, paper.cue, Gambler(), 30, seed=1, threads=3).trace
    assert np.array_equal(trace["estimate"][1], paper.cue)
    uniform, normal = trace["uniform"][1:], trace["normal"][1:]
    assert np.array_equal(trace["largest"][1:], normal.max(axis=1))
    assert np.allclose(trace["sum"][1:], normal.sum(axis=1))
    assert np.allclose([uniform.mean(), uniform.var(), normal.std()], [0.5, 1 / 12, 1], atol=0.01)
    for a, b in ((uniform[1:], uniform[:-1]), (uniform[:, 1:], uniform[:, :-1]), (uniform, normal)):
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.03
    for seed in (1, 2):
        batch = am.simulate(paper.memory, paper.cues[::-1], Gambler(), 3, seed=seed, threads=1)
        assert np.array_equal(batch.trace["uniform"][3, -1], uniform[2]) == (seed == 1)
