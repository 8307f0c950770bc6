"""Why a user's kernel failed. It is called again in plain Python, which says what went wrong."""

from __future__ import annotations

import numbers
from collections import namedtuple
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..errors import InputError
from ..protocols.base import Protocol, Setup
from .state import FAILED, INBOX, PLASTICITY, POOL, POOL_WIDTH, STATE, Network

_CONTRACT = (
    "A kernel is a static method (state, inbox, own, shared, t) that returns "
    "(new state, sent, to_pool); in an EdgeProtocol, (state, edges, own, shared, t) that returns "
    "(new state, to_pool), and writes only what its own layer sends and keeps."
)


def _named(name: str, fields: Iterable[str], values: Any) -> Any:
    names = list(fields)
    return namedtuple(name, names)(*values[: len(names)])


def _call(
    protocol: Protocol, setup: Setup, layer: str, node: Any, edges: Any, shared: Any, t: int
) -> Any:
    """`node` is the node's column of its layer, and `edges` its weights and its edge table."""
    on_edges = protocol.edge_rows(int(layer == "message"))
    states = getattr(protocol, f"{layer}_state")
    kernel = getattr(type(protocol), layer)
    return getattr(kernel, "py_func", kernel)(
        _named("state", states, node[STATE:]),
        _named("edges", ("weight", *on_edges), edges) if on_edges else node[INBOX],
        _named("own", getattr(setup, layer), node[STATE + len(states) :]),
        _named("shared", [*setup.shared, *setup.broadcast], shared),
        t,
    )


def _call_pool(
    protocol: Protocol, setup: Setup, layer: str, total: Any, shared: Any, t: int
) -> Any:
    pool = getattr(type(protocol), f"pool_{layer}s")
    constants = _named("shared", [*setup.shared, *setup.broadcast], shared)
    return getattr(pool, "py_func", pool)(constants, tuple(total), t)


def runtime_error(
    protocol: Protocol, setup: Setup, net: Network, ends: Any, side: int, t: int
) -> InputError:
    """For a kernel of that layer that raised in round `t`. Its node is as it was before."""
    cue, part = np.argwhere(net.tally[:, :, FAILED])[0]
    failed, name = int(net.tally[cue, part, FAILED]), ("constraint", "message")[side]
    if failed == PLASTICITY:
        return InputError(
            f"{protocol.name} failed in round {t}: its plasticity raised an exception"
        )
    layer, shared = net.messages if side else net.constraints, net.shared[cue]
    place = f"the pool of the {name} layer" if failed == POOL else f"{name} node {failed - 1}"
    of_cue = f", for cue {cue}" if len(net.shared) > 1 else ""
    where = f"{protocol.name} failed in round {t}, at {place}{of_cue}"
    try:
        with np.errstate(all="ignore"):
            if failed == POOL:
                _call_pool(protocol, setup, name, layer.totals[cue, 0], shared, t)
            else:
                edges = _edges_of(ends[side], cue, failed - 1) if ends else None
                _call(protocol, setup, name, layer.rows[cue, :, failed - 1], edges, shared, t)
    except Exception as cause:
        error = InputError(f"{where}: {type(cause).__name__}: {cause}".removesuffix(": "))
        error.__cause__ = cause
        return error
    return InputError(f"{where}: its kernel raised an exception")


def _edges_of(end: Any, cue: int, node: int) -> Any:
    own = slice(*end.first[node : node + 2])
    return np.vstack([end.weight[own], end.table[cue, :, own]])


def compile_error(protocol: Protocol, setup: Setup, layer: str, error: Exception) -> InputError:
    """A plain message if the kernel returns the wrong shape, or else numba's own."""
    ones, states = np.ones(1000), getattr(protocol, f"{layer}_state")
    what = f"{protocol.name}.{layer}"
    try:
        with np.errstate(all="ignore"):
            output = _call(protocol, setup, layer, ones, np.ones((100, 3)), ones, 1)
            rule = _broken_rule(output, states, bool(protocol.to_messages))
            if not rule and getattr(protocol, f"pool_{layer}s"):
                output = _call_pool(protocol, setup, layer, ones[:POOL_WIDTH], ones, 1)
                if not _is_numbers(output, len(setup.broadcast)):
                    what = f"{protocol.name}.pool_{layer}s"
                    rule = f"a tuple of one number for each of {tuple(setup.broadcast)}"
    except Exception:  # numba's message says as much, and shows the line
        rule = ""
    if rule:
        with np.printoptions(legacy="1.25"):
            return InputError(f"{what} must return {rule}, got {output!r}")
    later = (f"{layer}_{stage}" for stage in ("finish", "edge"))
    what += "".join(f", its {name}" for name in later if getattr(protocol, name, None))
    return InputError(f"{what} or its pool does not compile. {_CONTRACT}\n{error}")


def _is_numbers(values: Any, count: int | None = None) -> bool:
    is_tuple = isinstance(values, tuple) and count in (None, len(values))
    return is_tuple and all(isinstance(value, numbers.Real | np.bool_) for value in values)


def _broken_rule(output: Any, states: tuple[str, ...], is_per_edge: bool) -> str:
    if is_per_edge:
        if not (isinstance(output, tuple) and len(output) == 2):
            return "two things, (new state, to_pool)"
        output = output[0], 0.0, output[1]
    if not (isinstance(output, tuple) and len(output) == 3):
        return "three things, (new state, sent, to_pool)"
    state, sent, to_pool = output
    if not _is_numbers(state, len(states)):
        return f"first the new state {states}, which must be a tuple of {len(states)} numbers"
    if not _is_numbers((sent,)):
        return "second what it sends, which must be one number"
    if not _is_numbers(to_pool) or len(to_pool) > POOL_WIDTH:
        return f"last what goes to the pool, a tuple of up to {POOL_WIDTH} numbers, or ()"
    return ""
