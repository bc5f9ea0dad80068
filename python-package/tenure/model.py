"""Checkpoints: PREFIX-symbol.json and PREFIX-0000.params."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, TypeAlias

from tenure import _dtypes, _native
from tenure import ndarray as nd
from tenure.base import MismatchError, _Path
from tenure.ndarray import NDArray
from tenure.symbol import Symbol
from tenure.util import _saving_in_style

__all__ = ["BatchEndParam", "load_checkpoint", "load_params", "save_checkpoint"]

_Prefix: TypeAlias = str | os.PathLike[str]
_Params: TypeAlias = dict[str, NDArray]


class BatchEndParam(NamedTuple):
    """What a callback gets after a batch."""

    epoch: int
    nbatch: int
    eval_metric: Any
    locals: dict[str, Any]


def _mark_constants(symbol: Symbol, constants: Mapping[str, NDArray]) -> None:
    """Notes that training must leave those arguments alone, and what no operator may imply."""
    if wanted := constants.keys() & symbol.list_arguments():
        for node in symbol.get_internals():
            if node.name in wanted and node.get_children() is None:
                array = constants[node.name]
                shape, dtype = str(array.shape), str(_dtypes.code_of(array.dtype))
                node._set_attr(__constant__="True", __shape__=shape, __dtype__=dtype)


def _constants_of(symbol: Symbol) -> set[str]:
    annotations = symbol.attr_dict()
    return {name for name in annotations if annotations[name].get("__constant__") == "True"}


def _symbol_path(prefix: _Prefix) -> str:
    return f"{os.fspath(prefix)}-symbol.json"


def _params_path(prefix: _Prefix, epoch: int, ending: str = "params") -> str:
    return f"{os.fspath(prefix)}-{epoch:04d}.{ending}"


def _tagged(arguments: Mapping[str, NDArray], states: Mapping[str, NDArray]) -> _Params:
    named = {f"arg:{name}": array for name, array in arguments.items()}
    return named | {f"aux:{name}": array for name, array in states.items()}


def _untagged(
    saved: Mapping[str, NDArray], auxiliary: Collection[str], path: _Path
) -> tuple[_Params, _Params]:
    """A name with neither `arg:` nor `aux:` is an argument, unless it is in `auxiliary`."""
    arguments: _Params = {}
    states: _Params = {}
    for key, array in saved.items():
        name = key[4:] if key.startswith(("arg:", "aux:")) else key
        if name in arguments or name in states:
            raise MismatchError(f"{os.fsdecode(path)!r} has two parameters named {name!r}")
        (states if key.startswith("aux:") or name in auxiliary else arguments)[name] = array
    return arguments, states


def _save(path: _Path, arguments: Mapping[str, NDArray], states: Mapping[str, NDArray]) -> None:
    nd.save(path, _tagged(arguments, states))


def _load(path: _Path, auxiliary: Collection[str]) -> tuple[_Params, _Params]:
    saved = nd.load(path)
    if saved and isinstance(saved, list):
        raise MismatchError(f"the arrays in {os.fsdecode(path)!r} have no names")
    return _untagged(dict(saved), auxiliary, path)


def _save_together(
    prefix: _Prefix,
    epoch: int,
    symbol: Symbol,
    params: tuple[Mapping[str, NDArray], Mapping[str, NDArray]],
    optimizer_states: _Params | None = None,
) -> None:
    states_path = os.fsencode(_params_path(prefix, epoch, "states"))
    with _saving_in_style():
        _native.save_model(
            os.fsencode(_symbol_path(prefix)),
            symbol,
            os.fsencode(_params_path(prefix, epoch)),
            _tagged(*params),
            None if optimizer_states is None else states_path,
            optimizer_states or {},
        )


def _load_together(
    symbol_path: _Path, params_path: _Path, states_path: _Path | None = None
) -> tuple[Symbol, _Params]:
    """Raises unless the files belong together. That of the optimizer's states is only checked."""
    paths = symbol_path, params_path, states_path
    symbol, (arrays, names) = _native.load_model(
        tuple(None if path is None else os.fsencode(path) for path in paths)
    )
    return symbol, dict(zip(names or (), arrays, strict=True))


def _load_checkpoint(
    prefix: _Prefix, epoch: int, states_path: _Path | None
) -> tuple[Symbol, _Params, _Params]:
    path = _params_path(prefix, epoch)
    symbol, saved = _load_together(_symbol_path(prefix), path, states_path)
    return symbol, *_untagged(saved, set(symbol.list_auxiliary_states()), path)


def save_checkpoint(
    prefix: _Prefix,
    epoch: int,
    symbol: Symbol | None,
    arg_params: Mapping[str, NDArray],
    aux_params: Mapping[str, NDArray],
    remove_amp_cast: bool = True,
) -> None:
    """Saves the symbol, if there is one, and the parameters. A failure changes neither file."""
    if symbol is None:
        _save(_params_path(prefix, epoch), arg_params, aux_params)
    else:
        _save_together(prefix, epoch, symbol, (arg_params, aux_params))


def load_params(prefix: _Prefix, epoch: int) -> tuple[_Params, _Params]:
    """The arguments and the auxiliary states."""
    return _load(_params_path(prefix, epoch), ())


def load_checkpoint(prefix: _Prefix, epoch: int) -> tuple[Symbol, _Params, _Params]:
    """The symbol, the arguments and the auxiliary states, if the files belong together."""
    return _load_checkpoint(prefix, epoch, None)
