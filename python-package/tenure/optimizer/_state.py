"""An optimizer's state as a file of arrays, with no pickle. docs/formats.md has the layout."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from tenure import ndarray as nd
from tenure._scope import _apart
from tenure.base import BadFileError, MismatchError, NotSupportedError, _Path
from tenure.context import Context
from tenure.lr_scheduler import _DefaultRate
from tenure.ndarray import NDArray
from tenure.optimizer._parameter_states import ParameterStates
from tenure.optimizer.optimizer import Optimizer, _Index

_DESCRIPTION = "description"
_FORMAT = 2
_CONTAINERS: dict[str, type] = {"tuple": tuple, "list": list}
# They describe the network, which the one that loads the file has for itself.
_NOT_SAVED = {
    "param_dict",
    "idx2name",
    "lr_mult",
    "wd_mult",
    "_index_update_count",
    "_master_stamps",
    "_progress",
    "_known_names",
    "_unchecked_multipliers",
    "_symbol_attributes",
    "lr_scheduler",
}

# The key of each parameter and its shape, if known, in an order that does not depend on names.
Shapes = Mapping[_Index, tuple[int, ...] | None]


def _encode(value: Any, arrays: dict[str, NDArray]) -> Any:
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, NDArray | np.ndarray | np.generic):
        name, is_ours = str(len(arrays)), isinstance(value, NDArray)
        arrays[name] = (
            value if isinstance(value, NDArray) else nd.from_numpy(np.array(value), False)
        )
        return {"array" if is_ours else "numpy": name}
    if type(value) is dict:
        return {"dict": [[_encode(item, arrays) for item in pair] for pair in value.items()]}
    if type(value) in _CONTAINERS.values():
        return {type(value).__name__: [_encode(item, arrays) for item in value]}
    raise NotSupportedError(
        f"cannot save a {type(value).__name__}: optimizer state must be made of arrays, numbers, "
        "strings, tuples, lists and dicts"
    )


def _decode(value: Any, arrays: Mapping[str, NDArray]) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, contents),) = value.items()
    if kind in ("array", "numpy"):
        return arrays[contents] if kind == "array" else arrays[contents].asnumpy()[()]
    if kind == "dict":
        return {_decode(key, arrays): _decode(item, arrays) for key, item in contents}
    return _CONTAINERS[kind](_decode(item, arrays) for item in contents)


def moved(state: Any, ctx: Context) -> Any:
    """A state that was loaded, with its arrays on `ctx`."""
    if type(state) is dict:
        return {key: moved(item, ctx) for key, item in state.items()}
    if type(state) in _CONTAINERS.values():
        return type(state)(moved(item, ctx) for item in state)
    return state.as_in_context(ctx) if isinstance(state, NDArray) else state


def _encode_attributes(owner: object, arrays: dict[str, NDArray]) -> dict[str, Any]:
    """The attributes that are data. The rest, such as functions, come from the program."""
    encoded = {}
    for name, value in getattr(owner, "__dict__", {}).items():
        try:
            if name not in _NOT_SAVED:
                encoded[name] = _encode(value, arrays)
        except NotSupportedError:
            continue
    return encoded


def _class_of(scheduler: object) -> str | None:
    return None if scheduler is None else type(scheduler).__name__


def save(path: _Path, updater: ParameterStates, shapes: Shapes, with_options: bool = True) -> None:
    nd.save(path, as_arrays(updater, shapes, with_options))


def as_arrays(
    updater: ParameterStates, shapes: Shapes, with_options: bool = True
) -> dict[str, NDArray]:
    optimizer = updater.optimizer
    arrays: dict[str, NDArray] = {}
    with _apart():
        updater._take_turn()
        parameters = [
            {
                "key": key if isinstance(key, str) else int(key),
                "name": updater._name_of(key),
                "shape": shape,
                "updates": optimizer._index_update_count.get(key),
            }
            | ({"state": _encode(updater.states[key], arrays)} if key in updater.states else {})
            for key, shape in shapes.items()
        ]
        description = {
            "format": _FORMAT,
            "optimizer": type(optimizer).__name__.lower(),
            "attributes": _encode_attributes(optimizer, arrays),
            "scheduler": _encode_attributes(optimizer.lr_scheduler, arrays),
            "scheduler_class": _class_of(optimizer.lr_scheduler) if with_options else None,
            "parameters": parameters,
        }
        if not with_options:
            description |= {"attributes": {"num_update": optimizer.num_update}, "scheduler": {}}
        text = np.frombuffer(json.dumps(description).encode(), np.uint8)
        return {_DESCRIPTION: nd.array(text, dtype=np.uint8), **arrays}


def _require_match(name: str, description: Any, updater: ParameterStates, shapes: Shapes) -> None:
    optimizer = updater.optimizer
    if description["format"] not in (1, _FORMAT):
        raise NotSupportedError(f"{name} has format {description['format']}, of a later version")
    if (kind := description["optimizer"]) != type(optimizer).__name__.lower():
        raise MismatchError(f"{name} has the state of {kind}, not of {type(optimizer).__name__}")
    saved = [parameter["shape"] for parameter in description["parameters"]]
    if len(saved) != len(shapes):
        raise MismatchError(f"{name} has the state of {len(saved)} parameters, not {len(shapes)}")
    for position, (theirs, ours) in enumerate(zip(saved, shapes.values(), strict=True)):
        if theirs and ours and all(theirs) and all(ours) and tuple(theirs) != ours:
            raise MismatchError(f"in {name}, parameter {position} has shape {theirs}, not {ours}")
    _require_same_order(name, description, [updater._name_of(key) for key in shapes])


def _require_same_order(name: str, description: Any, ours: list[str | None]) -> None:
    """Names hold counters, so they may differ. But the same names must be in the same places."""
    theirs = [parameter.get("name") for parameter in description["parameters"]]
    if theirs != ours and set(theirs) == set(ours) and None not in ours:
        place = next(place for place, own in enumerate(ours) if own != theirs[place])
        raise MismatchError(
            f"{name} has the same parameters in another order: number {place} is "
            f"{theirs[place]!r} there, and {ours[place]!r} here; list them as when it was saved"
        )


def _require_same_scheduler(name: str, description: Any, scheduler: object) -> None:
    """A schedule cannot go on without its scheduler. Format 1 does not name the class."""
    theirs, ours = description.get("scheduler_class"), _class_of(scheduler)
    if theirs not in (None, ours) or (ours is None and description["scheduler"]):
        raise MismatchError(
            f"{name} was saved with a {theirs or 'scheduler'}, but this optimizer's lr_scheduler "
            f"is {ours}; give it the same kind, which you may replace after loading"
        )


def _refuse_forgotten_scheduler(name: str, description: Any, optimizer: Optimizer) -> None:
    """For an optimizer that keeps its settings. A rate of its own shows that it wants none."""
    had_scheduler = description.get("scheduler_class") or description["scheduler"]
    if optimizer.lr_scheduler is not None or not had_scheduler:
        return
    if isinstance(optimizer.lr, _DefaultRate) or optimizer.lr == description["attributes"]["lr"]:
        raise MismatchError(
            f"{name} was saved with a {description.get('scheduler_class') or 'scheduler'}, but "
            f"this optimizer has none, so the rate would go back to {optimizer.lr}; give it the "
            "lr_scheduler again or, to go on without, another learning_rate or lr_scheduler=None "
            "in optimizer_params"
        )


def load(
    path: _Path,
    updater: ParameterStates,
    shapes: Shapes | None,
    with_options: bool,
    needs_scheduler: bool = False,
) -> None:
    """If the file does not fit, nothing changes. Counts of updates are always restored."""
    with _apart():
        name = repr(os.fsdecode(path))
        _restore(name, nd.load(path), updater, shapes, with_options, needs_scheduler)


def load_contents(contents: bytes, updater: ParameterStates) -> None:
    """Like `load`, with each parameter under the key that it was saved with."""
    with _apart():
        _restore("the buffer", nd.load_frombuffer(contents), updater, None, True)


def _restore(
    name: str,
    arrays: Any,
    updater: ParameterStates,
    shapes: Shapes | None,
    with_options: bool,
    needs_scheduler: bool = False,
) -> None:
    optimizer = updater.optimizer
    try:
        description = json.loads(arrays[_DESCRIPTION].asnumpy().tobytes())
        if shapes is None:
            shapes = {parameter["key"]: None for parameter in description["parameters"]}
        _require_match(name, description, updater, shapes)
        if with_options:
            _require_same_scheduler(name, description, optimizer.lr_scheduler)
        elif needs_scheduler:
            _refuse_forgotten_scheduler(name, description, optimizer)
        parameters = dict(zip(shapes, description["parameters"], strict=True))
        states = {k: _decode(p["state"], arrays) for k, p in parameters.items() if "state" in p}
        counts = {k: int(p["updates"]) for k, p in parameters.items() if p["updates"] is not None}
        attributes, scheduler = (
            {key: _decode(value, arrays) for key, value in description[part].items()}
            for part in ("attributes", "scheduler")
        )
        num_update = int(attributes["num_update"])
    except MismatchError:
        raise
    except (
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
        OverflowError,
        RecursionError,
    ) as error:
        raise BadFileError(f"{name} does not hold an optimizer's state: {error!r}") from None
    updater._take_turn()
    updater._progress.updates_before = num_update - max(counts.values(), default=num_update)
    updater.states, optimizer._index_update_count, optimizer.num_update = states, counts, num_update
    updater._loaded = set(states)
    if not with_options:
        return
    for owner, values in [(optimizer, attributes), (optimizer.lr_scheduler, scheduler)]:
        for key, value in values.items():
            # A file never replaces code.
            if (
                hasattr(owner, "__dict__")
                and not callable(getattr(owner, key, None))
                and key not in _NOT_SAVED
            ):
                vars(owner)[key] = value
