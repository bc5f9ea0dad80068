"""Recording computations, and differentiating them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tenure import _native
from tenure._function import Function
from tenure._modes import ModeBlock, current_modes, request_code
from tenure._native import RECORDING, TRAINING
from tenure.base import ArgumentError

if TYPE_CHECKING:
    from tenure.ndarray.ndarray import NDArray

__all__ = [
    "Function",
    "backward",
    "grad",
    "is_recording",
    "is_training",
    "mark_variables",
    "pause",
    "predict_mode",
    "record",
    "set_recording",
    "set_training",
    "train_mode",
]


def _set_mode(flag: int, on: bool) -> bool:
    modes = current_modes()
    _native.modes.set(modes | flag if on else modes & ~flag)
    return bool(modes & flag)


def set_recording(is_recording: bool) -> bool:
    """Turns recording on or off for this thread or task, and returns the old state."""
    return _set_mode(RECORDING, is_recording)


def set_training(train_mode: bool) -> bool:
    """Turns training mode on or off for this thread or task, and returns the old state."""
    return _set_mode(TRAINING, train_mode)


def is_recording() -> bool:
    return bool(current_modes() & RECORDING)


def is_training() -> bool:
    return bool(current_modes() & TRAINING)


def record(train_mode: bool = True) -> ModeBlock:
    """A block whose operations can be differentiated."""
    return ModeBlock(RECORDING | TRAINING, RECORDING | (TRAINING if train_mode else 0))


def pause(train_mode: bool = False) -> ModeBlock:
    """A block whose operations are not recorded."""
    return ModeBlock(RECORDING | TRAINING, TRAINING if train_mode else 0)


def train_mode() -> ModeBlock:
    """A block in which layers such as Dropout behave as in training. Recording is unchanged."""
    return ModeBlock(TRAINING, TRAINING)


def predict_mode() -> ModeBlock:
    """A block in which layers behave as in prediction. Recording is unchanged."""
    return ModeBlock(TRAINING, 0)


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def _one_each(values: Any, count: int, what: str) -> tuple[Any, ...]:
    items = (values,) * count if values is None or isinstance(values, str) else _as_tuple(values)
    if len(items) != count:
        raise ArgumentError(f"expected {count} {what}, one for each array, not {len(items)}")
    return items


def mark_variables(
    variables: NDArray | Sequence[NDArray],
    gradients: NDArray | Sequence[NDArray],
    grad_reqs: str | Sequence[str] = "write",
) -> None:
    """Like `attach_grad`, with arrays of your own for the gradients."""
    arrays = _as_tuple(variables)
    buffers = _one_each(gradients, len(arrays), "gradients")
    requests = _one_each(grad_reqs, len(arrays), "grad_reqs")
    for array, buffer, request in zip(arrays, buffers, requests, strict=True):
        _native.attach_gradient(array, request_code(request), buffer)


def backward(
    heads: NDArray | Sequence[NDArray],
    head_grads: NDArray | Sequence[NDArray | None] | None = None,
    retain_graph: bool = False,
    train_mode: bool = True,
) -> None:
    """Differentiates `heads` into the gradients attached to the arrays that they came from.

    A missing head gradient is ones. The graph is freed unless `retain_graph`. Each operator is
    differentiated in the mode in which it ran, so `train_mode` changes no result.
    """
    arrays = _as_tuple(heads)
    _native.backward(arrays, _one_each(head_grads, len(arrays), "head_grads"), bool(retain_graph))


def grad(
    heads: NDArray | Sequence[NDArray],
    variables: NDArray | Sequence[NDArray],
    head_grads: NDArray | Sequence[NDArray | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    train_mode: bool = True,
) -> list[NDArray]:
    """Returns the gradients of `heads` with respect to `variables`, and leaves `.grad` alone.

    With `create_graph` the results can be differentiated again, and the graph is retained unless
    `retain_graph` says otherwise.
    """
    arrays = _as_tuple(heads)
    seeds = _one_each(head_grads, len(arrays), "head_grads")
    retain = bool(create_graph if retain_graph is None else retain_graph)
    with record(train_mode) if create_graph else pause(train_mode):
        return _native.compute_gradients(arrays, seeds, retain, _as_tuple(variables))
