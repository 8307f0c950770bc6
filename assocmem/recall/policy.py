"""Which protocols recall tries under hard constraints, in what order, and for how long."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from ..engine.stopping import Stopping
from ..graph import Graph
from ..graph.basis import Basis
from ..inputs import Bools, Floats, own_generator, rms
from ..noise import NoiseFloor
from ..protocols.base import Protocol
from ..protocols.bp import BP
from ..protocols.bregman import Bregman
from ..protocols.fista import FISTA
from ..protocols.gated import Gated
from ..protocols.mixture import MixtureVAMP
from ..protocols.refit import Refit
from ..protocols.vamp import VAMP
from ..verdict.tolerance import MAGNIFIED, MISFIT, Findings
from ..verdict.uniqueness import RESOLUTION

_LONG = 10_000


@dataclass(frozen=True)
class Attempt:
    """One protocol's try at the cues that are not yet recalled."""

    protocol: Protocol
    graph: Graph
    stopping: Callable[[NoiseFloor], Stopping]
    convex: bool = False  # its estimate is worth keeping even when it does not fit
    as_named: bool = False  # the user chose it: sums are exact, and no refit follows
    gives_up: bool = False  # it stops so early that a misfit is not worth a refit
    is_fast: bool = False  # its residual may fall faster than the rounding of float32 sums fades
    balanced: bool = True  # whether message nodes hold entries in the units of the basis
    # Which cues it is for, from the findings on their best answer and on their latest.
    only: Callable[[Findings, Findings], Bools] | None = None
    reweighting: float = 0.0  # the best answer's sizes, to this power, weigh the penalty


def _is_tied(best: Findings, latest: Findings) -> Bools:
    return np.asarray((best["failed"] == MAGNIFIED) & (best["figure"] > RESOLUTION))


def _stopped_too_soon(best: Findings, latest: Findings) -> Bools:
    """A residual that swings can dip below its goal by luck."""
    is_imprecise = (latest["failed"] == MISFIT) | (latest["failed"] >= MAGNIFIED)
    return np.asarray(latest["reached"] & latest["can_improve"] & is_imprecise)


def _lacks_small_errors(best: Findings, latest: Findings) -> Bools:
    is_close = latest["left"] < 1e-4 * latest["misfit"]
    return np.asarray((latest["failed"] == MISFIT) & is_close & (latest["wrong"] <= latest["most"]))


def named(
    protocol: Protocol, graph: Graph, basis: Basis, noisy: bool, rounds: int | None
) -> Sequence[Callable[[], Attempt]]:
    """On the user's own graph. With no refit, the last estimate must itself be accurate."""
    norms = graph.column_norms if basis.scale is None else graph.column_norms * basis.scale
    gain, limit = float(rms(norms)) * (graph.n / graph.m) ** 0.5, rounds or _LONG

    def stopping(floor: NoiseFloor, margin: float = 10) -> Stopping:
        if noisy and protocol.anneals:  # the residual passes the noise floor on its way down
            return Stopping(limit, patience=protocol.patience, progress=1e-4)
        # On a badly conditioned graph, a small residual can leave the answer far off.
        precise = np.maximum(floor["goal"] / (margin * basis.condition), floor["roundoff"])
        goal = floor["goal"] if noisy else precise
        return Stopping(limit, gain * goal, gain * floor["near"] / 2, protocol.patience)

    first = Attempt(protocol, graph, stopping, convex=True, as_named=True, balanced=False)
    # An estimate that slides along a valid message shows no residual, but it has not arrived.
    to_the_end = Stopping(limit, patience=protocol.patience)
    return [
        lambda: first,
        lambda: replace(first, stopping=partial(stopping, margin=1e4), only=_stopped_too_soon),
        lambda: replace(first, stopping=lambda _: to_the_end, only=_is_tied),
    ]


