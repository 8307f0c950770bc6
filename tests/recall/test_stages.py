"""Recording only observes, and every answer is the end of a run that can be checked."""

import pickle

import numpy as np
import pytest

import assocmem as am
from assocmem import datasets


def cases():
    rng = np.random.default_rng(0)
    gaussian = rng.standard_normal((60, 120))
    yield "plain Gaussian", am.Memory(gaussian), np.asarray
    yield "rounded cues", am.Memory(gaussian), np.float32
    yield "sparse", am.Memory(datasets.regular_graph(120, 60, 4, "signs", seed=0)), np.asarray
    yield "other units", am.Memory(gaussian * np.logspace(0, 2, 120)), np.asarray
    yield "transform", am.Memory(datasets.subspace(120, 60, "dct", seed=0).graph), np.asarray
    yield "noisy", am.Memory(gaussian, noise=0.01), lambda cues: rng.normal(cues, 0.01)


@pytest.mark.parametrize("count", [1, 5, 40])
@pytest.mark.parametrize("case", list(cases()), ids=lambda case: case[0])
def test_recording_changes_nothing_and_ends_on_the_message(case, count):
    _, memory, saved = case
    wrong = [datasets.errors(120, k, seed=k) for k in np.linspace(22, 0, count).astype(int)]
    cues = saved(datasets.graph_messages(memory.graph, count, seed=1) + wrong).squeeze()
    plain, recorded = (memory.recall(cues, rounds=1500, record=keep) for keep in (False, True))
    assert plain.trace is None and (count == 1 or np.mean(plain.ok) > 0.6)
    for name in ("message", "status", "rounds", "protocol", "reason"):
        assert np.array_equal(getattr(plain, name), getattr(recorded, name))
    assert np.abs(recorded.trace.recalled(-1) - plain.message).max() < 1e-8
    rounds = np.zeros(count, int)
    for stage in recorded.stages:
        rounds[stage.cues] += stage.rounds
        assert stage.trace.graph is stage.graph and stage.trace.protocol == stage.protocol
        assert am.check(stage.trace.of_cue(0)).ok, stage
    assert np.array_equal(rounds, np.atleast_1d(plain.rounds))


def test_a_change_of_basis_shows(skewed):
    (stage,) = skewed.memory.recall(skewed.cue).stages
    Q = stage.graph.matrix()
    assert stage.protocol == "VAMP" and stage.graph != skewed.memory.graph
    assert np.allclose(Q @ Q.T, np.eye(53)) and np.allclose(skewed.B @ Q.T @ Q, skewed.B)
    (named,) = skewed.memory.recall(skewed.cue, protocol=am.Bregman()).stages
    assert named.graph is skewed.memory.graph


def test_a_batch_that_several_protocols_answered_is_saved_whole(example, tmp_path):
    sparse = example(datasets.regular_graph(300, 150, 6, "signs", seed=0), 1)
    cues = np.array([datasets.errors(300, k, seed=0) for k in (3, 55, 4)]) + sparse.message
    result = sparse.memory.recall(cues, record=True)
    assert result.ok.all() and len(set(result.protocol)) == 2
    result.trace.save(tmp_path / "t.npz")
    for trace in (am.load(tmp_path / "t.npz"), pickle.loads(pickle.dumps(result)).trace):
        assert [trace.of_cue(i).protocol for i in range(3)] == [
            result.trace.of_cue(i).protocol for i in range(3)
        ]
        assert np.allclose(trace.recalled()[-1], result.message) and am.check(trace).ok
        assert np.allclose(trace["estimate"][-1], result.error)


def test_nothing_in_a_trace_can_be_written(dense):
    simulator = am.Simulator(dense.memory, dense.cue).run(3)
    for trace in (simulator.trace, dense.memory.recall(dense.cues, record=True).trace):
        arrays = [trace.cue, trace.target, trace.rounds, trace.messages]
        for array in (*arrays, *trace.states.values(), *trace.constants.values()):
            assert not array.flags.writeable
        with pytest.raises(TypeError):
            trace.states["estimate"] = 0


def test_simulating_never_meets_the_verdict(dense, monkeypatch):
    monkeypatch.setattr("assocmem.verdict.exact.Judge.__init__", None)
    memory = am.Memory(dense.B)
    assert am.simulate(memory, dense.cue, rounds=7).costs.rounds == 7
    with pytest.raises(TypeError):
        memory.recall(dense.cue)
