"""Lays a protocol's set-up out as the arrays of a network."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..errors import InputError
from ..graph import Graph
from ..inputs import Bools, require_room, whole
from ..protocols.base import EdgeProtocol, Problem, Protocol, Setup
from .kernels import CompiledLayer, compile_layer
from .state import (
    POOL_WIDTH,
    SENT,
    STATE,
    Layer,
    Network,
    aligned_zeros,
    padded,
    padded_messages,
)

LAYERS = ("constraint", "message")


def assemble(
    graph: Graph,
    protocol: Protocol,
    problem: Problem,
    setup: Setup,
    parts: int,
    heard: Bools | None,
) -> Network:
    """The nodes with their constants, and with every state at zero."""
    # A user's protocol may have changed since its last run, and may draw random numbers.
    if is_users := not is_built_in(protocol):
        _check_names(protocol, setup)
    cues, (m, n) = len(problem.target), graph.shape
    if cues * (m + n) > 1e6:
        size = 8 * cues * (m + n) * (8 + len(protocol.message_state))
        require_room(f"the state for {cues:,} cues", size, "simulate fewer cues at a time")
    shared = np.empty((cues, len(setup.shared) + len(setup.broadcast)))
    fill(shared.T, {**setup.shared, **setup.broadcast}, protocol)
    nodes = []
    for size, width, states, own in (
        (m, padded(m), len(protocol.constraint_state), setup.constraint),
        (n, padded_messages(n), len(protocol.message_state), setup.message),
    ):
        rows = aligned_zeros((cues, STATE + states + len(own) + is_users, width))
        fill(rows[:, STATE + states :, :size].swapaxes(0, 1), own, protocol)
        nodes.append((rows, size, states))
    names = map(tuple, vars(setup).values())
    kinds, places = (_compile if is_users else _compile_once)(protocol, *names)
    sums, layers = aligned_zeros((3, cues, parts, POOL_WIDTH)), []
    for side, ((kernel, pool, _, draws), maxima) in enumerate(kinds):
        (rows, size, states), bits = nodes[side], 0
        if draws:
            rows[:, -1, :size] = problem.keys(LAYERS[side])
        for place in maxima:
            bits |= 1 << place
            sums[side, :, :, place] = -np.inf
        degrees = graph.degrees[side]
        layers.append(Layer(rows, size, states, degrees, kernel, pool, bits, sums[side]))
    cut_off = np.zeros((0, 0)) if heard is None else np.array(heard, float, order="C")
    return Network(layers[0], layers[1], shared, sums[2], cut_off, *places, parts)


def _compile(
    protocol: Protocol, *names: tuple[str, ...]
) -> tuple[list[tuple[CompiledLayer, list[int]]], tuple[int, int, int, int]]:
    """Each layer's code and maxima, and the rows and columns that `Network` names.

    `names` has those of each group of constants.
    """
    setup, kinds = Setup(*map(dict.fromkeys, names)), []
    for name in LAYERS:
        given, what = getattr(protocol, f"{name}_maxima"), f"a place in {name}_maxima"
        code = compile_layer(protocol, setup, name)
        kinds.append((code, [whole(what, place, 0, POOL_WIDTH - 1) for place in given]))
    shared, rows = [*setup.shared, *setup.broadcast], [*protocol.message_state, *setup.message]
    return kinds, (
        STATE + protocol.constraint_state.index("residual"),
        STATE + rows.index(protocol.listens_if) if protocol.listens_if else -1,
        shared.index(protocol.skips_while) if protocol.skips_while else -1,
        shared.index(protocol.ends_if) if protocol.ends_if else -1,
    )


_compile_once = functools.lru_cache(maxsize=64)(_compile)


def is_built_in(protocol: Protocol) -> bool:
    return type(protocol).__module__.startswith("assocmem.")


def _check_names(protocol: Protocol, setup: Setup) -> None:
    if not isinstance(setup, Setup):
        raise InputError(
            f"{protocol.name}.setup must return a Setup(...), got {type(setup).__name__}"
        )
    for group, constants in vars(setup).items():
        if not isinstance(constants, dict | Mapping):
            raise InputError(
                f"in {protocol.name}.setup, `{group}` must map names to values, "
                f"got {type(constants).__name__}"
            )
    for layer, needed in zip(LAYERS, ("residual", "estimate"), strict=True):
        states = getattr(protocol, f"{layer}_state")
        if isinstance(states, str) or needed not in states:
            raise InputError(
                f'{protocol.name} must have "{needed}" in {layer}_state, a tuple of names, '
                f"got {states!r}"
            )
    names = [*protocol.constraint_state, *protocol.message_state, *setup.broadcast]
    if protocol.plasticity:
        names.append("weight")
    if isinstance(protocol, EdgeProtocol):
        if protocol.plasticity:
            raise InputError(
                f"{protocol.name} is an EdgeProtocol, so it cannot have `plasticity`; keep what it "
                "learns in `message_edge_state`"
            )
        ways = protocol.to_messages, protocol.to_constraints
        if not all(way and isinstance(way, tuple) for way in ways):
            raise InputError(
                f"{protocol.name} must name what its edges carry in `to_messages` and in "
                f"`to_constraints`, each a tuple of one or more names, got {ways}"
            )
        names += ["weight", *written_on_edges(protocol, 0), *written_on_edges(protocol, 1)]
    if len(set(names)) < len(names):
        raise InputError(f"{protocol.name} must give each state a name of its own, got {names}")


def fill(rows: Any, constants: Mapping[str, Any], protocol: Protocol) -> None:
    """Put each constant in its row, of the shape (cues,) or (cues, nodes)."""
    for row, (name, value) in enumerate(constants.items()):
        try:
            if type(value) in (float, int):
                rows[row] = value
            else:
                np.copyto(rows[row], value)  # which refuses what is not a real number
        except (ValueError, TypeError):
            axes = "(cues,)" if rows.ndim == 2 else "(cues, nodes)"
            got = f"shape {value.shape}" if np.ndim(getattr(value, "T", 0)) else repr(value)[:60]
            raise InputError(
                f"in {protocol.name}.setup, the constant {name!r} must be real numbers that "
                f"broadcast to {axes} = {rows.shape[1:]}, got {got}"
            ) from None


def written_on_edges(protocol: Protocol, side: int) -> Mapping[str, int]:
    """The rows of a layer's edge table that a trace records: all but what arrived."""
    if side and protocol.plasticity:
        return {"weight": 0}
    incoming = len(protocol.to_messages if side else protocol.to_constraints)
    return {name: row for row, name in enumerate(protocol.edge_rows(side)) if row >= incoming}


def named_rows(protocol: Protocol, side: int) -> Mapping[str, int]:
    """The rows of a layer that a trace records: its states, and what it sent if that is none."""
    states = protocol.message_state if side else protocol.constraint_state
    return _named_rows(tuple(states), None if protocol.sends[side] else f"{LAYERS[side]}_sent")


@functools.cache
def _named_rows(states: tuple[str, ...], sent: str | None) -> Mapping[str, int]:
    rows = {name: row for row, name in enumerate(states, STATE)}
    return rows | {sent: SENT} if sent else rows
