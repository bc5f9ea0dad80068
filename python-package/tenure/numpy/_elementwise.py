"""Element-wise functions. Of numbers alone, they give numbers."""

from __future__ import annotations

import builtins
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as onp

from tenure import _arithmetic, _dtypes, autograd
from tenure._arithmetic import NUMBERS, Binary
from tenure._sizes import is_traced, larger
from tenure.base import ArgumentError, _refuse
from tenure.ndarray import NDArray, _internal, op
from tenure.numpy._types import (
    BOOL,
    DOUBLE,
    FULL,
    all_arrays,
    as_array,
    cast,
    comparable,
    countable,
    deliver,
    device_of,
    floating,
    is_floating,
    promoted,
    type_of,
    widened,
)

__all__ = [
    "abs",
    "absolute",
    "add",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "around",
    "bitwise_and",
    "bitwise_not",
    "bitwise_or",
    "bitwise_xor",
    "cbrt",
    "ceil",
    "clip",
    "copysign",
    "cos",
    "cosh",
    "deg2rad",
    "degrees",
    "divide",
    "equal",
    "exp",
    "expm1",
    "fabs",
    "fix",
    "floor",
    "floor_divide",
    "greater",
    "greater_equal",
    "hypot",
    "invert",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "isneginf",
    "isposinf",
    "ldexp",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log2",
    "log10",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "mod",
    "multiply",
    "nan_to_num",
    "negative",
    "nonzero",
    "not_equal",
    "polyval",
    "power",
    "rad2deg",
    "radians",
    "reciprocal",
    "remainder",
    "rint",
    "round",
    "round_",
    "sign",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "subtract",
    "tan",
    "tanh",
    "true_divide",
    "trunc",
    "where",
]

_LARGEST_BFLOAT16 = float.fromhex("0x1.FEp127")


def _room_in(prepared: Any, given: Any) -> Any:
    """A copy that was converted from `given` can take a result, unless the tape may need it."""
    is_copy = isinstance(given, NDArray) and type_of(prepared) != type_of(given)
    return prepared if is_copy and not autograd.is_recording() else None


# The functions under which a whole traced size stays one. Any other fixes it.
_ON_SIZES: dict[str, Callable[..., Any]] = {
    "maximum": larger,
    "minimum": lambda a, b: a - larger(0, a - b),
    "sqrt": lambda size: size**0.5,
}


def _on_numbers(name: str, *numbers: Any) -> Any:
    if name in _ON_SIZES and is_traced(*numbers) and all(isinstance(n, int) for n in numbers):
        return _ON_SIZES[name](*numbers)
    return getattr(onp, name)(*numbers)


def _unary(
    name: str, function: Callable[..., Any], prepare: Callable[[Any], Any] = floating
) -> Callable[..., Any]:
    def apply(x: Any, out: Any = None) -> Any:
        if isinstance(x, NUMBERS):
            return _on_numbers(name, x)
        x = as_array(x)
        prepared = prepare(x)
        if prepared is not x:
            return deliver(function(prepared, out=_room_in(prepared, x)), out)
        return deliver(function(prepared), out)

    apply.__name__, apply.__doc__ = name, f"As numpy.{name}."
    return apply


def _combined(function: Binary, a: Any, b: Any, x1: Any, x2: Any) -> Any:
    """`a` and `b` are what `x1` and `x2` became when they were brought to one type."""
    if not isinstance(a, NDArray):
        return function.scalar_left((b,), (a,), None if b is x2 else _room_in(b, x2))
    if isinstance(b, NDArray):
        return function.broadcasting((a, b))
    return function.scalar_right((a,), (b,), None if a is x1 else _room_in(a, x1))


def _binary(
    name: str,
    function: Binary | Callable[[Any, Any], Any],
    prepare: Callable[[Any], Any] | None = None,
    result: Any = None,
) -> Callable[..., Any]:
    def apply(x1: Any, x2: Any, out: Any = None) -> Any:
        if isinstance(x1, NUMBERS) and isinstance(x2, NUMBERS):
            return _on_numbers(name, x1, x2)
        if result is BOOL:
            pair = comparable(x1, x2)
        else:
            pair = promoted(x1, x2) if isinstance(function, Binary) else all_arrays(x1, x2)
        if prepare is not None:
            pair = [prepare(each) if isinstance(each, NDArray) else each for each in pair]
        a, b = pair
        values = (
            _combined(function, a, b, x1, x2) if isinstance(function, Binary) else function(a, b)
        )
        return deliver(cast(values, result), out)

    apply.__name__, apply.__doc__ = name, f"As numpy.{name}."
    return apply


