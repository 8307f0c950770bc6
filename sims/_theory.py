"""Published limits."""

import math

import numpy as np


def l1_limit(n: int, m: int) -> float:
    """Donoho and Tanner's limit: how many random errors basis pursuit corrects in a large graph."""
    z = np.linspace(6, 1e-3, 2000)
    density = np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    tail = np.array([math.erfc(value / math.sqrt(2)) / 2 for value in z])
    constraints = 2 * density / (z + 2 * (density - z * tail))
    return m * float(np.interp(m / n, constraints, 1 - z * tail / density))
