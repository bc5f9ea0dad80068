"""The array class in NumPy's style."""

# Its methods have NumPy's arguments where NDArray's have MXNet's.
# mypy: disable-error-code="override, assignment, misc"

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as onp

from tenure import _native
from tenure._arithmetic import NUMBERS
from tenure.base import ArgumentError, ArgumentTypeError
from tenure.ndarray import NDArray
from tenure.numpy import _elementwise, _products, _reductions, _shapes, _types

_OPERANDS = (NDArray, *NUMBERS, onp.ndarray, list, tuple)


def _operator(function: Callable[..., Any], form: str = "") -> Callable[[Any, Any], Any]:
    """`form` is "r" for the reflected method, and "i" for the one in place."""

    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, _OPERANDS):
            return NotImplemented
        return (
            function(other, self) if form == "r" else function(self, other, self if form else None)
        )

    return method


class ndarray(NDArray):
    """An array that may have rank 0, whose operands are promoted and whose comparisons give bool.

    Any operator or layer takes one, and then returns this class too.
    """

    __slots__ = ()
    __hash__ = NDArray.__hash__

    __add__ = _operator(_elementwise.add)
    __radd__ = _operator(_elementwise.add, "r")
    __iadd__ = _operator(_elementwise.add, "i")
    __sub__ = _operator(_elementwise.subtract)
    __rsub__ = _operator(_elementwise.subtract, "r")
    __isub__ = _operator(_elementwise.subtract, "i")
    __mul__ = _operator(_elementwise.multiply)
    __rmul__ = _operator(_elementwise.multiply, "r")
    __imul__ = _operator(_elementwise.multiply, "i")
    __truediv__ = _operator(_elementwise.true_divide)
    __rtruediv__ = _operator(_elementwise.true_divide, "r")
    __itruediv__ = _operator(_elementwise.true_divide, "i")
    __floordiv__ = _operator(_elementwise.floor_divide)
    __rfloordiv__ = _operator(_elementwise.floor_divide, "r")
    __ifloordiv__ = _operator(_elementwise.floor_divide, "i")
    __mod__ = _operator(_elementwise.mod)
    __rmod__ = _operator(_elementwise.mod, "r")
    __imod__ = _operator(_elementwise.mod, "i")
    __pow__ = _operator(_elementwise.power)
    __rpow__ = _operator(_elementwise.power, "r")
    __ipow__ = _operator(_elementwise.power, "i")
    __xor__ = _operator(_elementwise.bitwise_xor)
    __rxor__ = _operator(_elementwise.bitwise_xor, "r")
    __ixor__ = _operator(_elementwise.bitwise_xor, "i")
    __and__ = _operator(_elementwise.bitwise_and)
    __rand__ = _operator(_elementwise.bitwise_and, "r")
    __iand__ = _operator(_elementwise.bitwise_and, "i")
    __or__ = _operator(_elementwise.bitwise_or)
    __ror__ = _operator(_elementwise.bitwise_or, "r")
    __ior__ = _operator(_elementwise.bitwise_or, "i")
    __eq__ = _operator(_elementwise.equal)
    __ne__ = _operator(_elementwise.not_equal)
    __gt__ = _operator(_elementwise.greater)
    __ge__ = _operator(_elementwise.greater_equal)
    __lt__ = _operator(_elementwise.less)
    __le__ = _operator(_elementwise.less_equal)
    __matmul__ = _operator(_products.matmul)
    __rmatmul__ = _operator(_products.matmul, "r")
    __neg__ = _elementwise.negative
    __invert__ = _elementwise.invert

    all = _reductions.all
    any = _reductions.any
    argmax = _reductions.argmax
    argmin = _reductions.argmin
    argsort = _reductions.argsort
    cumsum = _reductions.cumsum
    max = _reductions.max
    mean = _reductions.mean
    min = _reductions.min
    prod = _reductions.prod
    std = _reductions.std
    sum = _reductions.sum
    trace = _reductions.trace
    var = _reductions.var
    diagonal = _shapes.diagonal
    ravel = _shapes.ravel
    repeat = _shapes.repeat
    squeeze = _shapes.squeeze
    swapaxes = _shapes.swapaxes
    take = _shapes.take
    dot = _products.dot
    nonzero = _elementwise.nonzero
    round = _elementwise.around
    as_in_ctx = NDArray.as_in_context

    @property
    def dtype(self) -> Any:
        return _types.type_of(self)

    @property
    def T(self) -> Any:
        return _shapes.transpose(self)

    def as_np_ndarray(self) -> ndarray:
        return self

    def as_nd_ndarray(self) -> NDArray:
        """The same array and gradient, in MXNet's older style."""
        return _native.share(self, False)  # type: ignore[no-any-return]

    def item(self, *args: Any) -> Any:
        if not args and self.size != 1:
            raise ArgumentError(f"an array of shape {self.shape} is not a scalar")
        return self.asnumpy().item(*args)

    def tolist(self) -> Any:
        return self.asnumpy().tolist()

    def __index__(self) -> int:
        if self.ndim or _types.is_floating(self.dtype):
            raise ArgumentTypeError("only an integer array of rank 0 can serve as an integer")
        return int(self)

    def __pos__(self) -> Any:
        return self.copy()

    def __str__(self) -> str:
        return repr(self) if _native.trace.get() else str(self.asnumpy())

    def __format__(self, spec: str) -> str:
        return format(self.item() if self.ndim == 0 and spec else str(self), spec)

    def __repr__(self) -> str:
        if _native.trace.get():
            return f"array(no value while tracing, shape={self.shape})"
        host = self.asnumpy()
        parts = [onp.array2string(host, separator=", ", prefix="array(")]
        parts += [f"shape={host.shape}"] * (host.size == 0 and host.ndim > 1)
        parts += [f"dtype={host.dtype}"] * (host.dtype.name not in ("float32", "bool"))
        parts += [f"ctx={self.ctx}"] * (self.ctx.device_type != "cpu")
        return f"array({', '.join(parts)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return NDArray.as_np_ndarray, (self.as_nd_ndarray(),)

    def astype(
        self,
        dtype: Any,
        order: str = "K",
        casting: str = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Any:
        if casting != "unsafe" and not onp.can_cast(self.dtype, dtype, casting):  # type: ignore[arg-type]
            raise ArgumentTypeError(f"cannot cast {self.dtype} to {dtype} by the rule {casting!r}")
        return NDArray.astype(self, dtype, copy)

    def reshape(self, *shape: Any, order: str = "C") -> Any:
        return _shapes.reshape(self, shape[0] if len(shape) == 1 else shape, order)

    def flatten(self, order: str = "C") -> Any:
        return _shapes.ravel(self, order).copy()

    def transpose(self, *axes: Any) -> Any:
        return _shapes.transpose(self, axes[0] if len(axes) == 1 else axes)

    def clip(self, min: Any = None, max: Any = None, out: Any = None) -> Any:
        return _elementwise.clip(self, min, max, out)

    def sort(self, axis: int = -1, kind: str | None = None, order: object = None) -> None:
        """In place, as in NumPy. `np.sort` returns a sorted copy."""
        _types.deliver(_reductions.sort(self, operator.index(axis), kind, order), self)

    def fill(self, value: float) -> None:
        self[...] = value


_native.register_class(ndarray)
