"""A step of setting up that is repeated does nothing, so it must not ask for anything new."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from tenure import kvstore as stores
from tenure.base import StateError
from tenure.ndarray import NDArray
from tenure.optimizer import Optimizer

DEFAULT_OPTIONS = (("learning_rate", 0.01),)


def require_values(
    held: tuple[Mapping[str, NDArray], ...], *given: Mapping[str, Any] | None
) -> None:
    """Raises if a given parameter has other values than the module's."""
    for own, others in zip(held, given, strict=True):
        for name, array in (others or {}).items():
            if name in own and not np.array_equal(
                own[name].asnumpy(), np.asarray(array, own[name].asnumpy().dtype), equal_nan=True
            ):
                raise StateError(
                    f"the parameters are initialized already, and {name!r} has other values; "
                    "pass force_init=True to replace them, or give none to keep them"
                )


class OptimizerChoice:
    """What a module's optimizer was made from. A later call may repeat that, or leave defaults."""

    def __init__(
        self, store: stores.KVStore | None, made: Optimizer, optimizer: object, options: Any
    ) -> None:
        self._has_ranks, self._made = store is not None, made
        self._name = (
            optimizer.lower() if isinstance(optimizer, str) else type(made).__name__.lower()
        )
        self._options = dict(options or ())

    def require_same(
        self, kvstore: stores.KVStore | str | None, optimizer: Any, options: Any
    ) -> None:
        has_options = options is not DEFAULT_OPTIONS and bool(options)
        if isinstance(optimizer, str):
            is_same = optimizer.lower() == self._name or (optimizer == "sgd" and not has_options)
        else:
            is_same = optimizer is self._made
        for name, differs in [
            ("kvstore", stores._for_training(kvstore) is not None and not self._has_ranks),
            ("optimizer_params", has_options and dict(options) != self._options),
            ("optimizer", not is_same),
        ]:
            if differs:
                raise StateError(
                    f"the optimizer is initialized already, with another {name}; "
                    "to replace it, call init_optimizer with force_init=True"
                )
