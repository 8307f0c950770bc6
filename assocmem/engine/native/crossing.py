"""SIMD across the edges of one message node, each of which may lose its message.

LLVM's vectoriser would hash in 64 bits and store under a mask, at five times the cost.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from ...losses import LAST, NO_LOSS, draw
from .intrinsics import intrinsic
from .tiles import Emitter

LANES = 8
_WORDS = ir.VectorType(ir.IntType(32), LANES)


class _Words:
    """32-bit lanes with Python's operators, so that `draw` emits its own vector form."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    def _with(self, operation: str, other: Any) -> _Words:
        operand = other.value if isinstance(other, _Words) else _WORDS([other] * LANES)
        return _Words(self.builder, getattr(self.builder, operation)(self.value, operand))

    def __add__(self, other: Any) -> _Words:
        return self._with("add", other)

    def __mul__(self, other: Any) -> _Words:
        return self._with("mul", other)

    def __xor__(self, other: Any) -> _Words:
        return self._with("xor", other)

    def __and__(self, other: Any) -> _Words:
        return self._with("and_", other)

    def __rshift__(self, other: Any) -> _Words:
        return self._with("lshr", other)


def crossing(side: int, mode: int) -> Any:
    """`cross(weights, held, constraints, value, chance)`: the vector form of `edge_list._carry`.

    It takes the edges to the first constraint nodes, as many as fill whole vectors.
    """

    def typer(typing: Any, weights: Any, held: Any, nodes: Any, value: Any, chance: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            tile = Emitter(context, builder, signature, args, LANES)
            on_edges, holding, at_nodes = (tile.array(argument).data for argument in range(3))

            def spread(number: Any) -> _Words:
                word = builder.trunc(number, _WORDS.element)
                first = builder.insert_element(_WORDS(None), word, _WORDS.element(0))
                return _Words(builder, tile.shuffle(first, first, [0] * LANES))

            low, high, odds = map(spread, cgutils.unpack_tuple(builder, args[4]))
            zero, one = tile.vector(None), tile.vector([1.0] * LANES)
            total, size = (cgutils.alloca_once_value(builder, zero) for _ in range(2))
            losses = cgutils.alloca_once_value(builder, _WORDS(None))

            def draws_from(first: _Words) -> Any:
                return draw(first + _Words(builder, _WORDS(list(range(LANES)))), low, high).value

            drawn = cgutils.alloca_once_value(builder, draws_from(_Words(builder, _WORDS(None))))
            count = builder.extract_value(tile.array(0).shape, 0)
            with cgutils.for_range(builder, builder.udiv(count, count.type(LANES))) as loop:
                at, weight = loop.index, tile.load(on_edges, loop.index)
                sent = arrived = tile.splat(args[3]) if side else tile.load(at_nodes, at)
                if mode != NO_LOSS:
                    # Drawing one vector ahead hides the latency of the multiplications.
                    lost = builder.icmp_unsigned("<", builder.load(drawn), odds.value)
                    builder.store(draws_from(spread(at) * LANES + LANES), drawn)
                    arrived = builder.select(lost, zero, sent)
                    speaks = builder.fcmp_unordered("!=", builder.fmul(weight, sent), zero)
                    more = builder.zext(builder.and_(lost, speaks), _WORDS)
                    builder.store(builder.add(builder.load(losses), more), losses)
                if mode == LAST:  # a select here would become a masked store, which is slow
                    share = builder.select(lost, one, zero)
                    arrived = tile.multiply_add(share, tile.load(holding, at), arrived)
                    builder.store(arrived, tile.vector_at(holding, at), align=4)
                if mode == LAST and side:
                    builder.store(tile.multiply_add(arrived, arrived, builder.load(size)), size)
                sums = tile.vector_at(at_nodes, at) if side else total
                added = tile.multiply_add(weight, arrived, builder.load(sums, align=4))
                builder.store(added, sums, align=4)
            counts = builder.sitofp(builder.load(losses), tile.vector)
            found = tile.sums([builder.load(total), counts, builder.load(size)])
            return context.make_tuple(builder, signature.return_type, found)

        return types.UniTuple(types.float64, 3)(weights, held, nodes, types.float64, chance), emit

    return intrinsic(typer)
