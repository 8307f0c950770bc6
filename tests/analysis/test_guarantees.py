import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import assocmem as am


def pursuit(B, error):
    n = len(error)
    found = linprog(np.ones(2 * n), A_eq=np.c_[B, -B], b_eq=B @ error).x
    return found[:n] - found[n:]


def brute_force(B):
    """The largest k for which the linear program corrects every support and every sign."""
    n = B.shape[1]
    for k in range(1, n):
        for support in itertools.combinations(range(n), k):
            for signs in itertools.product((1, -1), repeat=k - 1):
                error = np.zeros(n)
                error[list(support)] = (1, *signs)
                if np.abs(pursuit(B, error) - error).max() > 1e-6:
                    return k - 1


@pytest.mark.parametrize(("n", "m", "seed"), [(10, 4, 0), (11, 8, 1), (12, 9, 2), (10, 9, 3)])
def test_the_bounds_bracket_brute_force(n, m, seed):
    B = np.random.default_rng(seed).standard_normal((m, n))
    certificate, truth = am.certify(B), brute_force(B)
    assert certificate.by_coherence <= certificate.by_linear_program <= truth
    assert certificate.lower == certificate.exact == truth == certificate.upper


@pytest.mark.parametrize("model", ["gaussian", "dct", "hadamard"])
def test_the_witness_defeats_the_linear_program(model):
    B = am.datasets.subspace(64, 40, model, seed=0).constraints
    certificate = am.certify(B, seconds=2)
    witness = certificate.witness
    assert 1 <= certificate.lower <= certificate.upper == np.count_nonzero(witness) - 1 < 10
    assert np.abs(pursuit(B, witness)).sum() < np.abs(witness).sum() - 1e-7


def test_an_unprotected_entry_voids_every_guarantee():
    certificate = am.certify(
        np.c_[am.datasets.subspace(40, 30, seed=0).constraints, np.zeros(30)], 1
    )
    assert (certificate.lower, certificate.upper) == (0, 0)


B = am.datasets.subspace(20, 16, seed=0).constraints
CERTIFICATE = am.certify(B)


@given(seed=st.integers(0, 999), tail=st.sampled_from([1e-3, 1e-2, 0.3]))
def test_proposition_1_holds_for_real_recalls(seed, tail):
    error = am.datasets.errors(20, CERTIFICATE.lower, seed=seed)
    error += tail * np.random.default_rng(seed).standard_normal(20)
    found = am.simulate(B, error, am.Bregman(), 20_000, record=False).estimate
    bound = CERTIFICATE.error_bound(error)
    assert 0 < np.abs(found - error).sum() <= bound < 2000 * tail


def test_the_bound_is_named_and_a_plain_matrix_is_certified_whole():
    assert "k = 1 form of Juditsky and Nemirovski" in CERTIFICATE.summary()["by linear programs"]
    assert CERTIFICATE.proven == ("lower", "upper") and "all 16" in CERTIFICATE.certified


def test_nothing_is_called_proven_that_holds_only_without_dropped_rows():
    rng = np.random.default_rng(0)
    few, more = rng.standard_normal((2, 10)), rng.standard_normal((7, 10))
    certificate = am.certify(np.r_[few, rng.standard_normal((7, 2)) @ few + 1e-15 * more])
    assert certificate.upper < brute_force(np.r_[few, more])  # the same rows, in exact arithmetic
    shown = certificate.summary()
    assert "without 7 of B's 9 rows" in shown["certified"] and "proven" in shown["corrects any"]
    assert "proven" not in shown["exactly"] + shown["at most"]


def test_nothing_is_called_proven_where_rounding_decides():
    rng = np.random.default_rng(0)
    B = rng.standard_normal((8, 10))
    B[0] = B[1] + 1e-12 * B[0]
    assert "proven" not in str(am.certify(B))
