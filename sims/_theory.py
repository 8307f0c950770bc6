"""Published limits."""

import numpy as np

from assocmem.viz.sweeps import donoho_tanner


def l1_limit(n: int, m: int) -> float:
    """Donoho and Tanner's limit: how many random errors basis pursuit corrects in a large graph."""
    return m * float(np.interp(m / n, *donoho_tanner()))
