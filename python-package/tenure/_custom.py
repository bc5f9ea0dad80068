"""What the native code calls to run a custom operator, and the registered ones by their names."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from tenure import _native
from tenure._scope import _apart
from tenure._variables import Setting
from tenure.base import NotSupportedError

if TYPE_CHECKING:
    from tenure.ndarray.ndarray import NDArray

# A shape, in which -1 is unknown, or None; and the number of a type, or -1.
Spec: TypeAlias = tuple[tuple[int, ...] | None, int]


class Definition(Protocol):
    """The Python side of a TnCustomOperator."""

    name: str
    input_names: Sequence[str]
    output_names: Sequence[str]
    auxiliary_count: int
    state_only: bool

    def infer(self, inputs: list[Spec]) -> list[Spec]:
        """What is known of the inputs and then of the outputs."""

    def forward(
        self, training: bool, state: Any, inputs: list[NDArray]
    ) -> tuple[Sequence[NDArray], Any]:
        """The outputs, and the state for `backward`."""

    def backward(
        self,
        training: bool,
        state: Any,
        out_grads: list[NDArray],
        inputs: list[NDArray],
        outputs: list[NDArray],
        wanted: list[bool],
    ) -> Sequence[NDArray | None]:
        """A gradient for each input."""


Factory: TypeAlias = Callable[[Mapping[str, str]], Definition]
_factories: dict[str, Factory] = {}


def register_factory(op_type: str, factory: Factory) -> None:
    """`factory` makes a definition from the attributes of a call or of a graph's node."""
    _native.register_custom(op_type, factory)
    _factories[op_type] = factory


def define(op_type: str, attributes: Mapping[str, str]) -> Definition:
    if op_type not in _factories:
        raise NotSupportedError(f"no custom operator is registered as {op_type!r}")
    return _factories[op_type](attributes)


@contextmanager
def user_code(training: bool) -> Iterator[None]:
    """Inside, nothing is recorded or traced, and arrays live while Python refers to them."""
    with _apart(), Setting(_native.modes, _native.TRAINING if training else 0):
        yield
