"""Each fault against a model in plain numpy."""

import numpy as np
import pytest

import assocmem as am

N, M, STEP, PENALTY, ROUNDS = 24, 12, 0.1, 0.02, 15


def setting(kind):
    rng = np.random.default_rng(3)
    B = rng.standard_normal((M, N)) / 4
    if kind == "sparse":
        B *= (np.arange(M)[:, None] + np.arange(N)) % 5 == 0
    return B, rng.standard_normal(N)


def faulty_run(B, cue, rounds=ROUNDS, **faults):
    simulator = am.Simulator(B, cue, am.IST(STEP, PENALTY), hardware=am.Hardware(**faults), seed=5)
    return simulator.run(rounds)


def ist(forward, backward, r, alive=(1, 1), lost=None, hold=False, delay=0):
    """The estimate of each round. `lost(t, side)` is an (m, n) mask."""
    estimates, residuals = [np.zeros(N)] * (delay + 1), [np.zeros(M)] * delay
    up, down = np.zeros((2, M, N))  # what last came across each edge
    lost = lost or (lambda t, side: False)
    for t in range(1, ROUNDS + 1):
        residuals.append(alive[0] * ((forward * up).sum(axis=1) - r))
        down = np.where(lost(t, 0), hold * down, residuals[-1 - delay][:, None])
        potential = estimates[-1] - STEP * (backward * down).sum(axis=0)
        shrunk = np.sign(potential) * np.maximum(abs(potential) - STEP * PENALTY, 0)
        estimates.append(alive[1] * shrunk)
        up = np.where(lost(t, 1), hold * up, estimates[-1 - delay])
    return np.array(estimates[delay:])


def as_table(trace, on_edges):
    table = (trace.built[0] if trace.built else trace.graph).to_scipy()
    table.data = 1.0 * on_edges
    return table.toarray() > 0


@pytest.mark.parametrize("kind", ["dense", "sparse"])
@pytest.mark.parametrize("lost", ["last", "zero"])
def test_all_faults_of_weights_edges_and_nodes_at_once(kind, lost):
    B, cue = setting(kind)
    faults = {"drop": 0.3, "lost": lost, "delay": 2, "dead_constraints": [1, 7]}
    faults |= {"dead_messages": 0.25, "mismatch": 0.1, "asymmetry": 0.1, "weight_bits": 5}
    trace = faulty_run(B, cue, **faults).trace
    forward, backward = (graph.matrix() for graph in trace.built)
    alive = [rounds < 0 for rounds in trace.died]
    assert np.flatnonzero(~alive[0]).tolist() == [1, 7] and alive[1].sum() == 18
    r = forward @ (cue * alive[1]) * (0.7 if lost == "zero" else 1)

    def losses(t, side):
        return as_table(trace, trace.lost(t, side))

    expected = ist(forward, backward, r, alive, losses, lost == "last", delay=2)
    assert np.allclose(trace["estimate"], expected, rtol=0, atol=1e-12) and expected[-1].any()


def test_only_real_edges_lose_messages():
    B, cue = setting("dense")
    simulator = faulty_run(B, cue, 1, drop=0.5, weight_bits=3)
    lost = simulator.trace.lost(1, 0)
    assert len(lost) < B.size and simulator.result().costs.constraint_layer.lost == lost.sum()


@pytest.mark.parametrize("kind", ["dense", "sparse"])
def test_faults_that_leave_the_sums_to_the_tuned_deliveries(kind):
    B, cue = setting(kind)
    trace = faulty_run(B, cue, delay=1, dead_messages=[0, 5], asymmetry=0.3).trace
    alive = np.ones(M), ~np.isin(np.arange(N), [0, 5])
    expected = ist(B, trace.built[1].matrix(), B @ (cue * alive[1]), alive, delay=1)
    assert np.allclose(trace["estimate"], expected, rtol=0, atol=1e-12)


def test_an_implicit_graph_stays_implicit_under_faults_of_nodes():
    graph, cue = (
        am.datasets.subspace(64, 32, "dct", seed=0).graph,
        am.datasets.errors(64, 4, seed=1),
    )
    runs = [faulty_run(B, cue, delay=1, dead=0.1, update=0.7) for B in (graph, graph.matrix())]
    first, second = (run.kill(messages=0.1).run(5).estimate for run in runs)
    assert np.allclose(first, second, atol=1e-12) and first.any()


def test_losses_are_independent():
    trace = faulty_run(np.ones((200, 200)), np.ones(200), 0, drop=0.3).trace
    lost = np.array([[trace.lost(t, side) for side in (0, 1)] for t in range(1, 6)])
    centred = lost.reshape(5, 2, 200, 200) - 0.3
    assert abs(centred.mean()) < 0.003
    for axis in range(4):
        assert abs(np.mean(centred * np.roll(centred, 1, axis))) < 0.002
    assert centred.sum(axis=3).var() == pytest.approx(200 * 0.21, rel=0.12)


def test_mismatch_is_a_fixed_relative_error_that_both_ways_share():
    B = np.random.default_rng(0).uniform(1, 9, (60, 80))
    forward, backward = faulty_run(B, np.ones(80), 0, mismatch=0.05).trace.built
    errors = forward.matrix() / B - 1
    assert errors.std() == pytest.approx(0.05, rel=0.05) and abs(errors.mean()) < 0.003
    assert forward == backward


