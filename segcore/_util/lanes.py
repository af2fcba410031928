"""Sixteen float32 values that a kernel handles as one.

The compiler vectorises long, plain loops by itself, but not the short rows of a supervoxel's
window. `Lanes` are LLVM's own vectors, so they use whatever instructions the processor has. They
take part in arithmetic and comparisons with each other and with numbers, in kernels only.
Positions are flat indices into C-contiguous arrays, checked when numba's bounds checks are on.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import extending, types
from numba.core import cgutils

from segcore._util.arrays import Floats

LANES = 16
RAMP: Floats = np.arange(LANES, dtype=np.float32)
"""Each lane's number, to `load`."""

Lanes = Any
"""In annotations: `LANES` floats, or the truth values that comparing them gives."""

_types: Any = types
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic
_FLOAT, _INT, _BIT = ir.FloatType(), ir.IntType(32), ir.IntType(1)
_FUSED = ("contract",)


class _Vector(types.Type):
    def __init__(self, element: Any) -> None:
        self.llvm = ir.VectorType(element, LANES)
        super().__init__(f"lanes({element})")


@extending.register_model(_Vector)
class _Model(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, vector.llvm)  # type: ignore[no-untyped-call]


_FLOATS, _MASK, _INTS = _Vector(_FLOAT), _Vector(_BIT), ir.VectorType(_INT, LANES)


def _spread(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if isinstance(kind, _Vector):
        return value
    number = context.cast(builder, value, kind, _types.float32)
    first = builder.insert_element(_FLOATS.llvm(ir.Undefined), number, _INT(0))
    return builder.shuffle_vector(first, first, _INTS(None))


def _lanewise(result: Any, build: Callable[..., Any], *kinds: Any) -> tuple[Any, Any]:
    """An intrinsic's signature and code, given how to build it from vectors."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pairs = zip(values, kinds, strict=True)
        return build(builder, *(_spread(context, builder, *pair) for pair in pairs))

    return result(*kinds), generate


def _pointer(context: Any, builder: Any, array: Any, kind: Any, at: Any, count: int) -> Any:
    if kind.layout != "C":
        raise TypeError(f"lanes need a C-contiguous array; got {kind}")
    parts = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for index in (at, builder.add(at, at.type(count - 1))):
            inside = builder.icmp_unsigned("<", index, parts.nitems)
            with cgutils.if_unlikely(builder, builder.not_(inside)):
                context.call_conv.return_user_exc(builder, IndexError, ("lanes out of bounds",))
    return builder.gep(parts.data, [at])


@_intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """The values from position `at` on, of a float32, int32 or uint8 array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(array.dtype), LANES)
        pointer = _pointer(context, builder, values[0], array, values[1], LANES)
        found = builder.load(builder.bitcast(pointer, stored.as_pointer()), align=1)
        if array.dtype == _types.float32:
            return found
        return (builder.sitofp if array.dtype.signed else builder.uitofp)(found, _FLOATS.llvm)

    return _FLOATS(array, _types.int64), generate


@_intrinsic
def store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    """Write lanes from position `at` on, into a float32 or int32 array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _spread(context, builder, values[2], lanes)
        if array.dtype != _types.float32:
            vector = builder.fptosi(vector, _INTS)
        pointer = _pointer(context, builder, values[0], array, values[1], LANES)
        builder.store(vector, builder.bitcast(pointer, vector.type.as_pointer()), align=1)
        return context.get_dummy_value()

    return _types.none(array, _types.int64, lanes), generate


def _gather(
    context: Any, builder: Any, table: Any, kind: Any, start: Any, offsets: Any, element: Any
) -> Any:
    found = ir.VectorType(element, LANES)(ir.Undefined)
    for lane in map(_INT, range(LANES)):
        at = builder.add(start, builder.sext(builder.extract_element(offsets, lane), start.type))
        pointer = _pointer(context, builder, table, kind, at, 32 // kind.dtype.bitwidth)
        value = builder.load(builder.bitcast(pointer, element.as_pointer()), align=1)
        found = builder.insert_element(found, value, lane)
    return found


@_intrinsic
def take(_: Any, table: Any, start: Any, lanes: Any) -> Any:
    """For each lane, the entry of a float32 or int32 table that lies so far beyond `start`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        offsets, element = builder.fptosi(values[2], _INTS), context.get_data_type(table.dtype)
        found = _gather(context, builder, values[0], table, values[1], offsets, element)
        return found if element == _FLOAT else builder.sitofp(found, _FLOATS.llvm)

    return _FLOATS(table, _types.int64, lanes), generate


