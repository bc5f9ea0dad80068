"""Threads that load batches ahead, and stop between two samples."""

from __future__ import annotations

import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from queue import SimpleQueue
from typing import Any, TypeAlias

_Job: TypeAlias = "tuple[Future[Any], Callable[[], Any]]"

# A thread cannot be stopped inside a sample. One that takes longer is left to end by itself.
_SECONDS_TO_STOP = 0.5


def _run_next(jobs: SimpleQueue[_Job | None], stopping: threading.Event) -> bool:
    """Returns whether to go on. Its frame ends with the job, so no idle thread holds a batch."""
    job = jobs.get()
    if job is None:
        return False
    if not stopping.is_set():
        try:
            job[0].set_result(job[1]())
        except BaseException as error:
            job[0].set_exception(error)
            del job  # The error's traceback has this frame, which would close a cycle.
    return True


def _serve(jobs: SimpleQueue[_Job | None], stopping: threading.Event) -> None:
    while _run_next(jobs, stopping):
        pass


def _stop(
    threads: list[threading.Thread], jobs: SimpleQueue[_Job | None], stopping: threading.Event
) -> None:
    stopping.set()
    for _ in threads:
        jobs.put(None)
    deadline = time.monotonic() + _SECONDS_TO_STOP
    for thread in threads:
        if thread is not threading.current_thread():
            thread.join(max(deadline - time.monotonic(), 0))


class Workers:
    """Unlike ThreadPoolExecutor's threads, these do not finish their queue when Python exits."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._threads: list[threading.Thread] = []
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._stopping = threading.Event()
        self.stop = weakref.finalize(self, _stop, self._threads, self._jobs, self._stopping)

    def submit(self, work: Callable[[], Any]) -> Future[Any]:
        if len(self._threads) < self._most:
            arguments = self._jobs, self._stopping
            thread = threading.Thread(None, _serve, "tenure-loader", arguments, daemon=True)
            thread.start()
            self._threads.append(thread)
        future: Future[Any] = Future()
        self._jobs.put((future, work))
        return future

    def require_running(self) -> None:
        """For work to call between its steps."""
        if self._stopping.is_set():
            raise CancelledError
