"""Helpers for the tests of programs that use Tenure."""

from __future__ import annotations

import functools
import os
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from tenure import _dtypes, context
from tenure import ndarray as nd
from tenure.base import _refuse
from tenure.context import Context
from tenure.executor import Executor
from tenure.gluon.data.vision import MNIST
from tenure.ndarray import NDArray
from tenure.symbol import Symbol

__all__ = [
    "almost_equal",
    "assert_allclose",
    "assert_almost_equal",
    "assert_almost_equal_ignore_nan",
    "assert_exception",
    "check_numeric_gradient",
    "check_symbolic_backward",
    "check_symbolic_forward",
    "default_context",
    "default_dtype",
    "environment",
    "get_mnist",
    "get_tols",
    "list_gpus",
    "np_reduce",
    "rand_ndarray",
    "rand_shape_2d",
    "rand_shape_3d",
    "rand_shape_nd",
    "random_arrays",
    "random_sample",
    "retry",
    "same",
    "same_array",
    "set_default_context",
    "simple_forward",
]

# The relative and the absolute tolerance, by the bytes in a floating type.
_TOLERANCES = {2: (1e-2, 1e-1), 4: (1e-4, 1e-3), 8: (1e-5, 1e-20)}
_Tolerance = float | None


def default_context() -> Context:
    return context.current_context()


def set_default_context(ctx: Context) -> None:
    """Until the end of this thread or task."""
    ctx.__enter__()


def default_dtype() -> type:
    return np.float32


def list_gpus() -> range:
    return range(context.num_gpus())


def get_tols(x: Any, y: Any, rtol: _Tolerance, atol: _Tolerance) -> tuple[float, float]:
    """Those that are given, or else those of the coarser of the two arrays' types."""
    types = [np.asarray(each).dtype for each in (x, y)]
    usual = [_TOLERANCES[each.itemsize] if each.kind == "f" else (0, 0) for each in types]
    relative, absolute = map(max, zip(*usual, strict=True))
    return relative if rtol is None else rtol, absolute if atol is None else atol


def same(a: Any, b: Any) -> bool:
    return np.array_equal(np.asarray(a), np.asarray(b))


def almost_equal(
    a: Any,
    b: Any,
    rtol: _Tolerance = None,
    atol: _Tolerance = None,
    equal_nan: bool = False,
    use_broadcast: bool = True,
) -> bool:
    a, b = np.asarray(a), np.asarray(b)
    return (use_broadcast or a.shape == b.shape) and np.allclose(
        a, b, *get_tols(a, b, rtol, atol), equal_nan
    )


def assert_almost_equal(
    a: Any,
    b: Any,
    rtol: _Tolerance = None,
    atol: _Tolerance = None,
    names: Sequence[str] = ("a", "b"),
    equal_nan: bool = False,
    use_broadcast: bool = True,
    mismatches: object = None,
) -> None:
    a, b = np.asarray(a), np.asarray(b)
    if not use_broadcast and a.shape != b.shape:
        raise AssertionError(f"{names[0]} has shape {a.shape}, but {names[1]} has {b.shape}")
    rtol, atol = get_tols(a, b, rtol, atol)
    a, b = np.broadcast_arrays(a, b)
    np.testing.assert_allclose(a, b, rtol, atol, equal_nan, f"{names[0]} against {names[1]}")


def assert_allclose(
    a: Any, b: Any, rtol: float = 1e-7, atol: float = 0, equal_nan: bool = True
) -> None:
    assert_almost_equal(a, b, rtol, atol, equal_nan=equal_nan)


def assert_almost_equal_ignore_nan(
    a: Any,
    b: Any,
    rtol: _Tolerance = None,
    atol: _Tolerance = None,
    names: Sequence[str] = ("a", "b"),
) -> None:
    a, b = np.broadcast_arrays(np.asarray(a), np.asarray(b))
    counted = ~(np.isnan(a) | np.isnan(b))
    assert_almost_equal(a[counted], b[counted], rtol, atol, names)


def assert_exception(
    f: Callable[..., Any], exception_type: type[BaseException], *args: Any, **kwargs: Any
) -> None:
    try:
        f(*args, **kwargs)
    except exception_type:
        return
    raise AssertionError(f"{exception_type.__name__} was not raised")


