"""Asking for memory before it is needed, which hides the wait when rows are visited in random order."""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from mailmargin.support.jit import compiled

intrinsic: Any = extending.intrinsic  # Callers leave out the first parameter, which a type checker cannot follow.
# Bytes.
CACHE_LINE = 64
# Bytes that are asked for at most. On a longer stretch, the processor's own prefetcher has caught up by then.
_FURTHEST = 2048


@intrinsic
def _prefetch_line(typing: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(start, [values[1]]), cgutils.voidptr_t)
        option = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, option, option, option])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, option(0), option(3), option(1)])  # To read, into the nearest cache, as data.

    return types.none(array, types.intp), emit


@compiled(_nrt=False, forceinline=True)
def prefetch(array: Any, first: int, end: int) -> None:
    """Start to load the numbers from `first` to `end` of a contiguous array."""
    for offset in range(first, min(end, first + _FURTHEST // array.itemsize), CACHE_LINE // array.itemsize):
        _prefetch_line(array, offset)
