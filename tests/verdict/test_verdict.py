import re
from collections import Counter

import numpy as np
import pytest

import assocmem as am
from assocmem import datasets
from assocmem.graph.low_rank import LowRank
from assocmem.verdict.uniqueness import firmness
from sims._families import FAMILIES, blocks, learned, local_factors, peaks
from sims._theory import l1_limit
from sims._verdicts import count_verdicts


@pytest.mark.parametrize("name", FAMILIES)
def test_no_false_ok_from_no_errors_to_far_past_capacity(name):
    sizes = [n for n in FAMILIES[name][0] if n <= 64]
    kinds = "scattered", "burst", "gap", "missing"
    counts = sum((count_verdicts(name, n, 30, 11, kinds) for n in sizes), Counter())
    assert counts["false ok"] == 0 and counts["ties"] < 0.07 * counts["cues"]
    assert 0.6 * counts["right"] < counts["right and ok"] < 0.95 * counts["cues"]


@pytest.mark.parametrize("name", FAMILIES)
def test_no_false_ok_if_entries_read_zero_or_come_from_another_message(name):
    sizes = [n for n in FAMILIES[name][0] if n <= 64]
    counts = sum((count_verdicts(name, n, 30, 11, ["replaced"]) for n in sizes), Counter())
    assert counts["false ok"] == 0 and counts["right and ok"] > 0.6 * counts["right"]


@pytest.mark.parametrize("model", ["gaussian", "dct", "hadamard"])
@pytest.mark.parametrize("errors", datasets.ERRORS)
def test_easy_cues_are_ok(model, errors):
    memory = am.Memory(datasets.subspace(128, 64, model, seed=4).constraints)
    ks = np.arange(300) % int(0.8 * l1_limit(128, 64))
    assert (
        memory.recall([datasets.errors(128, k, errors, seed=i) for i, k in enumerate(ks)]).ok.mean()
        >= 0.99
    )


def test_the_l1_limit_has_its_published_values():
    assert (round(l1_limit(1000, 500)), round(l1_limit(1000, 700))) == (193, 349)


@pytest.mark.parametrize("size", [(200, 100), (4000, 2000)])
def test_twin_columns_make_an_error_ambiguous(size):
    n, m = size
    B = (
        datasets.subspace(n, m, seed=0).constraints
        if n < 999
        else datasets.regular_graph(n, m, seed=0).matrix()
    )
    B[:, 1] = 2 * B[:, 0]
    assert am.Memory(B).recall(np.eye(3, n), rounds=3000).ok.tolist() == [False, False, True]


def test_half_of_a_hadamard_null_vector_is_ambiguous():
    from scipy.linalg import hadamard

    H = hadamard(64)
    null = np.arange(64) < 8  # the sum of the rows 0, 8, 16, ...
    rows = np.random.default_rng(0).permutation(np.flatnonzero(H @ null == 0))[:40]
    assert not am.Memory(H[rows]).recall(1.0 * (np.arange(64) < 4)).ok


