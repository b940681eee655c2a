"""Single machine instructions, and loops over bit columns of int64 words."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from pfspark.kernel.jit import inline


def _instruction(emit: Any) -> Any:
    def typed(context: Any, word: Any) -> Any:
        return types.int64(types.int64), lambda _context, builder, _signature, args: emit(builder, args[0])

    return intrinsic(typed)


_NEVER_ZERO = ir.Constant(ir.IntType(1), 1)
popcount = _instruction(lambda builder, word: builder.ctpop(word))
lowest_bit = _instruction(lambda builder, word: builder.cttz(word, _NEVER_ZERO))
leading_zeros = _instruction(lambda builder, word: builder.ctlz(word, _NEVER_ZERO))


def _prefetch(context: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        read, keep_close, is_data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
        call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(call, [address, read, keep_close, is_data])
        return context.get_dummy_value()

    return types.void(array, types.int64), emit


prefetch: Any = intrinsic(_prefetch)


@inline
def count_both(left: np.ndarray, right: np.ndarray) -> int:
    total = 0
    for i in range(len(left)):
        total += popcount(left[i] & right[i])
    return total


@inline
def intersect(left: np.ndarray, right: np.ndarray, both: np.ndarray) -> None:
    for i in range(len(left)):
        both[i] = left[i] & right[i]
