"""Translates NumPy's index expressions into operators."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tenure import _dtypes, _native
from tenure._arithmetic import NUMBERS
from tenure._native import Operator
from tenure._sizes import as_index, indicator, sample_of
from tenure.base import ArgumentError, OutOfRangeError
from tenure.ndarray import _copies, _internal, op
from tenure.ndarray._conversion import CAST, COMPARED, from_values

if TYPE_CHECKING:
    from tenure.ndarray.ndarray import NDArray

SLICE_VIEW = Operator("slice", ("begin", "end", "step"), views=True)
SQUEEZE_VIEW = Operator("squeeze", ("axis",), views=True)
EXPAND_VIEW = Operator("expand_dims", ("axis",), views=True)
FLATTEN_VIEW = Operator("Flatten", views=True)
_RESHAPE_VIEW = Operator("_reshape", ("shape",), views=True)
_ALL = slice(None)
_BEYOND_ANY_AXIS = 2**50

# An item of a key is None, a slice, an int that is in range, or an array of indices.
Item = Any


def _to_array(value: object, like: NDArray, dtype: Any) -> NDArray:
    if isinstance(value, _native.Handle):
        ours: Any = value
        if _native.device(ours) != _native.device(like):
            ours = ours.as_in_context(like.context)
        return ours.astype(dtype, copy=False)  # type: ignore[no-any-return]
    return from_values(value, like.context, dtype)


def is_floating(array: NDArray) -> bool:
    return _dtypes.HOST_TYPES[_native.dtype(array)].kind in "fV"


def _refuse_comparison(item: Any) -> None:
    """Only a cast to bool or to an integer type says what the 0s and 1s of a comparison mean."""
    mark = _native.comparison_mark(item)
    if mark == COMPARED or (mark == CAST and is_floating(item)):
        raise OutOfRangeError(
            "a comparison or a mask holds numbers, which could be the positions 0 and 1; write "
            "x[(x > 0).astype('bool')] for a mask, or astype('int64') for positions"
        )


def whole_numbers(indices: Any) -> Any:
    """Numbers on the host as int64, by the rules that kernels have for indices."""
    indices = np.asarray(indices)
    if indices.dtype.kind != "f":
        return indices.astype(np.int64)
    if (wrong := indices[indices != np.trunc(indices)]).size:
        raise OutOfRangeError(f"index {wrong[0]} is not a whole number")
    limit = 2.0 ** min(np.finfo(indices.dtype).nmant + 1, 53)
    if (wrong := indices[abs(indices) >= limit]).size:
        raise OutOfRangeError(
            f"index {wrong[0]} is too large for {indices.dtype}; use an integer type, such as int64"
        )
    return indices.astype(np.int64)


def _parse(item: object) -> list[Item]:
    """One item as it was written; a mask becomes the coordinates that it selects."""
    if item is None or item is Ellipsis or isinstance(item, slice):
        return [item]
    if isinstance(item, int | np.integer) and not isinstance(item, bool):
        return [as_index(item)]
    if isinstance(item, _native.Handle) and item.dtype != np.bool_:  # type: ignore[attr-defined]
        _refuse_comparison(item)
        return [item]
    if isinstance(item, _native.Handle) and item.ndim > 0:  # type: ignore[attr-defined]
        return _coordinates_of_mask(item)
    indices = np.asarray(item)
    if indices.dtype == np.bool_ and indices.ndim > 0:
        return [_Mask(*pair) for pair in zip(indices.nonzero(), indices.shape, strict=True)]
    if indices.dtype.kind not in "iuf" or (indices.ndim == 0 and indices.dtype.kind == "f"):
        raise OutOfRangeError(f"cannot index with {item!r}")
    if indices.dtype.kind == "f":
        return [whole_numbers(indices)]
    return [int(indices) if indices.ndim == 0 else indices]


class _Mask:
    """The coordinates that a boolean mask selects on one axis, and its own length there."""

    def __init__(self, indices: object, length: int) -> None:
        self.indices, self.length = indices, length


def _coordinates_of_mask(mask: Any) -> list[Item]:
    columns = op.split(_internal._npx_nonzero(mask), mask.ndim, 1, squeeze_axis=True)
    return [*map(_Mask, columns if mask.ndim > 1 else [columns], mask.shape)]


def _check(item: Item, axis: int, array: NDArray) -> Item:
    if isinstance(item, _Mask):
        length = array.shape[axis]
        if sample_of(length) is None or sample_of(item.length) is None:
            # Only values tell these lengths, so an operator that needs equal ones compares them.
            places = _internal._arange(length, ctx=array.context, dtype="int64")
            zeros = _internal._full(item.length, array.context, "int64", 0)
            return op.take(op.elemwise_add(places, zeros), _to_indices(item.indices, array))
        if item.length != length:
            raise OutOfRangeError(f"the mask has {item.length} entries on an axis of size {length}")
        return item.indices
    if isinstance(item, int):
        extremes = [sample_of(item)]
    elif isinstance(item, np.ndarray) and item.size:
        extremes = [item.min(), item.max()]
    else:
        return item  # The kernel checks an NDArray's values.
    length = _native.shape(array)[axis]  # Operators check ranges again, so a trace needs no guard.
    for index in extremes:
        if index is not None and length != -1 and not -length <= index < length:
            raise OutOfRangeError(f"index {index} is out of range for axis {axis} of size {length}")
    return item


def _normalize(key: object, array: NDArray) -> list[Item]:
    """One checked item for each axis, with any None among them."""
    shape = _native.shape(array)
    items = [item for part in (key if isinstance(key, tuple) else (key,)) for item in _parse(part)]
    gaps = [position for position, item in enumerate(items) if item is Ellipsis]
    used = sum(item is not None for item in items) - len(gaps)
    if len(gaps) > 1:
        raise OutOfRangeError("an index can have only one ellipsis")
    if used > len(shape):
        raise OutOfRangeError(f"{used} indices are too many for an array of shape {shape}")
    gap = gaps[0] if gaps else len(items)
    items[gap : gap + 1] = [_ALL] * (array.ndim - used)
    axes = iter(range(len(shape)))
    return [item if item is None else _check(item, next(axes), array) for item in items]


def _is_ours(item: Item) -> bool:
    return isinstance(item, _native.Handle)


def _is_array(item: Item) -> bool:
    return not (item is None or isinstance(item, int | slice))


def _end_of(position: int) -> int | None:
    """Where a slice of that one position ends. For -1, that must not be 0."""
    if type(position) is not int:
        return position + 1 + indicator(position, "==", -1) * _BEYOND_ANY_AXIS  # type: ignore[no-any-return]
    return position + 1 or None


def _bounds(items: list[Item]) -> _copies.Bounds:
    """The begin, end and step of the `slice` operator. An int keeps its axis."""
    begin: list[int | None] = []
    end: list[int | None] = []
    step: list[int | None] = []
    for item in items:
        if item is not None:
            part = slice(item, _end_of(item)) if isinstance(item, int) else item
            begin.append(None if part.start is None else as_index(part.start))
            end.append(None if part.stop is None else as_index(part.stop))
            step.append(None if part.step is None else as_index(part.step))
    return begin, end, step


def _get_basic(array: NDArray, items: list[Item]) -> NDArray:
    bounds = _bounds(items)
    result = SLICE_VIEW((array,), bounds)
    if _copies.is_strided(array, bounds, result):
        _native.note_copy(result, array)
    for axis, item in enumerate(items):
        if item is None:
            result = EXPAND_VIEW((result,), (axis,))
    dropped = [axis for axis, item in enumerate(items) if isinstance(item, int)]
    return SQUEEZE_VIEW((result,), (dropped,)) if dropped else result


def _to_indices(item: Item, like: NDArray) -> NDArray:
    if _is_ours(item) and is_floating(item):
        item = _internal._whole_numbers(item)
    return _to_array(item, like, "int64")


def _coordinates(items: list[Item], like: NDArray) -> NDArray:
    """The items, broadcast against each other and stacked."""
    indices = [_to_indices(item, like) for item in items]
    if _native.trace.get() is not None and len(indices) > 1:
        # The graph must broadcast them even if the sample's shapes are equal.
        zeros = op.zeros_like(functools.reduce(op.broadcast_add, indices))
        return op.stack(*(op.broadcast_add(index, zeros) for index in indices))
    if len(set(map(_native.shape, indices))) == 1:
        return op.stack(*indices)
    try:
        shape = np.broadcast_shapes(*(index.shape for index in indices))
    except ValueError:
        shapes = ", ".join(str(index.shape) for index in indices)
        raise OutOfRangeError(f"indices of shapes {shapes} do not broadcast") from None
    return op.stack(*(i if i.shape == shape else _internal._broadcast(i, shape) for i in indices))


def _indexed_axes(items: list[Item]) -> list[int]:
    return [axis for axis, item in enumerate(items) if isinstance(item, int) or _is_array(item)]


def _is_whole(items: list[Item]) -> bool:
    return all(
        isinstance(item, slice) and item.start is item.stop is item.step is None for item in items
    )


def _get_advanced(array: NDArray, items: list[Item]) -> NDArray:
    indexed = _indexed_axes(items)
    source = _get_basic(array, [_ALL if a in indexed else item for a, item in enumerate(items)])
    if len(indexed) == 1:
        return op.take(source, _to_indices(items[indexed[0]], array), indexed[0], "raise")
    if indexed != list(range(len(indexed))):
        source = op.transpose(source, indexed + [a for a in range(len(items)) if a not in indexed])
    coordinates = _coordinates([items[axis] for axis in indexed], array)
    result = op.gather_nd(source, coordinates)

    # As in NumPy, the axes of neighbouring indices stay in their place; otherwise they come first.
    first, new = indexed[0], coordinates.ndim - 1
    if first == 0 or indexed[-1] - first + 1 != len(indexed):
        return result
    axes = list(range(result.ndim))
    return op.transpose(result, axes[new : new + first] + axes[:new] + axes[new + first :])


def get(array: NDArray, key: object) -> NDArray:
    shape = _native.shape(array)
    # Iterating over rows is common enough for a short cut.
    if type(key) is int and shape and -shape[0] <= key < shape[0]:
        return SQUEEZE_VIEW((SLICE_VIEW((array,), (key, (key + 1 or None,), None)),), (0,))
    items = _normalize(key, array)
    if not any(map(_is_array, items)):
        return _get_basic(array, items)
    chosen = _get_advanced(array, items)
    _native.note_copy(chosen, array)
    return chosen


def _fit(values: NDArray, rank: int) -> tuple[int, ...]:
    """The shape of `values` with exactly `rank` axes, by adding or removing leading ones."""
    extra = values.ndim - rank
    if any(size != 1 for size in values.shape[: max(extra, 0)]):
        raise ArgumentError(f"cannot assign values of shape {values.shape} to {rank} dimensions")
    return (1,) * -extra + values.shape[max(extra, 0) :]


def _guard_positions(array: NDArray, items: list[Item]) -> None:
    """A slice would pass over a position beyond a shorter axis, so the graph must refuse that."""
    for axis, item in enumerate(item for item in items if item is not None):
        if type(item) is int and item in (0, -1):
            continue
        if isinstance(item, int) and not -array.shape[axis] <= item < array.shape[axis]:
            raise OutOfRangeError(f"index {item} is out of range for axis {axis}")


def _assign_basic(array: NDArray, items: list[Item], value: object) -> None:
    if isinstance(value, NUMBERS) and _is_whole(items):
        _internal._full(array.shape, array.context, array.dtype, value, out=array)  # type: ignore[arg-type]
        return
    values = _to_array(value, array, array.dtype)
    sizes = iter(_fit(values, sum(not isinstance(item, int) for item in items)))
    aligned = [1 if isinstance(item, int) else next(sizes) for item in items]
    kept = [size for size, item in zip(aligned, items, strict=True) if item is not None]
    values = _RESHAPE_VIEW((values,), (kept,))
    if _native.trace.get() is not None:
        _guard_positions(array, items)
    _internal._slice_assign(array, values, *_bounds(items), out=array)
    if _is_whole(items):
        _native.set_comparison_mark(array, _native.comparison_mark(values))


def _assign_advanced(array: NDArray, items: list[Item], values: NDArray) -> None:
    shape, count = array.shape, len(_indexed_axes(items))
    if _is_whole(items[count:]):
        coordinates = _coordinates(items[:count], array)
    else:  # The general way costs eight bytes for each element of the array.
        numbers = _internal._arange(array.size, ctx=array.context, dtype="int64")
        positions = _get_advanced(_RESHAPE_VIEW((numbers,), (shape,)), items).as_nd_ndarray()
        count = len(shape)
        strides = [math.prod(shape[axis + 1 :]) for axis in range(count)]
        coordinates = op.stack(*(positions / s % n for s, n in zip(strides, shape, strict=True)))
    target = coordinates.shape[1:] + shape[count:]
    values = _internal._broadcast(_RESHAPE_VIEW((values,), (_fit(values, len(target)),)), target)
    _internal._scatter_set(array, coordinates, values, out=array)


def _masks_every_element(key: Any, array: NDArray) -> bool:
    is_mask = _is_ours(key) and key.dtype == np.bool_ and key.context == array.context
    return is_mask and key.shape == array.shape


def assign(array: NDArray, key: object, value: object) -> None:
    if isinstance(value, NUMBERS) and _masks_every_element(key, array):
        # This needs no coordinates, which would take many times the array's memory.
        number = _RESHAPE_VIEW((_to_array(value, array, array.dtype),), ((1,) * array.ndim,))
        _internal._select(key, number, array, out=array)  # type: ignore[arg-type]
        return
    items = _normalize(key, array)
    if any(map(_is_array, items)):
        _assign_advanced(array, items, _to_array(value, array, array.dtype))
        return
    _native.note_use(array)  # Unlike `out=`, an assignment shows that a named copy is meant.
    _assign_basic(array, items, value)
