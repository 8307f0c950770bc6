"""One node of a running network, with the weights and the messages on its edges."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..inputs import Floats, Ints, ReadOnly, frozen, reciprocal, whole
from ..losses import EDGE_NOISE, LAST, lost_on, stream_of
from ..protocols.chance import normal_at
from .assembly import LAYERS, named_rows
from .live import faulty_part
from .simulator import Engine
from .state import SENT


@dataclass(frozen=True)
class Node:
    """One node between two rounds. The edge arrays are in the order of `neighbours`.

    A message node shows what it heard in the last round, and a constraint node what it will hear
    in the next. If messages are per edge, `sent` and `incoming` map each name to an edge array,
    as last sent and last received, and there is no `inbox`.

    Attributes
    ----------
    state
        Each state, by name.
    inbox
        The sum of `incoming`.
    sent
        What it sent last.
    neighbours
        The nodes of the other layer that it is joined to.
    weights
        On its incoming edges, as the hardware has them.
    incoming
        Each weight times what came across that edge. Edge noise is drawn for a whole inbox, and
        shown here in proportion to the squared weights.
    """

    state: Mapping[str, Any]
    inbox: Any
    sent: Any
    neighbours: Any
    weights: Floats
    incoming: Any


def node_of(engine: Engine, side: int, index: int, shaped: Callable[[Any], Any]) -> Node:
    """`shaped` drops the cue axis if the user gave one cue."""
    if engine.protocol.neurons:
        raise InputError(
            "under Dale's law a node is several neurons, each with an inbox of its own; "
            'read their states by name, as in simulator["potential_on_e"]'
        )
    whole(f"the index of a {LAYERS[side]} node", index, 0, engine.graph.shape[side] - 1)
    operator = (engine.chip.graphs()[side] if engine.chip else engine.graph).operator
    weights = (operator.columns if side else operator.rows)(np.array([index])).ravel()
    neighbours = frozen(np.flatnonzero(weights))
    weights = frozen(weights[neighbours])

    def own(row: int) -> Any:
        return shaped(engine.row(side, row)[:, index])

    state = ReadOnly({name: own(row) for name, row in named_rows(engine.protocol, side).items()})
    if engine.ends:
        sent, heard = (
            {k: shaped(v) for k, v in way.items()} for way in _on_edges(engine, side, index)
        )
        return Node(state, None, ReadOnly(sent), neighbours, weights, ReadOnly(heard))
    if engine.chip:
        incoming = _on_hardware(engine, side, index, neighbours, weights)
    else:
        incoming = weights * engine.row(1 - side, SENT)[:, neighbours]
    if (joined := engine.stimulus.heard) is not None:
        incoming *= joined[:, neighbours if side else [index]]
    inbox = shaped(incoming.sum(axis=1))  # a delivery does not add up what a node will ignore
    return Node(state, inbox, own(SENT), neighbours, weights, shaped(incoming))


def _on_edges(engine: Engine, side: int, index: int) -> tuple[dict[str, Floats], ...]:
    end, other, protocol = engine.ends[side], engine.ends[1 - side], engine.protocol
    edges, ways = (
        np.arange(*end.first[index : index + 2]),
        (protocol.to_messages, protocol.to_constraints),
    )
    sent = end.table[:, end.incoming :, edges]
    heard = other.table[:, other.incoming :, end.twin[edges]]
    if engine.chip:
        history, cues = engine.delivery.history[side], np.arange(len(sent))
        sent = history[cues, engine.watch["rounds"] % history.shape[1]][..., edges]
        heard = end.table[:, :, edges]
    return tuple(
        {name: values[:, row] for row, name in enumerate(names)}
        for values, names in ((sent, ways[side]), (heard, ways[1 - side]))
    )


@np.errstate(over="ignore")  # random bits wrap around
def _on_hardware(engine: Engine, side: int, index: int, others: Ints, weights: Floats) -> Floats:
    chip, faulty, sender = engine.chip, faulty_part(engine.delivery), 1 - side
    assert chip is not None
    crossed = faulty.ports[sender].rows[:, SENT, others]
    ends = (np.full(len(others), index), others)[:: 1 if side else -1]  # messages, constraints
    if chip.on_loss[sender] == LAST:
        edges, m = faulty.forward, engine.graph.m
        places = np.repeat(np.arange(engine.graph.n), np.diff(edges.start)) * m + edges.constraint
        crossed = edges.held[sender][:, np.searchsorted(places, ends[0] * m + ends[1])]
    incoming: Floats = weights * crossed
    shares = weights**2 * reciprocal(np.sum(weights**2)) * chip.edge_noise(side)[index]
    for cue, t in enumerate(engine.watch["rounds"].tolist()):
        if chip.on_loss[sender] != LAST:
            incoming[cue, lost_on(chip.keys[cue], sender, t, chip.hardware.drop, *ends)] = 0
        stream = stream_of(chip.keys[cue : cue + 1], EDGE_NOISE, side, t + sender)
        incoming[cue] += shares * normal_at(stream, np.array([index]))
    return incoming
