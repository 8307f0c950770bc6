"""Cues that are far within capacity, but on which the residual misleads."""

import numpy as np
import pytest
import scipy.linalg

import assocmem as am


def rank_one(factor):
    return am.learn(np.random.default_rng(0).normal(size=(30, 1)) * factor)


@pytest.mark.parametrize("protocol", [None, am.Bregman()], ids=["default", "named"])
@pytest.mark.parametrize("saved", [np.asarray, np.float32])
@pytest.mark.parametrize("factor", [np.ones(400), np.random.default_rng(1).normal(size=400)])
def test_a_run_goes_on_while_it_slides_along_a_valid_message(factor, saved, protocol):
    cues = saved(factor * (np.arange(400) >= np.arange(1, 160)[:, None]))
    result = rank_one(factor).recall(cues, protocol=protocol)
    assert result.ok.all() and np.abs(result.message - factor).max() < 1e-6


def test_a_slide_is_one_stage_and_keeps_to_the_rounds():
    memory, cue = rank_one(np.ones(400)), 1.0 * (np.arange(400) >= 80)
    result = memory.recall(cue, protocol=am.Bregman(), record=True)
    assert result.ok and am.check(result.stages[0].trace).ok
    assert np.allclose(result.trace.recalled(-1), 1)
    assert memory.recall(cue, protocol=am.Bregman(), rounds=3).rounds == 3


def test_ill_conditioned_rows_hide_no_small_errors():
    rng = np.random.default_rng(0)
    axes = rng.normal(size=(30, 120))
    left, right = np.linalg.qr(rng.normal(size=(2, 90, 90)))[0]
    B = left * np.geomspace(1, 1e-9, 90) @ right @ scipy.linalg.null_space(axes).T
    messages = rng.normal(size=(20, 30)) @ axes / 30**0.5
    result = am.Memory(B).recall(messages + 1e-6 * am.datasets.errors(120, 5, count=20, seed=1))
    assert result.ok.all() and np.abs(result.message - messages).max() < 1e-7


def mixed_rows(n, rank, seed):
    rng = np.random.default_rng(seed)
    axes = rng.normal(size=(rank, n))
    B = rng.normal(size=(n - rank, n - rank)) @ scipy.linalg.null_space(axes).T
    return am.Memory(B), rng.normal(size=(30, rank)) @ axes


@pytest.mark.parametrize("case", [(256, 3, 0), (256, 3, 1), (1000, 300, 0)])
def test_rounding_in_mixed_rows_is_not_taken_for_errors(case):
    memory, messages = mixed_rows(*case)
    clean = memory.recall(messages)
    assert clean.ok.all() and not clean.error.any()
    errors = am.datasets.errors(memory.size, 10, count=30, seed=0)
    for size in (1, 1e-4, 1e-7):
        result = memory.recall(messages + size * errors)
        assert result.ok.all() and np.abs(result.message - messages).max() < 1e-8
