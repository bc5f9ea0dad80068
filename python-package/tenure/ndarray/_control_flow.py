"""Loops and branches that run in Python, and that a trace makes into nodes of its graph."""

from __future__ import annotations

from typing import Any

from tenure import _control_nodes, _native
from tenure import name as names
from tenure._control_nodes import Function, as_arguments, iteration_limit, split, split_step
from tenure._nesting import leaves, put_back
from tenure.base import ArgumentError
from tenure.ndarray import _internal, op


def _stacked(steps: list[Any], length: int) -> Any:
    """Each output of the steps as one array of `length` rows, with zeros after the last step's."""
    if not steps:
        return []
    if len({len(leaves(each)) for each in steps}) > 1:
        raise ArgumentError("each step of a loop must return the same number of outputs")
    arrays = [op.stack(*rows) for rows in zip(*map(leaves, steps), strict=True)]
    for index, array in enumerate(arrays if len(steps) < length else []):
        shape = (length - len(steps), *array.shape[1:])
        arrays[index] = op.concat(array, _internal._full(shape, array.ctx, array.dtype, 0), dim=0)
    return put_back(split("", steps[0])[0], arrays)


def _holds(condition: Any) -> bool:
    if isinstance(condition, _native.Handle) and condition.size != 1:  # type: ignore[attr-defined]
        raise ArgumentError(f"a condition must have one element, not {condition.size}")  # type: ignore[attr-defined]
    return bool(condition)


def foreach(body: Function, data: Any, init_states: Any) -> tuple[Any, Any]:
    """Calls `body(rows, states)` for each row of `data`, and returns the outputs and last states.

    The body returns its outputs, which are stacked, and the next states. Data, states and outputs
    may each be an array or a nested list of them.
    """
    if _native.trace.get() is not None:
        return _control_nodes.foreach(
            body, data, init_states, names._current().get(None, "foreach")
        )
    layout, arrays = split("data", data)
    state_count = len(split("init_states", init_states)[1])
    if len(lengths := {len(each) for each in arrays}) != 1:
        raise ArgumentError(f"foreach needs data with one number of rows, not {sorted(lengths)}")
    steps, states = [], [] if init_states is None else init_states
    for rows in zip(*arrays, strict=True):
        outputs, states = split_step(body(put_back(layout, rows), states), state_count)
        steps.append(outputs)
    return _stacked(steps, len(steps)), states


def while_loop(
    cond: Function, func: Function, loop_vars: Any, max_iterations: int | None = None
) -> tuple[Any, Any]:
    """Calls `func(*loop_vars)` while `cond(*loop_vars)` is true, as `foreach` calls its body.

    Each output has `max_iterations` rows, which are zeros for the steps that were not taken.
    """
    if _native.trace.get() is not None:
        name = names._current().get(None, "while_loop")
        return _control_nodes.while_loop(cond, func, loop_vars, max_iterations, name)
    limit, state_count = iteration_limit(max_iterations, loop_vars), len(leaves(loop_vars))
    steps: list[Any] = []
    while len(steps) < limit and _holds(cond(*as_arguments(loop_vars))):
        outputs, loop_vars = split_step(func(*as_arguments(loop_vars)), state_count)
        steps.append(outputs)
    return _stacked(steps, limit), loop_vars


def cond(pred: Any, then_func: Function, else_func: Function) -> Any:
    """`then_func()` if the one element of `pred` is not 0, and otherwise `else_func()`."""
    if _native.trace.get() is not None:
        return _control_nodes.cond(pred, then_func, else_func, names._current().get(None, "cond"))
    return then_func() if _holds(pred) else else_func()
