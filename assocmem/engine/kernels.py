"""Compiles a protocol's kernels into C functions that run them over a range of nodes.

The round loop calls these by address. So it is compiled once for all protocols, and a new
protocol costs only the compilation of its own few lines.
"""

# ruff: noqa: F821
from __future__ import annotations

import functools
from collections import namedtuple
from typing import Any, NamedTuple

import numba
from numba import types
from numba.core.errors import NumbaError

from .. import jit
from ..errors import InputError
from ..protocols.base import Protocol, Setup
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
read_state: Any
read_own: Any
read_shared: Any
read_total: Any
write_sent: Any
write_state: Any
write_broadcast: Any
add_to_pool: Any


def _layer(
    rows: int, stride: int, start: int, stop: int, constants: int, total: int, t: int
) -> int:
    """Returns 0, or 1 more than the node whose kernel raised. C would swallow the exception."""
    shared = read_shared((constants, 1, 0))
    for node in range(start, stop):
        at = (rows, stride, node)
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
        try:
            state, to_pool = kernel(read_state(at), edges, read_own(at), shared, t)
            write_state(at, state)
            add_to_pool((total, 1, 0), to_pool)
        except Exception:
            return node + 1
    if has_edge_kernel:
        # One flat loop, which unlike a node's few edges fills whole SIMD vectors.
        for edge in range(read_index(first_edge, start), read_index(first_edge, stop)):
            at = (table, edge_count, edge)
            try:
                weight = read_inbox((weights, 1, edge))[0]
                write_edge(at, edge_kernel(read_edge(at), weight, shared, t))
            except Exception:
                return start + 1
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
    try:
        return CompiledLayer(
            _node_function(
                function,
                getattr(protocol, f"{layer}_edge", None),
                state,
                own,
                shared,
                edges,
                maxima,
            ).address,
            _pool_function(pool, shared, len(setup.broadcast)).address if pool else 0,
        )
    except (NumbaError, TypeError) as error:
        raise compile_error(protocol, setup, layer, error) from None


@functools.cache
def _node_function(
    function: Any,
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
        {"kernel": function, "edge_kernel": edge_function},
        (state, own, shared, edges, maxima),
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
        write_sent=row_writer("sent", SENT, range(1, 2)),
        write_state=row_writer(f"the new state {state}", STATE, range(len(state), len(state) + 1)),
        add_to_pool=row_writer("to_pool", 0, range(POOL_WIDTH + 1), add=True, maxima=maxima),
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
    )


def _named(name: str, fields: tuple[str, ...]) -> Any:
    return types.BaseTuple.from_types([types.float64] * len(fields), namedtuple(name, fields))


def _compile(template: Any, kernels: dict[str, Any], layout: object, **bindings: Any) -> Any:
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
    return jit.build(decorator, template, f"{names} {layout}" if ours else None, **bindings)
