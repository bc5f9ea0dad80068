"""Finds parameters that a network gained after a trainer was given its others."""

from __future__ import annotations

import re
import weakref
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Protocol

from tenure.base import StateError

if TYPE_CHECKING:
    from tenure.gluon._edition import Watched
    from tenure.gluon.parameter._parameter import Parameter


class Network(Protocol):
    """What a collection asks of the block that it came from."""

    def _checked_params(self) -> list[Parameter]: ...

    def _walk(self) -> Iterator[tuple[str, Watched]]: ...


class Collection:
    """What one call of `collect_params` found. It does not keep the block alive."""

    def __init__(self, block: Network, select: str | None, found: Iterable[Parameter]) -> None:
        self._block, self._select = weakref.ref(block), select
        self._found = [weakref.ref(param) for param in found]
        self._late: list[Parameter] = []
        self.is_stale = True

    def require_complete(self) -> None:
        """Raises if the call would now find a parameter that needs a trainer and has none."""
        if self.is_stale and (block := self._block()) is not None:
            found = {reference() for reference in self._found}
            self._late = [
                param
                for param in block._checked_params()
                if param not in found and re.match(self._select or "", param.name)
            ]
            for _, member in block._walk():
                member._edition.watch(self)
        self.is_stale = False
        for param in self._late:
            if param.grad_req != "null" and param._data is not None and not param._has_trainer:
                raise StateError(
                    f"parameter {param.name!r} was added to the network after collect_params() was "
                    "called for this Trainer, so nothing trains it; make a new Trainer, or set its "
                    "grad_req to 'null'"
                )


class Collections(list[Collection]):
    """The calls that a dict of parameters came from. A copy of the dict came from none."""

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return Collections, ()


def claim(params: object, trained: Iterable[Parameter]) -> Collections:
    """For a new trainer, which must call `require_complete` of each result before each step."""
    for param in trained:
        param._has_trainer = True
    return Collections(getattr(params, "_collections", ()))
