"""The price of one BP round."""

import numpy as np

import assocmem as am

from .timing import medians, report

DEGREE, SHARE, SPREAD, DAMPING, NOISE = 6, 0.25, 7.5, 0.8, 1e-9


def in_numpy(B):
    """For a regular graph, whose edges make a table with a column for each node of a layer."""
    (m, n), edges = B.shape, np.arange(B.nnz).reshape(-1, DEGREE).T.ravel()
    by_constraint = np.argsort(B.indices[edges], kind="stable").reshape(m, -1).T.copy()
    by_message = np.argsort(by_constraint.ravel()).reshape(DEGREE, n)
    weight = B.data[edges][by_constraint]
    square, inverse, odds = weight**2, 1 / weight, SHARE / (1 - SHARE)
    # A product with these sums the other edges of each node, with no cancellation.
    others_at_constraint, others = 1 - np.eye(len(weight)), 1 - np.eye(DEGREE)

    def posterior(pull, firmness):
        shrink = 1 / (1 + SPREAD * firmness)
        mean = SPREAD * shrink * pull
        wrong = 1 / (1 + np.exp(-np.minimum(0.5 * pull * mean, 300)) / (odds * np.sqrt(shrink)))
        return wrong * mean, wrong * (SPREAD * shrink + (1 - wrong) * mean * mean)

    def run(target, rounds):
        mean, variance = np.zeros((DEGREE, n)), np.full((DEGREE, n), SPREAD)
        for t in range(rounds):
            heard = mean.take(by_constraint)
            value = heard - (np.einsum("ki,ki->i", weight, heard) - target) * inverse
            spread = others_at_constraint @ (square * variance.take(by_constraint))
            precision = (square / (spread + NOISE**2)).take(by_message)
            pull = precision * value.take(by_message)
            new_mean, new_variance = posterior(others @ pull, others @ precision)
            new, move = DAMPING if t else 1.0, new_mean - mean
            mean += new * move
            variance += new * (new_variance - variance + (1 - new) * move * move)
            estimate = posterior(pull.sum(axis=0), precision.sum(axis=0))[0]
        return estimate

    return run


def race(n, rounds):
    graph = am.datasets.regular_graph(n, n // 2, DEGREE, "signs", seed=0)
    memory, cue, B = am.Memory(graph), am.datasets.errors(n, n // 5, seed=1), graph.to_scipy()
    protocol, rival = am.BP(SHARE, SPREAD, noise=NOISE, damping=DAMPING), in_numpy(B)
    contestants = {
        "assocmem": lambda: am.simulate(memory, cue, protocol, rounds, record=False).estimate,
        "numpy": lambda: rival(B @ cue, rounds),
    }

    def verify(name, estimate):
        assert np.abs(estimate - cue).max() < 1e-6, name

    report(f"BP round, n={n:,}", medians(contestants, verify), 3, per=rounds)


def run() -> None:
    race(1000, 300)
    race(100_000, 80)
