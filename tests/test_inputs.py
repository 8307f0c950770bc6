import numpy as np
import pandas as pd
import pytest

import assocmem as am

RNG = np.random.default_rng(0)
SPAN = RNG.integers(-3, 4, (6, 40))
EXAMPLES = RNG.integers(-3, 4, (30, 6)) @ SPAN
CUES = (EXAMPLES[:3] + am.datasets.errors(40, 3, count=3, seed=0)).astype(int)


def read_only(values):
    values = values.astype(float)
    values.flags.writeable = False
    return values


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        pd.DataFrame,
        lambda values: pd.DataFrame(values).astype("Int64"),
        lambda values: values.astype(np.int16),
        lambda values: values.astype(np.float32),
        lambda values: values.astype(">f8"),
        lambda values: np.asfortranarray(values, float),
        lambda values: np.repeat(values.astype(float), 2, axis=1)[:, ::2],
        read_only,
    ],
)
def test_every_form_agrees_with_float64_and_is_left_alone(form):
    examples, cues = form(EXAMPLES), form(CUES)
    result = am.learn(examples).recall(cues)
    assert result.ok.all()
    assert np.allclose(result.message, EXAMPLES[:3], atol=1e-7)
    assert np.array_equal(examples, EXAMPLES) and np.array_equal(cues, CUES)


def test_booleans_masks_and_nullable_cells():
    patterns = RNG.random((4, 60)) < 0.5
    memory, cue = am.learn(patterns), patterns[0].copy()
    cue[:5] ^= True
    assert np.allclose(memory.recall(cue).message, patterns[0], atol=1e-7)
    assert np.isnan(memory.recall(np.ma.array(cue, mask=np.arange(60) == 9)).error[9])
    frame = pd.DataFrame([cue]).astype("Float64")
    frame.iloc[0, 9] = pd.NA
    assert np.isnan(memory.recall(frame).error[0, 9])


def test_named_columns_are_matched_by_name():
    names = [f"Cell {i}" for i in range(40)]
    memory = am.learn(pd.DataFrame(EXAMPLES, columns=names))
    cues = pd.DataFrame(CUES, columns=names).iloc[:, ::-1]
    for given in (cues, cues.rename(columns=str.upper)):
        result = memory.recall(given)
        assert np.allclose(result.message, EXAMPLES[:3, ::-1], atol=1e-7)
        assert np.allclose(given - result.message, result.error)
    with pytest.raises(am.InputError, match="names"):
        memory.recall(cues.rename(columns={"Cell 3": "other"}))


@pytest.mark.parametrize(
    ("cues", "complaint"),
    [
        (np.ones(120) * 1j, "cues must be real numbers, got dtype complex128; stack"),
        (np.r_[1e200, np.ones(119)], r"cues must be .* at most 1e\+100 .* at index \[0\]; mark"),
        (np.empty((0, 120)), r"cues must not be empty, got shape \(0, 120\)"),
        (np.ones((120, 2)), r"cues must be rows of 120 entries, got shape \(120, 2\); transpose"),
        (np.ones((1, 1, 120)), "cues must be 1-D or 2-D"),
        ([[1, 2], [3]], "rows of equal length"),
        (["a"] * 120, "cues must be real numbers"),
    ],
)
def test_bad_cues_are_refused_in_words(dense, cues, complaint):
    with pytest.raises(am.InputError, match=complaint):
        dense.memory.recall(cues)


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (
            lambda: am.learn([[1, np.nan], [2, np.inf]]),
            "a value in each column, got none at entry 1",
        ),
        (lambda: am.learn(EXAMPLES, rank=40), "rank must be from 1 to 39, got 40"),
        (lambda: am.learn(np.ones((2, 10**6))).graph.matrix(), "would take .* TB"),
        (lambda: am.IST(step=-1), "step must be a finite number above 0, got -1"),
        (lambda: am.Hardware(drop=2), "drop must be .* at most 1, got 2"),
        (lambda: am.simulate(np.eye(2), [1, 2], am.IST), "an instance such as IST()"),
        (lambda: am.simulate(np.eye(2), [1, 2], rounds=1.5), "rounds must be a whole number"),
        (lambda: am.Memory(np.zeros((2, 3))), "non-zero weight"),
    ],
)
def test_bad_arguments_are_refused_in_words(call, complaint):
    with pytest.raises(am.InputError, match=complaint):
        call()
