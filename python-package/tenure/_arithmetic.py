"""Python's operators, on top of the registry's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tenure._methods import OperatorMethods
from tenure._native import Operator
from tenure.base import ArgumentError, ArgumentTypeError

NUMBERS = (float, int, np.number, np.bool_)
T = TypeVar("T", bound="Arithmetic")


class Binary(NamedTuple):
    """The forms of one binary function."""

    broadcasting: Operator
    same_shape: Operator
    scalar_right: Operator
    scalar_left: Operator


def _binary(name: str, internal: str | None = None, mirrored: str | None = None) -> Binary:
    internal = internal or name
    return Binary(
        Operator(f"broadcast_{name}"),
        Operator(f"_{internal}"),
        Operator(f"_{internal}_scalar", ("scalar",)),
        Operator(f"_{mirrored or internal}_scalar", ("scalar",)),
    )


ADD = _binary("add", "plus")
SUBTRACT = _binary("sub", "minus", "rminus")
MULTIPLY = _binary("mul")
DIVIDE = _binary("div", mirrored="rdiv")
MODULO = _binary("mod", mirrored="rmod")
POWER = _binary("power", mirrored="rpower")
MAXIMUM = _binary("maximum")
MINIMUM = _binary("minimum")
HYPOT = _binary("hypot")
EQUAL = _binary("equal")
NOT_EQUAL = _binary("not_equal")
GREATER = _binary("greater", mirrored="lesser")
GREATER_EQUAL = _binary("greater_equal", mirrored="lesser_equal")
LESSER = _binary("lesser", mirrored="greater")
LESSER_EQUAL = _binary("lesser_equal", mirrored="greater_equal")
AND = _binary("logical_and")
OR = _binary("logical_or")
XOR = _binary("logical_xor")
_NEGATIVE = Operator("negative")


class Arithmetic(OperatorMethods):
    """Arithmetic and comparisons with a number, or with another object of the same class."""

    __slots__ = ()
    # Makes NumPy leave `number * array` to us.
    __array_priority__ = 1000.0

    def _combine(self: T, function: Binary, other: object) -> T:
        """`self` with `other` on its right, or NotImplemented."""
        raise NotImplementedError

    def _decline(self: T, other: object) -> T:
        if isinstance(other, np.ndarray):  # NumPy would otherwise compute it, with no gradient.
            raise ArgumentTypeError("convert the NumPy array with nd.array first")
        return NotImplemented  # type: ignore[no-any-return]

    def _reflect(self: T, function: Binary, other: object) -> T:
        if not isinstance(other, NUMBERS):
            return self._decline(other)
        result: T = self._apply(function.scalar_left, (self,), (other,))
        return result

    def __neg__(self: T) -> T:
        result: T = self._apply(_NEGATIVE, (self,))
        return result

    def __abs__(self: T) -> T:
        return self.abs()

    def __add__(self: T, other: T | float) -> T:
        return self._combine(ADD, other)

    def __radd__(self: T, other: float) -> T:
        return self._reflect(ADD, other)

    def __sub__(self: T, other: T | float) -> T:
        return self._combine(SUBTRACT, other)

    def __rsub__(self: T, other: float) -> T:
        return self._reflect(SUBTRACT, other)

    def __mul__(self: T, other: T | float) -> T:
        return self._combine(MULTIPLY, other)

    def __rmul__(self: T, other: float) -> T:
        return self._reflect(MULTIPLY, other)

    def __truediv__(self: T, other: T | float) -> T:
        return self._combine(DIVIDE, other)

    def __rtruediv__(self: T, other: float) -> T:
        return self._reflect(DIVIDE, other)

    def __mod__(self: T, other: T | float) -> T:
        return self._combine(MODULO, other)

    def __rmod__(self: T, other: float) -> T:
        return self._reflect(MODULO, other)

    def __pow__(self: T, other: T | float) -> T:
        return self._combine(POWER, other)

    def __rpow__(self: T, other: float) -> T:
        return self._reflect(POWER, other)

    def __gt__(self: T, other: T | float) -> T:
        return self._combine(GREATER, other)

    def __ge__(self: T, other: T | float) -> T:
        return self._combine(GREATER_EQUAL, other)

    def __lt__(self: T, other: T | float) -> T:
        return self._combine(LESSER, other)

    def __le__(self: T, other: T | float) -> T:
        return self._combine(LESSER_EQUAL, other)

    def _equate(self, function: Binary, other: object) -> Any:
        result: Any = self._combine(function, other)
        if result is NotImplemented and isinstance(other, list | tuple):
            # Python would go on to compare the objects' identities.
            raise ArgumentTypeError(f"convert the {type(other).__name__} with nd.array first")
        return result

    def __eq__(self, other: object) -> Any:
        return self._equate(EQUAL, other)

    def __ne__(self, other: object) -> Any:
        return self._equate(NOT_EQUAL, other)

    def __hash__(self) -> int:
        return object.__hash__(self)


def evaluate(function: Binary, on_numbers: Callable[[Any, Any], Any], lhs: Any, rhs: Any) -> Any:
    """A binary function whose operands may each be an array, a symbol or a number."""
    result: Any = NotImplemented
    if isinstance(lhs, Arithmetic):
        result = lhs._combine(function, rhs)
    if result is NotImplemented and isinstance(rhs, Arithmetic):
        result = rhs._reflect(function, lhs)
    if isinstance(lhs, NUMBERS) and isinstance(rhs, NUMBERS):
        result = on_numbers(lhs, rhs)
    if result is NotImplemented:
        raise ArgumentTypeError(
            f"expected arrays or numbers, not {type(lhs).__name__} and {type(rhs).__name__}"
        )
    return int(result) if isinstance(result, bool) else result


def cuts(indices_or_sections: Any, axis: int, squeeze_axis: bool) -> dict[str, Any]:
    """The attributes of `_split_v2`."""
    if isinstance(indices_or_sections, list | tuple):
        where: dict[str, Any] = {"indices": (0, *indices_or_sections)}
    elif indices_or_sections < 1:
        raise ArgumentError(f"cannot cut an array into {indices_or_sections} parts")
    else:
        where = {"indices": (), "sections": indices_or_sections}
    return {**where, "axis": axis, "squeeze_axis": squeeze_axis}
