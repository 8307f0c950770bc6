import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import linprog

import assocmem as am
from assocmem import datasets


def test_the_papers_size_to_1e_8(paper):
    result = paper.memory.recall(paper.cues)
    assert result.ok.all() and paper.miss(result.message) < 1e-8
    assert np.array_equal(result.error != 0, paper.errors != 0)
    alone = paper.memory.recall(paper.cue)
    assert (alone.ok, alone.status, alone.protocol) == (True, "recalled", "VAMP")
    assert np.abs(alone.message - result.message[0]).max() < 1e-7


@pytest.mark.parametrize(
    ("m", "k", "model"),
    [
        (500, 255, "discrete"),
        (500, 300, "gaussian"),
        (700, 440, "discrete"),
        (700, 495, "gaussian"),
    ],
)
def test_capacity_is_far_past_basis_pursuit(example, m, k, model):
    case = example(datasets.subspace(1000, m, seed=5).constraints, k, 36, model)
    result = case.memory.recall(case.cues, rounds=1200)
    assert result.ok.mean() >= 0.5
    assert np.abs(result.message - case.messages)[result.ok].max() < 1e-6


def test_an_alphabet_raises_capacity(paper):
    flips = 1.0 * (datasets.errors(1000, 270, count=6, seed=0) != 0)
    assert paper.memory.recall(flips, protocol=am.VAMP()).ok.sum() == 0
    result = paper.memory.recall(flips, alphabet=[1])
    assert result.ok.all() and np.abs(result.message).max() < 1e-7


def test_missing_and_wrong_entries_together(paper):
    cues = paper.messages + datasets.errors(1000, 40, count=30, seed=7)
    missing = (datasets.errors(1000, 340, count=30, seed=7) != 0) & (cues == paper.messages)
    result = paper.memory.recall(np.where(missing, np.nan, cues))
    assert set(missing.sum(axis=1)) == {300}
    assert result.ok.all() and paper.miss(result.message) < 1e-8
    assert np.array_equal(np.isnan(result.error), missing)


@pytest.mark.parametrize("count", [60, 61, 120])
def test_too_many_missing_entries_are_not_ok(dense, count):
    assert not dense.memory.recall(np.where(np.arange(120) < count, np.nan, dense.message)).ok


@pytest.mark.parametrize("factor", [1e-60, 1e-6, 1e6, 1e60])
def test_scaling_the_data_scales_the_answer(dense, sparse, factor):
    for case in (dense, sparse):
        result = case.memory.recall(factor * case.cues)
        assert result.ok.all() and case.miss(result.message / factor) < 1e-8


@pytest.mark.parametrize("size", [1e7, 1e12, 9.97e36])
def test_a_huge_error_does_not_swamp_the_others(dense, size):
    cue = dense.cue.copy()
    cue[5] = size
    result = dense.memory.recall(cue)
    assert result.ok and dense.miss(result.message) < 1e-8
    recorded = dense.memory.recall(cue, record=True)
    assert np.array_equal(recorded.trace.recalled(-1), result.message)
    for rounds in (3, 20, 45, 60):
        short = dense.memory.recall(cue, rounds=rounds)
        assert short.rounds <= rounds and (not short.ok or dense.miss(short.message) < 1e-8)


def test_a_clean_cue_returns_at_once(dense, sparse):
    for case in (dense, sparse):
        cues = np.array([case.message, 0 * case.message, case.cue])
        result = case.memory.recall(cues)
        assert result.ok.all() and result.rounds[:2].tolist() == [0, 0]
        assert np.array_equal(result.message[:2], cues[:2])


def awkward_graphs():
    rng = np.random.default_rng(0)
    B = datasets.subspace(80, 40, seed=0).constraints
    turn = np.linalg.qr(rng.standard_normal((40, 40)))[0]
    yield "ill-conditioned", turn @ (np.logspace(0, -7, 40)[:, None] * B)
    yield "rows of all sizes", np.logspace(-8, 8, 40)[:, None] * B
    yield "rank-deficient", rng.standard_normal((95, 40)) @ B
    yield "empty rows", np.vstack([B, np.zeros((3, 80))])
    yield "uneven columns", B * np.logspace(0, -2, 80)
    yield "sparse and irregular", sp.random_array((40, 80), density=0.1, rng=rng).toarray()
    yield "zeros and ones", datasets.regular_graph(80, 40, 3, "ones", seed=0).matrix()


