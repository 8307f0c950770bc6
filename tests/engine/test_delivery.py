import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import assocmem as am
from assocmem.protocols.refit import Refit


@given(
    m=st.integers(1, 40),
    n=st.integers(1, 70),
    share=st.sampled_from([0.05, 0.2, 0.6, 1]),
    cues=st.integers(1, 8),
    protocol=st.sampled_from([am.IST(), am.Bregman(inner=2), am.FISTA(), am.Gated(), am.Spiking()]),
    seed=st.integers(0, 999),
)
def test_any_graph_agrees_with_the_matrix_form(m, n, share, cues, protocol, seed):
    rng = np.random.default_rng(seed)
    B = rng.standard_normal((m, n)) * (rng.random((m, n)) < share)
    B[0, 0] = 1
    values = np.where(rng.random((cues, n)) < 0.1, np.nan, rng.standard_normal((cues, n)))
    assert am.check(am.simulate(B, values, protocol, rounds=12).trace).ok


@pytest.mark.parametrize("cues", [1, 2, 5, 29])
@pytest.mark.parametrize("threads", [1, 2, 3])
def test_threads_and_batches_change_only_rounding(paper, cues, threads):
    run = am.simulate(paper.memory, paper.cues[:cues], am.VAMP(), 25, threads=threads)
    alone = am.simulate(paper.memory, paper.cues[cues - 1], am.VAMP(), 25, threads=1, record=False)
    assert np.abs(run.estimate[-1] - alone.estimate).max() < 1e-10
    assert am.check(run.trace.of_cue(0)).ok


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("penalty", [0.1, 30])
def test_a_graph_large_enough_for_sorted_edges(threads, penalty):
    B = sp.random_array((150_001, 170_003), density=2e-5, rng=np.random.default_rng(0))
    cue = 30 * am.datasets.errors(170_003, 9000, seed=0)
    run = am.simulate(B, cue, am.IST(0.05, penalty), 4, threads=threads)
    assert am.check(run.trace).ok and run.estimate.any()


def test_float32_sums_still_reach_the_tolerance(paper):
    for cues in (paper.cues[:1], paper.cues[:5], paper.cues):
        message = paper.memory.recall(cues).message
        assert np.abs(message - paper.messages[: len(cues)]).max() < 1e-7


def test_skipping_locked_nodes_changes_nothing():
    graph = am.datasets.regular_graph(6000, 3000, 6, seed=0)
    cue = am.datasets.errors(6000, 200, seed=0)

    class Listening(am.Gated):
        listens_if = None

    whole, compact = (am.simulate(graph, cue, kind(), 30) for kind in (Listening, am.Gated))
    assert np.allclose(whole.estimate, compact.estimate, atol=1e-12)
    assert whole.costs == compact.costs


def test_costs_are_the_counts_in_the_trace(sparse):
    run = am.simulate(sparse.memory, sparse.cue, am.IST(), 20)
    spoke = [run.trace[name] != 0 for name in ("residual", "estimate")]
    degrees = np.count_nonzero(sparse.B, axis=1), np.count_nonzero(sparse.B, axis=0)
    messages = 300 + sum(each.sum() for each in spoke)
    operations = 1500 + sum(
        (each @ degree).sum() for each, degree in zip(spoke, degrees, strict=True)
    )
    assert (run.costs.rounds, run.costs.messages) == (20, messages)
    assert (run.costs.operations, run.costs.bits) == (operations, 64 * messages)
    spiking = am.simulate(sparse.memory, sparse.cue, am.Spiking(), 20)
    spikes = np.count_nonzero(spiking.trace["spike"])
    assert spiking.costs.bits == 64 * (spiking.costs.messages - spikes) + 2 * spikes


@pytest.mark.parametrize("cues", [1, 3, 14])
def test_a_refit_on_a_complete_graph_is_least_squares_on_each_support(paper, cues):
    holed = np.where(paper.errors[:cues] != 0, np.nan, paper.cues[:cues])

    class Listening(Refit):
        listens_if = None

    listed, whole = (am.simulate(paper.memory, holed, kind(), 40) for kind in (Refit, Listening))
    assert np.abs(listed.message - paper.messages[:cues]).max() < 1e-9
    assert np.allclose(listed.estimate, whole.estimate, atol=1e-12)


@pytest.mark.parametrize(("n", "m", "k"), [(250, 247, 60), (600, 440, 2)])
def test_float32_sums_cost_no_rounds_where_the_residual_falls_fast(n, m, k):
    subspace = am.datasets.subspace(n, m, seed=0)
    memory = am.Memory(subspace.constraints)
    cues = subspace.messages(31, seed=1) + am.datasets.errors(n, k, count=31, seed=2)
    mixed, exact = memory.recall(cues), memory.recall(cues, protocol=am.VAMP())
    assert mixed.ok.all() and np.median(mixed.rounds) <= np.median(exact.rounds)
