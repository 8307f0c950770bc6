"""Compiles a protocol's kernels into C functions that run them over a range of nodes.

The round loop calls these by address. So it is compiled once for all protocols, and a new
protocol costs only the compilation of its own few lines.
"""

# ruff: noqa: F821
from __future__ import annotations

import functools
import random
from collections import namedtuple
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.core.errors import NumbaError

from .. import jit
from ..errors import InputError
from ..protocols.base import Protocol, Setup
from ..protocols.chance import mix
from .diagnosis import compile_error
from .native.intrinsics import edge_reader, read_index, row_reader, row_writer
from .state import INBOX, POOL_WIDTH, SENT, STATE

# The templates below get these for each protocol, from jit.build.
kernel: Any
read_inbox: Any
read_edges: Any
read_edge: Any
write_edge: Any
edge_kernel: Any
has_edge_kernel: bool
finish: Any
has_finish: bool
read_state: Any
read_own: Any
read_shared: Any
read_total: Any
write_sent: Any
write_state: Any
write_broadcast: Any
add_to_pool: Any
read_constraint: Any
read_message: Any
write_weight: Any
read_key: Any
draws: bool


@jit.helper
def _reseed(key: float, t: int, index: int) -> None:
    """numba's generators run on from node to node, so one node's draws would shift another's."""
    seed: Any = np.uint32(mix(mix(np.uint64(key), t), index))
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed)


def _layer(
    rows: int, stride: int, start: int, stop: int, constants: int, total: int, t: int
) -> int:
    """Returns 0, or 1 more than the node whose kernel raised. C would swallow the exception."""
    shared = read_shared((constants, 1, 0))
    for node in range(start, stop):
        at = (rows, stride, node)
        if draws:
            _reseed(read_key(at)[0], t, 0)
        try:
            state, sent, to_pool = kernel(
                read_state(at), read_inbox(at)[0], read_own(at), shared, t
            )
            write_state(at, state)
            write_sent(at, (sent,))
            add_to_pool((total, 1, 0), to_pool)
        except Exception:
            return node + 1
    return 0


def _edge_layer(
    rows: int,
    stride: int,
    start: int,
    stop: int,
    constants: int,
    total: int,
    t: int,
    table: int,
    edge_count: int,
    first_edge: int,
    weights: int,
) -> int:
    shared = read_shared((constants, 1, 0))
    for node in range(start, stop):
        at, edges = (rows, stride, node), read_edges((table, edge_count, first_edge, weights), node)
        if draws:
            _reseed(read_key(at)[0], t, 0)
        try:
            state, to_pool = kernel(read_state(at), edges, read_own(at), shared, t)
            write_state(at, state)
            add_to_pool((total, 1, 0), to_pool)
        except Exception:
            return node + 1
    # Flat loops, which unlike a node's few edges fill whole SIMD vectors.
    if has_finish:
        for node in range(start, stop):
            at = (rows, stride, node)
            if draws:
                _reseed(read_key(at)[0], t, 1 + edge_count)
            try:
                write_state(at, finish(read_state(at), read_own(at), shared, t))
            except Exception:
                return node + 1
    if has_edge_kernel:
        for edge in range(read_index(first_edge, start), read_index(first_edge, stop)):
            at = (table, edge_count, edge)
            if draws:
                _reseed(read_key((rows, stride, 0))[0], t, 1 + edge)
            try:
                weight = read_inbox((weights, 1, edge))[0]
                write_edge(at, edge_kernel(read_edge(at), weight, shared, t))
            except Exception:
                return start + 1
    return 0


def _plasticity(
    weights: int,
    ends: int,
    count: int,
    constraints: int,
    constraint_stride: int,
    messages: int,
    message_stride: int,
    node: int,
    constants: int,
    t: int,
) -> int:
    """On the edges of one message node. `ends` is 0 if it is joined to every constraint node."""
    shared, message = read_shared((constants, 1, 0)), read_message((messages, message_stride, node))
    if draws:
        _reseed(read_key((messages, message_stride, node))[0], t, 1)
    try:
        for edge in range(count):
            at, end = (weights, 1, edge), read_index(ends, edge) if ends else edge
            constraint = read_constraint((constraints, constraint_stride, end))
            write_weight(at, (kernel(read_inbox(at)[0], constraint, message, shared, t),))
    except Exception:
        return 1
    return 0


def _pool(constants: int, total: int, t: int) -> int:
    at = (constants, 1, 0)
    try:
        write_broadcast(at, kernel(read_shared(at), read_total((total, 1, 0)), t))
    except Exception:
        return 1
    return 0


class CompiledLayer(NamedTuple):
    """Addresses of the C functions for one layer; `pool` is 0 where there is no pool step."""

    kernel: int
    pool: int
    rule: int  # the message layer's plasticity, or 0
    draws: bool  # whether it uses numba's generators, and so needs a row of keys after its own