@pytest.mark.parametrize("n", [100, 1000])
@pytest.mark.parametrize("width", [3, 4, 10])
def test_one_wrong_sensor_under_a_local_factor_is_mended(n, width):
    rng = np.random.default_rng(0)
    span = rng.standard_normal((n // 2, n))
    span[0] = np.arange(n) < width
    family = learned(span, rng)
    (message,) = family.messages(1)
    for protocol in (None, am.Bregman()):
        result = family.memory.recall(message + 5 * np.eye(1, n)[0], protocol=protocol)
        assert result.ok and np.abs(result.message - message).max() < 1e-6


@pytest.mark.parametrize("width", [0.4, 0.6, 1.0])
def test_every_single_spike_on_smooth_peaks_is_mended(width):
    family = learned(peaks(100, width), np.random.default_rng(1))
    messages = family.messages(100)
    result = family.memory.recall(messages + 2 * np.eye(100))
    assert result.ok.all() and np.abs(result.message - messages).max() < 1e-6


def test_an_answer_that_cancels_in_a_group_is_refused():
    span = local_factors(60, np.random.default_rng(0), np.ones)
    span[:2], span[0, :7] = 0, 1
    span[1] = np.random.default_rng(1).standard_normal(60)
    memory = learned(span, np.random.default_rng(2)).memory
    result = memory.recall(np.pad([1.0, 1, 2, 3], (0, 56)), protocol=am.Bregman())
    assert np.count_nonzero(result.error) == 5  # less in l1, but denser than the truth
    assert not result.ok and "2 other entries" in result.reason


@pytest.mark.parametrize("n", [60, 3200])
def test_the_gain_of_a_gap_is_measured(n):
    """By a Cholesky factor, and by conjugate gradients."""
    axes = np.linalg.qr(np.vander(np.linspace(-1, 1, n), 6))[0].T
    graph = am.Graph(LowRank.complement_of(axes))
    for share in (0.3, 0.6):
        gap = np.arange(n) < share * n
        exact = np.sqrt(
            np.linalg.inv(graph.operator.overlaps(np.flatnonzero(gap))).diagonal().max()
        )
        (found,) = firmness(graph, gap[None], np.ones(n, bool), np.zeros(1), 0.0)
        assert exact / 4 < found["gain"] < 4 * exact


def test_a_column_that_one_probe_missed_by_chance_is_probed_again(monkeypatch):
    monkeypatch.setattr("assocmem.verdict.uniqueness.RESOLUTION", 1000)
    graph, support = datasets.regular_graph(4000, 2000, 8, seed=0), np.arange(4000) < 900
    (found,) = firmness(graph, support[None], np.ones(4000, bool), np.zeros(1), 0.0)
    assert found["distance"] > found["gain"] / 1000


def test_rounding_is_not_magnified_into_an_ok_answer():
    rng = np.random.default_rng(1)
    family = learned(rng.standard_normal((20, 60)), rng, 4.0, lambda x: x.round(3))
    shares = []
    for missing in (20, 34, 38):
        messages, errors = family.messages(300), datasets.errors(60, 2, count=300, seed=rng)
        cues = (messages + errors).round(3)
        lost = np.argsort(rng.random(cues.shape) + (errors != 0))[:, :missing]
        np.put_along_axis(cues, lost, np.nan, axis=1)
        result = family.memory.recall(cues)
        assert np.abs(result.message - messages)[result.ok].max(initial=0) < 0.15
        shares.append(result.ok.mean())
    assert shares[0] > 0.98 and shares[2] == 0


@pytest.mark.parametrize("offset", range(4))
def test_precision_is_seen_whichever_entries_are_missing(offset):
    subspace = datasets.subspace(128, 90, seed=0)
    cues = np.float32(subspace.messages(10, seed=1) + datasets.errors(128, 3, count=10, seed=2))
    cues[:, offset::4] = np.nan
    assert am.Memory(subspace.constraints).recall(cues).ok.all()


@pytest.mark.parametrize("unit", [1e-4, 1e-10, 1e-15])
def test_entries_in_small_units_are_as_well_protected(unit):
    subspace, units = datasets.subspace(60, 40, seed=0), np.where(np.arange(60) < 9, unit, 1)
    messages = subspace.messages(160, seed=1)
    cues = (messages[100:] + np.eye(60) + np.eye(60)[::-1]) * units
    for memory in (am.learn(messages[:100] * units), am.Memory(subspace.constraints / units)):
        result = memory.recall(cues)
        assert result.ok.all() and np.abs(result.message / units - messages[100:]).max() < 1e-6


@pytest.mark.parametrize("size", [0, 1e-15, 1e-13])
@pytest.mark.parametrize("m", [150, 292])
def test_a_column_of_roundoff_fills_no_entry(m, size):
    B = np.random.default_rng(0).standard_normal((m, 300))
    B[:, 0] *= size
    result = am.Memory(B).recall(np.append(np.nan, np.linalg.svd(B[:, 1:])[2][-1]))
    assert not result.ok and "No constraint protects entry 0" in result.reason
    assert np.isinf(result.std).tolist() == [True] + [False] * 299


@pytest.mark.parametrize("seed", range(4))
def test_a_free_entry_of_a_computed_null_space_is_left_alone(seed):
    from scipy.linalg import null_space

    rng, span = np.random.default_rng(seed), np.eye(8, 300)
    span[1:] = rng.standard_normal((7, 300))
    B = rng.standard_normal((292, 292)) @ null_space(rng.standard_normal((8, 8)) @ span).T
    messages, errors = rng.standard_normal((6, 8)) @ span, datasets.errors(300, 20, count=6, seed=1)
    errors[:, 0] = errors[0] = 0
    result = am.Memory(B).recall(messages + errors)
    assert result.ok[1:].all() and np.abs(result.message - messages).max() < 1e-6


def test_each_refusal_has_its_reason(dense):
    family = learned(blocks(40, np.random.default_rng(0)), np.random.default_rng(1))
    (steps,) = family.messages(1)
    width = np.sum(np.isclose(steps, steps[0]))
    free = am.Memory(am.Graph(np.c_[dense.B, np.zeros(60)], message_labels=[*range(120), "x"]))
    for result, words in (
        (dense.memory.recall(dense.cue, rounds=4), r"missed by [\d.e-]+, where .* more rounds"),
        (dense.memory.recall(datasets.errors(120, 70, seed=0)), r"\d+ changed entries"),
        (dense.memory.recall(np.where(np.arange(120) < 60, np.nan, dense.cue)), "none of the 60"),
        (family.memory.recall(np.where(np.arange(40) < width, np.nan, steps)), "one of many"),
        (free.recall([*dense.cue, np.nan]), "No constraint protects entry 'x'"),
    ):
        assert not result.ok and re.search(words, result.reason) and result.reason in repr(result)
    fine = free.recall([*dense.cue, 1])
    assert fine.ok and fine.reason == "" and "no constraint protects entry 'x'" in fine.note


@pytest.mark.parametrize("edge", [1e-2, 1e-3, 1e-4])
def test_a_message_with_faint_ends_is_seen_within_a_support(edge):
    """The pivots of a factorisation hide this dependence."""
    for seed in range(20):
        span = np.random.default_rng(seed).standard_normal((10, 60))
        span[0] = np.pad(edge ** np.linspace(-1, 1, 15) ** 2, (0, 45))
        graph = am.Graph(LowRank.complement_of(np.linalg.qr(span.T)[0].T))
        (found,) = firmness(graph, np.arange(60)[None] < 15, np.ones(60, bool), np.zeros(1), 0.0)
        assert found["gain"] > 1e6


def test_a_long_smooth_message_is_seen_within_a_support():
    """It is spread over so many entries that no single gain need be large."""
    for seed in range(10):
        span = np.random.default_rng(seed).standard_normal((3, 1000))
        span[0] = np.pad(np.hanning(187)[1:-1], (50, 765))
        graph = am.Graph(LowRank.complement_of(np.linalg.qr(span.T)[0].T))
        (found,) = firmness(graph, span[:1] != 0, np.ones(1000, bool), np.zeros(1), 0.0)
        assert found["gain"] == np.inf
