"""Learning the constraints by a rule that each edge can apply from its two ends."""

from __future__ import annotations

import numpy as np

from ..inputs import Floats, Ints, rms
from ..jit import entry
from ..memory.constraints import Memory
from ..noise import Noise

# The rule stops after this many weight updates, or this many examples, if it is not done.
_MOST_UPDATES, _MOST_STEPS = 6e10, 400_000
_CHUNK_UPDATES = 1e8


def learn_locally(reference: Memory, examples: Floats, rng: np.random.Generator) -> Memory:
    """Start from random weights. `reference` gives the number of constraints and the scaling."""
    m, n = reference.graph.shape
    rows = np.ascontiguousarray(reference.scaled(examples))
    rows = rows[rms(rows) > 0]
    some = rows[:: -(-len(rows) // 200)]
    weights = rng.standard_normal((m, n)) / np.sqrt(4 * n)
    signal = float(np.median(rms(some)))
    most = min(_MOST_STEPS, _MOST_UPDATES / (m * n))
    chunk, steps = int(np.clip(_CHUNK_UPDATES // (m * n), 1, 500)), 0
    while steps < most:
        # At full rate the weights would follow the noise of the last few examples.
        rate = 1 / (1 + 200 * steps / most) if reference.is_noisy else 1.0
        shown, fired = rng.integers(len(rows), size=chunk), rng.choice([-1.0, 1.0], (chunk, m))
        entry(_apply_rule)(weights, rows, shown, fired, rate, np.zeros(n))
        steps += chunk
        if steps % (4 * chunk) == 0 and not reference.is_noisy:
            settled = np.abs(weights @ weights[0] - np.eye(1, m)).max() < 1e-13
            if settled and rms(some @ weights.T).max() < 1e-14 * signal + 4 * reference.noise:
                break
    basis = np.linalg.qr(weights.T)[0]
    left = np.maximum(rms(some @ basis), reference.noise)
    exact = reference.graph.operator.matrix()
    off = np.linalg.norm(basis - exact.T @ (exact @ basis)) / np.sqrt(m)
    return reference.with_weights(
        weights,
        Noise(float(np.median(left)), float(left.max()), signal),
        f"After {steps:,} examples the local rule was {off:.1e} from the SVD's constraints "
        "(rms sine of the angles).",
    )


def _apply_rule(
    weights: Floats, rows: Floats, shown: Ints, fired: Floats, rate: float, echo: Floats
) -> None:
    m, n = weights.shape
    for step in range(len(shown)):
        example, energy = rows[shown[step]], 0.0
        for j in range(n):
            energy += example[j] ** 2
            echo[j] = 0.0
        for i in range(m):  # awake: unlearn whatever response the example drew
            response = 0.0
            for j in range(n):
                response += weights[i, j] * example[j]
            for j in range(n):
                weights[i, j] -= rate * response / energy * example[j]
                echo[j] += fired[step, i] * weights[i, j]
        for i in range(m):  # asleep: each node should hear back exactly what it fired
            heard = 0.0
            for j in range(n):
                heard += weights[i, j] * echo[j]
            for j in range(n):
                weights[i, j] += 0.5 / (m + 2) * (fired[step, i] - heard) * echo[j]
