"""Finds the blocks and parameters that a block keeps in containers, where they are no members."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

from tenure.gluon._edition import Watched

_CONTAINERS = (list, tuple, set, frozenset, deque, dict)
_REGISTRIES = ("_children", "_reg_params")


def members_in_containers(attributes: Mapping[str, Any]) -> Iterator[tuple[str, Watched]]:
    """Each block or parameter, at any depth, with the name of the attribute that holds it."""
    seen: set[int] = set()
    for name, value in attributes.items():
        pending = [value] if isinstance(value, _CONTAINERS) and name not in _REGISTRIES else []
        while pending:
            container = pending.pop()
            for item in container.values() if isinstance(container, dict) else container:
                if isinstance(item, Watched):
                    yield name, item
                elif isinstance(item, _CONTAINERS) and id(item) not in seen:
                    seen.add(id(item))
                    pending.append(item)
