"""The price of one IST round."""

import numpy as np

import assocmem as am

from .timing import medians, report

PENALTY = 0.1


def matrix_form(forward, backward, cues, step, rounds):
    target, estimate = forward(cues), np.zeros(cues.shape)
    for _ in range(rounds):
        potential = estimate - step * backward(forward(estimate) - target)
        estimate = potential - np.clip(potential, -step * PENALTY, step * PENALTY)
    return estimate


def other_simulators(B, cue, rounds):
    import nengo
    import pylops

    operator, target = pylops.MatrixMult(B), B @ cue
    with nengo.Network() as network:
        # A synapse of 0 delays by one time step, which closes the loop once a round.
        messages = nengo.Node(lambda t, p: p - np.clip(p, -PENALTY, PENALTY), size_in=B.shape[1])
        constraints = nengo.Node(lambda t, total: total - target, size_in=len(B))
        nengo.Connection(messages, constraints, transform=B, synapse=0)
        nengo.Connection(messages, messages, synapse=0)
        nengo.Connection(constraints, messages, transform=-B.T, synapse=None)
    simulator = nengo.Simulator(network, progress_bar=False)

    def run_nengo():
        simulator.reset()
        simulator.run_steps(rounds)
        return simulator.signals[simulator.model.sig[messages]["out"]]

    def run_pylops():
        ista = pylops.optimization.sparsity.ista
        return ista(operator, target, niter=rounds, eps=2 * PENALTY, alpha=1.0, tol=-1)[0]

    return {"PyLops": run_pylops, "Nengo": run_nengo}


def race(title, B, cues, rounds, target, step=1.0, others=False):
    memory, protocol = am.Memory(B), am.IST(step, PENALTY)
    name = "numpy" if isinstance(B, np.ndarray) else "scipy.sparse"
    if cues.ndim == 2:
        products = lambda x: x @ B.T, lambda r: r @ B
    else:
        products = B.__matmul__, B.T.__matmul__
    contestants = {
        "assocmem": lambda: am.simulate(memory, cues, protocol, rounds, record=False).estimate,
        name: lambda: matrix_form(*products, cues, step, rounds),
    } | (other_simulators(B, cues, rounds) if others else {})
    expected = contestants[name]()

    def verify(name, estimate):
        assert np.abs(estimate - expected).max() < 1e-9, name

    report(title, medians(contestants, verify), target, per=rounds)


def orthonormal_rows(n, m):
    return np.ascontiguousarray(np.linalg.qr(np.random.default_rng(0).standard_normal((n, m)))[0].T)


def run() -> None:
    for n, rounds, target in ((64, 5000, 2), (1000, 1000, 2), (8000, 150, 2)):
        cue = am.datasets.errors(n, n // 10, seed=1)
        race(
            f"IST round, n={n}", orthonormal_rows(n, n // 2), cue, rounds, target, others=n == 1000
        )
    cues = am.datasets.errors(1000, 100, count=256, seed=1)
    race("IST round, n=1000, 256 cues", orthonormal_rows(1000, 500), cues, 200, 1.5)
    graph = am.datasets.regular_graph(10**6, 5 * 10**5, 6, seed=0)
    cue = am.datasets.errors(10**6, 10**5, seed=1)
    race("IST round, sparse, n=10^6", graph.to_scipy().tocsr(), cue, 60, 2, 1 / graph.lipschitz)
