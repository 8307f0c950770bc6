import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import assocmem as am
from assocmem.sklearn import Repair

RNG = np.random.default_rng(0)
CLEAN = 20 + RNG.standard_normal((340, 3)) @ RNG.standard_normal((3, 16))
TABLE = pd.DataFrame(RNG.normal(CLEAN, 0.05), index=np.arange(340) + 1000)


def damaged(table):
    cues = table[300:].copy()
    cues[3] += 5
    cues[7] = np.nan
    return cues


@pytest.mark.filterwarnings("ignore:these columns do not predict")
def test_it_passes_the_estimator_checks():
    check_estimator(Repair(), on_skip=None)


@pytest.mark.parametrize("trained", [range(16), RNG.permutation(16)], ids=["in order", "shuffled"])
def test_integer_labels_are_matched_and_the_index_is_kept(trained):
    repair = Repair().set_output(transform="pandas").fit(TABLE[list(trained)][:300])
    for order in (range(16), RNG.permutation(16)):
        cues = damaged(TABLE)[list(order)]
        repaired = repair.transform(cues)
        assert list(repaired.columns) == list(trained) and repaired.index.equals(cues.index)
        assert np.abs(repaired[list(range(16))] - CLEAN[300:]).max(axis=None) < 0.4
        recalled = repair.memory_.recall(cues).message
        assert np.abs(recalled - CLEAN[300:, list(order)]).max() < 0.4


def test_fill_only_in_a_pipeline():
    cues = damaged(TABLE).to_numpy()
    pipeline = make_pipeline(Repair(fill_only=True), LinearRegression())
    pipeline.fit(TABLE[:300].to_numpy(), CLEAN[:300, 0])
    filled = pipeline[0].transform(cues)
    assert np.array_equal(np.delete(filled, 7, axis=1), np.delete(cues, 7, axis=1))
    assert np.isfinite(pipeline.predict(cues)).all()


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_a_column_of_times_is_set_aside(zone):
    table = TABLE.copy()
    table.insert(2, 99, pd.date_range("2024", periods=340, freq="h", tz=zone))
    table.iloc[5, 4] = np.nan
    memory, cues = am.learn(table[:300]), damaged(table)
    assert memory.size == 16 and "set aside" in memory.remark and [5, 4] in memory.suspects.tolist()
    result = memory.recall(cues)
    assert result.message.shape == result.std.shape == cues.shape and not result.error[:, 2].any()
    assert np.abs(np.delete(result.message, 2, axis=1) - CLEAN[300:]).max() < 0.4
    assert np.allclose(memory.recall(cues.iloc[0]).message, result.message[0])
    repaired = Repair().fit(table[:300]).transform(cues)
    assert repaired[99].equals(cues[99]) and np.abs(repaired[3] - CLEAN[300:, 3]).max() < 0.4


def test_without_structure_it_says_so_and_fills_in_means():
    noise = RNG.standard_normal((300, 8))
    with pytest.warns(UserWarning, match="do not predict each other"):
        repair = Repair().fit(noise)
    assert np.allclose(repair.transform([[np.nan, *range(7)]]), [noise[:, 0].mean(), *range(7)])
