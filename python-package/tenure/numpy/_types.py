"""The rules by which operands come to one type. The default is float32, as in MXNet."""

from __future__ import annotations

import functools
from typing import Any

import numpy as onp

from tenure import _dtypes, _native
from tenure._arithmetic import NUMBERS
from tenure.base import ArgumentTypeError
from tenure.context import Context, current_context
from tenure.ndarray import NDArray, op
from tenure.ndarray._conversion import copy_from_host, host_array, is_mask

FULL = _native.Operator("_full", ("shape", "dtype", "value", "ctx"), numpy=True)
FLOAT, DOUBLE, WHOLE, BOOL = map(onp.dtype, ("float32", "float64", "int64", "bool"))


def type_of(array: NDArray) -> onp.dtype[Any]:
    return _dtypes.HOST_TYPES[_native.dtype(array)]


def is_floating(dtype: onp.dtype[Any]) -> bool:
    return dtype.kind in "fV"


def from_host(values: Any, dtype: Any = None, ctx: Any = None) -> Any:
    """A NumPy array keeps its type, and so do booleans. All else becomes float32."""
    if dtype is None and isinstance(values, onp.ndarray):
        dtype = values.dtype
    elif dtype is None:
        dtype = BOOL if is_mask(values) else FLOAT
    if _dtypes.code_of(dtype) == _dtypes.BFLOAT16_CODE:
        return cast(from_host(values, FLOAT, ctx), _dtypes.bfloat16)
    return copy_from_host(host_array(values, dtype), ctx).as_np_ndarray()


def device_of(*operands: Any) -> Context:
    """Where an array that is made to meet them belongs."""
    return next((each.context for each in operands if isinstance(each, NDArray)), current_context())


def _is_whole(values: Any) -> bool:
    if isinstance(values, list | tuple):
        return all(map(_is_whole, values))
    return isinstance(values, int | onp.integer)


def _type_of_list(values: Any, beside: tuple[Any, ...]) -> onp.dtype[Any] | None:
    """The type in which a list loses no digit that the arrays beside it have; None is the usual."""
    types = [type_of(each) for each in beside if isinstance(each, NDArray)]
    if not types or is_mask(values):
        return None
    if DOUBLE in types:
        return DOUBLE
    return WHOLE if not any(map(is_floating, types)) and _is_whole(values) else None


def as_array(value: Any, *beside: Any) -> Any:
    if isinstance(value, NDArray):
        return value.as_np_ndarray()
    dtype = _type_of_list(value, beside) if isinstance(value, list | tuple) else None
    return from_host(value, dtype, device_of(*beside))


def cast(array: Any, dtype: Any) -> Any:
    same = dtype is None or _dtypes.code_of(dtype) == _native.dtype(array)
    return array if same else op.cast(array, dtype)


def floating(value: Any) -> Any:
    array = as_array(value)
    return array if is_floating(type_of(array)) else cast(array, FLOAT)


def countable(value: Any) -> Any:
    array = as_array(value)
    return cast(array, WHOLE) if type_of(array) == BOOL else array


def widened(array: Any) -> Any:
    """In a type in which sums and squares neither overflow nor lose digits."""
    dtype = type_of(array)
    if is_floating(dtype):
        return cast(array, FLOAT) if dtype.itemsize == 2 else array
    return cast(array, FLOAT if dtype.itemsize == 1 else "float64")


def _wider(a: onp.dtype[Any], b: onp.dtype[Any]) -> onp.dtype[Any]:
    if is_floating(a) != is_floating(b):
        return a if is_floating(a) else b
    if a == b or BOOL in (a, b):
        return b if a == BOOL else a
    if a.itemsize == b.itemsize:
        return FLOAT if is_floating(a) else onp.dtype("int32")
    return a if a.itemsize > b.itemsize else b


def _beside_number(dtype: onp.dtype[Any], number: Any) -> onp.dtype[Any]:
    """The type in which an array of integers or booleans meets a number."""
    if isinstance(number, bool | onp.bool_):
        return dtype
    if isinstance(number, float | onp.floating):
        # A small whole number, such as 2.0, keeps int32 and int64 exact. Others could wrap.
        is_small_whole = float(number).is_integer() and abs(float(number)) <= 256
        if dtype.itemsize == 1 or not is_small_whole:
            return FLOAT
    return WHOLE if dtype == BOOL else dtype


def promoted(*operands: Any) -> list[Any]:
    """Arrays in their common type. A number stays one."""
    values = [each if isinstance(each, NUMBERS) else as_array(each, *operands) for each in operands]
    types = [type_of(each) for each in values if isinstance(each, NDArray)]
    common = functools.reduce(_wider, types) if types else FLOAT
    for number in values:
        if isinstance(number, NUMBERS) and not is_floating(common):
            common = _beside_number(common, number)
    return [cast(each, common) if isinstance(each, NDArray) else each for each in values]


def comparable(a: Any, b: Any) -> list[Any]:
    """Like `promoted`, but no integer is rounded to a short float."""
    pair = [each if isinstance(each, NUMBERS) else as_array(each, a, b) for each in (a, b)]
    types = [type_of(each) for each in pair if isinstance(each, NDArray)]
    if len(types) < 2:
        return pair  # The operators compare any type with any number exactly.
    if any(map(is_floating, types)) and any(t.kind == "i" and t.itemsize > 1 for t in types):
        return [cast(each, "float64") for each in pair]
    return promoted(*pair)


def all_arrays(*operands: Any) -> list[Any]:
    """Like `promoted`, with numbers as arrays of rank 0."""
    values = promoted(*operands)
    dtype = next((type_of(each) for each in values if isinstance(each, NDArray)), FLOAT)
    return [
        each if isinstance(each, NDArray) else FULL((), ((), dtype, each, device_of(*values)))
        for each in values
    ]


def deliver(result: Any, out: Any) -> Any:
    if out is None:
        return result
    source, target = type_of(result), type_of(out)
    if (is_floating(source) and not is_floating(target)) or source != target == BOOL:
        raise ArgumentTypeError(f"a result of {source} cannot be written into an array of {target}")
    return op.cast(result, out.dtype, out=out)
