"""SIMD sums over the edges of a few message nodes, for a few cues at once.

A tile keeps all its partial sums or senders in registers, so each weight is loaded once for
several cues. LLVM's vectoriser does not find this shape by itself, hence the explicit vectors.
"""

from __future__ import annotations

from itertools import product
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from .intrinsics import intrinsic

VECTOR_BYTES = 64 if binding.get_host_cpu_features().get("avx512f") else 32
# The cues of a tile of four nodes. It just fits AVX2's 16 registers, or AVX-512's 32.
TILE_CUES = 3 * VECTOR_BYTES // 32
_FAST = ("reassoc", "contract", "nsz")
_INDEX = ir.IntType(32)


class Emitter:
    """Shorthand for the IR of one tile. Its first argument is the table of weights."""

    def __init__(
        self, context: Any, builder: Any, signature: Any, args: Any, width: int = 0
    ) -> None:
        self.context, self.builder = context, builder
        self.kinds, self.args = signature.args, args
        self.dtype = self.kinds[0].dtype
        self.width = width or 8 * VECTOR_BYTES // self.dtype.bitwidth
        self.vector = ir.VectorType(context.get_value_type(self.dtype), self.width)

    def array(self, argument: int) -> Any:
        return self.context.make_array(self.kinds[argument])(
            self.context, self.builder, self.args[argument]
        )

    def cell(self, argument: int, *indices: Any) -> Any:
        index = [cgutils.intp_t(i) if isinstance(i, int) else i for i in indices]
        return cgutils.get_item_pointer(
            self.context,
            self.builder,
            self.kinds[argument],
            self.array(argument),
            index,
            boundscheck=self.context.enable_boundscheck,
        )

    def indices(self, argument: int, count: int) -> list[Any]:
        """A short list repeats its last item, which only writes the same sums twice."""
        builder = self.builder
        last = builder.sub(builder.extract_value(self.array(argument).shape, 0), cgutils.intp_t(1))
        places = (cgutils.intp_t(i) for i in range(count))
        clamped = (builder.select(builder.icmp_signed("<", i, last), i, last) for i in places)
        return [builder.load(self.cell(argument, i)) for i in clamped]

    def along_edges(self) -> Any:
        length = self.builder.extract_value(self.array(0).shape, 1)
        return cgutils.for_range(self.builder, self.builder.udiv(length, length.type(self.width)))

    def vector_at(self, row: Any, index: Any) -> Any:
        return self.builder.gep(self.builder.bitcast(row, self.vector.as_pointer()), [index])

    def load(self, row: Any, index: Any) -> Any:
        return self.builder.load(self.vector_at(row, index), align=4)

    def multiply_add(self, a: Any, b: Any, total: Any) -> Any:
        return self.builder.fadd(self.builder.fmul(a, b, flags=_FAST), total, flags=("contract",))

    def shuffle(self, first: Any, second: Any, order: Any) -> Any:
        mask = ir.Constant(ir.VectorType(_INDEX, len(order)), list(order))
        return self.builder.shuffle_vector(first, second, mask)

    def splat(self, value: Any) -> Any:
        first = self.builder.insert_element(self.vector(None), value, _INDEX(0))
        return self.shuffle(first, first, [0] * self.width)

    def sums(self, vectors: list[Any]) -> list[Any]:
        """Of each vector. Two share a register once each is half summed, and so on."""
        count, lanes = len(vectors), self.width
        while lanes := lanes // 2:
            low = [lane for lane in range(2 * self.width) if not lane & lanes]
            halves = low, [lane + lanes for lane in low]
            pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
            vectors = [self.builder.fadd(*(self.shuffle(*p, h) for h in halves)) for p in pairs]
        places = (divmod(index, self.width) for index in range(count))
        return [self.builder.extract_element(vectors[at], _INDEX(lane)) for at, lane in places]


def gather_tile(node_count: int, cue_count: int, add: bool = False) -> Any:
    """inbox[cue, node] = weights[node] . sent[cue], for the listed nodes and cues; or +=."""

    def typer(typing: Any, weights: Any, nodes: Any, sent: Any, cues: Any, inbox: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            tile = Emitter(context, builder, signature, args)
            receivers, listed = tile.indices(1, node_count), tile.indices(3, cue_count)
            rows = [tile.cell(0, node, 0) for node in receivers]
            sources = [tile.cell(2, cue, 0) for cue in listed]
            pairs = list(product(range(node_count), range(cue_count)))
            sums = {pair: cgutils.alloca_once_value(builder, tile.vector(None)) for pair in pairs}
            with tile.along_edges() as loop:
                values = [tile.load(source, loop.index) for source in sources]
                for node, row in enumerate(rows):
                    weight = tile.load(row, loop.index)
                    for cue, value in enumerate(values):
                        total = sums[node, cue]
                        builder.store(tile.multiply_add(weight, value, builder.load(total)), total)
            cells = [tile.cell(4, listed[cue], receivers[node]) for node, cue in pairs]
            totals = tile.sums([builder.load(sums[pair]) for pair in pairs])
            totals = [context.cast(builder, total, tile.dtype, types.float64) for total in totals]
            if add:
                totals = list(map(builder.fadd, totals, map(builder.load, cells)))
            for total, cell in zip(totals, cells, strict=True):
                builder.store(total, cell)

        return types.void(weights, nodes, sent, cues, inbox), emit

    return intrinsic(typer)


def scatter_tile(node_count: int, cue_count: int) -> Any:
    """arriving[cue] += sum of sent[cue, node] * weights[node], for listed nodes and cues."""

    def typer(typing: Any, weights: Any, nodes: Any, sent: Any, cues: Any, arriving: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            tile = Emitter(context, builder, signature, args)
            senders, listed = tile.indices(1, node_count), tile.indices(3, cue_count)
            rows = [tile.cell(0, node, 0) for node in senders]
            targets = [tile.cell(4, cue, 0) for cue in listed]

            def sent_by(node: Any, cue: Any) -> Any:
                value = builder.load(tile.cell(2, cue, node))
                return tile.splat(context.cast(builder, value, types.float64, tile.dtype))

            values = [[sent_by(node, cue) for cue in listed] for node in senders]
            with tile.along_edges() as loop:
                sums = [tile.load(target, loop.index) for target in targets]
                for row, by_cue in zip(rows, values, strict=True):
                    weight = tile.load(row, loop.index)
                    sums = [
                        tile.multiply_add(weight, value, total)
                        for value, total in zip(by_cue, sums, strict=True)
                    ]
                for target, total in zip(targets, sums, strict=True):
                    builder.store(total, tile.vector_at(target, loop.index), align=4)

        return types.void(weights, nodes, sent, cues, arriving), emit

    return intrinsic(typer)