def compile_layer(protocol: Protocol, setup: Setup, layer: str) -> CompiledLayer:
    """`layer` is "constraint" or "message"."""
    kind = type(protocol)
    function, pool = getattr(kind, layer, None), getattr(kind, f"pool_{layer}s")
    if function is None:
        raise InputError(f"{protocol.name} must define a `{layer}` kernel, as a static method")
    state, own = tuple(getattr(protocol, f"{layer}_state")), tuple(getattr(setup, layer))
    shared = (*setup.shared, *setup.broadcast)
    side = int(layer == "message")
    edges = protocol.edge_rows(side), len(protocol.to_messages if side else protocol.to_constraints)
    maxima = tuple(getattr(protocol, f"{layer}_maxima"))
    later = getattr(protocol, f"{layer}_finish", None), getattr(protocol, f"{layer}_edge", None)
    try:
        nodes, draws = _node_function(function, *later, state, own, shared, edges, maxima)
        pooled = _pool_function(pool, shared, len(setup.broadcast)).address if pool else 0
    except (NumbaError, TypeError) as error:
        raise compile_error(protocol, setup, layer, error) from None
    if not (side and kind.plasticity):
        return CompiledLayer(nodes.address, pooled, 0, draws)
    states = tuple(protocol.constraint_state), state
    try:
        rule, rule_draws = _plasticity_function(kind.plasticity, states, len(own), shared)
    except (NumbaError, TypeError) as error:
        raise InputError(
            f"{protocol.name}.plasticity does not compile. It is a static method "
            f"(weight, constraint, message, shared, t) that returns the new weight.\n{error}"
        ) from None
    return CompiledLayer(nodes.address, pooled, rule.address, draws or rule_draws)


@functools.cache
def _node_function(
    function: Any,
    finish: Any,
    edge_function: Any,
    state: tuple[str, ...],
    own: tuple[str, ...],
    shared: tuple[str, ...],
    edges: tuple[tuple[str, ...], int],
    maxima: tuple[int, ...],
) -> Any:
    """`edges` has the names on an edge, and how many of them arrive there."""
    names, incoming = ("weight", *edges[0]), edges[1]
    arrays = [types.Array(types.float64, 1, "C", readonly=i <= incoming) for i in range(len(names))]
    written = edges[0][incoming:]
    return _compile(
        _edge_layer if edges[0] else _layer,
        {"kernel": function, "finish": finish, "edge_kernel": edge_function},
        (state, own, shared, edges, maxima),
        has_finish=finish is not None,
        has_edge_kernel=edge_function is not None,
        read_edge=row_reader(_named("edge", edges[0]), 0),
        write_edge=row_writer(
            f"the edge's {written}", incoming, range(len(written), len(written) + 1)
        ),
        read_edges=edge_reader(types.BaseTuple.from_types(arrays, namedtuple("edges", names))),
        read_inbox=row_reader(types.UniTuple(types.float64, 1), INBOX),
        read_state=row_reader(_named("state", state), STATE),
        read_own=row_reader(_named("own", own), STATE + len(state)),
        read_shared=row_reader(_named("shared", shared), 0),
        read_key=row_reader(types.UniTuple(types.float64, 1), STATE + len(state) + len(own)),
        write_sent=row_writer("sent", SENT, range(1, 2)),
        write_state=row_writer(f"the new state {state}", STATE, range(len(state), len(state) + 1)),
        add_to_pool=row_writer("to_pool", 0, range(POOL_WIDTH + 1), add=True, maxima=maxima),
    )


@functools.cache
def _plasticity_function(
    function: Any, states: tuple[tuple[str, ...], ...], constants: int, shared: tuple[str, ...]
) -> Any:
    one = types.UniTuple(types.float64, 1)
    return _compile(
        _plasticity,
        {"kernel": function},
        (states, shared),
        read_inbox=row_reader(one, 0),
        read_constraint=row_reader(_named("constraint", states[0]), STATE),
        read_message=row_reader(_named("message", states[1]), STATE),
        read_key=row_reader(one, STATE + len(states[1]) + constants),
        read_shared=row_reader(_named("shared", shared), 0),
        write_weight=row_writer("the weight", 0, range(1, 2)),
    )


@functools.cache
def _pool_function(function: Any, shared: tuple[str, ...], width: int) -> Any:
    return _compile(
        _pool,
        {"kernel": function},
        (shared, width),
        read_shared=row_reader(_named("shared", shared), 0),
        read_total=row_reader(types.UniTuple(types.float64, POOL_WIDTH), 0),
        write_broadcast=row_writer("the broadcast", len(shared) - width, range(width, width + 1)),
    )[0]


def _named(name: str, fields: tuple[str, ...]) -> Any:
    return types.BaseTuple.from_types([types.float64] * len(fields), namedtuple(name, fields))


def _compile(template: Any, kernels: dict[str, Any], layout: object, **bindings: Any) -> Any:
    """The C function, and whether it draws from numba's random generators."""
    # Users may have jitted theirs already.
    given = {name: getattr(f, "py_func", f) for name, f in kernels.items() if f is not None}
    names = [f"{function.__module__}.{function.__qualname__}" for function in given.values()]
    # A user's kernel may lean on code anywhere, so only our own are safe to keep on disk.
    ours = all(name.startswith("assocmem.protocols.") for name in names)
    # Ours allocate nothing, so their arrays need no counts. A user's may miss an array's end.
    flags = jit.NO_ALLOCATION if ours else {**jit.ARITHMETIC, "boundscheck": True}
    signature = types.intp(*[types.intp] * template.__code__.co_argcount)
    inline = numba.njit(forceinline=True, no_cpython_wrapper=True, **flags)
    bindings |= kernels | {name: inline(function) for name, function in given.items()}
    decorator = functools.partial(numba.cfunc, signature, **flags)
    key = f"{names} {layout}" if ours else None
    compiled = jit.build(decorator, template, key, draws=False, **bindings)
    if ours or "_random_state" not in compiled.inspect_llvm():
        return compiled, False
    return jit.build(decorator, template, None, draws=True, **bindings), True
