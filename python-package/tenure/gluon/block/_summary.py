"""The table that Block.summary prints."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any, Protocol

from tenure import _native
from tenure._nesting import leaves
from tenure.base import MismatchError
from tenure.gluon._hooks import HookHandle
from tenure.gluon.parameter import ParameterDict
from tenure.ndarray import NDArray

_WIDTH = 80


class Layer(Protocol):
    """What a summary asks of a block."""

    @property
    def params(self) -> ParameterDict: ...

    def __call__(self, *args: Any) -> Any: ...

    def register_forward_hook(self, hook: Callable[..., Any]) -> HookHandle: ...

    def _walk(self) -> Iterator[tuple[str, Layer]]: ...


def _shapes(value: Any) -> str:
    return ", ".join(str(leaf.shape) for leaf in leaves(value) if isinstance(leaf, NDArray))


def summarize(network: Layer, inputs: tuple[Any, ...]) -> str:
    rows: list[tuple[object, ...]] = [("Input", _shapes(inputs), 0)]
    used = []

    def note(block: Layer, _: object, outputs: Any) -> None:
        if _native.trace.get() is None:  # And not while deferred shapes are inferred.
            used.extend(block.params.values())
            count = sum(param._stored().size for param in block.params.values())
            rows.append((f"{type(block).__name__}-{len(rows)}", _shapes(outputs), count))

    with ExitStack() as hooks:
        for block in dict.fromkeys(block for _, block in network._walk()):
            if getattr(block, "_active", False):
                raise MismatchError("summary needs a block that is not hybridized")
            if not type(block).__name__.endswith("Sequential"):
                hooks.enter_context(block.register_forward_hook(note))
        network(*inputs)

    total, unique = (sum(param._stored().size for param in each) for each in (used, set(used)))
    trained = sum(param._stored().size for param in used if param.grad_req != "null")
    title, *table = (
        "{:>20}  {:>42} {:>15}".format(*row)
        for row in [("Layer (type)", "Output Shape", "Param #"), *rows]
    )
    totals = [
        "Parameters in forward computation graph, duplicate included",
        f"   Total params: {total}",
        f"   Trainable params: {trained}",
        f"   Non-trainable params: {total - trained}",
        f"Shared params in forward computation graph: {total - unique}",
        f"Unique parameters in model: {unique}",
    ]
    return "\n".join(
        ["-" * _WIDTH, title, "=" * _WIDTH, *table, "=" * _WIDTH, *totals, "-" * _WIDTH]
    )
