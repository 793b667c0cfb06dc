"""Hand nested arguments to compiled code as one address.

Numba takes tens of microseconds to type and unbox a nested state. Here the arguments are written
once as 8-byte words, so a repeated call costs no more than passing an integer, and no class is
pickled into the cache. A *layout* is the hashable description of those words.
"""

import struct
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from hedgerow._engine.state import Broadcast, address

Layout = tuple[Any, ...]

_WORD = ir.IntType(64)
_SCALARS = {"bool": types.boolean, "int": types.int64, "float": types.float64}


def pack(value: Any, words: list[int]) -> Layout:
    """Append the words of `value` and return its layout. Arrays are referred to, not copied."""
    if isinstance(value, np.ndarray):
        if not value.flags.c_contiguous:
            raise TypeError("compiled code takes C-contiguous arrays only")
        words += (address(value), *value.shape, *value.strides)
        if type(value) is Broadcast:
            words[-value.ndim] = 0
        return ("array", value.dtype, value.ndim)
    if isinstance(value, tuple):
        return (type(value), *[pack(field, words) for field in value])
    if isinstance(value, (float, np.floating)):
        words += struct.unpack("q", struct.pack("d", value))
        return ("float",)
    if isinstance(value, (int, np.integer, np.bool_)):
        words.append(int(value))
        return ("bool" if isinstance(value, (bool, np.bool_)) else "int",)
    raise TypeError(f"compiled code takes arrays, numbers and NamedTuples of them, not {value!r}")


def _numba_type(layout: Layout) -> Any:
    kind, *rest = layout
    if kind == "array":
        return types.Array(numba.from_dtype(rest[0]), rest[1], "C")
    if kind in _SCALARS:
        return _SCALARS[kind]
    fields = [_numba_type(field) for field in rest]
    return types.BaseTuple.from_types(fields, None if kind is tuple else kind)


def unpacker(layout: Layout) -> Any:
    """A compiled function from an address to the value that `pack` wrote there."""
    packed_type = _numba_type(layout)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = builder.inttoptr(args[0], _WORD.as_pointer())
        words = (builder.load(builder.gep(start, [_WORD(i)])) for i in range(1 << 20))

        def read(kind: Any) -> Any:
            if isinstance(kind, types.BaseTuple):
                return context.make_tuple(builder, kind, [read(field) for field in kind])
            if isinstance(kind, types.Array):
                array = context.make_array(kind)(context, builder)
                data = builder.inttoptr(next(words), array.data.type)
                shape = [next(words) for _ in range(kind.ndim)]
                strides = [next(words) for _ in range(kind.ndim)]
                size = context.get_abi_sizeof(context.get_data_type(kind.dtype))
                return populate_array(array, data, shape, strides, size, None)._getvalue()
            if kind == types.float64:
                return builder.bitcast(next(words), ir.DoubleType())
            return context.cast(builder, next(words), types.int64, kind)

        return read(packed_type)

    return intrinsic(lambda typing_context, start: (packed_type(types.int64), emit))
