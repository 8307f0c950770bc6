"""Recall for a dictionary memory: the choice of penalty, the refit, the rounding, the verdict."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..engine import stopping as observer
from ..engine.costs import COST_KINDS
from ..engine.recorder import Record
from ..engine.simulator import Engine
from ..engine.stimulus import Stimulus
from ..engine.stopping import Stopping
from ..graph import Graph
from ..inputs import Bools, Floats, Ints, reciprocal, rms
from ..protocols.base import Protocol
from ..protocols.bregman import Bregman
from ..protocols.fista import FISTA
from ..protocols.ist import IST
from ..protocols.refit import Refit
from .loop import Options
from .plan import AMBIGUOUS, DIVERGED, OUT_OF_ROUNDS, RECALLED

# An answer must be this much likelier than its nearest rival, as a natural logarithm.
_DECISIVE = 7.0
_MOST_PENALTIES, _FAILURES_ALLOWED = 24, 2
_LOCKED = 1e200  # a penalty that no potential passes


@dataclass(frozen=True)
class Codebook:
    graph: Graph
    unit: Graph  # the same atoms with unit norm
    idle: Bools  # (atoms,): all zero in the full dictionary, so that they never matter
    nearest: Floats  # (atoms,): each atom's largest cosine with another
    alphabet: Floats | None
    sparsity: int | None

    @property
    def values(self) -> Floats:
        """The alphabet with its zero, sorted."""
        assert self.alphabet is not None
        return np.sort(np.append(self.alphabet, 0.0))

    @property
    def outlier(self) -> float:
        """How many standard deviations the largest correlation of noise with an atom reaches."""
        return float(np.sqrt(2 * np.log(max(self.graph.n, 3))))


def nearest_value(values: Floats, coefficients: Floats) -> Floats:
    return values[np.searchsorted((values[1:] + values[:-1]) / 2, coefficients)]


class Decoding:
    """One batch of cues. Amplitudes are the coefficients of the unit atoms."""

    def __init__(self, book: Codebook, cues: Floats, noise: float | None, options: Options) -> None:
        self.book, self.cues, self.noise, self.options = book, cues, noise, options
        self.amplitudes = np.zeros((len(cues), book.graph.n))
        self.penalty = np.zeros(len(cues))
        self.counts = np.zeros((COST_KINDS, len(cues)), np.int64)
        self.status = np.full(len(cues), AMBIGUOUS)
        self.engine: Engine | None = None
        self.note = ""
        self._least_noise = 1e-7 * rms(cues) + 1e-150  # a learned atom is no more exact
        self._entries = book.graph.m

    @property
    def coefficients(self) -> Floats:
        found = self.amplitudes * reciprocal(self.book.graph.column_norms)
        return found if self.book.alphabet is None else nearest_value(self.book.values, found)

    def run(self, protocol: Protocol | None, entries: int) -> None:
        """`entries` is how many entries of each cue are known."""
        self._entries, options = max(entries, 1), self.options
        self._search()
        if protocol or options.record or options.hardware:
            self._run_on_own_graph(
                protocol or FISTA(decay=0.7), answers=bool(protocol or options.hardware)
            )
        elif options.rounds:
            self.status[self.counts[0] >= options.rounds] = OUT_OF_ROUNDS
        self.status[self._convincing(np.arange(len(self.cues))) & (entries > 0)] = RECALLED

    def _search(self) -> None:
        """Halve the penalty until the answer convinces, or stops improving."""
        book, cues = self.book, np.arange(len(self.cues))
        penalty = self._strongest(cues) / 4
        if self.noise:
            penalty[:] = 0.8 * book.outlier * self.noise
        self.penalty = penalty.copy()
        best, failures = self._cost(cues, self.amplitudes), np.zeros(len(cues))
        for _ in range(_MOST_PENALTIES):
            stimulus = Stimulus(self.cues[cues], np.ones((len(cues), book.graph.n)), penalty[cues])
            stopping = Stopping(self._rounds_left(cues, 400), patience=12, progress=2e-3)
            engine = Engine(book.unit, stimulus, FISTA(decay=0.7), stopping, rough=True)
            found = self._finish(cues, self._estimate(cues, engine))
            cost = self._cost(cues, found)
            better = cost < best[cues] - 1e-6
            improved = cues[better]
            self.amplitudes[improved], self.penalty[improved] = found[better], penalty[improved]
            best[improved] = cost[better]
            failures[cues] = np.where(better, 0, failures[cues] + 1)
            going = (failures[cues] < _FAILURES_ALLOWED) & (self._rounds_left(cues, 1) > 0)
            if self.noise is not None or book.alphabet is not None:
                going &= ~self._convincing(cues)
            if not len(cues := cues[going]):
                break
            penalty[cues] = np.minimum(penalty[cues], self._strongest(cues)) / 2

    def _strongest(self, cues: Ints) -> Floats:
        """The largest correlation of an atom with what the best answer so far leaves."""
        residual = self._residual(cues, self.amplitudes[cues])
        return np.asarray(np.abs(residual @ self.book.unit.weights).max(axis=1))

    def own_stimulus(self) -> Stimulus:
        """On the user's atoms, the same Lasso has a penalty in proportion to each atom's norm."""
        norms = self.book.graph.column_norms
        weight = np.broadcast_to(norms / rms(norms), self.amplitudes.shape)
        return Stimulus(self.cues, weight, self.penalty)

    def _run_on_own_graph(self, protocol: Protocol, answers: bool) -> None:
        options, graph, cues = self.options, self.book.graph, np.arange(len(self.cues))
        # Bregman would go on to explain the noise as well.
        goal = self._noise_level(cues, self.amplitudes) if isinstance(protocol, Bregman) else -1.0

        def engine_for(protocol: Protocol, stimulus: Stimulus, record: bool | Record) -> Engine:
            return Engine(
                graph,
                stimulus,
                protocol,
                Stopping(options.rounds or 3000, goal, patience=protocol.patience, progress=1e-4),
                hardware=options.hardware,
                seed=options.seed,
                record=record,
                threads=options.threads,
            )

        self.engine = engine = engine_for(protocol, self.own_stimulus(), options.record)
        if not answers:
            engine.run()
            return
        self.counts[:] = 0  # choosing the penalty was the observer's work
        found = self._estimate(cues, engine)
        if options.hardware:  # conjugate gradients do not survive faults, and plain descent does
            held = replace(self.own_stimulus(), weight=np.where(found == 0, _LOCKED, 0.0))
            found = self._estimate(cues, engine_for(IST(penalty=1.0), held, False))
            self.amplitudes = self._rounded(found * graph.column_norms)
        else:
            self.amplitudes = self._finish(cues, found * graph.column_norms)
        self.status[engine.watch["ending"] == observer.OUT_OF_ROUNDS] = OUT_OF_ROUNDS
        if engine.diverged().any():
            self.status[engine.diverged()], self.note = DIVERGED, protocol.stable_range(graph)

    def _rounds_left(self, cues: Ints, most: int) -> Ints | int:
        return most if self.options.hardware else self.options.rounds_left(self.counts, cues, most)

    def _estimate(self, cues: Ints, engine: Engine) -> Floats:
        engine.run()
        self.counts[:, cues] += engine.counts()
        return np.where(engine.diverged()[:, None], 0, engine.state("estimate"))

    def _finish(self, cues: Ints, lasso: Floats) -> Floats:
        """Refit, drop the atoms that only fit noise, refit again, and round."""
        found = self._refit(cues, lasso, lasso != 0)
        if self.book.alphabet is None:
            kept = (
                np.abs(found) > (self.book.outlier + 0.7) * self._noise_level(cues, found)[:, None]
            )
        else:
            kept = self._rounded(found) != 0
        return self._rounded(self._refit(cues, found, kept))

    def _refit(self, cues: Ints, start: Floats, allowed: Bools) -> Floats:
        start = start * allowed
        rest = self._residual(cues, start)
        stimulus = Stimulus(rest, np.ones(start.shape), np.zeros(len(cues)), allowed=allowed)
        stopping = Stopping(self._rounds_left(cues, 100), patience=3, progress=1e-9)
        return start + self._estimate(cues, Engine(self.book.unit, stimulus, Refit(), stopping))

    def _rounded(self, amplitudes: Floats) -> Floats:
        if self.book.alphabet is None:
            return amplitudes
        norms = self.book.graph.column_norms
        return nearest_value(self.book.values, amplitudes * reciprocal(norms)) * norms

    def _residual(self, cues: Ints, amplitudes: Floats) -> Floats:
        return self.cues[cues] - carry(self.book.unit, amplitudes)

    def _energy(self, cues: Ints, amplitudes: Floats) -> Floats:
        return rms(self._residual(cues, amplitudes)) ** 2 * self.book.graph.m

    def _noise_level(self, cues: Ints, amplitudes: Floats) -> Floats:
        level: Any = self.noise
        if level is None:
            free = np.maximum(self._entries - np.count_nonzero(amplitudes, axis=1), 1)
            level = np.sqrt(self._energy(cues, amplitudes) / free)
        return np.asarray(np.maximum(level, self._least_noise[cues]))

    def _cost(self, cues: Ints, amplitudes: Floats) -> Floats:
        """Twice the description length: what is unexplained, and the naming of each atom."""
        used, energy = np.count_nonzero(amplitudes, axis=1), self._energy(cues, amplitudes)
        if self.noise:
            unexplained = energy / self.noise**2
        else:
            unexplained = self._entries * np.log(energy + self._least_noise[cues] ** 2)
        cost = unexplained + used * (self.book.outlier**2 + 2)
        return np.where(used <= self._entries / 2, cost, np.inf)

    def _convincing(self, cues: Ints) -> Bools:
        """What is left looks like noise, and no nearby code explains the cue nearly as well."""
        book, amplitudes, entries = self.book, self.amplitudes[cues], self._entries
        noise, residual = self._noise_level(cues, amplitudes), self._residual(cues, amplitudes)
        energy, used = np.sum(residual**2, axis=1), amplitudes != 0
        correlation = residual @ book.unit.weights
        fits = energy <= noise**2 * (entries + 5 * np.sqrt(2 * entries) + 10)
        fits &= np.abs(correlation).max(axis=1) <= (book.outlier + 2) * noise
        # Values off the alphabet leave a residual that lies along the atoms in use.
        along, count = np.sum(correlation**2 * used, axis=1), used.sum(axis=1)
        across = np.maximum((energy - along) / entries, self._least_noise[cues] ** 2)
        fits &= along <= across * (2 * count + 35)
        fits &= count <= min(book.sparsity or entries, entries // 2)
        # Among so many codes, some fit a few entries by chance.
        free, left = np.maximum(entries - count, 1), energy + self._least_noise[cues] ** 2
        gain = free * np.log(np.maximum(np.sum(self.cues[cues] ** 2, axis=1) / left, 1))
        fits &= (gain >= count * book.outlier**2 + 2 * _DECISIVE) | (count == 0)
        if self.noise is None:
            weakest = np.where(used, amplitudes**2, np.inf).min(axis=1)
            fits &= free * np.log1p(weakest / left) >= book.outlier**2 + 2 * _DECISIVE
        # Each rival's extra residual energy: an atom swapped for its nearest, a value changed.
        rivals = np.where(used, amplitudes**2 * (1 - book.nearest**2), np.inf).min(axis=1)
        if book.alphabet is not None:
            for value in book.values:
                change = value * book.graph.column_norms - amplitudes
                same = np.isclose(amplitudes * reciprocal(book.graph.column_norms), value, atol=0)
                extra = np.where(same | book.idle, np.inf, change * (change - 2 * correlation))
                rivals = np.minimum(rivals, extra.min(axis=1))
        else:  # or any cue could pass as all noise
            fits &= energy <= 0.5 * np.sum(self.cues[cues] ** 2, axis=1)
        return np.asarray(fits & (rivals >= 2 * _DECISIVE * noise**2))
