"""The few machine operations that numba has no Python spelling for."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

intrinsic: Callable[[Callable[..., Any]], Any] = _intrinsic


@intrinsic
def call(typing: Any, address: Any, arguments: Any) -> Any:
    """The integer that the C function at `address` gives for a tuple of integers and addresses."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = [builder.extract_value(args[1], i) for i in range(len(arguments))]
        kind = ir.FunctionType(ir.IntType(64), [value.type for value in values])
        return builder.call(builder.inttoptr(args[0], kind.as_pointer()), values)

    return types.int64(address, arguments), emit


@intrinsic
def trailing_zeros(typing: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.int64), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to bring an item into cache. The index may be past the end."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        item = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        address, flag = builder.bitcast(item, ir.IntType(8).as_pointer()), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, flag(0), flag(3), flag(1)])

    return types.void(array, types.intp), emit


def _atomic(operation: str) -> Any:
    """An operation on one slot of an int64 array, which returns what the slot held."""

    def typer(typing: Any, array: Any, slot: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            data = context.make_array(array)(context, builder, args[0]).data
            pointer = builder.gep(data, [args[1]])
            if operation == "load":
                return builder.load_atomic(pointer, "acquire", 8)
            return builder.atomic_rmw(operation, pointer, args[2], "acq_rel")

        return types.int64(array, types.intp, types.int64), emit

    return intrinsic(typer)


atomic_load, atomic_add, atomic_max = _atomic("load"), _atomic("add"), _atomic("max")


def _cell(builder: Any, base: Any, index: Any) -> Any:
    return builder.gep(builder.inttoptr(base, ir.DoubleType().as_pointer()), [index])


def _tag(builder: Any, access: Any, name: str) -> Any:
    """Promise that accesses with different names never overlap. SIMD needs that promise."""
    module, zero = builder.module, ir.IntType(64)(0)
    kind = module.add_metadata([name, module.add_metadata(["assocmem rows"]), zero])
    access.set_metadata("tbaa", module.add_metadata([kind, kind, zero]))
    return access


def _row_cell(builder: Any, place: Any, row: int) -> Any:
    base, stride, node = (builder.extract_value(place, i) for i in range(3))
    return _cell(builder, base, builder.add(builder.mul(stride, stride.type(row)), node))


def row_reader(kind: Any, first_row: int) -> Any:
    """`read((address, stride, node))`: a tuple of type `kind`, from consecutive rows."""

    def typer(typing: Any, place: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values = [
                _tag(builder, builder.load(_row_cell(builder, args[0], row)), f"row {row}")
                for row in range(first_row, first_row + len(kind))
            ]
            return context.make_tuple(builder, kind, values)

        return kind(place), emit

    return intrinsic(typer)


def _index(builder: Any, address: Any, at: Any) -> Any:
    cell = builder.gep(builder.inttoptr(address, ir.IntType(32).as_pointer()), [at])
    return builder.zext(builder.load(cell), at.type)


@intrinsic
def read_index(typing: Any, address: Any, at: Any) -> Any:
    """One item of the uint32 array at `address`."""
    return types.intp(types.intp, types.intp), lambda _, builder, __, args: _index(builder, *args)


def edge_reader(kind: Any) -> Any:
    """`read((table, stride, first, weight), node)`: a tuple of arrays over that node's edges.

    It holds the weights, and then consecutive rows of the table. `first` points to uint32.
    """

    def typer(typing: Any, place: Any, node: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            table, stride, first, weight = (builder.extract_value(args[0], i) for i in range(4))
            start, stop = (
                _index(builder, first, builder.add(args[1], stride.type(i))) for i in range(2)
            )
            arrays, size = [], stride.type(8)
            for row, array_kind in enumerate(kind):
                offset = builder.add(builder.mul(stride, stride.type(max(row - 1, 0))), start)
                array = context.make_array(array_kind)(context, builder)
                data = _cell(builder, table if row else weight, offset)
                shape = [builder.sub(stop, start, flags=("nsw",))]
                context.populate_array(
                    array, data=data, shape=shape, strides=[size], itemsize=size, meminfo=None
                )
                arrays.append(array._getvalue())
            return context.make_tuple(builder, kind, arrays)

        return kind(place, node), emit

    return intrinsic(typer)


def row_writer(
    what: str, first_row: int, counts: range, add: bool = False, maxima: tuple[int, ...] = ()
) -> Any:
    """`write((address, stride, node), values)`: store a tuple in consecutive rows, or `add` it.

    At the places in `maxima`, the larger value is kept in place of the sum.
    """

    def typer(typing: Any, place: Any, values: Any) -> Any:
        if not isinstance(values, types.BaseTuple) or len(values) not in counts:
            size = counts[0] if len(counts) == 1 else f"at most {counts[-1]}"
            raise TypeError(f"{what} must be a tuple of {size} numbers, got {values}")

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            for index, kind in enumerate(values):
                row = first_row + index
                name = f"sum {row}" if add else f"row {row}"
                cell = _row_cell(builder, args[0], row)
                value = builder.extract_value(args[1], index)
                value = context.cast(builder, value, kind, types.float64)
                if add:
                    before = _tag(builder, builder.load(cell), name)
                    if index in maxima:
                        value = builder.select(
                            builder.fcmp_ordered(">", value, before), value, before
                        )
                    else:
                        value = builder.fadd(before, value, flags=("reassoc", "nsz", "contract"))
                _tag(builder, builder.store(value, cell), name)

        return types.void(place, values), emit

    return intrinsic(typer)