def _to_even(x: Any, out: Any = None) -> Any:
    if not is_floating(x.dtype):
        return x.copy() if out is None else out
    is_half = _internal._equal_scalar(op.abs(x - op.trunc(x)), 0.5)
    return _internal._select(is_half, op.round(x / 2) * 2, op.round(x), out=out)


def _floor_divide(a: Any, b: Any) -> Any:
    if is_floating(a.dtype):
        return _internal._floor_divide(a, b)
    if a.dtype.kind == "u":
        return op.broadcast_div(a, b)
    return op.broadcast_div(a, b) - ((op.broadcast_mod(a, b) != 0) & ((a < 0) != (b < 0)))


def _ldexp(a: Any, b: Any) -> Any:
    """The power comes in two halves, since it may overflow where the result does not."""
    exponent = cast(b, "float64")
    half = op.trunc(exponent / 2)
    return cast(a * 2**half * 2 ** (exponent - half), a.dtype)


def _only_bool(x: Any) -> Any:
    _refuse("bitwise arithmetic on integers", type_of(as_array(x)) != BOOL)
    return as_array(x)


arccos = _unary("arccos", op.arccos)
arccosh = _unary("arccosh", op.arccosh)
arcsin = _unary("arcsin", op.arcsin)
arcsinh = _unary("arcsinh", op.arcsinh)
arctan = _unary("arctan", op.arctan)
arctanh = _unary("arctanh", op.arctanh)
cbrt = _unary("cbrt", op.cbrt)
cos = _unary("cos", op.cos)
cosh = _unary("cosh", op.cosh)
degrees = _unary("degrees", op.degrees)
exp = _unary("exp", op.exp)
expm1 = _unary("expm1", op.expm1)
log = _unary("log", op.log)
log10 = _unary("log10", op.log10)
log1p = _unary("log1p", op.log1p)
log2 = _unary("log2", op.log2)
radians = _unary("radians", op.radians)
sin = _unary("sin", op.sin)
sinh = _unary("sinh", op.sinh)
sqrt = _unary("sqrt", op.sqrt)
tan = _unary("tan", op.tan)
tanh = _unary("tanh", op.tanh)
abs = _unary("abs", op.abs, countable)
ceil = _unary("ceil", op.ceil, countable)
fix = _unary("fix", op.fix, countable)
floor = _unary("floor", op.floor, countable)
negative = _unary("negative", op.negative, countable)
reciprocal = _unary("reciprocal", op.reciprocal)
sign = _unary("sign", op.sign, countable)
square = _unary("square", op.square, countable)
trunc = _unary("trunc", op.trunc, countable)
rint = _unary("rint", _to_even, countable)
absolute = abs
fabs = abs
deg2rad = radians
rad2deg = degrees
logical_not = _unary("logical_not", lambda x: x == 0, as_array)
invert = _unary("invert", op.logical_not, _only_bool)
bitwise_not = invert
isnan = _unary("isnan", lambda x: x != x, as_array)
isinf = _unary("isinf", lambda x: op.abs(x) == math.inf, as_array)
isposinf = _unary("isposinf", lambda x: x == math.inf, as_array)
isneginf = _unary("isneginf", lambda x: x == -math.inf, as_array)
isfinite = _unary("isfinite", lambda x: op.abs(x) < math.inf, as_array)

