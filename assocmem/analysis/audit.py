"""The locality audit. It goes by structure and by experiment, and takes no protocol's word."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ..datasets import errors
from ..engine.simulator import Engine
from ..engine.stimulus import Stimulus
from ..engine.weights import between_neurons
from ..errors import InputError
from ..graph import Graph
from ..hardware import Hardware
from ..inputs import rms
from ..progress import progress_bar
from ..protocols.base import Protocol
from ..summary import Summarised
from .probe import NEARBY, Probe, Reach, ring, uneven
from .signs import Activity, activity, sign_counts

_ASYMMETRY = 0.2
_MOST_EDGES = 2e6  # of a graph that the audit runs on
_TRIAL_ROUNDS, _SPIKING_ROUNDS = 300, 4000
_STOPPING = "an observer outside the network watches the residual; no node knows when to stop"


@dataclass(frozen=True, repr=False)
class Audit(Summarised):
    """What `audit` found. `print` shows it in words.

    Attributes
    ----------
    protocol : str
        Its name.
    local : bool
        True if it has no pool, no far-away cue entry in a node's constants, and no lead.
    why_not_local : tuple of str
        The reasons, if any.
    lead, cue_lead : int
        By how many edges a change in a node, or in the cue, outran one edge a step.
    global_needs : tuple of str
        All that the network needs from beyond a neighbourhood.
    stopping_rule : str
        How a run ends. That is global for every protocol.
    uses_clock : bool
        Whether nodes read the round counter.
    fan_in, state_per_node, constants_per_node : dict
        By layer: the most edges at one node, and the numbers that a node keeps and is given.
    negative_weights : float
        Their share.
    mixed_sign_nodes : float
        The share of units with weights of both signs, against Dale's law.
    signs : dict
        How many units are "excitatory", "inhibitory" and "mixed".
    activity : dict or None
        By layer, what a trial run sent. None if there was no trial, or messages are per edge.
    symmetric_error, asymmetric_error : float or None
        A trial's relative error with equal, and with unequal, forward and backward weights.
    """

    protocol: str
    local: bool
    why_not_local: tuple[str, ...]
    lead: int
    cue_lead: int
    global_needs: tuple[str, ...]
    stopping_rule: str
    uses_clock: bool
    fan_in: dict[str, int]
    state_per_node: dict[str, int]
    constants_per_node: dict[str, int]
    negative_weights: float
    mixed_sign_nodes: float
    signs: dict[str, int]
    activity: dict[str, Activity] | None
    symmetric_error: float | None
    asymmetric_error: float | None

    def to_json(self) -> str:
        """All the fields, as JSON text."""
        return json.dumps(asdict(self), indent=2)

    def summary(self) -> dict[str, str]:
        def layers(counts: dict[str, int]) -> str:
            return ", ".join(f"{count:,} at a {layer} node" for layer, count in counts.items())

        rounds = "local" if self.local else f"NOT local: {'; '.join(self.why_not_local)}"
        rows = {"protocol": self.protocol, "rounds": rounds}
        rows |= {f"global need {i}": need for i, need in enumerate(self.global_needs, 1)}
        if not self.global_needs:
            rows["global needs"] = "none"
        if 0 < self.cue_lead <= NEARBY:
            rows["set-up"] = f"reads the cue up to {self.cue_lead} edges further than one round"
        symmetry = "each edge is used both ways"
        if self.asymmetric_error is not None:
            symmetry += (
                f"; with backward weights {_ASYMMETRY:.0%} off, a trial's error was "
                f"{self.asymmetric_error:.1e}, against {self.symmetric_error:.1e}"
            )
        sent = {f"{layer} nodes send": str(own) for layer, own in (self.activity or {}).items()}
        return rows | {
            "stopping rule": f"global: {self.stopping_rule}",
            "round counter": "read by the nodes" if self.uses_clock else "not used",
            "fan-in": layers(self.fan_in),
            "states": layers(self.state_per_node),
            "constants": layers(self.constants_per_node),
            "signed weights": f"{self.negative_weights:.0%} are negative",
            "Dale's law": f"{'broken' if self.signs['mixed'] else 'obeyed'}: "
            + ", ".join(f"{count:,} {sign}" for sign, count in self.signs.items()),
            **sent,
            "symmetric weights": symmetry,
        }


@progress_bar("auditing")
def audit(protocol: Protocol, graph: Any) -> Audit:
    """Find out what a protocol needs, beyond each node's own edges.

    Parameters
    ----------
    protocol : Protocol
        With the constants that it is to run with.
    graph : Memory, or anything that Graph takes
        The network. A long ring of nodes is probed too, since few graphs have distant nodes.

    Returns
    -------
    Audit

    Examples
    --------
    >>> import assocmem as am
    >>> graph = am.datasets.subspace(n=60, m=30, seed=0).graph
    >>> am.audit(am.IST(step=1, penalty=0.1), graph).local, am.audit(am.VAMP(), graph).local
    (True, False)
    """
    if not isinstance(protocol, Protocol):
        raise InputError(f"protocol must be an instance such as IST(), got {protocol!r}")
    graph = graph.graph if hasattr(graph, "recall") else Graph.of(graph)
    probe = Probe(protocol, ring(graph), sites=4)
    lead, cue, weights = probe.from_nodes(), probe.from_cue(), probe.from_weights()
    with suppress(InputError):  # some protocols need orthonormal rows
        further = Probe(protocol, uneven(probe.graph), sites=4).from_cue(runs=False).constants
        further = {key: max(at, cue.constants.get(key, 0)) for key, at in further.items()}
        cue = Reach(cue.lead, cue.constants | further)
    own_lead, own_cue = _on_own_graph(protocol, graph)
    lead, unvouched = max(lead, own_lead), _read_from_afar(cue, own_cue)
    needs, reasons = [], []
    if protocol.pool_constraints or protocol.pool_messages:
        needs.append("a pool node, which hears a whole layer and broadcasts")
        reasons.append("it has a pool node")
    if lead:
        reasons.append(f"influence ran {lead} edges past one edge a step")
    reasons += [f"the set-up gives nodes {name!r} from far-away cue entries" for name in unvouched]
    by_cue = list(dict.fromkeys([*cue.far(), *own_cue.far(), *unvouched]))
    needs += [f"{name}: taken from the whole cue" for name in by_cue]
    by_floor = [name for name in probe.from_noise_floor().far() if name not in by_cue]
    needs += [f"{name}: depends on the noise floor of the whole cue" for name in by_floor]
    if weights is None:
        needs.append("orthonormal rows: a property of the whole graph")
    else:
        needs += [f"{name}: taken from the whole graph" for name in weights.far()]
    if cue.lead > NEARBY and not needs:
        needs.append("the cue reached distant nodes at once, by a route outside the constants")
    protocol = protocol.laid_out()
    forward, backward = between_neurons(graph, graph, protocol.neurons)
    signs, units = sign_counts(forward, backward), len(protocol.neurons) or 1

    def by_layer(constraint: Any, message: Any) -> dict[str, int]:
        return {"constraint": int(constraint), "message": int(message)}

    setup = probe.setup
    return Audit(
        protocol.name,
        not reasons,
        tuple(reasons),
        lead,
        cue.lead,
        tuple(needs),
        _STOPPING,
        probe.uses_clock(),
        by_layer(forward.constraint_degrees.max(), backward.message_degrees.max()),
        by_layer(units * len(protocol.constraint_state), units * len(protocol.message_state)),
        by_layer(len(setup.constraint), len(setup.message)),
        float((forward.weights < 0).sum() / max(forward.edge_count, 1)),
        signs["mixed"] / sum(forward.shape),
        signs,
        *(_trials(protocol, graph) if forward.edge_count <= _MOST_EDGES else (None, None, None)),
    )


def _on_own_graph(protocol: Protocol, graph: Graph) -> tuple[int, Reach]:
    """The lead there, and the reach of a change in the cue. Nothing if it cannot run there."""
    lead, cue = 0, Reach(0, {})
    if 0 < graph.edge_count <= _MOST_EDGES:
        with suppress(InputError):
            probe = Probe(protocol, graph, sites=2)
            cue = probe.from_cue(runs=False)
            if graph.is_sparse:  # on a complete graph nothing is far enough to be outrun
                lead = probe.from_nodes()
    return lead, cue


def _read_from_afar(on_ring: Reach, on_own: Reach) -> list[str]:
    """The constants of single nodes that depend on distant entries of the cue.

    On a complete graph no entry is distant. But a local set-up reaches no further there than on
    the ring, so one that does cannot be vouched for.
    """
    further = {key for key, at in on_own.constants.items() if at > on_ring.constants.get(key, 0)}
    far = {key for key, at in on_ring.constants.items() if at > NEARBY}
    return sorted({name for group, name in far | further if group in ("constraint", "message")})


def _trials(protocol: Protocol, graph: Graph) -> tuple[Any, float | None, float | None]:
    """What the layers sent, and the errors with equal and with unequal weights."""
    rounds, sent = _SPIKING_ROUNDS if protocol.spikes else _TRIAL_ROUNDS, None
    error = errors(graph.n, max(1, min(graph.shape) // 20), count=1, seed=0)
    stimulus = Stimulus(
        graph.operator.forward(error), np.ones(error.shape), 1e-12 * rms(error), error
    )
    found = []
    for hardware in (None, Hardware(asymmetry=_ASYMMETRY)):
        try:
            engine = Engine(graph, stimulus, protocol, hardware=hardware)
        except InputError:  # the protocol cannot run on this graph
            return None, None, None
        if hardware or protocol.to_messages:
            engine.step(rounds)
        else:
            sent = activity(engine, rounds)
        found.append(float(np.fmin(rms(engine.state("estimate") - error) / rms(error), 1e8)[0]))
    return sent, found[0], found[1]