def test_pruning_keeps_the_strongest_edges_and_refits_them():
    space = am.datasets.subspace(60, 40, seed=0)
    B, messages = space.constraints, space.messages(5, seed=1)
    pruned = faulty_run(B, messages[0], 0, prune=0.5).trace.built[0].matrix()
    assert np.array_equal(pruned != 0, abs(B) > np.median(abs(B), axis=1, keepdims=True))
    valid = np.linalg.svd(B)[2][40:]
    for row, new in zip(B, pruned, strict=True):  # the nearest constraint on those edges
        on = valid[:, new != 0]
        nearest = row[new != 0] - np.linalg.pinv(on) @ on @ row[new != 0]
        assert np.allclose(new[new != 0], nearest / np.linalg.norm(nearest), atol=1e-4)
    cue = messages[0] + am.datasets.errors(60, 5, seed=2)
    run = am.simulate(B, cue, am.Bregman(), 2000, hardware=am.Hardware(prune=0.5), record=False)
    assert abs(run.message - messages[0]).max() < 1e-5


@pytest.mark.parametrize(
    "faults", [{"weight_bits": 2}, {"weight_bits": 3}, {"mismatch": 1}], ids=str
)
def test_default_steps_come_from_the_real_weights(faults):
    B, error = (
        am.datasets.subspace(200, 100, seed=4).constraints,
        am.datasets.errors(200, 6, seed=2),
    )
    run = am.simulate(B, error, am.Bregman(), 2000, hardware=am.Hardware(**faults))
    seen = run.trace.built[0].message_degrees > 2  # two bits leave some nodes with hardly an edge
    assert run.status == "done" and abs(run.estimate - error)[seen].max() < 1e-6


def test_the_note_on_a_blow_up_blames_the_right_thing(dense):
    def note(protocol, **faults):
        with pytest.warns(am.DivergenceWarning):
            hardware = am.Hardware(**faults)
            return am.simulate(dense.memory, dense.cue, protocol, 3000, hardware=hardware).note

    B = dense.memory.graph.matrix()
    levels = np.round(B / abs(B).max()) * abs(B).max()
    assert f"{2 / np.linalg.norm(levels, 2) ** 2:.4g}" in note(am.IST(step=1.99), weight_bits=2)
    assert "asymmetry=9" in note(am.IST(), asymmetry=9)


@pytest.mark.parametrize(
    ("protocol", "drop"), [(am.Bregman(), 0.2), (am.Bregman(), 0.8), (am.VAMP(), 0.2)]
)
def test_release_failure_leaves_the_time_average_unbiased(protocol, drop):
    B, error = am.datasets.subspace(100, 50, seed=1).constraints, am.datasets.errors(100, 5, seed=3)
    hardware = am.Hardware(drop=drop, lost="zero")
    run = am.simulate(B, error, protocol, 3000, average=1500, hardware=hardware)
    assert np.allclose(run.estimate, run.trace["estimate"][-1500:].mean(axis=0))
    assert run.estimate @ error / (error @ error) == pytest.approx(1, abs=0.06)


def test_a_node_sends_what_it_stores():
    B, cue = setting("dense")
    simulator = faulty_run(B, cue, state_bits=5)
    for index in range(N):
        node = simulator.message_node(index)
        assert node.sent == node.state["estimate"]
    assert simulator.estimate.any()


class Echo(am.Protocol):
    constraint_state, message_state = ("residual", "heard"), ("estimate", "heard_back")

    @staticmethod
    def constraint(state, inbox, own, shared, t):
        return (0.0, inbox), t + own.target, ()

    @staticmethod
    def message(state, inbox, own, shared, t):
        return (0.0, inbox), 0.1 * inbox, ()


@pytest.mark.parametrize("faults", [{}, {"drop": 0.4}, {"drop": 0.4, "lost": "zero"}], ids=str)
def test_an_inspected_node_shows_what_the_hardware_used(faults):
    B, cue = setting("dense")
    hardware = am.Hardware(weight_bits=3, asymmetry=0.2, delay=1, edge_noise=0.1, **faults)
    simulator = am.Simulator(B, cue, Echo(), hardware=hardware).run(6).kill(messages=[2])
    message, constraint = simulator.message_node(3), simulator.constraint_node(4)
    assert np.array_equal(message.weights, simulator.trace.built[1].matrix()[message.neighbours, 3])
    assert len(np.unique(abs(constraint.weights))) <= 3
    assert message.incoming.sum() == pytest.approx(message.state["heard_back"])
    assert constraint.incoming.sum() == pytest.approx(simulator.step()["heard"][4])


def test_a_spike_is_not_repeated_by_an_idle_node_or_a_lossy_edge():
    class Once(Echo):
        spikes = True

        @staticmethod
        def message(state, inbox, own, shared, t):
            return (0.0, 0.0), 1.0 * (t == 1), ()

    hardware = am.Hardware(drop=0.5, update=0.5)
    simulator = am.Simulator(np.eye(400), np.ones(400), Once(), hardware=hardware).step()
    arriving = [simulator.constraint_node(i).inbox for i in range(400)]
    assert np.mean(arriving) == pytest.approx(0.25, abs=0.07)
    simulator.step()
    assert not any(simulator.constraint_node(i).inbox for i in range(400))


@pytest.mark.parametrize(
    ("faults", "cause"),
    [
        ({"dead_messages": 3}, r"share such as 0.2, or a list of nodes such as \[3\]"),
        ({"dead_messages": [N]}, "must be below 24"),
        ({"dead_constraints": [-1]}, "at least 0"),
        ({"dead_messages": [0, 0, 1]}, "for a mask"),
        ({"dead_constraints": 1.5}, "at most 1"),
    ],
)
def test_bad_lesions_are_refused(faults, cause):
    with pytest.raises(am.InputError, match=cause):
        faulty_run(*setting("dense"), **faults)
