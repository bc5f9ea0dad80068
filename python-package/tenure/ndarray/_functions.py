"""The functions that are not simply operators. An operand may be an array or a number."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenure import _arithmetic, _native
from tenure._arithmetic import evaluate as _evaluate
from tenure.base import ArgumentError, _Ints
from tenure.ndarray import _internal, op
from tenure.ndarray.ndarray import NDArray

__all__ = [
    "add",
    "concatenate",
    "divide",
    "equal",
    "greater",
    "greater_equal",
    "histogram",
    "lesser",
    "lesser_equal",
    "logical_and",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "modulo",
    "moveaxis",
    "multiply",
    "not_equal",
    "onehot_encode",
    "power",
    "split_v2",
    "subtract",
    "true_divide",
    "waitall",
]

Operand = NDArray | float


def add(lhs: Operand, rhs: Operand) -> Any:
    """lhs + rhs, with broadcasting."""
    return _evaluate(_arithmetic.ADD, operator.add, lhs, rhs)


def subtract(lhs: Operand, rhs: Operand) -> Any:
    """lhs - rhs, with broadcasting."""
    return _evaluate(_arithmetic.SUBTRACT, operator.sub, lhs, rhs)


def multiply(lhs: Operand, rhs: Operand) -> Any:
    """lhs * rhs, with broadcasting."""
    return _evaluate(_arithmetic.MULTIPLY, operator.mul, lhs, rhs)


def divide(lhs: Operand, rhs: Operand) -> Any:
    """lhs / rhs, with broadcasting."""
    return _evaluate(_arithmetic.DIVIDE, operator.truediv, lhs, rhs)


def modulo(lhs: Operand, rhs: Operand) -> Any:
    """lhs % rhs, with broadcasting."""
    return _evaluate(_arithmetic.MODULO, operator.mod, lhs, rhs)


def maximum(lhs: Operand, rhs: Operand) -> Any:
    """The larger of each pair, with broadcasting."""
    return _evaluate(_arithmetic.MAXIMUM, max, lhs, rhs)


def minimum(lhs: Operand, rhs: Operand) -> Any:
    """The smaller of each pair, with broadcasting."""
    return _evaluate(_arithmetic.MINIMUM, min, lhs, rhs)


def equal(lhs: Operand, rhs: Operand) -> Any:
    """1 where lhs == rhs, else 0, with broadcasting."""
    return _evaluate(_arithmetic.EQUAL, operator.eq, lhs, rhs)


def not_equal(lhs: Operand, rhs: Operand) -> Any:
    """1 where lhs != rhs, else 0, with broadcasting."""
    return _evaluate(_arithmetic.NOT_EQUAL, operator.ne, lhs, rhs)


def greater(lhs: Operand, rhs: Operand) -> Any:
    """1 where lhs > rhs, else 0, with broadcasting."""
    return _evaluate(_arithmetic.GREATER, operator.gt, lhs, rhs)


def greater_equal(lhs: Operand, rhs: Operand) -> Any:
    """1 where lhs >= rhs, else 0, with broadcasting."""
    return _evaluate(_arithmetic.GREATER_EQUAL, operator.ge, lhs, rhs)


def lesser(lhs: Operand, rhs: Operand) -> Any:
    """1 where lhs < rhs, else 0, with broadcasting."""
    return _evaluate(_arithmetic.LESSER, operator.lt, lhs, rhs)


def lesser_equal(lhs: Operand, rhs: Operand) -> Any:
    """1 where lhs <= rhs, else 0, with broadcasting."""
    return _evaluate(_arithmetic.LESSER_EQUAL, operator.le, lhs, rhs)


def logical_and(lhs: Operand, rhs: Operand) -> Any:
    """1 where neither is 0, else 0, with broadcasting."""
    return _evaluate(_arithmetic.AND, lambda a, b: bool(a and b), lhs, rhs)


def logical_or(lhs: Operand, rhs: Operand) -> Any:
    """0 where both are 0, else 1, with broadcasting."""
    return _evaluate(_arithmetic.OR, lambda a, b: bool(a or b), lhs, rhs)


def logical_xor(lhs: Operand, rhs: Operand) -> Any:
    """1 where exactly one is 0, else 0, with broadcasting."""
    return _evaluate(_arithmetic.XOR, lambda a, b: bool(a) != bool(b), lhs, rhs)


def power(base: Operand, exp: Operand) -> Any:
    """base ** exp, with broadcasting."""
    return _evaluate(_arithmetic.POWER, operator.pow, base, exp)


true_divide = divide


def concatenate(arrays: Sequence[NDArray], axis: int = 0, always_copy: bool = True) -> NDArray:
    """Joins arrays along an axis. Without `always_copy`, a single array is returned as it is."""
    return arrays[0] if len(arrays) == 1 and not always_copy else op.concat(*arrays, dim=axis)


def split_v2(
    ary: NDArray, indices_or_sections: _Ints, axis: int = 0, squeeze_axis: bool = False
) -> Any:
    """Cuts into so many equal parts, or at the given positions."""
    return _internal._split_v2(ary, **_arithmetic.cuts(indices_or_sections, axis, squeeze_axis))


def moveaxis(tensor: NDArray, source: _Ints, destination: _Ints) -> NDArray:
    """Moves axes to new positions, and keeps the order of the others."""
    rank = tensor.ndim
    old, new = (
        [int(axis) for axis in np.atleast_1d(np.asarray(axes))] for axes in (source, destination)
    )
    moved = {to % rank: axis % rank for axis, to in zip(old, new, strict=False)}
    if not len(old) == len(new) == len(moved) or not all(
        -rank <= axis < rank for axis in old + new
    ):
        raise ArgumentError(f"cannot move axes {source} to {destination} in {rank} dimensions")
    others = (axis for axis in range(rank) if axis not in moved.values())
    return op.transpose(tensor, [moved[to] if to in moved else next(others) for to in range(rank)])


def onehot_encode(indices: NDArray, out: NDArray) -> NDArray:
    """`one_hot`, with the depth and the type of `out`."""
    return op.one_hot(indices, out.shape[1], dtype=out.dtype, out=out)


def histogram(a: NDArray, bins: int | NDArray = 10, range: Sequence[float] | None = None) -> Any:
    """The counts and the edges, for so many equal bins or for the given edges."""
    if isinstance(bins, NDArray):
        return _internal._histogram(a, bins)
    return _internal._histogram(a, bin_cnt=bins, range=range or (float(a.min()), float(a.max())))


def waitall() -> None:
    """Waits for all work so far, and raises the first unreported error of this thread's."""
    _native.wait_all()
