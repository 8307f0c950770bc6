import copy

import numpy as np
import pytest

import assocmem as am


def shrink(values, by):
    return np.sign(values) * np.maximum(abs(values) - by, 0)


@pytest.mark.parametrize("name", ["dense", "sparse"])
def test_new_cues_and_lesions_carry_the_states_on(name, request, tmp_path):
    case = request.getfixturevalue(name)
    B, (first, second) = case.memory.graph.matrix(), case.cues[:2]
    step, wrong = 1 / np.linalg.norm(B, 2) ** 2, int(abs(second - case.message).argmax())
    simulator = am.Simulator(case.memory, first, am.IST(step, 0.05)).run(7).present(second).run(6)
    assert am.check(simulator.trace).ok
    simulator.kill(messages=[wrong], constraints=range(3)).run(5)
    expected, live, rows = [np.zeros(len(first))], np.ones(len(first)), B.copy()
    for t in range(1, 19):
        if t == 14:
            live[wrong] = rows[:3] = 0
        now, cue = expected[-1] * live, (first if t <= 7 else second) * live
        expected.append(live * shrink(now - step * rows.T @ rows @ (now - cue), step * 0.05))
    simulator.trace.save(tmp_path / "trace.npz")
    trace = am.load(tmp_path / "trace.npz")
    assert np.allclose(trace["estimate"], expected, rtol=0, atol=1e-10)
    assert trace.presented.tolist() == [7] and trace.died[1][wrong] == 13 == trace.died[0][2]
    assert np.allclose(trace.recalled([7, 8]), [first - expected[7], second - expected[8]])
    assert np.allclose(simulator.result().message, second - expected[-1])
    assert simulator.dead_messages.tolist() == [wrong]


@pytest.mark.parametrize("protocol", [am.Bregman(), am.BP()], ids=lambda p: p.name)
def test_a_lesion_before_the_first_round_is_dead_hardware(sparse, protocol):
    hardware = am.Hardware(dead_constraints=0.1, dead_messages=[4])
    built = am.simulate(sparse.memory, sparse.cues, protocol, 9, hardware=hardware, seed=2)
    simulator = am.Simulator(sparse.memory, sparse.cues, protocol, seed=2)
    killed = simulator.kill(constraints=0.1, messages=[4]).run(9).result()
    assert np.array_equal(killed.estimate, built.estimate)
    assert np.array_equal(killed.trace.target, built.trace.target)


def test_a_late_lesion_of_nothing_changes_nothing(sparse):
    for protocol in (am.BP(), am.Gated()):
        plain = am.simulate(sparse.memory, sparse.cue, protocol, 9).estimate
        simulator = am.Simulator(sparse.memory, sparse.cue, protocol).run(4).kill().run(5)
        assert np.allclose(simulator.estimate, plain, rtol=0, atol=1e-12)


def test_a_stream_of_cues(dense):
    simulator = am.Simulator(dense.memory, dense.cue, am.Bregman(), record=False)
    assert np.allclose(
        simulator.stream(dense.cues[:3], 600), dense.memory.recall(dense.cues[:3]).message
    )
    assert simulator.round == 1800


@pytest.mark.parametrize(
    ("protocol", "limit"),
    [(am.Bregman(), 1e-6), (am.FISTA(), 0.02), (am.Gated(), 1e-6), (am.Spiking(), 0.2)],
)
def test_a_later_cue_is_recalled_even_if_it_is_clean(example, protocol, limit):
    case = example(am.datasets.regular_graph(60, 30, 5, seed=0), 2)
    simulator = am.Simulator(case.memory, case.cue, protocol).run(50)
    for cue, message in ((case.cues[1], case.messages[1]), (case.message, case.message)):
        assert abs(simulator.present(cue).run(1500).result().message - message).max() < limit
    assert am.check(simulator.trace, 1e-8).ok


def test_a_sham_lesion_draws_no_new_noise_and_costs_nothing(dense):
    def run(lesion):
        hardware = am.Hardware(node_noise=0.05, dead_messages=[1])
        return (
            lesion(am.Simulator(dense.memory, dense.cue, hardware=hardware).run(5)).run(5).result()
        )

    plain, sham, real = map(run, [lambda s: s, lambda s: s.kill(), lambda s: s.kill(messages=[2])])
    assert np.allclose(sham.estimate, plain.estimate) and sham.costs == plain.costs
    assert real.costs.operations < plain.costs.operations


def test_a_dictionarys_missing_entry_can_move():
    atoms = np.random.default_rng(0).standard_normal((12, 20))
    first, second = np.where(np.eye(2, 12), np.nan, atoms.T[:2])
    simulator = am.Simulator(am.DictionaryMemory(atoms), first, am.Bregman()).run(30)
    run = simulator.present(second).run(2000).result()
    assert am.check(run.trace).ok and np.allclose(run.message, atoms[:, 1], atol=1e-6)


