import numpy as np
import pytest

import assocmem as am
from assocmem import datasets
from assocmem.learning.coherence import coherence

SUBSPACE = datasets.subspace(128, 64, seed=0)
EXAMPLES, MESSAGES = SUBSPACE.messages(300, seed=1), SUBSPACE.messages(20, seed=2)
ERRORS = datasets.errors(128, 12, count=20, seed=3)


def digits(count):
    return np.vectorize(lambda value: float(f"{value:.{count}g}"))


@pytest.mark.parametrize("count", [66, 128, 300])
def test_exact_examples_give_exact_constraints(count):
    memory = am.learn(EXAMPLES[:count])
    assert (memory.rank, memory.offset, memory.scale) == (64, None, None)
    assert np.abs(MESSAGES @ memory.graph.matrix().T).max() < 1e-11
    assert memory.recall(MESSAGES + ERRORS).ok.all()


def test_an_affine_subspace_and_entries_in_other_units():
    offset, units = np.arange(128.0), np.where(np.arange(128) < 5, 1e4, 1)
    memory = am.learn(offset + EXAMPLES * units)
    result = memory.recall(offset + (MESSAGES + ERRORS) * units)
    assert memory.rank == 64 and result.ok.all()
    assert np.abs((result.message - offset) / units - MESSAGES).max() < 1e-7


@pytest.mark.parametrize(
    ("rounded", "precision"),
    [(digits(6), 1e-5), (np.float32, 1e-6), (lambda values: values.round(6), 1e-5)],
)
@pytest.mark.parametrize("factor", [1, 1e6])
def test_rounded_data_needs_no_option(rounded, precision, factor):
    learned = am.learn(rounded(factor * EXAMPLES))
    assert learned.rank == 64
    given = (am.Memory(B) for B in (SUBSPACE.constraints, np.float32(SUBSPACE.constraints)))
    for memory in (learned, *given):
        for errors in (ERRORS, 0):
            result = memory.recall(rounded(factor * (MESSAGES + errors)))
            assert result.ok.all() and result.rounds.max() < 100
            assert np.std(result.message / factor - MESSAGES) < precision


@pytest.mark.parametrize("noise", [1e-3, 0.03])
def test_noise_is_measured_and_junk_is_not_ok(noise):
    rng = np.random.default_rng(0)
    memory = am.learn(rng.normal(SUBSPACE.messages(2000, seed=1), noise))
    assert memory.rank == 64 and memory.noise == pytest.approx(noise, rel=0.1)
    result = memory.recall(rng.normal(MESSAGES, noise) + ERRORS)
    assert result.ok.all() and np.std(result.message - MESSAGES) < 1.3 * noise
    assert not memory.recall(rng.standard_normal((20, 128))).ok.any()


def test_a_few_patterns_are_stored_as_they_are():
    patterns = np.random.default_rng(0).choice([-1.0, 1.0], (20, 128))
    memory = am.learn(np.tile(patterns, (3, 1)))
    assert memory.rank == 20 and not memory.generalises
    assert np.allclose(memory.recall(patterns + ERRORS).message, patterns)


def test_no_structure_gets_a_clear_no():
    noise = np.random.default_rng(0).standard_normal((400, 50))
    with pytest.raises(am.InputError, match="no low-rank structure"):
        am.learn(noise)
    for report in (am.info(noise), am.info(noise, rank=10), am.info(noise[:20])):
        assert not report.suitable and "no low-rank structure" in repr(report)


def test_info_finds_weak_entries_and_the_capacity():
    free = np.random.default_rng(0).standard_normal((300, 1))
    report = am.info(np.hstack([free, EXAMPLES]))
    assert report.suitable and report.weak_entries.tolist() == [0]
    assert 25 <= report.corrects <= 45


def test_the_local_rule_finds_the_same_constraints():
    subspace = datasets.subspace(64, 32, seed=0)
    memory = am.learn(subspace.messages(500, seed=1), method="local")
    assert np.abs(subspace.messages(9, seed=2) @ memory.graph.matrix().T).max() < 1e-12
    assert memory.graph.is_orthonormal and "local rule" in memory.remark


def test_algorithm_1():
    memory = am.learn(EXAMPLES, low_coherence=True)
    B = memory.graph.matrix()
    assert np.abs(MESSAGES @ B.T).max() < 1e-10
    assert np.abs(np.linalg.norm(B, axis=0) - 1).max() < 1e-6
    assert coherence(B) <= 0.21 < 0.29 < coherence(SUBSPACE.constraints)
    assert memory.recall(MESSAGES + ERRORS).ok.all()


def test_learning_says_where_it_is_weak():
    assert am.learn(EXAMPLES).remark == am.learn(EXAMPLES, rank=90).remark == ""
    free = np.random.default_rng(7).standard_normal((300, 40))
    assert "unseen at 1 of the entries" in am.learn(np.c_[EXAMPLES, free[:, 0]]).remark
    assert "says little" in am.learn(free, rank=8).remark


def test_info_accepts_band_limited_signals_and_not_a_rank_of_zero():
    angles = 2 * np.pi * np.outer(np.arange(1, 20), np.arange(128)) / 128
    waves = np.vstack([np.sin(angles), np.cos(angles)])
    report = am.info(np.random.default_rng(0).standard_normal((300, 38)) @ waves)
    assert report.suitable and report.corrects >= 10
    nothing = am.info(am.Memory(np.eye(6) + 1))
    assert not nothing.suitable and "rank is 0" in nothing.reason


@pytest.mark.parametrize("condition", [1, 1e4, 1e8])
def test_many_long_examples_keep_all_their_digits(condition):
    rng = np.random.default_rng(0)
    span = np.logspace(0, -np.log10(condition), 300)[:, None] * rng.standard_normal((300, 640))
    rows = rng.standard_normal((720, 300)) @ span
    memory = am.learn(rows[:700])
    assert memory.rank == 300 and memory.graph.is_orthonormal
    assert np.abs(rows[700:] @ memory.graph.matrix().T).max() < 1e-12 * np.abs(rows).max()
    exact = np.linalg.svd(rows[:700] - rows[:700].mean(axis=0), compute_uv=False) / np.sqrt(700)
    assert np.allclose(memory.spectrum[:300], exact[:300], rtol=1e-4, atol=0)