@pytest.mark.parametrize(
    ("name", "B"),
    list(awkward_graphs()),
    ids=lambda value: str(value)[:24] * isinstance(value, str),
)
def test_the_default_does_no_worse_than_basis_pursuit(name, B):
    memory, solved = am.Memory(B), 0
    Q = memory.orthonormal().graph.matrix()
    for k in range(1, 16):
        for error in datasets.errors(80, k, "mixed", count=5, seed=k):
            program = linprog(np.ones(160), A_eq=np.c_[Q, -Q], b_eq=Q @ error)
            if np.abs(program.x[:80] - program.x[80:] - error).max() < 1e-6:
                solved += 1
                assert np.abs(memory.recall(error).message).max() < 1e-4
    assert solved > 10


def test_an_empty_column_is_left_alone_and_cannot_be_filled_in(dense):
    memory = am.Memory(np.c_[dense.B, np.zeros(60)])
    result = memory.recall([[*dense.cue, 7], [*dense.cue, np.nan]])
    assert result.ok.tolist() == [True, False] and result.message[0, -1] == 7


def test_a_large_sparse_graph_falls_back_when_gating_fails():
    memory = am.Memory(datasets.regular_graph(4000, 2000, 6, seed=0))
    result = memory.recall([datasets.errors(4000, k, seed=0) for k in (200, 0)])
    assert result.ok.all() and result.protocol[0] == "Gated"
    signs = am.Memory(datasets.regular_graph(4000, 2000, 6, "signs", seed=0))
    result = signs.recall(np.sign(datasets.errors(4000, 400, seed=0)))
    assert (result.ok, result.protocol) == (True, "BP")
    assert np.abs(result.message).max() < 1e-7


def test_statuses_past_capacity_and_out_of_rounds(dense):
    hopeless = dense.memory.recall(datasets.errors(120, 70, count=5, seed=0))
    assert set(hopeless.status) == {"ambiguous"} and set(hopeless.protocol) == {"Bregman"}
    short = dense.memory.recall(dense.cue, rounds=5)
    assert (short.status, short.rounds) == ("out_of_rounds", 5)
    assert dense.miss(short.message) < dense.miss(dense.cue) / 3


def test_hardware_gets_a_local_protocol(dense):
    result = dense.memory.recall(dense.cue, hardware=am.Hardware(drop=0.3), seed=1)
    assert (result.ok, result.protocol) == (True, "Bregman") and result.costs.lost > 0
    assert not dense.memory.recall(dense.cue, hardware=am.Hardware(weight_bits=6), rounds=500).ok


@pytest.mark.parametrize("copies", [20, 1200])
def test_a_graph_of_separate_parts(copies):
    memory = am.Memory(sp.kron(sp.eye_array(copies), [[1, -1, 0], [0, 1, -1]]))
    result = memory.recall(1 + 4 * np.eye(1, 3 * copies)[0])
    assert result.ok and np.allclose(result.message, 1)
    assert am.Memory(sp.eye_array(2 * copies, 3 * copies)).recall(np.eye(1, 3 * copies)[0]).ok


def test_a_huge_entry_is_kept_if_it_is_valid_or_may_not_change():
    rng = np.random.default_rng(0)
    span = np.kron(np.eye(12), rng.standard_normal((1, 5)))
    memory = am.learn(rng.standard_normal((100, 12)) @ span)
    message = np.append(1e7, rng.standard_normal(11)) @ span
    result = memory.recall(message + np.eye(60)[30])
    assert result.ok and np.abs(result.message - message).max() < 1e-6
    cue = span.sum(axis=0) + 1e7 * np.eye(60)[2]
    kept = memory.recall(cue, fill_only=True)
    assert not kept.ok and np.array_equal(kept.message, cue)
