"""Name scopes. A scope holds only text, counters and parameters, and never its block."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tenure import name
from tenure._variables import Setting
from tenure.gluon.parameter._dict import ParameterDict

_current: ContextVar[NameScope | None] = ContextVar("tenure.name_scope", default=None)


class NameScope:
    """The prefix and the parameters of one block, as the scope open at its creation decides."""

    def __init__(self, prefix: str | None, shared: ParameterDict | None, hint: str) -> None:
        outer = _current.get()
        self._transparent = prefix == ""  # Children are then named as if by the enclosing block.
        self._names = name.NameManager()
        if prefix is None:
            prefix = (outer._names if outer else name._current()).get(None, hint) + "_"
        self.prefix: str = outer.prefix + prefix if outer else prefix
        if shared is not None:
            self.params = ParameterDict(shared.prefix, shared)
        elif outer:
            self.params = ParameterDict(outer.params.prefix + prefix, outer.params._shared)
        else:
            self.params = ParameterDict(prefix)

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Inside, the names of blocks and of symbols begin with the prefix."""
        if self._transparent:
            yield
            return
        with Setting(_current, self), name.Prefix(self.prefix):
            yield