add = _binary("add", _arithmetic.ADD)
subtract = _binary("subtract", _arithmetic.SUBTRACT, countable)
multiply = _binary("multiply", _arithmetic.MULTIPLY)
mod = _binary("mod", _arithmetic.MODULO)
power = _binary("power", _arithmetic.POWER)
maximum = _binary("maximum", _arithmetic.MAXIMUM)
minimum = _binary("minimum", _arithmetic.MINIMUM)
true_divide = _binary("true_divide", _arithmetic.DIVIDE, floating)
hypot = _binary("hypot", _arithmetic.HYPOT, floating)
arctan2 = _binary("arctan2", _internal._arctan2, floating)
floor_divide = _binary("floor_divide", _floor_divide)
copysign = _binary("copysign", lambda a, b: where((b < 0) | (1 / b < 0), -abs(a), abs(a)), floating)
ldexp = _binary("ldexp", _ldexp, floating)
divide = true_divide
remainder = mod
equal = _binary("equal", _arithmetic.EQUAL, result=BOOL)
not_equal = _binary("not_equal", _arithmetic.NOT_EQUAL, result=BOOL)
greater = _binary("greater", _arithmetic.GREATER, result=BOOL)
greater_equal = _binary("greater_equal", _arithmetic.GREATER_EQUAL, result=BOOL)
less = _binary("less", _arithmetic.LESSER, result=BOOL)
less_equal = _binary("less_equal", _arithmetic.LESSER_EQUAL, result=BOOL)
logical_and = _binary("logical_and", _arithmetic.AND, result=BOOL)
logical_or = _binary("logical_or", _arithmetic.OR, result=BOOL)
logical_xor = _binary("logical_xor", _arithmetic.XOR, result=BOOL)
bitwise_and = _binary("bitwise_and", _arithmetic.AND, _only_bool)
bitwise_or = _binary("bitwise_or", _arithmetic.OR, _only_bool)
bitwise_xor = _binary("bitwise_xor", _arithmetic.XOR, _only_bool)


def around(a: Any, decimals: int = 0, out: Any = None) -> Any:
    """Halves go to the even neighbour."""
    if isinstance(a, NUMBERS):
        return onp.around(a, decimals)
    a = countable(a)
    if decimals == 0 or (decimals > 0 and not is_floating(a.dtype)):
        return deliver(rint(a), out)
    scale = 10.0 ** builtins.abs(decimals)
    wide = widened(a)
    if decimals > 0:
        scaled = wide * scale  # If that overflows, the value has no such digits to lose.
        rounded = where(isfinite(scaled), rint(scaled) / scale, op.BlockGrad(wide))
    else:
        rounded = rint(wide / scale) * scale
    return deliver(cast(rounded, a.dtype), out)


round = around
round_ = around


def clip(a: Any, a_min: Any, a_max: Any, out: Any = None) -> Any:
    """Either bound may be None."""
    if a_min is None and a_max is None:
        raise ArgumentError("give a_min, a_max or both")
    a = a if a_min is None else maximum(a, a_min)
    return deliver(a if a_max is None else minimum(a, a_max), out)


def nonzero(a: Any) -> tuple[Any, ...]:
    coordinates = _internal._npx_nonzero(as_array(a))
    return tuple(coordinates[:, axis] for axis in range(max(as_array(a).ndim, 1)))


def where(condition: Any, x: Any = None, y: Any = None) -> Any:
    if x is None and y is None:
        return nonzero(condition)
    with device_of(condition, x, y):
        x, y = all_arrays(x, y)
    return _internal._select(as_array(condition, x), x, y)


def nan_to_num(
    x: Any,
    copy: bool = True,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Any:
    x = as_array(x)
    if not is_floating(x.dtype):
        return x.copy() if copy else x
    largest = _LARGEST_BFLOAT16 if x.dtype == _dtypes.bfloat16 else float(onp.finfo(x.dtype).max)
    result = where(isposinf(x), largest if posinf is None else posinf, where(isnan(x), nan, x))
    return deliver(
        where(isneginf(x), -largest if neginf is None else neginf, result), None if copy else x
    )


def isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Any:
    a, b = all_arrays(a, b)
    relative, constant = (
        FULL((), ((), DOUBLE, each, device_of(a)))
        if isinstance(each, NUMBERS)
        else as_array(each, a)
        for each in (rtol, atol)
    )
    return _internal._is_close(a, b, relative, constant, equal_nan=equal_nan)


def polyval(p: Any, x: Any) -> Any:
    return functools.reduce(
        lambda total, term: total * x + term, as_array(p, x), op.zeros_like(as_array(x))
    )
