"""Blocks that are made of other blocks, or of a function."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from typing import Any

from tenure import ndarray as nd
from tenure.base import ArgumentError
from tenure.gluon.block import Block, HybridBlock


class _Chain(Block):
    def add(self, *blocks: Block) -> None:
        for block in blocks:
            self.register_child(block)

    def __len__(self) -> int:
        return len(self._children)

    def __iter__(self) -> Iterator[Block]:
        return iter(self._children.values())

    def __getitem__(self, key: int | slice) -> Any:
        """One block, or for a slice a chain of the same blocks."""
        chosen = list(self._children.values())[key]
        if not isinstance(chosen, list):
            return chosen
        chain = (HybridSequential if isinstance(self, HybridBlock) else Sequential)(prefix="")
        chain._scope = copy.copy(self._scope)
        chain.add(*chosen)
        return chain

    def _run(self, x: Any, *others: Any) -> Any:
        """A block's several results become the arguments of the next."""
        for block in self._children.values():
            x = block(x, *others)
            x, *others = x if isinstance(x, tuple | list) else (x,)  # type: ignore[assignment]
        return (x, *others) if others else x


class Sequential(_Chain):
    """Runs its blocks one after another."""

    def forward(self, x: Any, *args: Any) -> Any:
        return self._run(x, *args)


class HybridSequential(_Chain, HybridBlock):
    """Runs its blocks one after another, and can be hybridized."""

    def hybrid_forward(self, F: Any, x: Any, *args: Any) -> Any:
        return self._run(x, *args)


class _Function(Block):
    def __init__(self, function: str | Callable[..., Any], prefix: str | None = None) -> None:
        super().__init__(prefix)
        if not (callable(function) or (isinstance(function, str) and hasattr(nd, function))):
            raise ArgumentError(f"expected a function or an operator's name, not {function!r}")
        self._function = function

    def __repr__(self) -> str:
        return f"{type(self).__name__}({getattr(self._function, '__name__', self._function)})"


class Lambda(_Function):
    """A function of arrays, or the name of one in `nd`, as a block."""

    def forward(self, *args: Any) -> Any:
        return (getattr(nd, self._function) if isinstance(self._function, str) else self._function)(
            *args
        )


class HybridLambda(_Function, HybridBlock):
    """A function `f(F, x, ...)`, or an operator's name, as a block."""

    def hybrid_forward(self, F: Any, *args: Any) -> Any:
        if isinstance(self._function, str):
            return getattr(F, self._function)(*args)
        return self._function(F, *args)
