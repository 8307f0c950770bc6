from fractions import Fraction

import numpy as np
import pytest

import assocmem as am


class Counter(am.Protocol):
    """Every node sends the number of the round, and keeps what arrived."""

    constraint_state = ("residual", "heard")
    message_state = ("estimate", "acted")

    @staticmethod
    def constraint(state, inbox, own, shared, t):
        return (0.0, inbox), t, ()

    @staticmethod
    def message(state, inbox, own, shared, t):
        return (inbox, state.acted + 1), t, ()


def listen(B, rounds, **faults):
    return am.simulate(B, np.ones(B.shape[1]), Counter(), rounds, hardware=am.Hardware(**faults))


PAIRS = np.eye(400)


@pytest.mark.parametrize("protocol", [am.IST(), am.FISTA(), am.VAMP()], ids=lambda p: p.name)
def test_a_null_fault_is_the_ideal_run(dense, protocol):
    """So few nodes are dead that none is, but every message takes the faulty delivery."""
    ideal = am.simulate(dense.memory, dense.cue, protocol, 12)
    run = am.simulate(dense.memory, dense.cue, protocol, 12, hardware=am.Hardware(dead=1e-9))
    assert run.trace.hardware and not ideal.trace.hardware
    for state in ("residual", "estimate"):
        assert np.allclose(run.trace[state], ideal.trace[state], rtol=0, atol=1e-9)
    assert np.abs(run.estimate).max() > 1


@pytest.mark.parametrize("delay", [1, 4])
def test_delay(delay):
    trace = listen(PAIRS, 12, delay=delay).trace
    rounds = np.arange(13)
    assert np.array_equal(trace["estimate"][:, 0], (rounds - delay).clip(0))
    assert np.array_equal(trace["heard"][:, 0], (rounds - 1 - delay).clip(0))


def test_a_lost_message_is_zero_or_the_last_value():
    run = listen(PAIRS, 100, drop=0.3, lost="zero")
    for arrived in (run.trace["estimate"][1:], run.trace["heard"][2:]):
        assert np.mean(arrived == 0) == pytest.approx(0.3, abs=0.01)
    assert run.costs.lost / 80_000 == pytest.approx(0.3, abs=0.01)
    held = listen(PAIRS, 100, drop=0.3).trace["estimate"]
    lost = held[1:] != np.arange(1, 101)[:, None]
    assert lost.mean() == pytest.approx(0.3, abs=0.01)
    assert np.array_equal(held[1:][lost], held[:-1][lost])


def test_edges_of_one_node_lose_messages_independently():
    arrived = listen(np.ones((50, 40)), 1, drop=0.5, lost="zero").estimate
    assert arrived.mean() == pytest.approx(25, abs=2) and 2 < arrived.std() < 5


def test_random_updates():
    acted = listen(PAIRS, 200, update=0.25).trace["acted"][-1]
    assert acted.mean() == pytest.approx(50, abs=1)
    assert acted.std() == pytest.approx(np.sqrt(200 * 0.25 * 0.75), rel=0.15)


def test_dead_nodes_never_act_and_drop_their_part_of_the_cue():
    trace = listen(PAIRS, 3, dead=0.1).trace
    dead = trace["acted"][-1] == 0
    assert dead.sum() == 40 == np.sum(trace["constraint_sent"][-1] == 0)
    assert np.array_equal(trace.target == 0, dead)


def test_node_noise_is_shared_by_a_nodes_edges_and_edge_noise_is_not():
    B, clean = np.full((9, 60), 2.0), 18 * np.arange(1, 401)[:, None]
    shared = listen(B, 400, node_noise=0.1).trace["estimate"][1:] - clean
    own = listen(B, 400, edge_noise=0.1).trace["estimate"][1:] - clean
    assert shared.std() == pytest.approx(0.6, rel=0.1) and shared.std(axis=1).max() < 1e-9
    assert own.std(axis=1).mean() == pytest.approx(0.6, rel=0.03)


def test_asymmetry_alters_only_the_backward_weights():
    trace = listen(PAIRS, 2, asymmetry=0.2).trace
    assert trace["estimate"][1].std() == pytest.approx(0.2, rel=0.1)
    assert set(trace["heard"][2]) == set(trace.target) == {1}


