"""Deciding which of a batch's arrays is which of a module's inputs."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import Any

from tenure.base import MismatchError
from tenure.symbol import Symbol


def names_in(descriptions: Sequence[Any] | None) -> list[str]:
    return [each[0] for each in descriptions or ()]


def _are_numbered(names: Sequence[str]) -> bool:
    """NDArrayIter makes such names up for a list of arrays, so they say only what the order is."""
    return all(re.match(f"_{index}_", name) for index, name in enumerate(names))


def paired(
    arrays: Sequence[Any], given: Sequence[str], wanted: Sequence[str], arguments: Collection[str]
) -> dict[str, Any]:
    """The arrays under the names in `wanted`, and in that order. Some may be lacking.

    `given` has the batch's own names for them, if it has any, and `arguments` all of the symbol's.
    Arrays go by position only if they have no names, or if there is just one.
    """
    if len(given) != len(arrays) or given == wanted:
        return dict(zip(wanted, arrays, strict=False))
    named = dict(zip(given, arrays, strict=True))
    found = {name: named[name] for name in wanted if name in named}
    if len(named) == len(given) and len(found) in (len(wanted), len(given)):
        return found
    is_alone = len(given) == len(wanted) == 1 and given[0] not in arguments
    if is_alone or _are_numbered(given):
        return dict(zip(wanted, arrays, strict=False))
    raise MismatchError(f"the batch has arrays named {list(given)}, but expected {list(wanted)}")


def in_order_of_outputs(
    symbol: Symbol, labels: Sequence[str], declared: Sequence[str]
) -> list[str]:
    """The order in which a metric needs the labels, since it pairs them with the outputs.

    If each output reads a label of its own, that decides. Otherwise it is the order in `declared`.
    """
    if len(labels) > 1:
        read = [[name for name in each.list_arguments() if name in labels] for each in symbol]
        if sorted(read) == sorted([name] for name in labels):
            return [name for (name,) in read]
    return [name for name in dict.fromkeys([*declared, *labels]) if name in labels]


def ignored_label(symbol: Symbol) -> float | None:
    """The label that the outputs' loss heads ignore, if they name just one."""
    heads = [each.list_attr() for each in symbol]
    labels = {
        float(head.get("ignore_label", -1))
        for head in heads
        if head.get("use_ignore", "").lower() in ("true", "1")
    }
    return labels.pop() if len(labels) == 1 else None
