"""Algorithm 1 of the paper: a basis of the constraints with unit columns and low coherence."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..errors import InputError
from ..inputs import Floats, reciprocal
from ..threads import one_blas_thread


def overlaps(B: Floats) -> Floats:
    """The size of the cosine between each two columns, with zeros on the diagonal."""
    unit = B * reciprocal(np.linalg.norm(B, axis=0))
    cosines: Floats = np.abs(unit.T @ unit)
    np.fill_diagonal(cosines, 0)
    return cosines


def coherence(B: Floats) -> float:
    return float(overlaps(B).max())


def low_coherence_basis(orthonormal: Floats) -> Floats:
    """M B for the mixing M that lowers a rising p-norm of the overlaps. B x = 0 still holds."""
    from scipy.optimize import minimize

    m, n = orthonormal.shape
    mixing = np.eye(m).ravel() * np.sqrt(n / m)
    iterations = int(np.clip(3e10 / (n * n * m), 12, 200))
    # numpy and scipy each bring a BLAS, and their threads get in each other's way here.
    with one_blas_thread():
        for doublings in range(2, 8):
            found = minimize(
                _objective,
                mixing,
                (orthonormal, doublings),
                method="L-BFGS-B",
                jac=True,
                options={"maxiter": iterations},
            )
            mixing = found.x
        return _unit_columns(mixing.reshape(m, m) @ orthonormal)


def _objective(mixing: Floats, orthonormal: Floats, doublings: int) -> tuple[float, Any]:
    """The log of the p-norm for p = 2^doublings, plus a penalty on the column norms."""
    m, n = orthonormal.shape
    B = mixing.reshape(m, m) @ orthonormal
    gram = B.T @ B
    excess = gram.diagonal() - 1
    np.fill_diagonal(gram, 0)
    peak = np.abs(gram).max() or 1.0
    ratio = gram / peak
    square, odd_power = ratio.copy(), ratio.copy()
    for _ in range(doublings - 1):
        square *= square
        square[square < 1e-20] = 0  # denormal numbers are slow
        odd_power *= square
    total = np.vdot(odd_power, ratio) or 1.0
    stiffness = 10 * 2**doublings / n
    slope = odd_power / (total * peak)
    np.fill_diagonal(slope, 2 * stiffness * excess)
    value = np.log(peak) + np.log(total) / 2**doublings + stiffness * excess @ excess
    return float(value), (2 * B @ slope @ orthonormal.T).ravel()


def _unit_columns(B: Floats) -> Floats:
    """Newton steps that only mix rows. Rescaling the columns would break B x = 0."""
    for _ in range(30):
        gram = B.T @ B
        excess = gram.diagonal() - 1
        if np.abs(excess).max() < 1e-12:
            return B
        if np.abs(excess).max() > 10:
            break
        change = np.linalg.solve(2 * gram**2 + 1e-10 * np.eye(len(gram)), excess)
        B = B - (B * change) @ gram
    raise InputError(
        f"no basis of these {len(B)} constraints with unit columns was found: they are too few, "
        "or barely touch some entries; learn without low_coherence"
    )
