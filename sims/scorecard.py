"""The scorecard: four networks at n = 1000 against the neural constraints, as Markdown."""

import warnings
from bisect import bisect_left
from typing import NamedTuple

import numpy as np

import assocmem as am
from assocmem.datasets import DISCRETE_ERRORS

N, CUES, ENOUGH, LOAD = 1000, 10, 8, 100
PRICES = am.Prices()
# From easy to hard.
BITS = (16, 12, 10, 8, 7, 6, 5, 4, 3, 2)
LOSSES = (0.1, 0.3, 0.5, 0.7, 0.9)
DEATHS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6)
ERRORS = range(100, 410, 10)
ALL_AT_ONCE = {"weight_bits": 2, "message_bits": 8, "drop": 0.3, "dead_constraints": 0.1}


class Learned(NamedTuple):
    memory: am.Memory
    examples: int
    messages: np.ndarray  # new ones, of rms 1

    @classmethod
    def of(cls, graph, examples, seed=0, **options):
        messages = am.datasets.graph_messages(graph, examples + CUES, seed=seed)
        messages /= messages.std()
        return cls(am.learn(messages[:examples], **options), examples, messages[examples:])

    @classmethod
    def sparse(cls, seed=0):
        graph = am.datasets.regular_graph(N, N // 2, 6, "signs", seed=seed)
        return cls.of(graph, 300, seed, fan_in=12)

    def cues(self, wrong, seed=0):
        return self.messages + am.datasets.errors(N, wrong, count=CUES, seed=seed)

    def recalled(self, answers, within=0.5):
        """By default, the cues for which rounding the correction makes it exact."""
        return int(np.sum(np.abs(answers - self.messages).max(axis=1) < within))


class Network(NamedTuple):
    name: str
    learned: Learned
    protocol: am.Protocol
    rounds: int
    is_default: bool = False  # on ideal hardware, `recall` has further stages to fall back on

    def run(self, wrong=LOAD, rounds=None, **faults):
        given = self.learned.memory, self.learned.cues(wrong), self.protocol, rounds or self.rounds
        return am.simulate(*given, hardware=am.Hardware(**faults), record=False, threads=1)

    def recalls(self, wrong=LOAD, **options):
        if self.is_default and not options:
            result = self.learned.memory.recall(
                self.learned.cues(wrong), rounds=self.rounds, threads=1
            )
        else:
            result = self.run(wrong, **options)
        return self.learned.recalled(result.message) >= ENOUGH

    def hardest(self, option, ladder):
        """By bisection, the last value of the ladder at which it recalls; None if there is none."""
        failing = bisect_left(ladder, True, key=lambda value: not self.recalls(**{option: value}))
        return ladder[failing - 1] if failing else None

    def survived(self, fault, ladder):
        share = self.hardest(fault, ladder)
        return f"{share:.0%}" if share else f"under {ladder[0]:.0%}"

    def energy(self):
        ladder = sorted({int(np.ceil(self.rounds / 1.2**step)) for step in range(30)}, reverse=True)
        rounds = self.hardest("rounds", ladder)
        joules = np.median(self.run(rounds=rounds).costs.energy(PRICES))
        return f"{joules * 1e6:.3g} uJ in {rounds:,} rounds"

    def sends_only_spikes(self):
        trace = am.simulate(
            self.learned.memory, self.learned.cues(LOAD)[0], self.protocol, 200, threads=1
        ).trace
        sent = [names[0] for names in trace.edge_layers if names] or trace.sends
        return all(set(np.unique(trace[name])) <= {-1, 0, 1} for name in sent)

    def row(self):
        memory, examples, messages = self.learned
        audit = am.audit(self.protocol, memory)
        holds = memory.graph.m == N // 2 and np.abs(memory.graph.weights @ messages.T).max() < 1e-9
        spikes, bits = self.sends_only_spikes(), self.hardest("message_bits", BITS)
        return {
            "Network": self.name,
            "Learned from examples": f"yes, {examples}" if holds else "no",
            "Fan-in": f"{max(audit.fan_in.values()):,}",
            "Local": yes(audit.local),
            "Bits of a weight": self.hardest("weight_bits", BITS),
            "Bits of a message": f"a spike; the cue {bits}" if spikes else bits,
            "Spikes only": yes(spikes),
            "Dale's law": yes(not audit.signs["mixed"]),
            "Loss survived": self.survived("drop", LOSSES),
            "Death survived": self.survived("dead_constraints", DEATHS),
            "Errors corrected": self.hardest("wrong", ERRORS),
            "Energy": self.energy(),
        }


def yes(holds):
    return "yes" if holds else "no"


def all_at_once(graphs=5):
    exact = {"last": [], "zero": []}
    for seed in range(1, graphs + 1):
        learned, protocol = Learned.sparse(seed), am.BP(alphabet=DISCRETE_ERRORS)
        for lost, counts in exact.items():
            options = {
                "hardware": am.Hardware(**ALL_AT_ONCE, lost=lost),
                "seed": seed,
                "threads": 1,
            }
            result = learned.memory.recall(learned.cues(150, seed), protocol=protocol, **options)
            counts.append(learned.recalled(result.message, 1e-9))
    return f"All at once, the exact cues of {CUES} on each graph, by `lost`: {exact}"


def main():
    warnings.simplefilter("ignore", am.DivergenceWarning)  # a run that diverges counts as failed
    dense, sparse = Learned.of(am.datasets.subspace(N, N // 2, seed=0).graph, 600), Learned.sparse()
    networks = [
        Network("The paper's: Bregman", dense, am.Bregman(), 500),
        Network("Dense default: VAMP", dense, am.VAMP(), 500, is_default=True),
        Network("Sparse BP", sparse, am.BP(alphabet=DISCRETE_ERRORS), 200),
        Network("Sparse LIF", sparse, am.LIF(dale=True), 5000),
    ]
    for place, network in enumerate(networks):
        row = network.row()
        if place == 0:
            print(f"| {' | '.join(row)} |\n{'|---' * len(row)}|")
        print(f"| {' | '.join(map(str, row.values()))} |", flush=True)
    print(f"\n{all_at_once()}")


if __name__ == "__main__":
    main()
