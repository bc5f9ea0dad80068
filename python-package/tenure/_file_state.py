"""Notices that a data file has changed, for the readers that hold its path and no open file."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterable

from tenure.base import BadFileError

_CLOCK_TICK = 0.011  # The longest for which the kernel gives two changes the same time.


def _state_of(path: str | bytes) -> tuple[int, int, int]:
    """Hashes stand for several fields, because a data set may have millions of files."""
    status = os.stat(path)
    contents = hash((status.st_size, status.st_mtime_ns))
    rights = hash((status.st_nlink, status.st_mode, status.st_uid, status.st_gid))
    return contents, status.st_ctime_ns, rights


class FileStates:
    """Remembers files as they are now. The rule is that of the runtime's readers."""

    def __init__(self, paths: Iterable[str | bytes]) -> None:
        self._states = {}
        for path in paths:
            with contextlib.suppress(OSError):  # Reading the file will report it.
                self._states[path] = _state_of(path)
        latest = max((changed for _, changed, _ in self._states.values()), default=0) / 1e9
        if (wait := latest + _CLOCK_TICK - time.time()) > 0:
            time.sleep(min(wait, _CLOCK_TICK))

    def require_unchanged(self, path: str | bytes) -> None:
        """Call it after reading, even if that failed: a change is then the true cause."""
        if (then := self._states.get(path)) is None:
            return
        now = _state_of(path)
        # A program can put the time of writing back, but not that of the last change of status.
        if now[0] != then[0] or (now[1] != then[1] and now[2] == then[2]):
            raise BadFileError(
                f"cannot load {os.fsdecode(path)!r}: it changed after it was opened; open it again"
            )