def test_rounding_agrees_with_exact_integer_arithmetic():
    rng = np.random.default_rng(0)
    B, cue = rng.uniform(-7, 7, (5, 9)), rng.uniform(-9, 9, 9)
    B[0, 0], clipped = 7, 0
    weights = [[round(weight) for weight in row] for row in B]

    def fixed(value, bits):  # on a full scale of 8
        nonlocal clipped
        level, top = round(Fraction(value) * 2 ** (bits - 4)), 2 ** (bits - 1) - 1
        clipped += abs(level) > top
        return Fraction(max(-top, min(top, level)), 2 ** (bits - 4))

    def dot(a, b):
        return sum(x * y for x, y in zip(a, b, strict=True))

    arrived = [fixed(value, 6) for value in cue]
    target, estimate, sent = [dot(row, arrived) for row in weights], [0] * 9, [0] * 9
    for _ in range(6):
        residual = [dot(row, sent) - r for row, r in zip(weights, target, strict=True)]
        kept, back = [fixed(r, 10) for r in residual], [fixed(r, 6) for r in residual]
        for j, column in enumerate(zip(*weights, strict=True)):
            potential = estimate[j] - Fraction(dot(column, back)) / 256
            cut = potential - max(-Fraction(1, 64), min(Fraction(1, 64), potential))
            fixed(potential, 10)
            estimate[j], sent[j] = fixed(cut, 10), fixed(cut, 6)
    hardware = am.Hardware(weight_bits=4, message_bits=6, state_bits=10, full_scale=8)
    run = am.simulate(B, cue, am.IST(1 / 256, 4), 6, hardware=hardware)
    assert run.estimate.tolist() == estimate and run.trace["residual"][-1].tolist() == kept
    assert run.costs.saturated == clipped > 0


def test_rounded_weights_leak_the_message_into_the_error(dense):
    def missed(size):
        cue, hardware = size * dense.message + dense.error, am.Hardware(weight_bits=6)
        found = am.simulate(dense.memory, cue, am.Bregman(), 300, hardware=hardware).estimate
        return np.linalg.norm(found - dense.error)

    assert missed(0) < 1e-6 and missed(10) == pytest.approx(10 * missed(1), rel=0.3)


def test_a_seed_fixes_a_run_whatever_the_threads_and_the_batch(dense):
    faults = am.Hardware(drop=0.2, update=0.7, delay=1, node_noise=0.01, edge_noise=0.01, dead=0.02)

    def run(cues, **options):
        return am.simulate(dense.memory, cues, rounds=20, hardware=faults, **options).estimate

    first = run(dense.cues, seed=1, threads=1)
    assert np.allclose(run(dense.cues[::-1], seed=1, threads=3)[::-1], first, atol=1e-10)
    assert not np.allclose(run(dense.cues, seed=2), first, atol=1e-3)
    assert not np.allclose(*run(dense.cues[[0, 0]]), atol=1e-3)


@pytest.mark.parametrize(
    "protocol",
    [am.IST(), am.Bregman(), am.FISTA(), am.VAMP(), am.MixtureVAMP(), am.Gated(), am.Spiking()],
)
@pytest.mark.parametrize(
    "faults", [{"delay": 1}, {"delay": 5}, {"drop": 0.5}, {"update": 0.3}], ids=str
)
def test_default_steps_survive_late_messages(dense, sparse, protocol, faults):
    case = sparse if protocol.name == "Gated" else dense
    hardware = am.Hardware(**faults)
    rounds = 24_000 if protocol.spikes else 6000  # a mean of spikes converges slowly
    cues = [case.cue] * (7 if protocol.spikes else 1)  # one run of spikes in fifty has a burst
    run = am.simulate(case.memory, cues, protocol, rounds, hardware=hardware, record=False)
    limit = {"IST": 0.1, "Spiking": 0.1, "FISTA": 0.05}.get(protocol.name, 1e-5)
    missed = np.linalg.norm(run.estimate - case.error, axis=1)
    assert np.median(missed) < limit * np.linalg.norm(case.error)


def test_idle_nodes_do_not_fool_the_observer_or_the_costs():
    memory = am.Memory(np.random.default_rng(0).standard_normal((6, 12)))
    hardware = am.Hardware(update=0.1, drop=0.5)
    for seed in range(8):
        result = memory.recall(2 * np.eye(12)[3], hardware=hardware, seed=seed, rounds=10**5)
        assert result.ok
        assert result.costs.lost / result.costs.operations == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("faults", [{"weight_bits": 12}, {"state_bits": 12}, {"edge_noise": 1e-3}])
def test_set_ups_know_the_hardwares_noise(dense, sparse, faults):
    for case, protocol in ((dense, am.FISTA()), (sparse, am.Gated())):
        run = am.simulate(case.memory, case.cue, protocol, 1000, hardware=am.Hardware(**faults))
        assert case.miss(run.message) < 0.02
