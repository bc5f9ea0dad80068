"""Giving values to the parameters of an executor."""

from __future__ import annotations

from collections.abc import Sequence

from tenure._scope import _apart
from tenure.base import MismatchError
from tenure.executor import Executor
from tenure.initializer import InitDesc, Initializer
from tenure.module.base_module import _Named


def fill(
    executor: Executor,
    names: Sequence[str],
    arg_params: _Named,
    aux_params: _Named,
    initializer: Initializer | None = None,
    allow_missing: bool = False,
) -> None:
    """Copies into the arguments in `names` and the auxiliary states, and initializes the rest.

    Unless `allow_missing`, a mapping that is given must be complete.
    """
    parts = [(names, arg_params), (list(executor.aux_dict), aux_params)]
    missing = [name for wanted, given in parts for name in wanted if name not in (given or ())]
    required = [name for wanted, given in parts if given is not None for name in wanted]
    if not allow_missing and (lacking := sorted(set(missing) & set(required))):
        raise MismatchError(f"there are no values for {lacking[:12]}; see allow_missing")
    arguments = {name: arg_params[name] for name in names if arg_params and name in arg_params}
    executor.copy_params_from(arguments, aux_params, allow_extra_params=True)
    if initializer is None or not missing:
        return
    arrays, attributes = executor.arg_dict | executor.aux_dict, executor._symbol.attr_dict()
    with _apart():
        for name in sorted(missing):
            initializer(InitDesc(name, attributes.get(name)), arrays[name])