def same_array(array1: NDArray, array2: NDArray) -> bool:
    """Whether a change of one is a change of the other."""
    old, equal_before = array1.copy(), same(array1, array2)
    array1[:] = array1 == 0
    equal_after = same(array1, array2)
    array1[:] = old
    return equal_before and equal_after


def rand_shape_nd(num_dim: int, dim: int = 10, allow_zero_size: bool = False) -> tuple[int, ...]:
    return tuple(int(n) for n in np.random.randint(0 if allow_zero_size else 1, dim + 1, num_dim))


def rand_shape_2d(dim0: int = 10, dim1: int = 10, allow_zero_size: bool = False) -> tuple[int, ...]:
    return rand_shape_nd(1, dim0, allow_zero_size) + rand_shape_nd(1, dim1, allow_zero_size)


def rand_shape_3d(
    dim0: int = 10, dim1: int = 10, dim2: int = 10, allow_zero_size: bool = False
) -> tuple[int, ...]:
    return rand_shape_2d(dim0, dim1, allow_zero_size) + rand_shape_nd(1, dim2, allow_zero_size)


def random_arrays(*shapes: Sequence[int]) -> Any:
    """Normal float32 NumPy arrays: one, or a list."""
    arrays = [np.asarray(np.random.standard_normal(shape), np.float32) for shape in shapes]
    return arrays[0] if len(arrays) == 1 else arrays


def random_sample(population: Sequence[Any], k: int) -> list[Any]:
    return random.sample(population, k)


def rand_ndarray(
    shape: Sequence[int],
    stype: str = "default",
    density: object = None,
    dtype: _dtypes.DTypeLike = None,
    *,
    ctx: Context | None = None,
) -> NDArray:
    _refuse("sparse storage", stype != "default")
    return nd.array(random_arrays(shape), ctx, dtype)


def np_reduce(dat: Any, axis: Any, keepdims: bool, numpy_reduce_func: Callable[..., Any]) -> Any:
    return numpy_reduce_func(
        dat, axis=tuple(axis) if isinstance(axis, list) else axis, keepdims=keepdims
    )


def retry(n: int) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A decorator: the test passes if one of `n` runs does."""

    def decorate(test: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(test)
        def attempt(*args: Any, **kwargs: Any) -> Any:
            for _ in range(n - 1):
                with suppress(AssertionError):
                    return test(*args, **kwargs)
            return test(*args, **kwargs)

        return attempt

    return decorate


@contextmanager
def environment(*args: Any) -> Iterator[None]:
    """Sets a name to a value, or those in a dict, for a `with` block. None removes one."""

    def change(values: Mapping[str, str | None]) -> None:
        for name, value in values.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})

    wanted = args[0] if len(args) == 1 else {args[0]: args[1]}
    old = {name: os.environ.get(name) for name in wanted}
    change(wanted)
    try:
        yield
    finally:
        change(old)


def get_mnist(path: str = "data") -> dict[str, Any]:
    """The digits in the folder's IDX files, as NumPy arrays with pixels up to 1."""
    arrays = {}
    for part in ("train", "test"):
        pictures, arrays[f"{part}_label"] = MNIST(path, part == "train")[:]
        arrays[f"{part}_data"] = nd.image.to_tensor(pictures).asnumpy()
    return arrays


def _by_name(values: Any, names: Sequence[str]) -> dict[str, Any]:
    return (
        dict(values)
        if isinstance(values, Mapping)
        else dict(zip(names, values or (), strict=False))
    )


def _bind(
    sym: Symbol,
    location: Any,
    aux_states: Any,
    ctx: Context | None,
    dtype: Any,
    grad_req: Any = "null",
) -> Executor:
    arguments, states = (
        {name: nd.array(value, ctx, dtype) for name, value in _by_name(values, names).items()}
        for values, names in [
            (location, sym.list_arguments()),
            (aux_states, sym.list_auxiliary_states()),
        ]
    )
    gradients = {name: array.zeros_like() for name, array in arguments.items()}
    return sym.bind(ctx or default_context(), arguments, gradients, grad_req, states)


