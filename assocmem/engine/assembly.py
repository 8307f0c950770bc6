"""Lays a protocol's set-up out as the arrays of a network."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..errors import InputError
from ..graph import Graph
from ..inputs import require_room
from ..protocols.base import Protocol, Setup
from .kernels import compile_layer
from .native.team import team_size
from .state import POOL_WIDTH, SENT, STATE, Layer, Network, aligned_zeros, padded, padded_messages

LAYERS = ("constraint", "message")


def assemble(
    graph: Graph, protocol: Protocol, setup: Setup, lanes: int, threads: int, visit: int
) -> Network:
    """The arrays, still without constants. `visit` is what an edge costs, in complete edges."""
    if "residual" not in protocol.constraint_state or "estimate" not in protocol.message_state:
        raise InputError(
            f'{protocol.name} must have "residual" in constraint_state and "estimate" in '
            f"message_state, got {protocol.constraint_state} and {protocol.message_state}"
        )
    names = [*protocol.constraint_state, *protocol.message_state, *setup.broadcast]
    if len(set(names)) < len(names):
        raise InputError(f"{protocol.name} must give each state a name of its own, got {names}")
    if lanes * (graph.m + graph.n) > 1e6:
        size = 8 * lanes * (graph.m + graph.n) * (8 + len(protocol.message_state))
        require_room(f"the state for {lanes:,} cues", size, "simulate fewer cues at a time")
    work = visit * graph.edge_count + 20 * (graph.m + graph.n)
    parts = team_size(lanes, work, threads)
    constants = {**setup.shared, **setup.broadcast}
    degrees = graph.constraint_degrees, graph.message_degrees
    widths = padded(graph.m), padded_messages(graph.n)
    layers = []
    for layer, size, width, degree in zip(LAYERS, graph.shape, widths, degrees, strict=True):
        states, own = len(getattr(protocol, f"{layer}_state")), getattr(setup, layer)
        awake_rows = layer == "message" and setup.awake is not None
        rows = aligned_zeros((lanes, STATE + states + len(own) + awake_rows, width))
        kernel, pool = compile_layer(protocol, setup, layer)
        totals = aligned_zeros((lanes, parts, POOL_WIDTH))
        layers.append(Layer(rows, size, states, degree, kernel, pool, totals))
    return Network(
        layers[0],
        layers[1],
        np.empty((lanes, len(constants))),
        aligned_zeros((lanes, parts, widths[0])),
        aligned_zeros((lanes, parts, 8)),
        STATE + protocol.constraint_state.index("residual"),
        list(constants).index(protocol.doze_flag) if protocol.doze_flag else -1,
        SENT if setup.awake is None else layers[1].rows.shape[1] - 1,
        work,
        parts,
    )


def load(net: Network, setup: Setup) -> None:
    """Give the nodes their constants."""
    _fill(net.shared.T, {**setup.shared, **setup.broadcast})
    for layer, own in ((net.constraints, setup.constraint), (net.messages, setup.message)):
        _fill(layer.rows[:, STATE + layer.states :, : layer.size].swapaxes(0, 1), own)
    if setup.awake is not None:
        net.messages.rows[:, net.awake_row, : net.messages.size] = setup.awake


def _fill(rows: Any, constants: Mapping[str, Any]) -> None:
    for row, (name, value) in enumerate(constants.items()):
        try:
            rows[row] = value
        except ValueError:
            raise InputError(
                f"the constant {name!r} must broadcast to {rows.shape[1:]}, got {np.shape(value)}"
            ) from None


def named_rows(protocol: Protocol, side: int) -> Mapping[str, int]:
    """The rows of a layer that a trace records: its states, and what it sent if that is none."""
    states = protocol.message_state if side else protocol.constraint_state
    return _named_rows(tuple(states), None if protocol.sends[side] else f"{LAYERS[side]}_sent")


@functools.cache
def _named_rows(states: tuple[str, ...], sent: str | None) -> Mapping[str, int]:
    rows = {name: row for row, name in enumerate(states, STATE)}
    return rows | {sent: SENT} if sent else rows
