"""Making arrays, and moving them between libraries and files."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import NDArray as HostArray

from tenure import _native
from tenure._dtypes import DTypeLike
from tenure._host_values import require_plain_numbers
from tenure.base import ArgumentTypeError, _Ints, _Path, _refuse
from tenure.context import Context, current_context
from tenure.ndarray import _internal
from tenure.ndarray._conversion import copy_from_host, from_values
from tenure.ndarray.ndarray import NDArray
from tenure.util import _saving_in_style

__all__ = [
    "arange",
    "array",
    "empty",
    "eye",
    "from_dlpack",
    "from_numpy",
    "full",
    "linspace",
    "load",
    "load_frombuffer",
    "ones",
    "save",
    "to_dlpack_for_read",
    "to_dlpack_for_write",
    "zeros",
]


def array(source_array: Any, ctx: Context | None = None, dtype: DTypeLike = None) -> NDArray:
    """A copy of an array, a nested list or a number.

    As in MXNet, the type is float32 unless `dtype` says otherwise or the source is an NDArray.
    Without `dtype`, an array of integers that float32 would round is an error.
    """
    if isinstance(source_array, NDArray):
        plain: NDArray = source_array.as_nd_ndarray()
        converted = plain if dtype is None else plain.astype(dtype, copy=False)
        return converted.copyto(ctx or current_context())
    return from_values(source_array, ctx, dtype)


def zeros(
    shape: _Ints,
    ctx: Context | None = None,
    dtype: DTypeLike = None,
    stype: str | None = None,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    _refuse("sparse storage", stype not in (None, "default"))
    return full(shape, 0, ctx, dtype, out)


def empty(
    shape: _Ints, ctx: Context | None = None, dtype: DTypeLike = None, stype: str | None = None
) -> NDArray:
    """A new array. It holds zeros, so that no earlier contents of its memory can show."""
    return zeros(shape, ctx, dtype, stype)


def ones(
    shape: _Ints,
    ctx: Context | None = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    return full(shape, 1, ctx, dtype, out)


def full(
    shape: _Ints,
    val: float,
    ctx: Context | None = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
) -> NDArray:
    """An array filled with `val`."""
    dtype = out.dtype if dtype is None and out is not None else dtype
    return _internal._full(shape, ctx, dtype, val, out=out)


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1,
    repeat: int = 1,
    infer_range: bool | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike = None,
) -> NDArray:
    """Evenly spaced values in [start, stop), or in [0, start), each `repeat` times."""
    return _internal._arange(start, stop, step, repeat, bool(infer_range), ctx, dtype)


def linspace(
    start: float,
    stop: float,
    num: int,
    endpoint: bool = True,
    ctx: Context | None = None,
    dtype: DTypeLike = None,
) -> NDArray:
    """`num` evenly spaced values from start to stop."""
    return _internal._linspace(start, stop, num, endpoint, ctx, dtype)


def eye(
    N: int, M: int = 0, k: int = 0, ctx: Context | None = None, dtype: DTypeLike = None
) -> NDArray:
    """An N by M matrix (square if M is 0) with ones on diagonal k."""
    return _internal._eye(N, M, k, ctx, dtype)


def from_dlpack(dlpack: Any) -> NDArray:
    """Shares the memory of a contiguous NumPy array, PyTorch tensor or DLPack capsule."""
    if hasattr(dlpack, "__dlpack__"):
        # A GPU's producer is to order its work before stream 1, the legacy default stream, which
        # ours waits for. That is the standard's default, but not every producer's.
        is_cuda = hasattr(dlpack, "__dlpack_device__") and dlpack.__dlpack_device__()[0] == 2
        ordering = {"stream": 1} if is_cuda else {}
        try:
            dlpack = dlpack.__dlpack__(max_version=(1, 0), **ordering)
        except TypeError:  # A producer from before DLPack 1.
            dlpack = dlpack.__dlpack__(**ordering)
    return _native.from_dlpack(dlpack)


def from_numpy(ndarray: HostArray[Any], zero_copy: bool = True) -> NDArray:
    """An array of the same type that shares the NumPy array's memory, or else copies it."""
    require_plain_numbers(ndarray)
    return from_dlpack(ndarray) if zero_copy else copy_from_host(ndarray, None)


def to_dlpack_for_read(data: NDArray) -> object:
    return data.to_dlpack_for_read()


def to_dlpack_for_write(data: NDArray) -> object:
    return data.to_dlpack_for_write()


def save(fname: _Path, data: NDArray | Sequence[NDArray] | Mapping[str, NDArray]) -> None:
    """Saves an array, a list of them or a dict of them. A failure leaves an old file whole.

    A name that ends in .safetensors, .npy or .npz chooses that format; any other, MXNet's.
    """
    if isinstance(data, Mapping):
        if not all(isinstance(name, str) for name in data):
            raise ArgumentTypeError("the names of saved arrays must be strings")
        arrays: Any = data.values()
    else:
        arrays = data if isinstance(data, list | tuple) else [data]
    with _saving_in_style():
        names = tuple(data) if isinstance(data, Mapping) else ()
        _native.save(os.fsencode(fname), tuple(arrays), names)


def load(fname: _Path) -> Any:
    """Loads a dict of arrays, or a list if they were saved without names."""
    return _collected(*_native.load(os.fsencode(fname)))


def load_frombuffer(buf: bytes) -> Any:
    """`load`, from a file's contents."""
    return _collected(*_native.load_from_bytes(buf))


def _collected(arrays: list[NDArray], names: list[str] | None) -> Any:
    return arrays if names is None else dict(zip(names, arrays, strict=True))