def simple_forward(
    sym: Symbol, ctx: Context | None = None, is_train: bool = False, **inputs: Any
) -> Any:
    """The outputs for NumPy inputs, as NumPy arrays: one, or a list."""
    outputs = [each.asnumpy() for each in _bind(sym, inputs, None, ctx, None).forward(is_train)]
    return outputs[0] if len(outputs) == 1 else outputs


def check_symbolic_forward(
    sym: Symbol,
    location: Any,
    expected: Any,
    rtol: _Tolerance = None,
    atol: _Tolerance = None,
    aux_states: Any = None,
    ctx: Context | None = None,
    equal_nan: bool = False,
    dtype: Any = np.float32,
) -> list[NDArray]:
    """Compares the outputs with those expected, and returns them. Values are lists or dicts."""
    outputs = _bind(sym, location, aux_states, ctx, dtype).forward()
    named = dict(zip(sym.list_outputs(), outputs, strict=True))
    for name, wanted in _by_name(expected, sym.list_outputs()).items():
        assert_almost_equal(
            named[name], wanted, rtol, atol, (name, "its expected value"), equal_nan
        )
    return outputs


def check_symbolic_backward(
    sym: Symbol,
    location: Any,
    out_grads: Any,
    expected: Any,
    rtol: _Tolerance = None,
    atol: _Tolerance = None,
    aux_states: Any = None,
    grad_req: Any = "write",
    ctx: Context | None = None,
    grad_stypes: object = None,
    equal_nan: bool = False,
    dtype: Any = np.float32,
) -> dict[str, Any]:
    """Compares the arguments' gradients with those expected, and returns them."""
    _refuse("sparse storage", grad_stypes)
    executor = _bind(sym, location, aux_states, ctx, dtype, grad_req)
    executor.forward(True)
    heads = _by_name(out_grads, sym.list_outputs()).values()
    executor.backward([nd.array(each, ctx, dtype) for each in heads] or None)
    found = {name: each.asnumpy() for name, each in executor.grad_dict.items() if each is not None}
    for name, wanted in _by_name(expected, sym.list_arguments()).items():
        if name in found:
            assert_almost_equal(
                found[name],
                wanted,
                rtol,
                atol,
                (f"the gradient of {name}", "its expected value"),
                equal_nan,
            )
    return found


def check_numeric_gradient(
    sym: Symbol,
    location: Any,
    aux_states: Any = None,
    numeric_eps: float | None = None,
    rtol: _Tolerance = None,
    atol: _Tolerance = None,
    grad_nodes: Any = None,
    use_forward_train: bool = True,
    ctx: Context | None = None,
    grad_stype_dict: object = None,
    dtype: Any = np.float32,
) -> None:
    """Compares the gradients of a random sum of the outputs with central differences."""
    _refuse("sparse storage", grad_stype_dict)
    names = sym.list_arguments() if grad_nodes is None else list(grad_nodes)
    executor = _bind(sym, location, aux_states, ctx, dtype, dict.fromkeys(names, "write"))
    weights = [np.random.uniform(0.1, 1.1, each.shape) for each in executor.forward(True)]
    executor.backward([nd.array(each, ctx, dtype) for each in weights])
    step = numeric_eps or (1e-5 if np.dtype(dtype) == np.float64 else 2**-7)

    def total(name: str, values: Any) -> float:
        executor.arg_dict[name][:] = values
        pairs = zip(executor.forward(use_forward_train), weights, strict=True)
        return float(sum((output.asnumpy() * weight).sum() for output, weight in pairs))

    for name in names:
        values = executor.arg_dict[name].asnumpy()
        numeric = np.zeros_like(values)
        for index in np.ndindex(values.shape):
            change = np.zeros_like(values)
            change[index] = step / 2
            numeric[index] = (total(name, values + change) - total(name, values - change)) / step
        executor.arg_dict[name][:] = values
        subjects = f"the differences for {name}", "its gradient"
        assert_almost_equal(numeric, executor.grad_dict[name], rtol or 1e-2, atol or 1e-3, subjects)
