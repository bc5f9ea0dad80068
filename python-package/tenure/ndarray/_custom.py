"""Running a registered custom operator."""

from __future__ import annotations

from typing import Any

from tenure import _native
from tenure._custom import define
from tenure.base import ArgumentError
from tenure.ndarray.ndarray import NDArray


def Custom(
    *data: NDArray, op_type: str, out: Any = None, name: str | None = None, **kwargs: Any
) -> Any:
    """Runs the operator that `operator.register` knows as `op_type`.

    Arrays among `kwargs` are inputs, by name. The rest go to its CustomOpProp, as strings.
    """
    named = {key: value for key, value in kwargs.items() if isinstance(value, _native.Handle)}
    attributes = {key: str(value) for key, value in kwargs.items() if key not in named}
    definition = define(op_type, attributes)
    positional = list(data)
    inputs = [
        named.pop(input_name) if input_name in named else positional.pop(0)
        for input_name in definition.input_names
        if input_name in named or positional
    ]
    if named:
        raise ArgumentError(f"{op_type} has no input named {next(iter(named))!r}")
    attributes["op_type"] = op_type
    results = _native.invoke_custom(definition, (*inputs, *positional), attributes)
    if out is None:
        return results[0] if len(results) == 1 else results
    for result, target in zip(results, [out] if isinstance(out, NDArray) else out, strict=True):
        result.copyto(target)
    return out