@_intrinsic
def take_colours(_: Any, picture: Any, start: Any, lanes: Any) -> Any:
    """Likewise the three channels of pixels of a uint8 picture, which has at least two."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.mul(values[1], values[1].type(3))
        offsets = builder.mul(builder.fptosi(values[2], _INTS), _INTS([3] * LANES))
        # A pixel is read as a word, and the picture's last one with the byte before it.
        size = context.make_array(picture)(context, builder, values[0]).nitems
        end = builder.trunc(builder.sub(builder.sub(size, first), size.type(3)), _INT)
        ends = builder.insert_element(_INTS(ir.Undefined), end, _INT(0))
        last = builder.icmp_signed("==", offsets, builder.shuffle_vector(ends, ends, _INTS(None)))
        offsets = builder.sub(offsets, builder.zext(last, _INTS))
        words = _gather(context, builder, values[0], picture, first, offsets, _INT)
        words = builder.select(last, builder.lshr(words, _INTS([8] * LANES)), words)
        channels = (builder.lshr(words, _INTS([8 * c] * LANES)) for c in range(3))
        levels = (builder.and_(channel, _INTS([255] * LANES)) for channel in channels)
        floats = [builder.sitofp(level, _FLOATS.llvm) for level in levels]
        return context.make_tuple(builder, signature.return_type, floats)

    return _types.UniTuple(_FLOATS, 3)(picture, _types.int64, lanes), generate


@_intrinsic
def filled(_: Any, number: Any) -> Any:
    """One number in every lane."""
    return _lanewise(_FLOATS, lambda builder, lanes: lanes, number)


@_intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    return _lanewise(_FLOATS, ir.IRBuilder.select, mask, chosen, other)


@_intrinsic
def minimum(_: Any, first: Any, second: Any) -> Any:
    return _lanewise(_FLOATS, _extreme("<"), first, second)


@_intrinsic
def maximum(_: Any, first: Any, second: Any) -> Any:
    return _lanewise(_FLOATS, _extreme(">"), first, second)


@_intrinsic
def absolute(_: Any, lanes: Any) -> Any:
    def build(builder: Any, vector: Any) -> Any:
        bits = builder.and_(builder.bitcast(vector, _INTS), _INTS([0x7FFFFFFF] * LANES))
        return builder.bitcast(bits, vector.type)

    return _lanewise(_FLOATS, build, lanes)


@_intrinsic
def whole(_: Any, lanes: Any) -> Any:
    """Rounded towards zero."""

    def build(builder: Any, vector: Any) -> Any:
        return builder.sitofp(builder.fptosi(vector, _INTS), vector.type)

    return _lanewise(_FLOATS, build, lanes)


@_intrinsic
def square_root(_: Any, lanes: Any) -> Any:
    def build(builder: Any, vector: Any) -> Any:
        kind = ir.FunctionType(vector.type, [vector.type])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f32")
        return builder.call(function, [vector])

    return _lanewise(_FLOATS, build, lanes)


@_intrinsic
def rough_log(_: Any, lanes: Any) -> Any:
    """The natural logarithm of positive lanes within 0.03, read off their exponent and mantissa."""

    def build(builder: Any, vector: Any) -> Any:
        bits = builder.sub(builder.bitcast(vector, _INTS), _INTS([0x3F7A7DCF] * LANES))
        scale = vector.type([float(np.float32(np.log(2) / 2**23))] * LANES)
        return builder.fmul(builder.sitofp(bits, vector.type), scale)

    return _lanewise(_FLOATS, build, lanes)


@_intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def build(builder: Any, vector: Any) -> Any:
        for step in (8, 4, 2, 1):
            turned = _INTS([lane ^ step for lane in range(LANES)])
            vector = builder.fadd(vector, builder.shuffle_vector(vector, vector, turned))
        return builder.extract_element(vector, _INT(0))

    return _lanewise(_types.float32, build, lanes)


@_intrinsic
def bits(_: Any, mask: Any) -> Any:
    """Truth values as a whole number, the first lane lowest. It is 0 if none is true."""

    def build(builder: Any, vector: Any) -> Any:
        return builder.zext(builder.bitcast(vector, ir.IntType(LANES)), ir.IntType(64))

    return _lanewise(_types.int64, build, mask)


def _extreme(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b)


def _define(operations: tuple[Any, ...], result: Any, build: Callable[..., Any]) -> None:
    @_intrinsic
    def apply(_: Any, first: Any, second: Any) -> Any:
        return _lanewise(result, build, first, second)

    def call(first: Any, second: Any) -> Any:
        return apply(first, second)

    def choose(first: Any, second: Any) -> Any:
        return call if isinstance(first, _Vector) or isinstance(second, _Vector) else None

    for operation in operations:
        extending.overload(operation, jit_options={"forceinline": True})(choose)


_define((operator.add, operator.iadd), _FLOATS, lambda b, p, q: b.fadd(p, q, flags=_FUSED))
_define((operator.sub, operator.isub), _FLOATS, lambda b, p, q: b.fsub(p, q, flags=_FUSED))
_define((operator.mul, operator.imul), _FLOATS, lambda b, p, q: b.fmul(p, q, flags=_FUSED))
_define((operator.truediv,), _FLOATS, ir.IRBuilder.fdiv)
_define((operator.lt,), _MASK, lambda b, p, q: b.fcmp_ordered("<", p, q))
_define((operator.gt,), _MASK, lambda b, p, q: b.fcmp_ordered(">", p, q))
_define((operator.eq,), _MASK, lambda b, p, q: b.fcmp_ordered("==", p, q))
_define((operator.ne,), _MASK, lambda b, p, q: b.fcmp_unordered("!=", p, q))
_define((operator.and_, operator.iand), _MASK, ir.IRBuilder.and_)
_define((operator.or_, operator.ior), _MASK, ir.IRBuilder.or_)
