"""SIMD vectors of eight doubles, for compiled code.

A row has only a few dozen support points. On loops that short LLVM's own vectoriser spends most of its
time on alias checks and remainders, so the E-step names its vectors itself. LLVM lowers them to whatever
the processor has. `benchmarks/own_code.py` measures the gain, and docs/performance.md gives it.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

WIDTH = 8
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INDEX = ir.IntType(32)


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="simd")


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


register_model(_Vector)(_VectorModel)
_SIMD = _Vector()


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


def _load(typing: Any, array: Any, offset: Any) -> Any:
    """The eight values from a flat offset into a C-contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments), align=8)

    return _SIMD(array, types.intp), emit


def _store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments), align=8)

    return types.void(array, types.intp, _SIMD), emit


def _splat(typing: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.Constant(_VECTOR, ir.Undefined)
        for lane in range(WIDTH):
            vector = builder.insert_element(vector, arguments[0], _INDEX(lane))
        return vector

    return _SIMD(types.float64), emit


def _plus(typing: Any, left: Any, right: Any) -> Any:
    return _SIMD(_SIMD, _SIMD), lambda context, builder, signature, arguments: builder.fadd(*arguments)


def _times(typing: Any, left: Any, right: Any) -> Any:
    return _SIMD(_SIMD, _SIMD), lambda context, builder, signature, arguments: builder.fmul(*arguments)


def _total(typing: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        for distance in (4, 2, 1):
            partner = ir.Constant(ir.VectorType(_INDEX, WIDTH), [lane ^ distance for lane in range(WIDTH)])
            vector = builder.fadd(vector, builder.shuffle_vector(vector, vector, partner))
        return builder.extract_element(vector, _INDEX(0))

    return types.float64(_SIMD), emit


load, store, splat, plus, times, total = map(intrinsic, (_load, _store, _splat, _plus, _times, _total))
