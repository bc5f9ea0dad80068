"""Losses. Each returns one value for each sample: the mean over all axes but `batch_axis`.

`weight` scales the whole loss, and `sample_weight`, which broadcasts, each of its elements. A label
that a loss cannot have is an error. An element of weight 0 is exempt, and may be NaN or infinite.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tenure import _dtypes, _native
from tenure.base import ArgumentError, MismatchError
from tenure.gluon._sample_weights import WeightReading
from tenure.gluon.block import HybridBlock
from tenure.ndarray import NDArray

__all__ = [
    "CTCLoss",
    "CosineEmbeddingLoss",
    "HingeLoss",
    "HuberLoss",
    "KLDivLoss",
    "L1Loss",
    "L2Loss",
    "LogisticLoss",
    "Loss",
    "PoissonNLLLoss",
    "SDMLLoss",
    "SigmoidBCELoss",
    "SigmoidBinaryCrossEntropyLoss",
    "SoftmaxCELoss",
    "SoftmaxCrossEntropyLoss",
    "SquaredHingeLoss",
    "TripletLoss",
]

_LOG_FLOOR = 1e-12


# Losses that were written for MXNet import these two.
def _apply_weighting(
    F: Any, loss: Any, weight: float | None = None, sample_weight: Any = None
) -> Any:
    loss = loss if sample_weight is None else F._internal._weigh(loss, sample_weight)
    return loss if weight is None else loss * weight


def _reshape_like(F: Any, x: Any, y: Any) -> Any:
    return F.reshape_like(x, y)


class Loss(HybridBlock):
    """The base of all losses."""

    def __init__(self, weight: float | None, batch_axis: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._weight, self._batch_axis = weight, batch_axis
        self._reading = WeightReading()

    def __repr__(self) -> str:
        return f"{type(self).__name__}(batch_axis={self._batch_axis}, w={self._weight})"

    def _weighted(self, F: Any, losses: Any, sample_weight: Any) -> Any:
        if sample_weight is not None:
            self._reading.check(losses, sample_weight, self._batch_axis)
        return _apply_weighting(F, losses, self._weight, sample_weight)

    def _per_sample(
        self, F: Any, losses: Any, sample_weight: Any, factor: float = 1, reduction: str = "mean"
    ) -> Any:
        if sample_weight is not None:
            self._reading.check(losses, sample_weight, self._batch_axis)
        losses = _apply_weighting(F, losses, None, sample_weight)
        reduced = getattr(F, reduction)(losses, axis=self._batch_axis, exclude=True)
        factor *= 1 if self._weight is None else self._weight
        return reduced if factor == 1 else reduced * factor


def _input(F: Any, x: Any, sample_weight: Any, axis: int | None = None) -> Any:
    """`x`, which gets a gradient of 0 where its weight is 0, whatever it holds there."""
    return x if sample_weight is None else F._internal._weighted_input(x, sample_weight, axis)


def _paired(
    F: Any, pred: Any, label: Any, sample_weight: Any, kind: str = "real", axis: int | None = None
) -> tuple[Any, Any]:
    """The predictions, and the labels in their shape, checked as `kind`.

    There is one loss for each line along `axis`, or with None for each element.
    """
    label = F._internal._labels_for(
        label, pred, sample_weight, kind, axis, sample_weight is not None
    )
    return _input(F, pred, sample_weight, axis), label


def _may_be_half(x: Any) -> bool:
    """A graph serves for every type, so only an eager call can tell."""
    if _native.trace.get() is not None or not isinstance(x, NDArray):
        return True
    return _dtypes.HOST_TYPES[_native.dtype(x)].itemsize == 2


def _widened(F: Any, *arrays: Any) -> Sequence[Any]:
    """Half precision as float32, in which the terms of a loss neither overflow nor vanish."""
    return [F._internal._widened(x) for x in arrays] if _may_be_half(arrays[0]) else arrays


def _narrowed(F: Any, loss: Any, pred: Any) -> Any:
    """The loss in the type of the predictions."""
    return F._internal._cast_like(loss, pred) if _may_be_half(pred) else loss


def _times(F: Any, factor: Any, x: Any) -> Any:
    """The product, which is 0 where `factor` is, even if `x` is infinite."""
    return F._internal._weigh(x, factor)


def _times_log(F: Any, factor: Any, x: Any) -> Any:
    return _times(F, factor, F.log(_input(F, x, factor)))


def _softplus(F: Any, x: Any) -> Any:
    return F.Activation(x, act_type="softrelu")


def _cross_entropies(F: Any, scores: Any, true: Any) -> tuple[Any, Any]:
    """The terms of the two classes, for the sigmoid of the scores and the probability `true`."""
    return _times(F, true, _softplus(F, -scores)), _times(F, 1 - true, _softplus(F, scores))


def _direction(F: Any, rows: Any) -> Any:
    """Each row with length 1. Zeros stay zeros."""
    length = F.norm(rows, axis=-1, keepdims=True)
    return F.broadcast_div(rows, length + F.logical_not(length))


class L2Loss(Loss):
    """Half the squared error."""

    def __init__(self, weight: float = 1.0, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        x, label = _widened(F, *_paired(F, pred, label, sample_weight))
        return _narrowed(F, self._per_sample(F, F.square(x - label), sample_weight, 0.5), pred)


class L1Loss(Loss):
    """The absolute error."""

    def __init__(self, weight: float | None = None, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        x, label = _widened(F, *_paired(F, pred, label, sample_weight))
        return _narrowed(F, self._per_sample(F, F.abs(x - label), sample_weight), pred)


class HuberLoss(Loss):
    """error² / (2 rho) for errors up to `rho`, and |error| - rho / 2 beyond."""

    def __init__(
        self, rho: float = 1, weight: float | None = None, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        if not rho > 0:
            raise ArgumentError(f"rho must be positive, not {rho}")
        self._rho = rho

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        x, label = _widened(F, *_paired(F, pred, label, sample_weight))
        distance = F.abs(x - label)
        near = F.clip(distance, 0, self._rho)
        losses = F.square(near) / (2 * self._rho) + (distance - near)
        return _narrowed(F, self._per_sample(F, losses, sample_weight), pred)


class SoftmaxCrossEntropyLoss(Loss):
    """The cross-entropy of the softmax of `pred` along `axis`.

    Labels are classes from 0, or without `sparse_label` distributions. With `from_logits`, `pred`
    holds log-probabilities already.
    """

    def __init__(
        self,
        axis: int = -1,
        sparse_label: bool = True,
        from_logits: bool = False,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._axis, self._sparse_label, self._from_logits = axis, sparse_label, from_logits

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        if sample_weight is not None or not self._sparse_label:  # Else _pick_label's check will do.
            kind = "class" if self._sparse_label else "amount"
            pred, label = _paired(F, pred, label, sample_weight, kind, self._axis)
        logs = pred if self._from_logits else F.log_softmax(pred, axis=self._axis)
        if self._sparse_label:
            likelihood = F._internal._pick_label(logs, label, self._axis, True)
        else:
            likelihood = F.sum(_times(F, label, logs), axis=self._axis, keepdims=True)
        return self._per_sample(F, likelihood, sample_weight, -1)


class SigmoidBinaryCrossEntropyLoss(Loss):
    """The cross-entropy of sigmoid(pred), or with `from_sigmoid` of `pred` itself, and the labels.

    Those are from 0 to 1. `pos_weight`, which broadcasts, scales the loss of the positive class.
    """

    def __init__(
        self,
        from_sigmoid: bool = False,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_sigmoid = from_sigmoid

    def hybrid_forward(
        self, F: Any, pred: Any, label: Any, sample_weight: Any = None, pos_weight: Any = None
    ) -> Any:
        x, label = _widened(F, *_paired(F, pred, label, sample_weight, "probability"))
        if self._from_sigmoid:
            x = _paired(F, x, x, sample_weight, "prediction")[1]
            if_true = -_times_log(F, label, x + _LOG_FLOOR)
            if_false = -_times_log(F, 1 - label, 1 - x + _LOG_FLOOR)
        else:
            if_true, if_false = _cross_entropies(F, x, label)
        if pos_weight is not None:
            if_true = _times(F, pos_weight, if_true)
        return _narrowed(F, self._per_sample(F, if_true + if_false, sample_weight), pred)


class KLDivLoss(Loss):
    """The sum of label * (log(label) - pred). With `from_logits`, `pred` is a logarithm already."""

    def __init__(
        self,
        from_logits: bool = True,
        axis: int = -1,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_logits, self._axis = from_logits, axis

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        x, label = _widened(F, *_paired(F, pred, label, sample_weight, "amount"))
        logs = x if self._from_logits else F.log_softmax(x, axis=self._axis)
        losses = _times_log(F, label, label + _LOG_FLOOR) - _times(F, label, logs)
        return _narrowed(F, self._per_sample(F, losses, sample_weight, reduction="sum"), pred)


class _MarginLoss(Loss):
    def __init__(
        self, margin: float = 1, weight: float | None = None, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin

    def _shortfall(self, F: Any, pred: Any, label: Any, sample_weight: Any) -> Any:
        pred, label = _paired(F, pred, label, sample_weight, "sign")
        return F.relu(self._margin - pred * label)


class HingeLoss(_MarginLoss):
    """max(0, margin - pred * label), for labels of -1 and 1."""

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        return self._per_sample(F, self._shortfall(F, pred, label, sample_weight), sample_weight)


class SquaredHingeLoss(_MarginLoss):
    """The square of the hinge loss."""

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        (shortfall,) = _widened(F, self._shortfall(F, pred, label, sample_weight))
        return _narrowed(F, self._per_sample(F, F.square(shortfall), sample_weight), pred)


class LogisticLoss(Loss):
    """log(1 + exp(-pred * label)), for "signed" labels, -1 or 1, or "binary" ones from 0 to 1."""

    def __init__(
        self,
        weight: float | None = None,
        batch_axis: int = 0,
        label_format: str = "signed",
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        if label_format not in ("signed", "binary"):
            raise ArgumentError(f"label_format must be 'signed' or 'binary', not {label_format!r}")
        self._label_format = label_format

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        is_signed = self._label_format == "signed"
        pred, label = _paired(F, pred, label, sample_weight, "sign" if is_signed else "probability")
        if_true, if_false = _cross_entropies(F, pred, (label + 1) / 2 if is_signed else label)
        return self._per_sample(F, if_true + if_false, sample_weight)


class TripletLoss(_MarginLoss):
    """max(0, |pred - positive|² - |pred - negative|² + margin), with sums over each sample."""

    def hybrid_forward(self, F: Any, pred: Any, positive: Any, negative: Any) -> Any:
        others = (F._internal._labels_for(each, pred) for each in (positive, negative))
        x, *pair = _widened(F, pred, *others)
        near, far = (F.square(each - x) for each in pair)
        excess = F.sum(near - far, axis=self._batch_axis, exclude=True)
        return _narrowed(F, self._weighted(F, F.relu(excess + self._margin), None), pred)


class CTCLoss(Loss):
    """The connectionist temporal classification loss, from scores before any softmax.

    The blank is the last class. Without `label_lengths`, labels are padded with -1. Labels that
    cannot fit in their time steps have an infinite loss.
    """

    def __init__(
        self,
        layout: str = "NTC",
        label_layout: str = "NT",
        weight: float | None = None,
        **kwargs: Any,
    ) -> None:
        if layout not in ("NTC", "TNC") or label_layout not in ("NT", "TN"):
            raise MismatchError("layout must be 'NTC' or 'TNC', and label_layout 'NT' or 'TN'")
        super().__init__(weight, label_layout.find("N"), **kwargs)
        self._layout = layout

    def hybrid_forward(
        self,
        F: Any,
        pred: Any,
        label: Any,
        pred_lengths: Any = None,
        label_lengths: Any = None,
        sample_weight: Any = None,
    ) -> Any:
        pred = F.swapaxes(pred, 0, 1) if self._layout == "NTC" else pred
        label = F.swapaxes(label, 0, 1) if self._batch_axis == 1 else label
        lengths = pred_lengths, label_lengths
        options = *(each is not None for each in lengths), "last"
        if sample_weight is None:
            losses = F.CTCLoss(pred, label, *lengths, *options)
        else:
            losses = F._internal._weighted_ctc(pred, label, *lengths, sample_weight, *options)
        return self._weighted(F, losses, None)


class PoissonNLLLoss(Loss):
    """rate - target * log(rate), where `pred` is the rate or, with `from_logits`, its logarithm.

    `compute_full` adds Stirling's estimate of log(target!). As in MXNet, the result is one mean.
    """

    def __init__(
        self,
        weight: float | None = None,
        from_logits: bool = True,
        batch_axis: int = 0,
        compute_full: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_logits, self._compute_full = from_logits, compute_full

    def hybrid_forward(
        self, F: Any, pred: Any, target: Any, sample_weight: Any = None, epsilon: float = 1e-8
    ) -> Any:
        x, target = _widened(F, *_paired(F, pred, target, sample_weight, "amount"))
        if self._from_logits:
            losses = F.exp(x) - _times(F, target, x)
        else:
            losses = x - _times_log(F, target, x + epsilon)
        if self._compute_full:
            count = F.clip(target, 1, math.inf)
            stirling = count * F.log(count) - count + F.log(2 * math.pi * count) / 2
            losses = losses + stirling * F.sign(count - 1)
        return _narrowed(F, F.mean(self._weighted(F, losses, sample_weight)), pred)


class CosineEmbeddingLoss(Loss):
    """1 - cosine for the label 1, and max(0, cosine - margin) for -1; one row for each sample.

    The cosine with a vector of zeros is 0.
    """

    def __init__(
        self, weight: float | None = None, batch_axis: int = 0, margin: float = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin

    def hybrid_forward(
        self, F: Any, input1: Any, input2: Any, label: Any, sample_weight: Any = None
    ) -> Any:
        pair = F._internal._labels_for(input1, input2), input2
        rows = [F.reshape(each, (-1, 0), reverse=True) for each in _widened(F, *pair)]
        first, second = (_direction(F, _input(F, each, sample_weight, 1)) for each in rows)
        cosine = F.sum(first * second, axis=1, keepdims=True)
        cosine, label = _paired(F, cosine, label, sample_weight, "sign")
        losses = F.where(label + 1, 1 - cosine, F.relu(cosine - self._margin))
        return _narrowed(F, self._weighted(F, losses, sample_weight), input2)


class SDMLLoss(Loss):
    """Smoothed deep metric learning: row i of x1 should be nearest to row i of x2.

    It is the divergence of the softmax of the negative squared distances from smoothed labels.
    """

    def __init__(
        self,
        smoothing_parameter: float = 0.3,
        weight: float = 1.0,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self.kl_loss, self.smoothing_parameter = KLDivLoss(), smoothing_parameter

    def hybrid_forward(self, F: Any, x1: Any, x2: Any) -> Any:
        count, spread = x1.shape[0], self.smoothing_parameter
        if count < 2:
            raise ArgumentError(f"SDMLLoss needs a batch of at least 2 pairs, not {count}")
        first, second = _widened(F, x1, x2)
        labels = F.one_hot(
            F.contrib.arange_like(F.cast(x1, "float32"), axis=0),
            count,
            1 - spread,
            spread / (count - 1),
            first.dtype,
        )
        distances = F.sum(F.square(F.broadcast_sub(F.expand_dims(first, 1), second)), axis=2)
        losses = self.kl_loss(F.log_softmax(-distances, axis=1), labels)
        return _narrowed(F, self._weighted(F, losses, None), x1)


SoftmaxCELoss = SoftmaxCrossEntropyLoss
SigmoidBCELoss = SigmoidBinaryCrossEntropyLoss
