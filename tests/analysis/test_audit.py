import json
from dataclasses import replace

import numpy as np
import pytest

import assocmem as am


class Peeking(am.IST):
    """Hides the largest value of r in each node's own constant."""

    def setup(self, problem):
        largest = np.abs(problem.target).max(axis=1, keepdims=True)
        return replace(super().setup(problem), message={"weight": problem.weight * largest})


class Pooled(am.IST):
    """Takes its threshold from the pool."""

    @staticmethod
    def message(state, inbox, own, shared, t):
        potential = state.estimate - shared.step * inbox
        estimate = am.soft(potential, 0.1 + shared.level)
        return (potential, estimate), estimate, (abs(estimate),)

    @staticmethod
    def pool_messages(shared, total, t):
        return (1e-4 * total[0],)

    def setup(self, problem):
        return replace(super().setup(problem), broadcast={"level": 0.0})


@pytest.mark.parametrize("kind", [am.IST, am.Bregman])
def test_given_constants_are_fully_local(dense, sparse, kind):
    for case in (dense, sparse):
        report = am.audit(kind(step=0.01, penalty=0.1), case.memory.graph)
        assert (report.local, report.global_needs, report.cue_lead) == (True, (), 0)


def test_a_default_step_is_global_where_it_comes_from_an_eigenvalue(dense, sparse):
    need = "step: taken from the whole graph"
    assert am.audit(am.IST(penalty=0.1), sparse.memory.graph).global_needs == (need,)
    assert am.audit(am.Bregman(penalty=0.1), dense.memory.graph).global_needs == (need,)
    assert am.audit(am.Bregman(penalty=0.1), sparse.memory.graph).global_needs == ()


def test_a_set_up_that_reads_the_whole_cue_is_caught(dense):
    report = am.audit(Peeking(0.5, 0.1), dense.memory.graph)
    assert not report.local and report.cue_lead > 20
    assert "weight: taken from the whole cue" in report.global_needs


@pytest.mark.parametrize("protocol", [Pooled(0.5, 0.1), am.VAMP()])
def test_leaning_on_a_pool_is_caught(dense, protocol):
    report = am.audit(protocol, dense.memory.graph)
    assert not report.local and report.lead > 20
    assert "pool" in report.global_needs[0]


def test_a_pool_is_not_local_even_if_no_probe_sees_it_act(dense):
    class Late(Pooled):
        @staticmethod
        def message(state, inbox, own, shared, t):
            estimate = am.soft(state.estimate - shared.step * inbox, 0.1 + shared.level * (t > 500))
            return (0.0, estimate), estimate, (abs(estimate),)

    report = am.audit(Late(0.5, 0.1), dense.memory.graph)
    assert (report.local, report.lead, report.why_not_local) == (False, 0, ("it has a pool node",))


def test_a_set_up_that_solves_only_the_users_graph_is_caught(dense):
    class Solving(am.IST):
        def setup(self, problem):
            answer = 0.0
            if problem.graph.shape == dense.B.shape:
                answer = problem.target @ np.linalg.pinv(problem.graph.matrix()).T
            return replace(super().setup(problem), message={"weight": answer})

    report = am.audit(Solving(0.5, 0.1), dense.memory.graph)
    assert not report.local and report.global_needs == ("weight: taken from the whole cue",)


@pytest.mark.parametrize("jitter", [0, 1e-6])
def test_a_global_solve_is_caught_also_under_a_little_noise(dense, jitter):
    class Solving(am.IST):
        def setup(self, problem):
            B = problem.graph.matrix()
            answer = np.linalg.solve(B @ B.T, problem.target.T).T @ B
            answer += np.random.default_rng().normal(0, jitter, answer.shape)
            return replace(super().setup(problem), message={"weight": answer})

    assert not am.audit(Solving(0.5, 0.1), dense.memory.graph).local


def test_local_rules_that_draw_random_numbers_are_local_and_obey_the_seed(sparse):
    class Restless(am.IST):
        @staticmethod
        def message(state, inbox, own, shared, t):
            estimate = state.estimate - shared.step * inbox * own.gain * am.uniform(own.key, t)
            if abs(inbox) > 0.5 and np.random.random() < 0.5:  # noqa: NPY002
                estimate = state.estimate
            return (0.0, estimate), estimate, ()

        def setup(self, problem):
            own = {"key": problem.keys("message"), "gain": gains(problem.graph.n)}
            return replace(super().setup(problem), message=own)

    gains = np.random.default_rng().random
    report = am.audit(Restless(0.01, 0.1), sparse.memory.graph)
    assert (report.local, report.global_needs) == (True, ())
    gains = np.ones
    first, second = (am.simulate(sparse.B, sparse.cues, Restless(), 5, threads=n) for n in (1, 2))
    assert np.allclose(first.estimate, second.estimate, rtol=0, atol=1e-12)


def test_the_learning_rule_is_local_but_for_the_size_of_an_example(dense):
    report = am.audit(am.Hebbian(), dense.memory.graph)
    assert report.local and report.global_needs == ("gain: taken from the whole cue",)


def test_the_facts_of_the_given_graph(sparse):
    report = json.loads(am.audit(am.FISTA(), sparse.memory.graph).to_json())
    assert report["fan_in"] == {"constraint": 10, "message": 5}
    assert report["state_per_node"] == {"constraint": 1, "message": 3}
    assert report["negative_weights"] == np.sum(sparse.B < 0) / 1500
    assert report["uses_clock"] and not am.audit(am.IST(), sparse.B).uses_clock


def test_reading_the_noise_floor_is_a_global_need(sparse):
    assert any("noise floor" in need for need in am.audit(am.Gated(), sparse.B).global_needs)


def test_a_protocol_that_blows_up_gets_no_verdict(dense):
    with pytest.raises(am.InputError, match="blew up"):
        am.audit(am.IST(step=500, penalty=0.1), dense.B)
