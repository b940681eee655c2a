"""Operations on many numbers at once. LLVM maps them to whatever vector instructions the processor has.

They read and write whole vectors, which no bounds check sees, so arrays need that much room at their end.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from pfspark.kernel.bits import address

LANES = 16  # ranks or codes in a vector
BLOCK = 8  # words in a vector

_LONG = ir.IntType(64)
_BLOCK, _BYTES, _LANES = (ir.VectorType(ir.IntType(bits), 512 // bits) for bits in (64, 8, 32))


class _Vectors:
    """Writes the instructions of one operation. An array is named by its place among the arguments."""

    def __init__(self, context: Any, builder: Any, signature: Any, args: Any) -> None:
        self.builder, self.args, self._context, self._kinds = builder, args, context, signature.args

    def _address(self, array: int, at: Any, kind: Any) -> Any:
        return address(self._context, self.builder, self._kinds[array], self.args[array], at, kind)

    def store(self, values: Any, array: int, at: Any) -> None:
        self.builder.store(values, self._address(array, at, values.type), align=1)

    def block(self, at: Any) -> Any:
        return self.builder.load(self._address(0, at, _BLOCK), align=1)

    def both(self, left: Any, right: Any) -> Any:
        return self.builder.and_(self.block(left), self.block(right))

    def lanes(self, at: Any) -> Any:
        kind = ir.VectorType(ir.IntType(self._kinds[0].dtype.bitwidth), LANES)
        values = self.builder.load(self._address(0, at, kind), align=1)
        return values if kind == _LANES else self.builder.zext(values, _LANES)

    def mask(self, flags: Any) -> Any:
        bits = self.builder.bitcast(flags, ir.IntType(flags.type.count))
        return bits if bits.type == _LONG else self.builder.zext(bits, _LONG)

    def below(self, lanes: Any, limit: Any) -> Any:
        first = self.builder.insert_element(_LANES(None), self.builder.trunc(limit, _LANES.element), _LONG(0))
        return self.mask(self.builder.icmp_signed("<", lanes, self.builder.shuffle_vector(first, first, _LANES(None))))

    def filled_bytes(self, block: Any) -> Any:
        return self.mask(self.builder.icmp_unsigned("!=", self.builder.bitcast(block, _BYTES), _BYTES(None)))

    def call(self, name: str, result: Any, value: Any) -> Any:
        kind = ir.FunctionType(result, [value.type])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, kind, name), [value])


def _operation(emit: Callable[..., Any]) -> Any:
    """Make `emit(vectors, *arguments)` a function for kernels, from arrays and whole numbers to a number."""

    def typed(context: Any, *given: Any) -> Any:
        kinds = types.Tuple([kind if isinstance(kind, types.Array) else types.int64 for kind in given])

        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values = cgutils.unpack_tuple(builder, args[0])
            return emit(_Vectors(context, builder, types.int64(*kinds), values), *values) or _LONG(0)

        return types.int64(types.StarArgTuple(kinds)), lower

    return intrinsic(typed)


@_operation
def copy_lanes(vectors: _Vectors, source: Any, start: Any, target: Any, place: Any, limit: Any) -> Any:
    """Copy LANES numbers to an int32 array. Return a bit for each that is under `limit`."""
    lanes = vectors.lanes(start)
    vectors.store(lanes, 2, place)
    return vectors.below(lanes, limit)


@_operation
def lanes_below(vectors: _Vectors, values: Any, start: Any, limit: Any) -> Any:
    """Return a bit for each of LANES numbers that is under `limit`."""
    return vectors.below(vectors.lanes(start), limit)


@_operation
def count_in_blocks(vectors: _Vectors, words: Any, left: Any, right: Any, width: Any) -> Any:
    """Count the bits that two columns share. Their `width` is in words, and a multiple of BLOCK."""
    builder = vectors.builder
    totals = cgutils.alloca_once_value(builder, _BLOCK(None))
    with cgutils.for_range_slice(builder, _LONG(0), width, _LONG(BLOCK)) as (at, _):
        shared = vectors.both(builder.add(left, at), builder.add(right, at))
        builder.store(builder.add(builder.load(totals), vectors.call("llvm.ctpop.v8i64", _BLOCK, shared)), totals)
    return vectors.call("llvm.vector.reduce.add.v8i64", _LONG, builder.load(totals))


@_operation
def intersect_block(vectors: _Vectors, words: Any, left: Any, right: Any, target: Any) -> None:
    vectors.store(vectors.both(left, right), 0, target)


@_operation
def bytes_in_both(vectors: _Vectors, words: Any, left: Any, right: Any) -> Any:
    """Return a bit for each byte in which two blocks share a bit."""
    return vectors.filled_bytes(vectors.both(left, right))


@_operation
def bytes_beyond(vectors: _Vectors, words: Any, left: Any, right: Any) -> Any:
    """Return a bit for each byte in which the left block has a bit that the right lacks."""
    return vectors.filled_bytes(vectors.builder.and_(vectors.block(left), vectors.builder.not_(vectors.block(right))))
