"""Callbacks for `Module.fit`. They report through `logging`."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable, Mapping
from typing import Any

from tenure import model
from tenure.model import BatchEndParam, _Prefix
from tenure.ndarray import NDArray
from tenure.symbol import Symbol

__all__ = [
    "LogValidationMetricsCallback",
    "ProgressBar",
    "Speedometer",
    "do_checkpoint",
    "log_train_metric",
    "module_checkpoint",
]


def do_checkpoint(prefix: _Prefix, period: int = 1) -> Callable[..., None]:
    """An epoch-end callback that saves the model after every `period` epochs."""

    def save(
        epoch: int, symbol: Symbol, arg: Mapping[str, NDArray], aux: Mapping[str, NDArray]
    ) -> None:
        if (epoch + 1) % max(period, 1) == 0:
            model.save_checkpoint(prefix, epoch + 1, symbol, arg, aux)

    return save


def module_checkpoint(
    mod: Any, prefix: _Prefix, period: int = 1, save_optimizer_states: bool = False
) -> Callable[..., None]:
    """Like `do_checkpoint`, through the module, which can also save its optimizer's state."""

    def save(epoch: int, *model_parts: object) -> None:
        if (epoch + 1) % max(period, 1) == 0:
            mod.save_checkpoint(prefix, epoch + 1, save_optimizer_states)

    return save


def log_train_metric(period: int, auto_reset: bool = False) -> Callable[[BatchEndParam], None]:
    """A batch-end callback that logs the metric after every `period` batches."""

    def log(param: BatchEndParam) -> None:
        if param.nbatch % period != 0 or param.eval_metric is None:
            return
        for name, value in param.eval_metric.get_name_value():
            logging.info("Iter[%d] Batch[%d] Train-%s=%f", param.epoch, param.nbatch, name, value)
        if auto_reset:
            param.eval_metric.reset_local()

    return log


class Speedometer:
    """A batch-end callback that logs the speed and the metric after every `frequent` batches.

    With `auto_reset`, each line's metric covers only the batches since the line before.
    """

    def __init__(self, batch_size: int, frequent: int = 50, auto_reset: bool = True) -> None:
        self.batch_size, self.frequent, self.auto_reset = batch_size, frequent, auto_reset
        self._since: tuple[int, float] | None = None  # A batch's number, and when it ended.

    def __call__(self, param: BatchEndParam) -> None:
        now = time.perf_counter()
        if self._since is None or param.nbatch <= self._since[0]:
            self._since = param.nbatch, now
            return
        if param.nbatch % self.frequent != 0:
            return
        (first, start), self._since = self._since, (param.nbatch, now)
        speed = (param.nbatch - first) * self.batch_size / (now - start)
        pairs = [] if param.eval_metric is None else param.eval_metric.get_name_value()
        if pairs and self.auto_reset:
            param.eval_metric.reset_local()
        figures = "".join(f"\t{name}={value:f}" for name, value in pairs)
        covered = first if self.auto_reset else 0
        message = "Epoch[%d] Batch [%d-%d]\tSpeed: %.2f samples/sec%s"
        logging.info(message, param.epoch, covered, param.nbatch, speed, figures)


class ProgressBar:
    """A batch-end callback that logs a bar of `length` characters, for `total` batches."""

    def __init__(self, total: int, length: int = 80) -> None:
        self.total, self.bar_len = total, length

    def __call__(self, param: BatchEndParam) -> None:
        share = param.nbatch / self.total
        bar = ("=" * round(self.bar_len * share)).ljust(self.bar_len, "-")
        logging.info("[%s] %d%%", bar, math.ceil(100 * share))


class LogValidationMetricsCallback:
    """An evaluation-end callback that logs the metric."""

    def __call__(self, param: BatchEndParam) -> None:
        for name, value in param.eval_metric.get_name_value() if param.eval_metric else ():
            logging.info("Epoch[%d] Validation-%s=%f", param.epoch, name, value)
