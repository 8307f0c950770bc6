"""Learning the constraints by a rule that each edge can apply from its two ends."""

from __future__ import annotations

import numpy as np

from ..engine.live import LiveEngine
from ..engine.stimulus import Stimulus
from ..graph import Graph
from ..inputs import Floats, rms
from ..memory.constraints import Memory
from ..noise import Noise
from ..protocols.hebbian import Hebbian

# The rule stops after this many weight updates, or this many examples, if it is not done.
_MOST_UPDATES, _MOST_STEPS = 6e10, 400_000
_CHUNK_UPDATES = 4e8


def learn_locally(reference: Memory, examples: Floats, rng: np.random.Generator) -> Memory:
    """Start from random weights. `reference` gives the number of constraints and the scaling."""
    m, n = reference.graph.shape
    rows = np.ascontiguousarray(reference.scaled(examples))
    rows = rows[rms(rows) > 0]
    some = rows[:: -(-len(rows) // 200)]
    start = Graph(rng.standard_normal((m, n)) / np.sqrt(4 * n))
    signal = float(np.median(rms(some)))
    most = min(_MOST_STEPS, _MOST_UPDATES / (m * n))
    chunk, steps = int(np.clip(_CHUNK_UPDATES // (m * n), 1, 2000)), 0

    def shown(cues: Floats) -> Stimulus:
        return Stimulus(start.operator.forward(cues), np.ones(cues.shape), rms(cues), cues)

    # At full rate the weights would follow the noise of the last few examples.
    rule = Hebbian(settling=most / 100 if reference.is_noisy else None)
    engine = LiveEngine(start, shown(rows[:1] / rms(rows[:1])), rule, seed=int(rng.integers(2**32)))
    while steps < most:
        cues = rows[rng.integers(len(rows), size=chunk)]
        engine.stream(shown(cues), cues, 2, np.empty(cues.shape), lambda _: None)
        steps += chunk
        weights = engine.state("weight").reshape(n, m).T
        settled = np.abs(weights @ weights[0] - np.eye(1, m)).max() < 1e-13
        fits = rms(some @ weights.T).max() < 1e-14 * signal + 4 * reference.noise
        if settled and fits and not reference.is_noisy:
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
