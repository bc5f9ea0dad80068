"""Recording computations, and differentiating them."""

from __future__ import annotations

from collections.abc import Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from tenure import _native
from tenure._function import Function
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

_REQUESTS = {"null": 0, "write": 1, "add": 2}


def _modes() -> int:
    """The present modes. Code that asks for them may act on them, so a trace takes note."""
    if (trace := _native.trace.get()) is not None:
        trace.depends_on_modes = True
    return _native.modes.get()


def _set_mode(flag: int, on: bool) -> bool:
    modes = _modes()
    _native.modes.set(modes | flag if on else modes & ~flag)
    return bool(modes & flag)


def set_recording(is_recording: bool) -> bool:
    """Turns recording on or off for this thread or task, and returns the old state."""
    return _set_mode(RECORDING, is_recording)


def set_training(train_mode: bool) -> bool:
    """Turns training mode on or off for this thread or task, and returns the old state."""
    return _set_mode(TRAINING, train_mode)


def is_recording() -> bool:
    return bool(_modes() & RECORDING)


def is_training() -> bool:
    return bool(_modes() & TRAINING)


# The blocks that are open, outermost first, each with the modes that it found.
_open_blocks: ContextVar[tuple[tuple[_Modes, int], ...]] = ContextVar("tenure.blocks", default=())


class _Modes:
    """Sets the flags in `mask` to those in `flags` for the length of a `with` block."""

    __slots__ = ("_flags", "_mask")

    def __init__(self, mask: int, flags: int) -> None:
        self._mask, self._flags = mask, flags

    def __enter__(self) -> None:
        modes = _modes()
        _open_blocks.set((*_open_blocks.get(), (self, modes)))
        _native.modes.set(modes & ~self._mask | self._flags)

    def __exit__(self, *exception: object) -> None:
        blocks, mask = _open_blocks.get(), self._mask
        if blocks and blocks[-1][0] is self:
            _open_blocks.set(blocks[:-1])
            _native.modes.set(_native.modes.get() & ~mask | blocks[-1][1] & mask)
            return
        position = len(blocks) - 1
        while position >= 0 and blocks[position][0] is not self:
            position -= 1
        if position < 0:  # A generator was closed on another thread, or in another task.
            return
        found, remaining = blocks[position][1], blocks[:position]
        # A generator's block may end before one that began later. That one then restores its flags.
        for block, modes in blocks[position + 1 :]:
            remaining += ((block, modes & ~mask | found & mask),)
            mask &= ~block._mask
        _open_blocks.set(remaining)
        _native.modes.set(_native.modes.get() & ~mask | found & mask)


def record(train_mode: bool = True) -> _Modes:
    """A block whose operations can be differentiated."""
    return _Modes(RECORDING | TRAINING, RECORDING | (TRAINING if train_mode else 0))


def pause(train_mode: bool = False) -> _Modes:
    """A block whose operations are not recorded."""
    return _Modes(RECORDING | TRAINING, TRAINING if train_mode else 0)


def train_mode() -> _Modes:
    """A block in which layers such as Dropout behave as in training. Recording is unchanged."""
    return _Modes(TRAINING, TRAINING)


def predict_mode() -> _Modes:
    """A block in which layers behave as in prediction. Recording is unchanged."""
    return _Modes(TRAINING, 0)


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def _one_each(values: Any, count: int, what: str) -> tuple[Any, ...]:
    items = (values,) * count if values is None or isinstance(values, str) else _as_tuple(values)
    if len(items) != count:
        raise ArgumentError(f"expected {count} {what}, one for each array, not {len(items)}")
    return items


def _request_code(grad_req: str) -> int:
    if grad_req not in _REQUESTS:
        raise ArgumentError(f"grad_req must be 'write', 'add' or 'null', not {grad_req!r}")
    return _REQUESTS[grad_req]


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
        _native.attach_gradient(array, _request_code(request), buffer)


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
