"""The array class."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray as HostArray

from tenure import _arithmetic, _dtypes, _native
from tenure._arithmetic import NUMBERS, Arithmetic, Binary
from tenure._dtypes import DTypeLike
from tenure._modes import ModeBlock, request_code
from tenure._native import RECORDING, TRAINING, Operator
from tenure.base import ArgumentError, ArgumentTypeError, StateError, _Ints, _refuse
from tenure.context import Context, num_gpus
from tenure.ndarray import _copies, _indexing, _internal, op

__all__ = ["NDArray"]

_RESHAPE_VIEW = Operator("Reshape", ("shape", "reverse"), views=True)
_DLPACK_CPU, _DLPACK_CUDA, _DLPACK_OTHER = 1, 2, 12


class NDArray(_native.Handle, Arithmetic):
    """A dense array on a device. Its memory goes when the last reference to it does.

    Operations may finish after they return; reading a value waits for it.
    """

    __slots__ = ("__weakref__",)

    @property
    def shape(self) -> tuple[int, ...]:
        trace = _native.trace.get()
        return _native.shape(self) if trace is None else trace.shape_of(self)

    @property
    def ndim(self) -> int:
        return _native.rank(self)

    @property
    def size(self) -> int:
        """The number of elements."""
        trace = _native.trace.get()
        return _native.size(self) if trace is None else trace.size_of(self)

    @property
    def dtype(self) -> Any:
        """The element type, as a NumPy scalar class."""
        return _dtypes.PUBLIC_TYPES[_native.dtype(self)]

    @property
    def context(self) -> Context:
        device_type, index = _native.device(self)
        return Context(Context.devtype2str[device_type], index)

    @property
    def ctx(self) -> Context:
        return self.context

    @property
    def stype(self) -> str:
        """Always "default": arrays are dense."""
        return "default"

    @property
    def writable(self) -> bool:
        return True

    def tostype(self, stype: str) -> NDArray:
        _refuse("sparse storage", stype != "default")
        return self.copy()

    def as_np_ndarray(self) -> Any:
        """The same array and gradient, in NumPy's style."""
        return _native.share(self, True)

    def as_nd_ndarray(self) -> NDArray:
        return self

    def __len__(self) -> int:
        if not _native.shape(self):
            raise ArgumentTypeError("an array of rank 0 has no length")
        return int(self.shape[0])

    def __repr__(self) -> str:
        values = "(no value while tracing)" if _native.trace.get() else self.asnumpy()
        return f"\n{values}\n<NDArray {'x'.join(map(str, _native.shape(self)))} @{self.context}>"

    # Reading

    def wait_to_read(self) -> None:
        """Waits until the value is ready, and raises an error that computing it met."""
        _native.wait(self)

    def asnumpy(self) -> HostArray[Any]:
        """A copy, as a NumPy array. bfloat16, which NumPy lacks, comes as float32."""
        if _native.dtype(self) == _dtypes.BFLOAT16_CODE:
            return _native.to_host(self.astype("float32")).reshape(self.shape)
        return _native.to_host(self)

    def _refuse_recorded(self, reader: str, advice: str = "") -> None:
        """Raises if `reader`, which takes the values on the host, would lose a gradient."""
        if not (_native.modes.get() & RECORDING and _indexing.is_floating(self)):
            return
        try:
            _internal._unrecorded(self)
        except StateError:
            raise StateError(
                f"{reader} would lose the gradient of an array that is being recorded; "
                f"{advice}detach the array if it needs none"
            ) from None

    def asscalar(self) -> Any:
        """The value of an array of one element."""
        if _native.size(self) != 1:
            raise ArgumentError(f"an array of shape {self.shape} is not a scalar")
        return self.asnumpy().ravel()[0]

    def __bool__(self) -> bool:
        if self.size > 1:
            raise ArgumentError(f"the truth value of an array of shape {self.shape} is ambiguous")
        return self.size == 1 and bool(self.asscalar())

    def __float__(self) -> float:
        return float(self.asscalar())

    def __int__(self) -> int:
        return int(self.asscalar())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> HostArray[Any]:
        if copy is False:
            raise ArgumentError("use numpy.from_dlpack to share an array's memory")
        return np.asarray(self.asnumpy(), dtype)

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """It waits for the array, so the consumer may use any stream."""
        own = self.__dlpack_device__()
        if dl_device not in (None, own) or (own[0] == _DLPACK_CPU and stream not in (None, -1)):
            raise BufferError(f"the array is on {self.context}, and can be shared only there")
        versioned = max_version is not None and max_version[0] >= 1
        return _native.to_dlpack(self.copy() if copy else self, versioned)

    def __dlpack_device__(self) -> tuple[int, int]:
        if self.context.device_type == "cpu":
            return _DLPACK_CPU, 0
        return _DLPACK_CUDA if num_gpus() else _DLPACK_OTHER, self.context.device_id

    def to_dlpack_for_read(self) -> object:
        """Waits for the array, and returns a DLPack capsule that shares its memory."""
        return _native.to_dlpack(self, False)

    def to_dlpack_for_write(self) -> object:
        """The same as `to_dlpack_for_read`."""
        return self.to_dlpack_for_read()

    # Copies

    def copy(self) -> NDArray:
        return _internal._copy(self)

    def copyto(self, other: NDArray | Context) -> NDArray:
        """Copies to a device, or into an array of the same shape, converting to its type."""
        if isinstance(other, Context):
            return _internal._copyto(self, other)
        if not isinstance(other, NDArray):
            raise ArgumentTypeError(f"cannot copy to {type(other).__name__}")
        return op.Cast(self, other.dtype, out=other)

    def as_in_context(self, context: Context) -> NDArray:
        """This array if it is on that device already, and otherwise a copy there."""
        return self if self.context == context else self.copyto(context)

    def astype(self, dtype: DTypeLike, copy: bool = True) -> NDArray:
        if not copy and _dtypes.code_of(dtype) == _native.dtype(self):
            return self
        return op.Cast(self, _dtypes.PUBLIC_TYPES[_dtypes.code_of(dtype)])

    def __copy__(self) -> NDArray:
        """A recorded result keeps its gradient. An array with one attached gives a plain array."""
        if _native.trace.get() is not None or self.grad is None:
            return self.copy()
        with ModeBlock(RECORDING | TRAINING, 0):
            return self.copy()

    def __deepcopy__(self, memo: object) -> NDArray:
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        contents, code = _native.to_host(self).tobytes(), _native.dtype(self)
        return _from_pickle, (contents, code, self.shape, *_native.device(self))

    # Shapes

    def reshape(self, *sizes: _Ints, shape: _Ints | None = None, reverse: bool = False) -> NDArray:
        """A view in another shape, which may use the codes of `nd.reshape`, such as -1."""
        if shape is not None and sizes:
            raise ArgumentTypeError("give the shape either by position or by name")
        target: object = sizes[0] if len(sizes) == 1 else sizes or shape
        return _RESHAPE_VIEW((self,), (target, reverse))

    def flatten(self, inplace: bool = False) -> NDArray:
        """Merges all axes after the first. The result is a copy, or with `inplace` a view."""
        return _indexing.FLATTEN_VIEW((self,)) if inplace else op.flatten(self)

    def expand_dims(self, axis: int, inplace: bool = False) -> NDArray:
        """Inserts an axis of size 1. The result is a copy, or with `inplace` a view."""
        return _indexing.EXPAND_VIEW((self,), (axis,)) if inplace else op.expand_dims(self, axis)

    def squeeze(self, axis: _Ints | None = None, inplace: bool = False) -> NDArray:
        """Removes axes of size 1. The result is a copy, or with `inplace` a view."""
        return _indexing.SQUEEZE_VIEW((self,), (axis,)) if inplace else op.squeeze(self, axis)

    def transpose(self, *order: Any, axes: _Ints = ()) -> NDArray:
        """A copy with its axes in the given order; by default reversed."""
        return op.transpose(self, order[0] if len(order) == 1 else order or axes)

    @property
    def T(self) -> NDArray:
        """A copy with its axes reversed; a vector is returned as it is."""
        return self if self.ndim < 2 else op.transpose(self)

    def __getitem__(self, key: object) -> NDArray:
        """NumPy's indexing. A contiguous part chosen by integers and slices is a view."""
        return _indexing.get(self, key)

    def __setitem__(self, key: object, value: object) -> None:
        if sys.getrefcount(self) <= _copies.REFERENCES_TO_TEMPORARY:
            _copies.refuse_lost_assignment(self, value)
        _indexing.assign(self, key, value)

    def slice_assign(self, rhs: NDArray, begin: _Ints, end: _Ints, step: _Ints) -> NDArray:
        """Overwrites the part that `slice` would choose, and returns this array."""
        return _internal._slice_assign(self, rhs, begin, end, step, out=self)

    def slice_assign_scalar(self, value: float, begin: _Ints, end: _Ints, step: _Ints) -> NDArray:
        return self.slice_assign(
            _internal._full(1, self.context, self.dtype, value), begin, end, step
        )

    def split_v2(
        self, indices_or_sections: _Ints, axis: int = 0, squeeze_axis: bool = False
    ) -> Any:
        """Cuts into so many equal parts, or at the given positions."""
        return _internal._split_v2(
            self, **_arithmetic.cuts(indices_or_sections, axis, squeeze_axis)
        )

    def __iter__(self) -> Iterator[NDArray]:
        return (self[row] for row in range(len(self)))

    # Gradients

    def attach_grad(self, grad_req: str = "write", stype: str | None = None) -> None:
        """Gives the array a gradient of zeros, which backward passes write, or add to."""
        _refuse("sparse storage", stype not in (None, "default"))
        _native.attach_gradient(self, request_code(grad_req), None)

    @property
    def grad(self) -> NDArray | None:
        return _native.gradient(self)

    def detach(self) -> NDArray:
        """The same memory, with no gradient flowing through it."""
        return _native.detach(self)

    def backward(
        self, out_grad: NDArray | None = None, retain_graph: bool = False, train_mode: bool = True
    ) -> None:
        """See `autograd.backward`."""
        _native.backward((self,), (out_grad,), bool(retain_graph))

    # Arithmetic

    def _apply(
        self,
        op: Operator,
        inputs: tuple[object, ...],
        values: tuple[object, ...] = (),
        name: str | None = None,
    ) -> NDArray:
        return op(inputs, values)

    def _combine(self, function: Binary, other: object, out: NDArray | None = None) -> NDArray:
        if isinstance(other, NDArray):
            return function.broadcasting((self, other), (), out)
        if isinstance(other, NUMBERS):
            return function.scalar_right((self,), (other,), out)
        return self._decline(other)

    def __iadd__(self, other: NDArray | float) -> NDArray:
        return self._combine(_arithmetic.ADD, other, self)

    def __isub__(self, other: NDArray | float) -> NDArray:
        return self._combine(_arithmetic.SUBTRACT, other, self)

    def __imul__(self, other: NDArray | float) -> NDArray:
        return self._combine(_arithmetic.MULTIPLY, other, self)

    def __itruediv__(self, other: NDArray | float) -> NDArray:
        return self._combine(_arithmetic.DIVIDE, other, self)

    def __imod__(self, other: NDArray | float) -> NDArray:
        return self._combine(_arithmetic.MODULO, other, self)


def _from_pickle(
    contents: bytes, code: int, shape: tuple[int, ...], device_type: int, index: int
) -> NDArray:
    """Pickles name this function, so it cannot change. They depend on no version of NumPy."""
    return _native.from_host(contents, code, shape, device_type, index)


def _add_shortcuts() -> None:
    """For small arrays, the Python code of these methods would take longer than their work."""
    shortcuts = {"asnumpy": _native.to_host_method(NDArray.asnumpy)}
    for name, function in [
        ("__add__", _arithmetic.ADD),
        ("__sub__", _arithmetic.SUBTRACT),
        ("__mul__", _arithmetic.MULTIPLY),
        ("__truediv__", _arithmetic.DIVIDE),
    ]:
        shortcuts[name] = _native.binary_method(function.broadcasting, getattr(NDArray, name))
    for name, method in shortcuts.items():
        setattr(NDArray, name, method)


_native.register_class(NDArray)
_add_shortcuts()
