"""Entries that read zero agree on a valid message, and can win an answer over."""

import numpy as np
import pytest

import assocmem as am
from assocmem.graph.low_rank import LowRank


def recalled(span, spoil, protocol=None):
    rng = np.random.default_rng(1)
    memory = am.Memory(am.Graph(LowRank.complement_of(np.linalg.qr(span.T)[0].T)))
    messages = rng.standard_normal((12, len(span))) @ span
    cues = np.array([spoil(message.copy(), rng) for message in messages])
    result = memory.recall(cues, protocol=protocol, rounds=5000)
    return result, np.abs(result.message - messages).max(axis=1) < 1e-6


def zero_the_largest(count, within=None, junk=0):
    def spoil(cue, rng):
        cue[np.argsort(-np.abs(cue[:within]))[:count]] = 0
        return cue + 30 * am.datasets.errors(len(cue), junk, "gaussian", seed=rng)

    return spoil


@pytest.mark.parametrize(("n", "rank", "count"), [(400, 5, 120), (90, 2, 30), (300, 80, 140)])
def test_a_minority_of_zeros_does_not_make_the_zero_message_ok(n, rank, count):
    span = np.random.default_rng(0).standard_normal((rank, n))
    result, right = recalled(span, zero_the_largest(count))
    assert right[result.ok].all() and not right.all()


@pytest.mark.parametrize(("n", "junk"), [(240, 0), (900, 0), (4000, 200)])
def test_nor_within_one_of_several_local_factors(n, junk):
    span = np.random.default_rng(0).standard_normal((4, n))
    span[0, 70:] = span[1:, :70] = 0
    spoil = zero_the_largest(22, within=70, junk=junk)
    result, right = recalled(span, spoil, am.Bregman())  # the l1 norm prefers the zeros
    assert not right.any() and not result.ok.any()
    assert any("other entries" in reason for reason in result.reason)


def test_equal_errors_along_a_constant_message_are_still_ok():
    span = np.polynomial.legendre.legvander(np.linspace(-1, 1, 600), 3).T
    result, right = recalled(span, lambda cue, rng: cue + 2 * (rng.random(600) < 0.25))
    assert result.ok.all() and right.all()
