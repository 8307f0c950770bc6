import gc
import tracemalloc
import weakref

import numpy as np
import pylops
import pytest
import scipy.sparse as sp

import assocmem as am
from assocmem import datasets


def low_rank(n, rank, count):
    rng = np.random.default_rng(0)
    return rng.standard_normal((count, rank)) @ rng.standard_normal((rank, n))


def test_frames_of_a_video_are_learned_and_recalled_in_little_memory(tmp_path):
    rows = 7 + low_rank(40_000, 12, 103)
    cues = rows[100:] + datasets.errors(40_000, 4000, count=3, seed=1)
    tracemalloc.start()
    memory = am.learn(rows[:100])
    result = memory.recall(cues)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert memory.rank == 12 and peak < 2e8
    assert result.ok.all() and np.abs(result.message - rows[100:]).max() < 1e-7
    memory.save(tmp_path / "m.npz")
    assert (tmp_path / "m.npz").stat().st_size < 8 * 40_000 * 15
    assert np.array_equal(am.load(tmp_path / "m.npz").recall(cues).message, result.message)
    with pytest.raises(am.InputError, match="over the limit"):
        memory.graph.to_networkx()


def test_a_local_factor_among_long_messages_is_not_overlooked():
    rows = low_rank(5000, 6, 41)
    rows[:, 10:17] += 30 * np.random.default_rng(1).standard_normal((41, 1))
    memory, cues = am.learn(rows[:40]), np.tile(rows[40], (3, 1))
    cues[0, 10] += 5
    cues[1, 10:14] += [1, 1, 2, 3]  # basis pursuit prefers five other changes
    cues[2, 10:17] = np.nan
    result = memory.recall(cues)
    right = np.abs(result.message - rows[40]).max(axis=1) < 1e-6
    assert result.ok[0] and right[result.ok].all() and not result.ok[2]


def test_a_long_hadamard_run_is_recorded_and_checked():
    subspace = datasets.subspace(2**16, 2**15, "hadamard", seed=0)
    message = subspace.messages(1, seed=1)[0]
    cue = message + datasets.errors(2**16, 6000, seed=2)
    result = am.Memory(subspace.graph).recall(cue, record=True)
    assert result.ok and np.abs(result.message - message).max() < 1e-7
    assert am.check(result.trace).max_deviation < 1e-10


@pytest.mark.parametrize("factor", [1, 3])
def test_a_long_pylops_operator(factor):
    n, rng = 8192, np.random.default_rng(0)
    B = factor * pylops.Restriction(n, rng.permutation(n)[:4096]) @ pylops.signalprocessing.DCT(n)
    memory = am.Memory(B)
    message = datasets.graph_messages(B, 1, seed=1)[0]
    result = memory.recall(message + datasets.errors(n, 500, seed=2))
    assert memory.graph.is_orthonormal == (factor == 1)
    assert result.ok and np.abs(result.message - message).max() < 1e-7


def test_messages_of_a_badly_conditioned_graph_are_valid():
    B = sp.diags_array([1.0, -2.0, 1.0], offsets=[0, 1, 2], shape=(2998, 3000))
    for message in datasets.graph_messages(B, 2, seed=0):
        line = np.polyval(np.polyfit(np.arange(3000), message, 1), np.arange(3000))
        assert np.abs(message - line).max() < 1e-6 * np.abs(message).max() > 1e-9
    assert not datasets.graph_messages(np.eye(5) + 1, 2, seed=0).any()


def test_a_memory_is_freed_without_the_cycle_collector(dense, sparse):
    gc.disable()
    try:
        for case in (dense, sparse):
            memory = am.Memory(case.B * 2)
            memory.recall(np.array([case.cue, 1 + case.cue[::-1]]), rounds=900)
            graphs = weakref.ref(memory.graph), weakref.ref(memory.basis.graph)
            del memory
            assert [graph() for graph in graphs] == [None, None]
    finally:
        gc.enable()


def test_smooth_long_messages_take_few_rounds():
    span = np.polynomial.chebyshev.chebvander(np.linspace(-1, 1, 4000), 14).T
    rows = np.random.default_rng(0).standard_normal((45, 15)) @ span
    result = am.learn(rows[:40]).recall(rows[40:] + datasets.errors(4000, 400, count=5, seed=1))
    assert result.ok.all() and result.rounds.max() < 80


@pytest.mark.parametrize(("n", "rank", "share"), [(2000, 1, 0.1), (9000, 3, 0.1), (3000, 8, 0.4)])
def test_vamp_does_not_take_noise_of_a_very_low_rank_for_errors(n, rank, share):
    rows = low_rank(n, rank, 90)
    cues = rows[30:] + datasets.errors(n, int(share * n), "gaussian", count=60, seed=1)
    memory = am.learn(rows[:30])
    result = memory.recall(cues)
    assert result.ok.all() and result.rounds.max() <= 12
    assert am.check(memory.recall(cues[0], record=True).trace).ok


def test_a_sweep_needs_no_table():
    memory = am.Memory(datasets.subspace(2**15, 2**14, "dct", seed=0).graph)
    assert am.sweep(memory, k=20, trials=2)["failures"].tolist() == [0]


def test_one_thread_means_one_inside_a_transform_too(monkeypatch):
    memory = am.Memory(datasets.subspace(2**17, 2**16, "dct", seed=0).graph)
    cue = datasets.errors(2**17, 100, seed=1)
    shared = memory.recall(cue, threads=2)
    monkeypatch.setattr("assocmem.threads._pool", None)
    alone = memory.recall(cue, threads=1)
    assert alone.ok and np.allclose(alone.message, shared.message, atol=1e-12)


def test_a_table_of_low_rank_is_recalled_through_its_axes():
    subspace = datasets.subspace(600, 570, seed=0)
    memory, message = am.Memory(subspace.constraints), subspace.messages(1, seed=1)[0]
    result = memory.recall(message + datasets.errors(600, 150, seed=2))
    (stage,) = result.stages
    assert result.ok and np.abs(result.message - message).max() < 1e-8
    assert stage.graph.operator.null_space().shape == (600, 30)
    assert memory.orthonormal().graph == memory.graph
