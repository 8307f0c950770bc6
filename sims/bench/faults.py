"""An IST round on faulty hardware, against an ideal round and against the same model in numpy."""

import numpy as np

import assocmem as am

from .timing import duration, medians

N, M, STEP, PENALTY = 1000, 500, 0.2, 0.1
FAULTS = (
    {"weight_bits": 6, "mismatch": 0.05, "asymmetry": 0.1},
    {"dead": 0.1},
    {"message_bits": 10, "state_bits": 12, "full_scale": 16},
    {"node_noise": 0.01, "edge_noise": 0.01},
    {"delay": 2, "update": 0.5},
    {"drop": 0.3},
    {"drop": 0.3, "lost": "zero"},
)


class Layer:
    """One layer's faults in vectorised numpy. `weights` carry what it sends."""

    def __init__(self, weights, hardware, alive, cues, rng):
        self.weights, self.hardware, self.alive, self.rng = weights, hardware, alive, rng
        self.state = self.sent = np.zeros((cues, len(weights)))
        self.in_flight = [self.sent] * hardware.delay
        self.gain = hardware.edge_noise * np.linalg.norm(weights, axis=0)
        self.held = np.zeros((cues, *weights.shape)) if hardware.drop else None

    def rounded(self, values, bits):
        if not bits:
            return values
        levels, scale = 2.0 ** (bits - 1), self.hardware.full_scale
        return np.rint(values * (levels / scale)).clip(1 - levels, levels - 1) * (scale / levels)

    def fire(self, state):
        """Returns the other layer's inboxes."""
        hardware, rng = self.hardware, self.rng
        sent = state = self.rounded(
            state * self.alive if hardware.dead else state, hardware.state_bits
        )
        if hardware.node_noise:
            sent = sent + hardware.node_noise * rng.standard_normal(sent.shape)
        sent = self.rounded(sent, hardware.message_bits)
        if hardware.update < 1:
            acts = rng.random(sent.shape) < hardware.update
            state, sent = np.where(acts, state, self.state), np.where(acts, sent, self.sent)
        self.state, self.sent = state, sent
        self.in_flight.append(sent)
        inbox = self.carry(self.in_flight.pop(0))
        if hardware.edge_noise:
            inbox += self.gain * rng.standard_normal(inbox.shape)
        return inbox

    def carry(self, sent):
        if not self.hardware.drop:
            return sent @ self.weights
        inbox, least = [], int(self.hardware.drop * 2**16)
        for values, held in zip(sent, self.held, strict=True):
            draws = self.rng.bit_generator.random_raw(held.size // 4).view(np.uint16)
            arrives = draws.reshape(held.shape) >= least
            if self.hardware.lost == "zero":
                inbox.append(values @ (self.weights * arrives))
            else:
                held[:] = np.where(arrives, values[:, None], held)
                inbox.append(np.einsum("ij,ij->j", held, self.weights))
        return np.array(inbox)


def in_numpy(trace, hardware, rounds):
    """It takes the lasting faults, and r, from a trace of round 0."""
    forward, backward = (graph.matrix() for graph in trace.built or (trace.graph,) * 2)
    alive = [died < 0 for died in trace.died or (-np.ones(M), -np.ones(N))]
    rng, cues, inbox = np.random.default_rng(0), len(trace.cue), 0.0
    constraints = Layer(backward, hardware, alive[0], cues, rng)
    messages = Layer(np.ascontiguousarray(forward.T), hardware, alive[1], cues, rng)

    def work():
        nonlocal inbox
        for _ in range(rounds):
            potential = messages.state - STEP * constraints.fire(inbox - trace.target)
            inbox = messages.fire(potential - potential.clip(-STEP * PENALTY, STEP * PENALTY))
        return messages.state

    return work


def race(graph, errors, faults):
    hardware, protocol = am.Hardware(**faults), am.IST(STEP, PENALTY)
    rounds = {"ideal": 400 // min(len(errors), 4), "assocmem": 400 // min(len(errors), 4)}
    rounds["numpy"] = max(2, 40 // len(errors)) if hardware.drop else rounds["ideal"]

    def ours(hardware):
        simulator = am.Simulator(graph, errors, protocol, hardware=hardware, record=False)
        return lambda: simulator.run(rounds["ideal"]).estimate

    def verify(name, estimate):
        if rounds[name] >= 100:  # each finds the errors, roughly
            assert np.corrcoef(estimate.ravel(), errors.ravel())[0, 1] > 0.5

    start = am.simulate(graph, errors, protocol, 0, hardware=hardware).trace
    contestants = {"ideal": ours(None), "assocmem": ours(hardware)}
    contestants["numpy"] = in_numpy(start, hardware, rounds["numpy"])
    times = {name: t / rounds[name] for name, t in medians(contestants, verify, 3).items()}
    ours_now, named = times["assocmem"], ", ".join(f"{k}={v}" for k, v in faults.items())
    print(
        f"| {named} | {len(errors)} | {duration(ours_now)} | {ours_now / times['ideal']:.1f}x "
        f"| {duration(times['numpy'])} | {times['numpy'] / ours_now:.1f}x |",
        flush=True,
    )


def run() -> None:
    print(
        "\n| Faults | Cues | A round | Over an ideal round | numpy | Speed-up |\n"
        + "|---" * 6
        + "|"
    )
    graph = am.Graph(am.datasets.subspace(N, M, seed=0).constraints)
    for faults in FAULTS:
        for cues in (1, 32):
            race(graph, am.datasets.errors(N, 100, count=cues, seed=1), faults)