def default(
    basis: Basis, plain: Callable[[], Basis], noisy: bool, alphabet: Sequence[float] | None
) -> Sequence[Callable[[], Attempt]]:
    """Fast protocols first and a convex one last. `plain` makes the basis without balancing."""
    graph, norms = basis.graph, basis.graph.column_norms
    mixture = MixtureVAMP(alphabet=alphabet)
    order = [VAMP(), mixture] if alphabet is None else [mixture, VAMP()]
    passing = [partial(_to_goal, p, graph, 600, noisy) for p in order * graph.is_orthonormal]
    if noisy:
        even = norms.min() > 0.7 * norms.max()  # or VAMP runs wild
        return [partial(_lasso, graph), *passing[: int(even)]]
    local, sparse = ((Gated(), 250), (BP(alphabet=alphabet), _LONG)), basis.sparse
    on_edges = [partial(_to_goal, p, sparse, most, noisy) for p, most in local] if sparse else []
    pursuits = [(0.25, 300 if graph.is_orthonormal else 1000), (0.25, _LONG)]
    if graph.is_orthonormal and _is_uneven(graph):  # then the best threshold depends on the cue
        rounds = int(np.clip(1e8 / graph.edge_count, 2000, 30_000))
        pursuits[1:1] = [(3.0, rounds), (0.01, rounds)]
    attempts: list[Callable[[], Attempt]] = [*on_edges, *passing]
    if graph.is_orthonormal and 4 * graph.m >= 3 * graph.n:
        # At a low rank, a protocol that suits the messages gains on them in every round. VAMP
        # suits random ones best, but on smooth ones it would take long to give up.
        attempts[len(on_edges) : len(on_edges)] = [
            partial(_while_fast, p, graph) for p in (order[0], Bregman())
        ]
    attempts += [partial(_pursuit, graph, *settings) for settings in pursuits]
    attempts.append(partial(_exhaustive, graph))
    attempts += [partial(_reweighted, graph, power) for power in (-0.5, 0.5)]
    if basis.scale is not None:  # balancing changes the l1 norm, and so basis pursuit's answer
        attempts.append(lambda: _pursuit(plain().graph, 0.25, _LONG, balanced=False))
    return list(map(cache, attempts))


def filling(graph: Graph) -> Attempt:
    """Least squares on the missing entries alone."""

    def stopping(floor: NoiseFloor) -> Stopping:
        return Stopping(_LONG, floor["roundoff"] / 2, patience=Refit.patience, progress=1e-4)

    return Attempt(Refit(), graph, stopping, as_named=True)


def _to_goal(protocol: Protocol, graph: Graph, rounds: int, noisy: bool) -> Attempt:
    def stopping(floor: NoiseFloor) -> Stopping:
        goal = floor["goal"] / 10 if noisy else floor["goal"]
        return Stopping(rounds, goal, floor["near"], protocol.patience, progress=0.01)

    return Attempt(protocol, graph, stopping)


def _while_fast(protocol: Protocol, graph: Graph) -> Attempt:
    def stopping(floor: NoiseFloor) -> Stopping:
        return Stopping(100, floor["goal"], floor["near"], patience=3, progress=0.6)

    return Attempt(protocol, graph, stopping, gives_up=True, is_fast=True)


def _pursuit(graph: Graph, threshold: float, rounds: int, balanced: bool = True) -> Attempt:
    def stopping(floor: NoiseFloor) -> Stopping:
        goal = np.maximum(floor["goal"], 1e-6 * floor["misfit"])
        return Stopping(rounds, goal, floor["near"], progress=0.01)  # a refit does the rest

    return Attempt(Bregman(threshold=threshold), graph, stopping, convex=True, balanced=balanced)


def _exhaustive(graph: Graph) -> Attempt:
    return replace(_to_goal(Bregman(), graph, _LONG, False), convex=True, only=_lacks_small_errors)


def _reweighted(graph: Graph, power: float) -> Attempt:
    """Where l1 ties, Bregman ends between the sparse answers. Each power leads to one of them."""
    rule = Stopping(1000)
    return Attempt(
        Bregman(threshold=1.0), graph, lambda _: rule, convex=True, only=_is_tied, reweighting=power
    )


def _lasso(graph: Graph) -> Attempt:
    # With more constraints the estimate settles sooner, so the penalty can fall faster.
    decay = 1 - 0.32 * (graph.m / graph.n) ** 1.5 if graph.is_orthonormal else 0.93

    def stopping(floor: NoiseFloor) -> Stopping:
        """The rounds that the penalty takes to fall to the noise floor, and then to settle."""
        falling: Floats = np.log(np.maximum(2 * floor["misfit"] / floor["goal"], 1)) / -np.log(
            decay
        )
        return Stopping(np.minimum(falling + 4 / (1 - decay), 2000).astype(np.int64))

    return Attempt(FISTA(decay=decay), graph, stopping, convex=True)


def _is_uneven(graph: Graph) -> bool:
    """Whether some columns are much weaker than others, or neighbours are much alike."""
    norms = graph.column_norms
    # Random signs on the constraints show how each column overlaps the next.
    signs = own_generator().choice([-1.0, 1.0], (2 + 20_000 // graph.n, graph.m))
    seen = graph.operator.adjoint(signs) / np.maximum(norms, 1e-300)
    alike = abs(np.mean(seen[:, 1:] * seen[:, :-1]))
    return bool(norms.min() < 0.4 * norms.max() or alike > 0.3)
