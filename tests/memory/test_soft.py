"""Recall under soft constraints."""

import pickle

import numpy as np
import pytest

import assocmem as am
from assocmem import datasets

NOISE = 0.05


def noisy(count, n, rank, seed=0):
    rng = np.random.default_rng(seed)
    signal = rng.standard_normal((count, rank)) @ rng.standard_normal((rank, n))
    return rng.normal(10 + signal, NOISE)


ROWS = noisy(1200, 40, 4)
STORED, ERRORS = ROWS[800:], datasets.errors(40, 3, count=400, seed=1)
GAPS = datasets.errors(40, 8, count=400, seed=2) != 0


@pytest.fixture(scope="module")
def memory():
    return am.learn(ROWS[:800])


def test_clean_cues_come_back_untouched(memory):
    result = memory.recall(STORED)
    assert np.mean(np.any(result.message != STORED, axis=1)) <= 0.05
    assert result.ok.mean() >= 0.98
    for level in (0.05, 0.25, 0.5):
        assert np.mean(result.p_value < level) == pytest.approx(level, abs=0.06)


def test_only_the_wrong_entries_change(memory):
    result = memory.recall(STORED + ERRORS)
    assert result.ok.mean() >= 0.98 and result.p_value.max() < 1e-6
    assert np.mean(np.all((result.error != 0) == (ERRORS != 0), axis=1)) >= 0.95
    assert np.abs(result.message - STORED).max() < 6 * NOISE


def test_a_gap_gets_its_conditional_mean_and_an_honest_std(memory):
    result = memory.recall(np.where(GAPS, np.nan, STORED), fill_only=True)
    B, held = memory.graph.matrix(), memory.scaled(STORED)
    for gap, row, message in zip(GAPS[:20], held, result.message, strict=False):
        expected = np.linalg.lstsq(B[:, gap], -B[:, ~gap] @ row[~gap])[0]
        assert np.abs(memory.scaled(message)[gap] - expected).max() < 0.02
    assert 0.93 <= np.mean((np.abs(result.message - STORED) <= 2 * result.std)[GAPS]) <= 0.98


def test_fill_only_keeps_wrong_entries_and_says_so(memory):
    cues = np.where(GAPS, np.nan, STORED + 3 * ERRORS)
    result = memory.recall(cues, fill_only=True)
    assert np.array_equal(result.message[~GAPS], cues[~GAPS]) and np.isfinite(result.message).all()
    assert not result.ok[np.any((ERRORS != 0) & ~GAPS, axis=1)].any()
    with pytest.raises(am.InputError, match="fill_only"):
        memory.recall(cues, fill_only=True, protocol=am.FISTA())


@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e90, -9999.0])
def test_a_huge_value_is_one_more_wrong_entry(memory, value):
    cues = (STORED + ERRORS)[:30]
    cues[:, 7] = value
    result = memory.recall(cues)
    assert result.ok.all() and np.all(result.p_value < 1e-6)
    assert np.abs(result.message - STORED[:30]).max() < 6 * NOISE


def test_exact_memories_fill_and_take_infinity():
    subspace = datasets.subspace(60, 40, seed=0)
    memory, stored = am.Memory(subspace.constraints), subspace.messages(3, seed=1)
    cues = stored.copy()
    cues[0, :9], cues[1, 4], cues[2, :2] = np.nan, np.inf, (np.nan, 50)
    filled, repaired = memory.recall(cues, fill_only=True), memory.recall(cues)
    assert filled.ok.tolist() == [True, True, False] and filled.message[2, 1] == 50
    assert np.allclose(filled.message[:2], stored[:2]) and np.allclose(repaired.message, stored)
    assert repaired.p_value.tolist() == [1, 0, 0] and not repaired.std.any()


def test_foreign_cues_are_not_ok(memory):
    rng = np.random.default_rng(0)
    shuffled, empty = rng.permuted(STORED[:60], axis=0), np.full((1, 40), np.nan)
    for cues in (shuffled, 1e3 * shuffled, rng.normal(STORED[:60], 5 * NOISE), empty):
        result = memory.recall(cues)
        assert not result.ok.any() and all(result.reason) and np.isfinite(result.message).all()


