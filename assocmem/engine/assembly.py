"""Lays a protocol's set-up out as the arrays of a network."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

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
    kinds, places = _compiled(protocol, setup)
    cues, (m, n) = len(problem.target), graph.shape
    if cues * (m + n) > 1e6:
        size = 8 * cues * (m + n) * (8 + len(protocol.message_state))
        require_room(f"the state for {cues:,} cues", size, "simulate fewer cues at a time")
    shared = np.empty((cues, len(setup.shared) + len(setup.broadcast)))
    fill(shared.T, {**setup.shared, **setup.broadcast}, protocol)
    sums, layers = aligned_zeros((3, cues, parts, POOL_WIDTH)), []
    for side, size, width, own in (
        (0, m, padded(m), setup.constraint),
        (1, n, padded_messages(n), setup.message),
    ):
        states, (kernel, pool, _, draws), maxima = kinds[side]
        rows = aligned_zeros((cues, STATE + states + len(own) + draws, width))
        fill(rows[:, STATE + states :, :size].swapaxes(0, 1), own, protocol)
        if draws:
            rows[:, -1, :size] = problem.keys(LAYERS[side])
        bits = 0
        for place in maxima:
            bits |= 1 << place
            sums[side, :, :, place] = -np.inf
        layers.append(
            Layer(rows, size, states, graph.degrees[side], kernel, pool, bits, sums[side])
        )
    cut_off = np.zeros((0, 0)) if heard is None else np.array(heard, float, order="C")
    return Network(layers[0], layers[1], shared, sums[2], cut_off, *places, parts)


class _Kind(NamedTuple):
    """What a layer's nodes have in common."""

    states: int
    code: CompiledLayer
    maxima: tuple[int, ...]


# Each layer's kind, and the rows and columns that `Network` names.
_Compiled = tuple[list[_Kind], tuple[int, int, int, int]]


def _compiled(protocol: Protocol, setup: Setup) -> _Compiled:
    if not is_built_in(protocol):  # a user's may have changed since its last run
        return _compile(protocol, setup)
    return _compile_once(protocol, *map(tuple, vars(setup).values()))


@functools.lru_cache(maxsize=64)
def _compile_once(protocol: Protocol, *names: tuple[str, ...]) -> _Compiled:
    return _compile(protocol, Setup(*map(dict.fromkeys, names)))


def _compile(protocol: Protocol, setup: Setup) -> _Compiled:
    """It reads only the names of the constants."""
    _check_names(protocol, setup)
    kinds = []
    for name in LAYERS:
        given, what = getattr(protocol, f"{name}_maxima"), f"a place in {name}_maxima"
        maxima = tuple(whole(what, place, 0, POOL_WIDTH - 1) for place in given)
        states = len(getattr(protocol, f"{name}_state"))
        kinds.append(_Kind(states, compile_layer(protocol, setup, name), maxima))
    shared, rows = [*setup.shared, *setup.broadcast], [*protocol.message_state, *setup.message]
    return kinds, (
        STATE + protocol.constraint_state.index("residual"),
        STATE + rows.index(protocol.listens_if) if protocol.listens_if else -1,
        shared.index(protocol.skips_while) if protocol.skips_while else -1,
        shared.index(protocol.ends_if) if protocol.ends_if else -1,
    )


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
