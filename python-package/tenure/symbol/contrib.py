"""The operators that MXNet kept apart as experimental."""

import typing as _typing

from tenure import _control_nodes
from tenure import name as _names
from tenure.base import _lacking
from tenure.symbol import _contrib
from tenure.symbol._contrib import *  # noqa: F403

if not _typing.TYPE_CHECKING:  # Type checkers follow the imports, but cannot read this list.
    __all__ = ["cond", "foreach", "while_loop", *_contrib.__all__]

_Any = _typing.Any
_Function = _control_nodes.Function


def foreach(
    body: _Function, data: _Any, init_states: _Any, name: str = "foreach"
) -> tuple[_Any, _Any]:
    """As `nd.contrib.foreach`. It calls `body` once, to make its graph."""
    return _control_nodes.foreach(body, data, init_states, _names._current().get(None, name))


def while_loop(
    cond: _Function,
    func: _Function,
    loop_vars: _Any,
    max_iterations: int | None = None,
    name: str = "while_loop",
) -> tuple[_Any, _Any]:
    """As `nd.contrib.while_loop`. It calls each function once, to make its graph."""
    own_name = _names._current().get(None, name)
    return _control_nodes.while_loop(cond, func, loop_vars, max_iterations, own_name)


def cond(pred: _Any, then_func: _Function, else_func: _Function, name: str = "cond") -> _Any:
    """As `nd.contrib.cond`. It calls both functions, to make their graphs."""
    return _control_nodes.cond(pred, then_func, else_func, _names._current().get(None, name))


__getattr__ = _lacking(__name__, {"quantization": ".*quantize.*", "such operator": "[A-Za-z].*"})
