"""Checkpoints: PREFIX-symbol.json and PREFIX-0000.params."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, TypeAlias

from tenure import ndarray as nd
from tenure import symbol as sym
from tenure.base import MismatchError, _Path
from tenure.ndarray import NDArray
from tenure.symbol import Symbol

__all__ = ["BatchEndParam", "load_checkpoint", "load_params", "save_checkpoint"]

_Prefix: TypeAlias = str | os.PathLike[str]
_Params: TypeAlias = dict[str, NDArray]


class BatchEndParam(NamedTuple):
    """What a callback gets after a batch."""

    epoch: int
    nbatch: int
    eval_metric: Any
    locals: dict[str, Any]


def _symbol_path(prefix: _Prefix) -> str:
    return f"{os.fspath(prefix)}-symbol.json"


def _params_path(prefix: _Prefix, epoch: int, ending: str = "params") -> str:
    return f"{os.fspath(prefix)}-{epoch:04d}.{ending}"


def _save(path: _Path, arguments: Mapping[str, NDArray], states: Mapping[str, NDArray]) -> None:
    named = {f"arg:{name}": array for name, array in arguments.items()}
    nd.save(path, named | {f"aux:{name}": array for name, array in states.items()})


def _load(path: _Path, auxiliary: Collection[str]) -> tuple[_Params, _Params]:
    """A name with neither `arg:` nor `aux:` is an argument, unless it is in `auxiliary`."""
    saved = nd.load(path)
    if saved and isinstance(saved, list):
        raise MismatchError(f"the arrays in {os.fsdecode(path)!r} have no names")
    arguments: _Params = {}
    states: _Params = {}
    for key, array in dict(saved).items():
        name = key[4:] if key.startswith(("arg:", "aux:")) else key
        (states if key.startswith("aux:") or name in auxiliary else arguments)[name] = array
    return arguments, states


def save_checkpoint(
    prefix: _Prefix,
    epoch: int,
    symbol: Symbol | None,
    arg_params: Mapping[str, NDArray],
    aux_params: Mapping[str, NDArray],
    remove_amp_cast: bool = True,
) -> None:
    """Saves the symbol, if there is one, and the parameters. A failure leaves old files whole."""
    if symbol is not None:
        symbol.save(_symbol_path(prefix))
    _save(_params_path(prefix, epoch), arg_params, aux_params)


def load_params(prefix: _Prefix, epoch: int) -> tuple[_Params, _Params]:
    """The arguments and the auxiliary states."""
    return _load(_params_path(prefix, epoch), ())


def load_checkpoint(prefix: _Prefix, epoch: int) -> tuple[Symbol, _Params, _Params]:
    """The symbol, the arguments and the auxiliary states."""
    symbol = sym.load(_symbol_path(prefix))
    return symbol, *_load(_params_path(prefix, epoch), set(symbol.list_auxiliary_states()))
