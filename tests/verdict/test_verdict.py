import numpy as np
import pytest

import assocmem as am
from assocmem import datasets
from sims._theory import l1_limit
from sims._verdicts import count_verdicts, graphs


@pytest.mark.parametrize("name", graphs(small=True))
@pytest.mark.parametrize("errors", datasets.ERRORS)
def test_no_false_ok_from_no_errors_to_far_past_capacity(name, errors):
    counts = count_verdicts(graphs(small=True)[name], errors, cues=80, seed=11)
    assert counts["false ok"] == 0
    assert 10 < counts["ok"] < 70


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
