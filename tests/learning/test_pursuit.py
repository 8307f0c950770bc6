import numpy as np
from sklearn.linear_model import orthogonal_mp

from assocmem.learning.pursuit import encode


def test_codes_are_those_of_scikit_learn_to_double_precision():
    rng = np.random.default_rng(0)
    atoms, rows = rng.standard_normal((77, 31)), rng.standard_normal((600, 31))
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    chosen, weights, misfit = encode(rows, atoms, 5)
    codes = np.zeros((600, 77))
    np.put_along_axis(codes, chosen, weights, axis=1)
    assert np.allclose(codes, orthogonal_mp(atoms.T, rows.T, n_nonzero_coefs=5).T, atol=1e-12)
    assert np.allclose(misfit**2, np.mean((rows - codes @ atoms) ** 2, axis=1))
