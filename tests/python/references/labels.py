"""Checked labels and indices, sample weights, and the measures of metrics."""

import numpy as np

from references.basic import added_at, one_hot, pick
from references.tables import REFERENCES, reference


def fitted(weight, shape):
    return weight.reshape(shape) if weight.size == np.prod(shape) else weight


@reference("_whole_numbers")
def whole_numbers(values, weight=None, low=0, high=np.inf, **_):
    return np.where((values >= low) & (values <= high), values, low)


@reference("_labels_for")
def labels_for(label, pred, weight=None, kind="real", **_):
    return label.reshape(-1, 1) if kind == "class" else label.reshape(pred.shape)


def tally(terms, label, ignore_label):
    counted = label.reshape(terms.shape) != ignore_label
    return np.array([terms[counted].sum(), counted.sum()])


def guesses_of(label, pred):
    return pred if pred.shape == label.shape else pred.argmax(1, keepdims=True)


@reference("_accuracy")
def accuracy(label, pred, ignore_label=None):
    return tally(guesses_of(label, pred).reshape(label.shape) == label, label, ignore_label)


@reference("_top_k_accuracy")
def top_k_accuracy(label, pred, top_k, ignore_label=None):
    highest = pred.argsort(1, kind="stable")[:, -top_k:]
    return tally((highest == label[:, None]).any(1), label, ignore_label)


@reference("_cross_entropy")
def cross_entropy(label, pred, eps=0, ignore_label=None, **_):
    chosen = pick(pred, label.reshape(pred.shape[:-1]))
    return tally(-np.log(chosen + eps), label, ignore_label)


@reference("_labels_and_guesses")
def labels_and_guesses(label, pred, ignore_label=None, **_):
    guesses = guesses_of(label, pred)
    return [np.where(label == ignore_label, -1, label).reshape(guesses.shape), guesses]


REFERENCES.update(
    _checked_cast=lambda x, dtype: x.astype(dtype),
    _narrowing_cast=lambda x, dtype: x.astype(dtype),
    _checked_labels=lambda label, *weight, **_: label,
    _drop_nonfinite=lambda x, weight: np.where((weight == 0) & ~np.isfinite(x), 0, x),
    _weighted_input=lambda x, weight, **_: x,
    _weigh=lambda x, weight: x * fitted(weight, x.shape),
    _pick_label=pick,
    _pick_label_gradient=lambda values, i, shape: one_hot(i, shape[-1]) * values[:, None],
    _embedding=lambda weight, i: weight[i.astype(int)],
    _embedding_gradient=lambda values, i, shape: added_at(shape, i.astype(int), values),
)
