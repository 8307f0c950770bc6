"""Learning from noisy examples, with gaps and gross errors."""

import numpy as np
import pytest
from scipy.signal import detrend

import assocmem as am
from assocmem import datasets
from assocmem.learning.covariance import Covariance


def low_rank(count, n, rank, noise, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(rng.standard_normal((count, rank)) @ rng.standard_normal((rank, n)), noise)


def as_mask(memory, shape):
    mask = np.zeros(shape, bool)
    mask[tuple(memory.suspects.T)] = True
    return mask


def spoil(rows, gaps=0.05, gross=0.01):
    rng = np.random.default_rng(1)
    wrong, missing = rng.random(rows.shape) < gross, rng.random(rows.shape) < gaps
    return np.where(missing, np.nan, rows + 15 * rows.std(axis=0) * wrong), wrong | missing


ROWS = low_rank(400, 30, 4, 0.02)
STORED, ERRORS = ROWS[300:], datasets.errors(30, 2, count=100, seed=0)


def miss(memory, stored=STORED, errors=ERRORS):
    return np.sqrt(np.mean((memory.recall(stored + errors).message - stored) ** 2))


@pytest.mark.parametrize("shape", [(30, 8), (8, 30)])
def test_held_out_predictions_equal_those_of_a_refit(shape):
    rows, unknown, count = low_rank(*shape, 2, 0.3), np.zeros(shape, bool), shape[0]
    unknown[1, :3] = True
    fit = Covariance.of(rows, np.ones(count), np.ones(shape[1]), None)
    prediction = fit.predict(rows, unknown, True, np.random.default_rng(0))

    def held_out(row):
        others = np.delete(rows, row, axis=0)
        covariance = np.cov(others.T, bias=True) * (count - 1) / count + np.diag(fit.scale**2)
        return np.linalg.inv(covariance), rows[row] - others.mean(axis=0)

    precision, centred = held_out(0)
    assert np.allclose(prediction.deviation[0], precision @ centred / precision.diagonal())
    precision, centred = held_out(1)
    shift = np.linalg.solve(precision[:3, :3], precision[:3] @ centred)
    assert np.allclose(prediction.fills, rows[1, :3] - shift, atol=1e-3)


def test_the_units_of_the_columns_do_not_matter():
    units = 10 ** np.random.default_rng(0).uniform(-6, 6, 30)
    plain = am.learn(ROWS[:300]).recall(STORED + ERRORS)
    other = am.learn(ROWS[:300] * units).recall((STORED + ERRORS) * units)
    assert np.allclose(other.message / units, plain.message, atol=1e-3)
    assert np.allclose(other.std / units, plain.std, rtol=0.01)


def test_each_entry_has_its_own_noise_level():
    noise = np.where(np.arange(200) < 100, 0.01, 0.3)
    rows = low_rank(90, 200, 3, noise)
    memory = am.learn(rows[:70])
    assert memory.rank == 3
    assert np.median(memory.recall(rows[70:]).std / noise) == pytest.approx(1, abs=0.25)
    errors = np.zeros((20, 200))
    errors[:, 5] = 0.2
    assert np.abs(memory.recall(rows[70:] + errors).message - rows[70:])[:, 5].max() < 0.05


@pytest.mark.parametrize("gaps", [0.05, 0.3])
def test_gaps_and_gross_errors_are_set_aside(gaps):
    examples, spoilt = spoil(ROWS[:300], gaps)
    memory = am.learn(examples)
    suspects = as_mask(memory, examples.shape)
    assert memory.rank == 4 and suspects[spoilt].all() and suspects[~spoilt].sum() <= 3
    assert miss(memory) < 1.15 * miss(am.learn(ROWS[:300]))
    assert np.mean(memory.recall(STORED).error.any(axis=1)) <= 0.08
    assert np.abs(memory.recall(examples).message - ROWS[:300]).max() < 0.2


@pytest.mark.parametrize("rank", [None, 4])
def test_errors_within_the_range_of_their_column_are_found(rank):
    examples = ROWS[:300].copy()
    cells = np.c_[np.arange(0, 300, 12), np.arange(25)]
    examples[tuple(cells.T)] += 1.5
    memory = am.learn(examples, rank)
    assert np.array_equal(memory.suspects, cells) and memory.rank == 4
    assert np.abs(memory.recall(examples).message - ROWS[:300]).max() < 0.15


def test_examples_beyond_those_learned_from_are_screened(monkeypatch):
    monkeypatch.setattr("assocmem.learning.noisy._CELLS", 1)
    examples, spoilt = spoil(low_rank(2000, 30, 4, 0.02))
    examples[7, 7], spoilt[7, 7] = np.inf, True
    suspects = as_mask(am.learn(examples), examples.shape)
    assert suspects[spoilt].all() and suspects[~spoilt].sum() <= 10


@pytest.mark.parametrize(("gaps", "gross"), [(0.002, 0), (0, 0.0005), (0.05, 0.01)])
def test_exact_examples_stay_exact(gaps, gross):
    rows = low_rank(350, 60, 15, 0)
    examples, spoilt = spoil(rows[:300], gaps, gross)
    memory = am.learn(examples)
    assert memory.rank == 15 and not memory.is_noisy
    assert np.array_equal(as_mask(memory, examples.shape), spoilt)
    assert miss(memory, rows[300:], datasets.errors(60, 6, count=50, seed=0)) < 1e-6
    assert am.learn(rows).suspects.shape == (0, 2)


@pytest.mark.parametrize(
    "step",
    [
        detrend,
        lambda rows: rows - rows.mean(axis=1, keepdims=True),
        lambda rows: np.c_[rows[:, :28], rows[:, :5].sum(axis=1), rows[:, 0]],
        lambda rows: np.c_[rows[:, :27], np.tile([0, 5, 1e9], (len(rows), 1))] / 1.0,
    ],
)
def test_stray_exact_constraints_hide_nothing(step):
    rows = step(ROWS)
    memory, errors = am.learn(rows[:300]), ERRORS * (np.arange(30) < 29)
    result = memory.recall(rows[300:] + errors)
    assert memory.rank == 4 and am.info(memory).suitable
    assert np.mean(np.abs(result.message - rows[300:]).max(axis=1) < 0.2) >= 0.9


def test_a_clock_is_left_alone():
    rows = np.c_[1.7e12 + 3.6e6 * np.arange(400), ROWS]
    memory = am.learn(rows[:300])
    result = memory.recall(rows[300:] + np.c_[np.zeros(100), ERRORS])
    assert memory.weak_entries.tolist() == [0] and memory.rank == 4
    assert np.array_equal(result.message[:, 0], rows[300:, 0]) and result.ok.mean() >= 0.95
    assert np.abs(result.message - rows[300:]).max() < 0.2


def test_few_long_examples_take_little_room(tmp_path):
    rows = low_rank(35, 20_000, 5, 0.1)
    memory = am.learn(rows[:30])
    memory.save(tmp_path / "m.npz")
    assert memory.rank == 5 and (tmp_path / "m.npz").stat().st_size < 2 * rows.nbytes
    assert miss(memory, rows[30:], datasets.errors(20_000, 1000, count=5, seed=0)) < 0.04


@pytest.mark.parametrize("options", [{"method": "local"}, {"low_coherence": True}])
def test_the_papers_rules_give_hard_constraints(options):
    memory = am.learn(spoil(ROWS[:300])[0], **options)
    assert memory.graph.shape == (26, 30) and len(memory.suspects) and miss(memory) < 0.03


def test_tiny_tables_are_learned_or_refused_in_words():
    for count, n, rank in [(c, n, r) for c in (2, 3, 5, 12) for n in (2, 3, 9) for r in (None, 1)]:
        for examples in (rows := low_rank(count, n, 1, 0.1), spoil(rows, 0.2, 0)[0]):
            try:
                memory = am.learn(examples, rank)
            except am.InputError:
                assert count < 12 or np.isnan(examples).any()
            else:
                assert np.isfinite(memory.recall(examples).message).all()
    with pytest.raises(am.InputError, match="none at entry 1"):
        am.learn(np.where(np.arange(30) == 1, np.nan, ROWS))


def test_a_log_that_may_drift_gets_a_remark():
    drift = 0.01 * np.random.default_rng(0).standard_normal(ROWS.shape).cumsum(axis=0)
    assert "drift" in am.learn(ROWS + drift).remark and am.learn(ROWS).remark == ""


def test_a_rare_flag_is_kept_and_errors_in_a_constant_column_are_not():
    flag = np.arange(400) % 50 == 7
    assert len(am.learn(np.c_[ROWS, flag]).suspects) == 0
    examples, spoilt = spoil(np.c_[ROWS, np.zeros(400)])
    examples[:3, 30], spoilt[:, 30] = (1, 2, 3), np.arange(400) < 3
    assert as_mask(am.learn(examples), examples.shape)[spoilt].all()


def test_loosely_related_entries_get_a_remark():
    rows = low_rank(500, 8, 1, 0.9)
    memory = am.learn(rows)
    shuffled = np.random.default_rng(0).permuted(rows, axis=0)
    assert "says little" in memory.remark
    assert memory.recall(shuffled).ok.mean() == pytest.approx(memory.foreign_passed, abs=0.15)


@pytest.mark.parametrize("code", [-99, -999, -9999, 99999])
@pytest.mark.parametrize("noise", [0, 0.02])
@pytest.mark.parametrize("share", [0, 0.01])
def test_a_code_for_no_value_does_not_spoil_the_memory(code, noise, share):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        rows = rng.normal(rng.standard_normal((150, 4)) @ rng.standard_normal((4, 40)), noise)
        coded = rng.random((100, 40)) < share
        coded[9, 1] = True
        memory = am.learn(table := np.where(coded, code, rows[:100]))
        assert memory.rank == 4 and coded.sum() <= len(memory.suspects) <= coded.sum() + 3
        assert np.abs(memory.recall(np.vstack([table, rows[100:]])).message - rows).max() < 0.3
