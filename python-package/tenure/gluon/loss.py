"""Losses. Each returns one value for each sample: the mean over all axes but `batch_axis`.

`weight` scales the whole loss, and `sample_weight`, which broadcasts, each of its elements.
"""

from __future__ import annotations

import math
from typing import Any

from tenure.base import ArgumentError, MismatchError
from tenure.gluon.block import HybridBlock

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
    loss = loss if sample_weight is None else F.broadcast_mul(loss, sample_weight)
    return loss if weight is None else loss * weight


def _reshape_like(F: Any, x: Any, y: Any) -> Any:
    return F.reshape_like(x, y)


class Loss(HybridBlock):
    """The base of all losses."""

    def __init__(self, weight: float | None, batch_axis: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._weight, self._batch_axis = weight, batch_axis

    def __repr__(self) -> str:
        return f"{type(self).__name__}(batch_axis={self._batch_axis}, w={self._weight})"

    def _weighted(self, F: Any, losses: Any, sample_weight: Any) -> Any:
        return _apply_weighting(F, losses, self._weight, sample_weight)

    def _per_sample(
        self, F: Any, losses: Any, sample_weight: Any, factor: float = 1, reduction: str = "mean"
    ) -> Any:
        losses = _apply_weighting(F, losses, None, sample_weight)
        reduced = getattr(F, reduction)(losses, axis=self._batch_axis, exclude=True)
        factor *= 1 if self._weight is None else self._weight
        return reduced if factor == 1 else reduced * factor


def _softplus(F: Any, x: Any) -> Any:
    return F.Activation(x, act_type="softrelu")


class L2Loss(Loss):
    """Half the squared error."""

    def __init__(self, weight: float = 1.0, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        return self._per_sample(F, F.square(pred - F.reshape_like(label, pred)), sample_weight, 0.5)


class L1Loss(Loss):
    """The absolute error."""

    def __init__(self, weight: float | None = None, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        return self._per_sample(F, F.abs(pred - F.reshape_like(label, pred)), sample_weight)


class HuberLoss(Loss):
    """error² / (2 rho) for errors up to `rho`, and |error| - rho / 2 beyond."""

    def __init__(
        self, rho: float = 1, weight: float | None = None, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._rho = rho

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        distance = F.abs(pred - F.reshape_like(label, pred))
        near = F.clip(distance, 0, self._rho)
        return self._per_sample(
            F, F.square(near) / (2 * self._rho) + (distance - near), sample_weight
        )


class SoftmaxCrossEntropyLoss(Loss):
    """The cross-entropy of the softmax of `pred` along `axis`.

    Labels are class indices, or without `sparse_label` distributions. With `from_logits`, `pred`
    holds log-probabilities already. A label out of range is clamped, as in MXNet.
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
        logs = pred if self._from_logits else F.log_softmax(pred, axis=self._axis)
        if self._sparse_label:
            likelihood = F.pick(logs, label, axis=self._axis, keepdims=True)
        else:
            likelihood = F.sum(logs * F.reshape_like(label, logs), axis=self._axis, keepdims=True)
        return self._per_sample(F, likelihood, sample_weight, -1)


class SigmoidBinaryCrossEntropyLoss(Loss):
    """The cross-entropy of sigmoid(pred), or with `from_sigmoid` of `pred` itself, and 0/1 labels.

    `pos_weight`, which broadcasts, scales the loss of the positive class.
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
        label = F.reshape_like(label, pred)
        if self._from_sigmoid:
            if_true, if_false = -F.log(pred + _LOG_FLOOR), -F.log(1 - pred + _LOG_FLOOR)
        else:
            if_true, if_false = _softplus(F, -pred), _softplus(F, pred)
        if pos_weight is not None:
            if_true = F.broadcast_mul(if_true, pos_weight)
        return self._per_sample(F, label * if_true + (1 - label) * if_false, sample_weight)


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
        logs = pred if self._from_logits else F.log_softmax(pred, axis=self._axis)
        return self._per_sample(
            F, label * (F.log(label + _LOG_FLOOR) - logs), sample_weight, reduction="sum"
        )


class _MarginLoss(Loss):
    def __init__(
        self, margin: float = 1, weight: float | None = None, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin

    def _shortfall(self, F: Any, pred: Any, label: Any) -> Any:
        return F.relu(self._margin - pred * F.reshape_like(label, pred))


class HingeLoss(_MarginLoss):
    """max(0, margin - pred * label), for labels of -1 and 1."""

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        return self._per_sample(F, self._shortfall(F, pred, label), sample_weight)


class SquaredHingeLoss(_MarginLoss):
    """The square of the hinge loss."""

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        return self._per_sample(F, F.square(self._shortfall(F, pred, label)), sample_weight)


class LogisticLoss(Loss):
    """log(1 + exp(-pred * label)), for "signed" labels of -1 and 1, or "binary" ones of 0 and 1."""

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
        label = F.reshape_like(label, pred)
        positive = (label + 1) / 2 if self._label_format == "signed" else label
        losses = positive * _softplus(F, -pred) + (1 - positive) * _softplus(F, pred)
        return self._per_sample(F, losses, sample_weight)


class TripletLoss(_MarginLoss):
    """max(0, |pred - positive|² - |pred - negative|² + margin), with sums over each sample."""

    def hybrid_forward(self, F: Any, pred: Any, positive: Any, negative: Any) -> Any:
        near, far = (F.square(F.reshape_like(each, pred) - pred) for each in (positive, negative))
        excess = F.sum(near - far, axis=self._batch_axis, exclude=True)
        return self._weighted(F, F.relu(excess + self._margin), None)


class CTCLoss(Loss):
    """The connectionist temporal classification loss, from scores before any softmax.

    The blank is the last class. Without `label_lengths`, labels are padded with -1.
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
        losses = F.CTCLoss(pred, label, *lengths, *(each is not None for each in lengths), "last")
        return self._weighted(F, losses, sample_weight)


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
        target = F.reshape_like(target, pred)
        rate, logs = (F.exp(pred), pred) if self._from_logits else (pred, F.log(pred + epsilon))
        losses = rate - target * logs
        if self._compute_full:
            count = F.clip(target, 1, math.inf)
            stirling = count * F.log(count) - count + F.log(2 * math.pi * count) / 2
            losses = losses + stirling * F.sign(count - 1)
        return F.mean(self._weighted(F, losses, sample_weight))


class CosineEmbeddingLoss(Loss):
    """1 - cosine for the label 1, and max(0, cosine - margin) for -1; one row for each sample."""

    def __init__(
        self, weight: float | None = None, batch_axis: int = 0, margin: float = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin

    def hybrid_forward(
        self, F: Any, input1: Any, input2: Any, label: Any, sample_weight: Any = None
    ) -> Any:
        pair = F.reshape_like(input1, input2), input2
        lengths = F.norm(pair[0], axis=-1) * F.norm(pair[1], axis=-1)
        cosine = F.reshape(
            F.sum(pair[0] * pair[1], axis=-1) / F.clip(lengths, 1e-12, math.inf), (-1, 1)
        )
        alike, unlike = (F._internal._equal_scalar(F.reshape(label, (-1, 1)), n) for n in (1, -1))
        losses = alike * (1 - cosine) + unlike * F.relu(cosine - self._margin)
        return self._weighted(F, losses, sample_weight)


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
        labels = F.one_hot(
            F.contrib.arange_like(x1, axis=0), count, 1 - spread, spread / (count - 1), x1.dtype
        )
        distances = F.sum(F.square(F.broadcast_sub(F.expand_dims(x1, 1), x2)), axis=2)
        return self.kl_loss(F.log_softmax(-distances, axis=1), labels)


SoftmaxCELoss = SoftmaxCrossEntropyLoss
SigmoidBCELoss = SigmoidBinaryCrossEntropyLoss
