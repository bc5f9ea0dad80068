"""Metrics for predicted classes."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

from tenure import ndarray as nd
from tenure.base import ArgumentError
from tenure.metric._base import EvalMetric, Names, Pooled, _registry, _total, register
from tenure.ndarray import NDArray


def _flat_labels(label: NDArray, count: int) -> NDArray:
    if label.size != count:
        raise ArgumentError(f"there are {label.size} labels for {count} predictions")
    return label.reshape(-1).astype("int64")


class Accuracy(EvalMetric):
    """The share of right predictions. Scores along `axis` stand for their largest."""

    def __init__(
        self,
        axis: int = 1,
        name: str = "accuracy",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(name, output_names, label_names, axis=axis)
        self.axis = axis

    def _measure(self, label: NDArray, pred: NDArray) -> tuple[float, int]:
        if pred.shape != label.shape:
            pred = pred.astype("float64").argmax(self.axis)
        return _total(pred.reshape(-1).astype("int64") == _flat_labels(label, pred.size)), pred.size


class TopKAccuracy(EvalMetric):
    """The share of samples whose label is among the `top_k` highest scores."""

    def __init__(
        self,
        top_k: int = 1,
        name: str = "top_k_accuracy",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(f"{name}_{top_k}", output_names, label_names, top_k=top_k)
        self.top_k = top_k

    def _measure(self, label: NDArray, pred: NDArray) -> tuple[float, int]:
        labels, scores = _flat_labels(label, len(pred)), pred.astype("float64")
        own = scores.pick(labels, keepdims=True, mode="raise")
        later = (
            nd.arange(scores.shape[1], ctx=pred.context, dtype="int64") > labels.expand_dims(1)
        ).astype("float64")
        # A tie goes to the later class, and NaN never wins.
        behind = (scores < own) + (scores == own) * (1 - later)
        return _total(scores.shape[1] - behind.sum(1) < self.top_k), len(pred)


class CrossEntropy(EvalMetric):
    """The mean of -log(probability of the label + eps)."""

    def __init__(
        self,
        eps: float = 1e-12,
        name: str = "cross-entropy",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(name, output_names, label_names, eps=eps)
        self.eps = eps

    def _measure(self, label: NDArray, pred: NDArray) -> tuple[float, int]:
        chosen = pred.pick(_flat_labels(label, len(pred)), mode="raise").astype("float64")
        return -_total((chosen + self.eps).log()), len(pred)


class NegativeLogLikelihood(CrossEntropy):
    """The same as CrossEntropy."""

    def __init__(
        self,
        eps: float = 1e-12,
        name: str = "nll-loss",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(eps, name, output_names, label_names)


@register
class Perplexity(EvalMetric):
    """The exponential of the cross-entropy, over the labels other than `ignore_label`."""

    def __init__(
        self,
        ignore_label: int | None,
        axis: int = -1,
        name: str = "perplexity",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(name, output_names, label_names, ignore_label=ignore_label, axis=axis)
        self.ignore_label, self.axis = ignore_label, axis

    def _measure(self, label: NDArray, pred: NDArray) -> tuple[float, int]:
        labels = _flat_labels(label, pred.size // pred.shape[self.axis])
        logs = (
            pred.pick(labels, self.axis).reshape(-1).astype("float64").clip(1e-10, math.inf).log()
        )
        if self.ignore_label is None:
            return -_total(logs), logs.size
        counted = (labels != self.ignore_label).astype("float64")
        return -_total(logs * counted), int(_total(counted))

    def _finish(self, mean: float) -> float:
        return math.exp(mean)


class _Confusion(Pooled):
    """Its table counts the pairs of a label and a predicted class."""

    _is_binary = True

    def _tabulate(self, label: NDArray, pred: NDArray) -> Counter[Any]:
        classes = pred if pred.shape == label.shape else pred.astype("float64").argmax(1)
        labels = _flat_labels(label, classes.size).asnumpy().tolist()
        if self._is_binary and len(set(labels)) > 2:
            raise ArgumentError(f"{type(self).__name__} is only for two classes")
        guesses = classes.reshape(-1).astype("int64").asnumpy().tolist()
        pairs = zip(labels, guesses, strict=True)
        return Counter(((a == 1, b == 1) for a, b in pairs) if self._is_binary else pairs)

    def _correlation(self, table: Counter[Any]) -> float:
        actual: Counter[Any] = Counter()
        guessed: Counter[Any] = Counter()
        for (label, guess), count in table.items():
            actual[label] += count
            guessed[guess] += count
        total = table.total()
        shared = sum(total * table[each, each] - actual[each] * guessed[each] for each in actual)
        spreads = [total**2 - sum(n**2 for n in side.values()) for side in (actual, guessed)]
        return shared / math.sqrt(math.prod(spreads)) if all(spreads) else math.nan


@register
class F1(_Confusion):
    """The harmonic mean of precision and recall, for class 1 of two."""

    def __init__(
        self,
        name: str = "f1",
        output_names: Names = None,
        label_names: Names = None,
        average: str = "macro",
    ) -> None:
        super().__init__(name, output_names, label_names, average)

    def _score(self, table: Counter[Any]) -> float:
        return 2 * table[1, 1] / max(2 * table[1, 1] + table[0, 1] + table[1, 0], 1)


@register
class MCC(_Confusion):
    """Matthews's correlation coefficient, for two classes."""

    def __init__(
        self,
        name: str = "mcc",
        output_names: Names = None,
        label_names: Names = None,
        average: str = "macro",
    ) -> None:
        super().__init__(name, output_names, label_names, average)

    def _score(self, table: Counter[Any]) -> float:
        correlation = self._correlation(table)
        return 0.0 if math.isnan(correlation) else correlation


@register
class PCC(_Confusion):
    """Matthews's correlation coefficient, for any number of classes and over all samples."""

    _is_binary = False

    def __init__(
        self,
        name: str = "pcc",
        output_names: Names = None,
        label_names: Names = None,
        has_global_stats: bool = True,
    ) -> None:
        super().__init__(name, output_names, label_names, "micro")
        self._kwargs = {}

    def _score(self, table: Counter[Any]) -> float:
        return self._correlation(table)


_registry.add(Accuracy, "acc")
_registry.add(TopKAccuracy, "top_k_accuracy", "top_k_acc")
_registry.add(CrossEntropy, "ce", "cross-entropy")
_registry.add(NegativeLogLikelihood, "nll_loss")
