"""The modes of recording and training, and requests for gradients, below arrays and `autograd`."""

from __future__ import annotations

from contextvars import ContextVar

from tenure import _native
from tenure.base import ArgumentError

_REQUESTS = {"null": 0, "write": 1, "add": 2}


def request_code(grad_req: str) -> int:
    if grad_req not in _REQUESTS:
        raise ArgumentError(f"grad_req must be 'write', 'add' or 'null', not {grad_req!r}")
    return _REQUESTS[grad_req]


def current_modes() -> int:
    """The present modes. Code that asks for them may act on them, so a trace takes note."""
    if (trace := _native.trace.get()) is not None:
        trace.depends_on_modes = True
    return _native.modes.get()


# The blocks that are open, outermost first, each with the modes that it found.
_open_blocks: ContextVar[tuple[tuple[ModeBlock, int], ...]] = ContextVar(
    "tenure.blocks", default=()
)


class ModeBlock:
    """Sets the flags in `mask` to those in `flags` for the length of a `with` block."""

    __slots__ = ("_flags", "_mask")

    def __init__(self, mask: int, flags: int) -> None:
        self._mask, self._flags = mask, flags

    def __enter__(self) -> None:
        modes = current_modes()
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