def test_twin_meters_cannot_tell_which_is_wrong():
    rng = np.random.default_rng(0)
    twins = rng.normal(rng.standard_normal((len(ROWS), 1)), 0.01, (len(ROWS), 2))
    rows = np.hstack([twins, ROWS])
    memory, cues = (
        am.learn(rows[:800], labels=["a", "b", *map(str, range(40))]),
        rows[800:900].copy(),
    )
    cues[:, 0] += 1
    result = memory.recall(cues)
    assert result.ok.mean() <= 0.05 and "'a'" in result.reason[0] and "'b'" in result.reason[0]
    cues[:, 0] += 30  # no meter ever read that
    result = memory.recall(cues)
    assert result.ok.mean() >= 0.95 and np.abs(result.message - rows[800:900])[:, 0].max() < 0.1


def test_wrong_answers_to_bursts_on_smooth_data_are_not_ok():
    rng, axis = np.random.default_rng(3), np.linspace(0, 1, 120)
    peaks = np.exp(-0.5 * ((axis - np.linspace(0, 1, 22)[:, None]) / 0.03) ** 2)
    rows = rng.normal(rng.standard_normal((1000, 22)) @ peaks, 0.02)
    memory, stored = am.learn(rows[:850]), rows[850:]
    assert memory.recall(stored + datasets.errors(120, 12, count=150, seed=0)).ok.mean() >= 0.85
    for length in (3, 6, 9, 14):
        burst = datasets.errors(120, length, count=150, burst=True, seed=0) != 0
        result = memory.recall(stored + 2.0 * burst)
        assert np.mean(result.ok & (np.abs(result.message - stored).max(axis=1) > 0.9)) <= 0.05


def test_new_values_respect_a_floor_that_the_examples_show():
    rows = (ROWS - 10).clip(0)
    message = am.learn(rows[:800]).recall(np.where(GAPS, np.nan, rows[800:])).message
    assert message.min() == 0


@pytest.mark.parametrize("rows", [ROWS, noisy(60, 300, 3)], ids=["dense", "implicit"])
def test_recording_observes_and_passes_the_check(rows):
    memory, n = am.learn(rows[:-4]), rows.shape[1]
    cues = rows[-4:] + datasets.errors(n, 3, count=4, seed=0) * [[0], [1], [1], [20]]
    cues[2, :5] = np.nan
    plain, recorded = memory.recall(cues), memory.recall(cues, record=True)
    assert np.array_equal(plain.message, recorded.message)
    assert np.allclose(recorded.trace.recalled()[-1], plain.message, rtol=1e-14)
    assert all(am.check(stage.trace) for stage in recorded.stages)


@pytest.mark.parametrize("rounds", [1, 2, 5, 9])
def test_a_limit_on_rounds_holds(memory, rounds):
    result = memory.recall((STORED + ERRORS)[:20], rounds=rounds)
    assert result.rounds.max() <= rounds and set(result.status[~result.ok]) == {"out_of_rounds"}
    assert np.abs(result.message - STORED[:20])[result.ok].max(initial=0) < 6 * NOISE


def test_other_protocols_and_hardware_run_on_it(memory):
    stored, cues = STORED[:20], (STORED + ERRORS)[:20]
    results = (
        memory.recall(cues, protocol=am.FISTA()),
        memory.recall(cues, hardware=am.Hardware(weight_bits=12)),
        memory.orthonormal().recall(cues, protocol=am.VAMP()),
        am.simulate(memory, cues, am.FISTA(), 200),
    )
    for result in results:
        assert np.abs(result.message - stored).max() < 8 * NOISE
    assert results[0].ok.mean() >= 0.9
    blown_up = memory.recall(cues[0], protocol=am.IST(step=9))
    assert blown_up.status == "diverged" and np.array_equal(blown_up.message, cues[0])
    assert am.certify(memory, seconds=0.2).lower >= 1


def test_it_survives_saving_and_pickling(tmp_path):
    examples = np.where(GAPS, np.nan, STORED)
    memory = am.learn(examples, labels=[("s", j) for j in range(40)])
    memory.save(tmp_path / "m.npz")
    expected = memory.recall(ROWS[:400] + ERRORS)
    for copy in (am.load(tmp_path / "m.npz"), pickle.loads(pickle.dumps(memory))):
        assert (copy.rank, copy.noise, copy.labels) == (4, memory.noise, memory.labels)
        assert np.array_equal(copy.suspects, memory.suspects)
        result = copy.recall(ROWS[:400] + ERRORS)
        for name in ("message", "ok", "std", "p_value"):
            assert np.array_equal(getattr(result, name), getattr(expected, name))
