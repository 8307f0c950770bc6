"""Cues that are far within capacity, but on which the residual misleads."""

import numpy as np
import pytest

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
