"""Metrics for predicted classes, which count from 0. Any other label is an error.

A sample with a NaN among its scores is never right.
"""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

from tenure import ndarray as nd
from tenure.base import ArgumentError, OutOfRangeError
from tenure.metric._base import EvalMetric, Names, Pooled, _registry, _total, register
from tenure.ndarray import NDArray, _internal


def _whole(values: NDArray, classes: int | None = None) -> NDArray:
    """Classes as int64. Reading them raises unless each is a whole number in range."""
    return _internal._whole_numbers(values, None, "label", 0, classes and classes - 1)


def _check_scores(scores: NDArray, axis: int) -> None:
    if not -scores.ndim <= axis < scores.ndim or scores.shape[axis] < 2:
        raise ArgumentError(
            f"predictions of shape {scores.shape} have neither the labels' shape nor a score for "
            f"each of several classes along axis {axis}; compare a single score with a threshold"
        )


def _labels_for(label: NDArray, scores: NDArray, axis: int, counted: Any = None) -> NDArray:
    """Checked labels, in the shape of the scores but with size 1 along `axis`."""
    _check_scores(scores, axis)
    return _internal._labels_for(label, scores, counted, "class", axis, counted is not None)


def _has_nan(scores: NDArray, axis: int) -> NDArray:
    return nd.contrib.isnan(scores).max(axis, keepdims=True)


def _labels_and_guesses(
    label: NDArray, pred: NDArray, axis: int, classes: int | None = None
) -> tuple[NDArray, NDArray]:
    """Both as int64, in one shape. Scores of which one is NaN guess -1, which is never right."""
    if pred.shape != label.shape and (pred.ndim > 1 or pred.size != label.size):
        labels = _labels_for(label, pred, axis)
        best = pred.astype("float64").argmax(axis, keepdims=True).astype("int64")
        return labels, nd.where(_has_nan(pred, axis), nd.zeros_like(best) - 1, best)
    guesses = _whole(pred, classes)
    try:
        guesses.wait_to_read()
    except (ArgumentError, OutOfRangeError) as error:
        raise type(error)(
            f"predictions in the labels' shape must be classes, and not scores: {error}"
        ) from None
    return _whole(label, classes).reshape(pred.shape), guesses


def _probabilities(pred: NDArray, labels: NDArray, axis: int) -> NDArray:
    """Those of the labels, as float64."""
    return pred.pick(labels, axis, keepdims=True).astype("float64")


def _check_probabilities(chosen: NDArray) -> None:
    # Sums in half precision may be rounded to a little more than 1.
    if _total((chosen < 0) + (chosen > 1.01)):
        raise ArgumentError("the predictions must be probabilities, from 0 to 1; apply softmax")


class Accuracy(EvalMetric):
    """The share of right predictions. Scores along `axis` stand for the first of their largest."""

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
        labels, guesses = _labels_and_guesses(label, pred, self.axis)
        return _total(guesses == labels), labels.size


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
        if pred.ndim != 2:
            raise ArgumentError(f"the scores must be (samples, classes), not {pred.shape}")
        labels, scores = _labels_for(label, pred, 1), pred.astype("float64")
        own = scores.pick(labels, keepdims=True)
        later = nd.arange(scores.shape[1], ctx=pred.context, dtype="int64") > labels
        # A tie goes to the later class.
        ahead = (scores > own) + (scores == own) * later.astype("float64")
        is_among = ahead.sum(1, keepdims=True) < self.top_k
        return _total(is_among * (1 - _has_nan(scores, 1))), len(pred)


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
        chosen = _probabilities(pred, _labels_for(label, pred, -1), -1)
        _check_probabilities(chosen)
        return -_total((chosen + self.eps).log()), chosen.size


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
        _check_scores(pred, self.axis)
        sizes = list(pred.shape)
        sizes[self.axis] = 1
        counted = nd.ones(sizes, pred.context, "float64")
        if self.ignore_label is not None:
            counted = _internal._labels_for(label.astype("float64") != self.ignore_label, counted)
        chosen = _probabilities(pred, _labels_for(label, pred, self.axis, counted), self.axis)
        chosen = nd.where(counted, chosen, nd.ones_like(chosen))
        _check_probabilities(chosen)
        return -_total(chosen.clip(1e-10, math.inf).log()), int(_total(counted))

    def _finish(self, mean: float) -> float:
        return math.exp(mean)


class _Confusion(Pooled):
    """Its table counts the pairs of a label and a predicted class."""

    _is_binary = True

    def _tabulate(self, label: NDArray, pred: NDArray) -> Counter[Any]:
        classes = 2 if self._is_binary else None
        if classes and pred.shape != label.shape and pred.ndim > 1 and pred.shape[1] > classes:
            raise ArgumentError(f"{type(self).__name__} is only for two classes")
        both = _labels_and_guesses(label, pred, 1, classes)
        pairs = zip(*(each.asnumpy().ravel().tolist() for each in both), strict=True)
        return Counter((a, 1 - a if b < 0 and self._is_binary else b) for a, b in pairs)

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