def test_cues_that_settled_early_catch_up(dense):
    simulator = am.Simulator(dense.memory, [dense.message, dense.cue], am.Bregman()).run()
    assert np.ptp(simulator.result().rounds) > 0
    trace = simulator.present(dense.cues[:2]).run(3).trace
    assert np.ptp(trace.last_round) == 0 and am.check(trace).ok


def test_assignments_that_would_do_nothing_are_errors(dense):
    simulator = am.Simulator(dense.memory, dense.cue)
    for name in ("cue", "memory", "hardware", "estimate"):
        with pytest.raises(AttributeError, match="would not change the run"):
            setattr(simulator, name, None)
    with pytest.raises(TypeError):
        simulator.message_node(0).state["estimate"] = 1
    with pytest.raises(am.InputError, match="use stream"):
        simulator.present(dense.cues)


class Adapting(am.IST):
    @staticmethod
    def plasticity(weight, constraint, message, shared, t):
        if t > 50:
            raise ValueError
        return weight - 0.01 * constraint.residual * message.estimate


@pytest.mark.parametrize("name", ["dense", "sparse"])
def test_a_users_plasticity_rule(name, request):
    case = request.getfixturevalue(name)
    W = case.memory.graph.matrix()
    r, joined, estimate = W @ case.cue, W != 0, np.zeros(len(case.cue))
    simulator = am.Simulator(case.memory, case.cue, Adapting(0.02, 0.1)).run(4)
    simulator = copy.deepcopy(simulator).run(6)
    for _ in range(10):
        residual = W @ estimate - r
        estimate = shrink(estimate - 0.02 * W.T @ residual, 0.002)
        W = W - 0.01 * np.outer(residual, estimate) * joined
    assert np.allclose(simulator.learned().graph.matrix(), W, rtol=0, atol=1e-12)
    assert np.allclose(simulator.trace["weight"][-1], W.T[joined.T], rtol=0, atol=1e-12)
    assert abs(W - case.memory.graph.matrix()).max() > 1e-3
    assert simulator.result().costs.weight_updates == 10 * joined.sum()
    with pytest.raises(am.InputError, match="round 51: its plasticity"):
        simulator.run(60)
    with pytest.raises(am.InputError, match="one cue at a time"):
        am.simulate(case.memory, case.cues, Adapting())


def test_the_hebbian_rule_is_its_equations():
    rng = np.random.default_rng(0)
    W, examples = rng.standard_normal((4, 9)) / 6, rng.standard_normal((5, 9))
    simulator = am.Simulator(W, examples[0], am.Hebbian(rate=0.7))
    simulator.stream(examples, rounds=2)
    trace = simulator.step().trace
    for x, fired in zip(examples, trace["fired"][2::2], strict=True):
        echo = W.T @ fired
        W = W - 0.7 * np.outer(W @ x, x) / (x @ x)
        W = W + np.outer(fired - W @ echo, echo) / 12
    assert np.allclose(simulator.learned().graph.matrix(), W, rtol=0, atol=1e-13)
    assert set(trace["fired"][2::2].ravel()) == {-1, 1}
    assert np.array_equal(trace.cue_at(slice(1, 11, 2)), examples)


def test_rounded_weights_learn_and_stay_on_their_levels():
    space = am.datasets.subspace(20, 10, seed=0)
    W, examples = np.random.default_rng(0).uniform(-1, 1, (10, 20)), space.messages(2000, seed=1)
    hardware = am.Hardware(weight_bits=8, drop=0.05)
    simulator = am.Simulator(
        W, examples[0], am.Hebbian(0.2, sleep=0), hardware=hardware, record=False
    )
    simulator.stream(examples, 2)
    levels = simulator.learned().graph.matrix() / abs(W).max() * 127
    assert np.allclose(levels, np.round(levels))
    assert np.linalg.norm(examples @ levels.T) < 0.3 * 127 * np.linalg.norm(examples @ W.T)


@pytest.mark.filterwarnings("error")
def test_lost_parts_of_a_valid_example_are_no_blow_up():
    space = am.datasets.subspace(20, 10, seed=0)
    examples, hardware = 1e-6 * space.messages(50, seed=1), am.Hardware(drop=0.1)
    simulator = am.Simulator(space.graph, examples[0], am.Hebbian(0.1), hardware=hardware)
    simulator.stream(examples, 2)
    assert simulator.result().status == "done" and simulator.round == 100


def test_survivors_of_a_lesion_relearn():
    space = am.datasets.subspace(100, 50, seed=2)
    message, hardware = space.messages(1, seed=3)[0], am.Hardware(dead=0.2)
    pupil = am.Simulator(space.graph, message, am.Hebbian(sleep=0), hardware=hardware, record=False)
    pupil.stream(space.messages(15_000, seed=4), rounds=2)
    cue, alive = message + am.datasets.errors(100, 4, seed=5), np.ones(100, bool)
    alive[pupil.dead_messages] = False

    def missed(memory):
        run = am.simulate(memory, cue, am.Bregman(), 3000, hardware=hardware, record=False)
        return abs(run.message - message)[alive].max()

    assert missed(pupil.learned()) < 1e-3 < 0.1 < missed(space.graph)
