"""Operators written in Python, for `nd.Custom` and `sym.Custom`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from tenure import _dtypes
from tenure._custom import Spec, register_factory, user_code
from tenure.base import ArgumentError
from tenure.context import Context, current_context
from tenure.ndarray import NDArray, _internal, op

__all__ = ["CustomOp", "CustomOpProp", "get_all_registered_operators", "register"]


class CustomOp:
    """The computation. Its methods run on the caller's thread, and write results with `assign`.

    What `forward` stores on `self` is there for `backward`. An executor uses one instance for all
    its passes; every other call gets a new one.
    """

    def forward(
        self,
        is_train: bool,
        req: Sequence[str],
        in_data: Sequence[NDArray],
        out_data: Sequence[NDArray],
        aux: Sequence[NDArray],
    ) -> None:
        """Fills `out_data`, which starts as zeros."""

    def backward(
        self,
        req: Sequence[str],
        out_grad: Sequence[NDArray],
        in_data: Sequence[NDArray],
        out_data: Sequence[NDArray],
        in_grad: Sequence[NDArray],
        aux: Sequence[NDArray],
    ) -> None:
        """Fills `in_grad`, which starts as zeros."""

    def assign(self, dst: NDArray, req: str, src: Any) -> None:
        """Writes `src` into `dst`, adds it, or does nothing, as `req` says."""
        if req in ("write", "inplace"):
            dst[:] = src
        elif req == "add":
            dst[:] = dst + src
        elif req != "null":
            raise ArgumentError(f"req must be 'null', 'write', 'inplace' or 'add', not {req!r}")


class CustomOpProp:
    """Describes an operator. Its constructor gets the call's keyword arguments, as strings.

    `need_top_grad=False` marks a loss head, whose backward ignores `out_grad`.
    """

    def __init__(self, need_top_grad: bool = True) -> None:
        self.need_top_grad_ = need_top_grad

    def list_arguments(self) -> Sequence[str]:
        return ["data"]

    def list_outputs(self) -> Sequence[str]:
        return ["output"]

    def list_auxiliary_states(self) -> Sequence[str]:
        return []

    def infer_shape(self, in_shape: list[list[int]]) -> Sequence[Sequence[Sequence[int]]]:
        """The shapes of the arguments, the outputs and the auxiliary states.

        The first argument's shape is known; another that is not is an empty list.
        """
        return in_shape, [in_shape[0]] * len(self.list_outputs()), []

    def infer_type(self, in_type: list[Any]) -> Sequence[Sequence[Any]]:
        """The same for the types. One that is not known is None."""
        first = in_type[:1] or [None]
        return in_type, first * len(self.list_outputs()), first * len(self.list_auxiliary_states())

    def declare_backward_dependency(
        self, out_grad: list[int], in_data: list[int], out_data: list[int]
    ) -> list[int]:
        """Not consulted: backward always gets all of them."""
        return (out_grad if self.need_top_grad_ else []) + in_data + out_data

    def create_operator(
        self, ctx: Context, in_shapes: list[list[int]], in_dtypes: list[Any]
    ) -> CustomOp:
        return CustomOp()


class _Registered:
    """A CustomOpProp as a `_custom.Definition`, whose state is the CustomOp."""

    state_only = False

    def __init__(self, name: str, cls: type[CustomOpProp], attributes: Mapping[str, Any]) -> None:
        self.name = name
        with user_code(False):
            self._prop = prop = cls(**attributes)
            arguments, auxiliary = list(prop.list_arguments()), list(prop.list_auxiliary_states())
            self.output_names: Sequence[str] = list(prop.list_outputs())
        self.input_names: Sequence[str] = arguments + auxiliary
        self._count, self.auxiliary_count = len(arguments), len(auxiliary)

    def _ask(self, method: str, inputs: list[Any]) -> list[Any]:
        """The answer for each input and then each output."""
        arguments, outputs, *rest = getattr(self._prop, method)(inputs[: self._count])
        auxiliary = (rest and rest[0]) or inputs[self._count :]
        counts = len(arguments), len(outputs), len(auxiliary)
        expected = self._count, len(self.output_names), self.auxiliary_count
        if counts != expected:
            raise ArgumentError(
                f"{self.name}: {method} must describe {expected} arguments, outputs and auxiliary "
                f"states, not {counts}"
            )
        return [*arguments, *auxiliary, *outputs]

    def infer(self, inputs: list[Spec]) -> list[Spec]:
        specs = inputs + [(None, -1)] * len(self.output_names)
        shapes, codes = [shape for shape, _ in specs], [code for _, code in specs]
        with user_code(False):
            if not inputs or (shapes[0] is not None and -1 not in shapes[0]):
                given = [[max(size, 0) for size in shape or ()] for shape, _ in inputs]
                answers = self._ask("infer_shape", given)
                shapes = [tuple(int(size) or -1 for size in shape) or None for shape in answers]
                shapes[len(inputs) :] = [shape or (1,) for shape in shapes[len(inputs) :]]
            if not inputs or codes[0] != -1:
                types = self._ask("infer_type", [_dtypes.PUBLIC_TYPES.get(c) for _, c in inputs])
                codes = [-1 if t is None and inputs else _dtypes.code_of(t) for t in types]
        return list(zip(shapes, codes, strict=True))

    def forward(
        self, training: bool, state: CustomOp | None, inputs: list[NDArray]
    ) -> tuple[Sequence[NDArray], CustomOp]:
        count = self._count
        with user_code(training):
            ctx = inputs[0].context if inputs else current_context()
            shapes = self._ask("infer_shape", [list(array.shape) for array in inputs])
            types = self._ask("infer_type", [array.dtype for array in inputs])
            for name, array, shape in zip(self.input_names, inputs, shapes, strict=False):
                if tuple(shape) != array.shape:
                    raise ArgumentError(
                        f"{self.name}: {name} must have shape {tuple(shape)}, not {array.shape}"
                    )
            outputs = [
                _internal._zeros(tuple(shape), ctx, dtype)
                for shape, dtype in zip(shapes[len(inputs) :], types[len(inputs) :], strict=True)
            ]
            if state is None:
                state = self._prop.create_operator(ctx, shapes[:count], types[:count])
            state.forward(
                is_train=training,
                req=["write"] * len(outputs),
                in_data=inputs[:count],
                out_data=list(outputs),
                aux=inputs[count:],
            )
        return outputs, state

    def backward(
        self,
        training: bool,
        state: CustomOp,
        out_grads: list[NDArray],
        inputs: list[NDArray],
        outputs: list[NDArray],
        wanted: list[bool],
    ) -> Sequence[NDArray | None]:
        count = self._count
        with user_code(training):
            gradients = [op.zeros_like(array) for array in inputs[:count]]
            state.backward(
                req=["write" if needed else "null" for needed in wanted[:count]],
                out_grad=out_grads,
                in_data=inputs[:count],
                out_data=outputs,
                in_grad=list(gradients),
                aux=inputs[count:],
            )
        return [*gradients, *[None] * self.auxiliary_count]


_Class = TypeVar("_Class", bound=type[CustomOpProp])


def register(reg_name: str) -> Callable[[_Class], _Class]:
    """A class decorator that makes a CustomOpProp available as `op_type=reg_name`."""

    def add(cls: _Class) -> _Class:
        register_factory(reg_name, functools.partial(_Registered, reg_name, cls))
        return cls

    return add


def get_all_registered_operators() -> list[str]:
    """The names of the built-in operators, with their aliases."""
    return [*op.__all__, *_internal.__all__, "Custom"]
