"""Named collections of parameters."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tenure import _dtypes
from tenure import ndarray as nd
from tenure._scope import _unscoped
from tenure.base import ArgumentError, MismatchError, _Path
from tenure.context import Context
from tenure.gluon._late_parameters import Collections
from tenure.gluon.parameter._parameter import Constant, Contexts, Init, Parameter
from tenure.gluon.parameter._spelling import TRAINING_ATTRIBUTES
from tenure.ndarray import NDArray

_NAMES_SHOWN = 8


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(map(repr, names[:_NAMES_SHOWN])) + more


def _read_named(filename: _Path) -> dict[str, NDArray]:
    with _unscoped():
        loaded = nd.load(filename)
    if isinstance(loaded, list) and loaded:
        raise MismatchError(f"the arrays in {os.fsdecode(filename)!r} have no names")
    return dict(loaded)


def _are_equal(first: NDArray, second: NDArray) -> bool:
    return first is second or np.array_equal(first.asnumpy(), second.asnumpy(), equal_nan=True)


def _load_into(
    params: Mapping[str, Parameter],
    saved: Mapping[str, NDArray],
    source: str,
    ctx: Contexts,
    allow_missing: bool,
    ignore_extra: bool,
    cast_dtype: bool,
    dtype_source: str,
) -> None:
    """Checks everything first, so that a file that does not fit changes nothing."""
    if dtype_source not in ("current", "saved"):
        raise ArgumentError(f"dtype_source must be 'current' or 'saved', not {dtype_source!r}")
    found = {params[name]: array for name, array in saved.items() if name in params}
    missing = [name for name, param in params.items() if param not in found]
    if missing and not allow_missing:
        raise MismatchError(
            f"{source} lacks {_some(missing)}; it has {_some(list(saved))}. "
            "Pass allow_missing=True to load the rest"
        )
    if params and saved and not found:
        raise MismatchError(
            f"no name in {source} is the network's, so nothing would be loaded: it has "
            f"{_some(list(saved))}, and the network has {_some(list(params))}"
        )
    extra = [name for name in saved if name not in params]
    if extra and not ignore_extra:
        raise MismatchError(
            f"{source} has {_some(extra)}, which the network does not. "
            "Pass ignore_extra=True to load the rest"
        )
    for name, array in saved.items():
        if name in params and not _are_equal(array, found[params[name]]):
            raise MismatchError(
                f"the network shares {name!r} with another layer, but {source} has different "
                "values for the two"
            )
    for param, array in found.items():
        param._check_loadable(array, ctx, cast_dtype)
    for param, array in found.items():
        param._load(array, ctx, dtype_source)


class ParameterDict:
    """Parameters by their full names. `get` also finds those of `shared`."""

    def __init__(self, prefix: str = "", shared: ParameterDict | None = None) -> None:
        self._prefix, self._shared = prefix, shared
        self._params: dict[str, Parameter] = {}
        self._collections = Collections()

    @property
    def prefix(self) -> str:
        return self._prefix

    def __repr__(self) -> str:
        listed = "\n".join(f"  {param}" for param in self.values())
        return f"{self._prefix}{' ' if self._prefix else ''}(\n{listed}\n)"

    def __getitem__(self, name: str) -> Parameter:
        return self._params[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._params)

    def __len__(self) -> int:
        return len(self._params)

    def __contains__(self, name: object) -> bool:
        return name in self._params

    def keys(self) -> Any:
        return self._params.keys()

    def values(self) -> Any:
        return self._params.values()

    def items(self) -> Any:
        return self._params.items()

    def _find(self, name: str) -> Parameter | None:
        if name not in self._params and self._shared is not None and name in self._shared:
            self._params[name] = self._shared[name]
        return self._params.get(name)

    def get(self, name: str, **kwargs: Any) -> Parameter:
        """The parameter `prefix + name`. If it is new, `kwargs` go to its constructor."""
        name = self._prefix + name
        param = self._find(name)
        if param is None:
            return self._params.setdefault(name, Parameter(name, **kwargs))
        if kwargs.get("shape") is not None:
            param.shape = kwargs["shape"]
        if kwargs.get("dtype") is not None and _dtypes.code_of(kwargs["dtype"]) != _dtypes.code_of(
            param.dtype
        ):
            raise MismatchError(f"parameter {name!r} has type {param.dtype}, not {kwargs['dtype']}")
        return param

    def get_constant(self, name: str, value: Any = None) -> Parameter:
        """The constant `prefix + name`, made from `value` if it is new."""
        name = self._prefix + name
        param = self._find(name)
        if param is None and value is None:
            raise KeyError(f"there is no constant {name!r}, and no value to make it from")
        if param is not None and not isinstance(param, Constant):
            raise MismatchError(f"parameter {name!r} exists, and is not a constant")
        return param or self._params.setdefault(name, Constant(name, value))

    def update(self, other: ParameterDict | Mapping[str, Parameter]) -> None:
        for name, param in other.items():
            if self._params.setdefault(name, param) is not param:
                raise MismatchError(f"two different parameters are named {name!r}")
        if isinstance(other, ParameterDict):
            self._collections += [c for c in other._collections if c not in self._collections]

    def initialize(
        self,
        init: Init = None,
        ctx: Contexts = None,
        verbose: bool = False,
        force_reinit: bool = False,
    ) -> None:
        """Initializes each parameter; `init` serves those with no initializer of their own."""
        for param in self.values():
            param.initialize(None, ctx, init, force_reinit)
            if verbose:
                print(f"Initialized {param}")

    def zero_grad(self) -> None:
        for param in self.values():
            param.zero_grad()

    def reset_ctx(self, ctx: Contexts) -> None:
        for param in self.values():
            param.reset_ctx(ctx)

    def list_ctx(self) -> list[Context]:
        return list(dict.fromkeys(ctx for param in self.values() for ctx in param.list_ctx()))

    def setattr(self, name: str, value: object) -> None:
        """Sets an attribute, such as "grad_req" or "lr_mult", of every parameter."""
        for param in self.values():
            param._refuse_misspelling(name)
        for param in self.values():
            setattr(param, name, value)

    def __setattr__(self, name: str, value: object) -> None:
        if name in TRAINING_ATTRIBUTES:
            raise ArgumentError(
                f"setting {name} of a ParameterDict would do nothing; call setattr({name!r}, value)"
            )
        super().__setattr__(name, value)

    def save(self, filename: _Path, strip_prefix: str = "") -> None:
        if strays := [name for name in self if not name.startswith(strip_prefix)]:
            raise ArgumentError(f"{_some(strays)} do not begin with the prefix {strip_prefix!r}")
        nd.save(filename, {name.removeprefix(strip_prefix): p._mean() for name, p in self.items()})

    def load(
        self,
        filename: _Path,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Loads by full names: those in the file, less `arg:` or `aux:`, after `restore_prefix`."""
        options = allow_missing, ignore_extra, restore_prefix, filename, cast_dtype, dtype_source
        self.load_dict(_read_named(filename), ctx, *options)

    def load_dict(
        self,
        param_dict: Mapping[str, NDArray],
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        filename: _Path | None = None,
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        saved = {
            restore_prefix + (name[4:] if name.startswith(("arg:", "aux:")) else name): array
            for name, array in param_dict.items()
        }
        source = "the dict" if filename is None else repr(os.fsdecode(filename))
        if len(saved) < len(param_dict):
            raise MismatchError(f"{source} has a name twice, with and without 'arg:' or 'aux:'")
        _load_into(
            self._params, saved, source, ctx, allow_missing, ignore_extra, cast_dtype, dtype_source
        )
