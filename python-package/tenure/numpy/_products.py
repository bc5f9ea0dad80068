"""Products of arrays. Integers are multiplied as float64, and an inexact result is an error."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as onp

from tenure.base import ArgumentError
from tenure.ndarray import _internal, op
from tenure.numpy._shapes import diagonal, moveaxis, ravel
from tenure.numpy._types import (
    BOOL,
    all_arrays,
    as_array,
    cast,
    deliver,
    is_floating,
)

__all__ = ["dot", "einsum", "inner", "kron", "matmul", "outer", "tensordot", "vdot"]


def _exactly(function: Callable[..., Any], a: Any, b: Any) -> Any:
    a, b = all_arrays(a, b)
    if is_floating(a.dtype):
        return function(a, b)
    dtype, a, b = a.dtype, cast(a, "float64"), cast(b, "float64")
    result = function(a, b)
    if dtype == BOOL:
        return cast(result, dtype)
    if dtype.itemsize > 1:  # No partial sum exceeds that of the absolute values.
        bound = _internal._in_range(function(op.abs(a), op.abs(b)), 0, 2**53 - 1, "result")
        result = op.broadcast_minimum(result, bound)
    limits = onp.iinfo(dtype)
    return cast(_internal._in_range(result, limits.min, limits.max, "result"), dtype)


def _contract(a: Any, b: Any, batch: int, summed: int) -> Any:
    """(batch..., rows..., summed...) by (batch..., summed..., columns...). Batches broadcast."""
    rows, left_terms = a.shape[batch : a.ndim - summed], a.shape[a.ndim - summed :]
    terms, columns = b.shape[batch : batch + summed], b.shape[batch + summed :]
    if summed != 1 and left_terms != terms:  # The product itself checks a single axis.
        raise ArgumentError(f"the sizes to contract differ: {left_terms} and {terms}")
    left, right = (
        x.reshape([*x.shape[:batch], *map(math.prod, parts)])
        for x, parts in [(a, (rows, left_terms)), (b, (terms, columns))]
    )
    product = _exactly(_internal._npi_matmul, left, right)
    return product.reshape(product.shape[:batch] + rows + columns)


def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = as_array(a, b), as_array(b, a)
    left, right = (
        (range(-axes, 0), range(axes)) if isinstance(axes, int) else map(onp.atleast_1d, axes)
    )
    return _contract(
        moveaxis(a, left, range(-len(left), 0)), moveaxis(b, right, range(len(right))), 0, len(left)
    )


def dot(a: Any, b: Any, out: Any = None) -> Any:
    a, b = all_arrays(a, b)
    if 0 in (a.ndim, b.ndim):
        return deliver(a * b, out)
    return deliver(_exactly(op.dot, a, b if b.ndim < 3 else moveaxis(b, -2, 0)), out)


def matmul(a: Any, b: Any, out: Any = None) -> Any:
    a, b = as_array(a, b), as_array(b, a)
    if 0 in (a.ndim, b.ndim):
        raise ArgumentError("matmul takes no array of rank 0")
    if a.ndim == 1 or b.ndim < 3:
        return dot(a, b, out)
    return deliver(_exactly(_internal._npi_matmul, a, b), out)


def inner(a: Any, b: Any) -> Any:
    a, b = all_arrays(a, b)
    return a * b if 0 in (a.ndim, b.ndim) else tensordot(a, b, (-1, -1))


def outer(a: Any, b: Any) -> Any:
    return ravel(as_array(a, b))[:, None] * ravel(as_array(b, a))


def vdot(a: Any, b: Any) -> Any:
    return dot(ravel(as_array(a, b)), ravel(as_array(b, a)))


def kron(a: Any, b: Any) -> Any:
    a, b = all_arrays(a, b)
    rank = max(a.ndim, b.ndim)
    outer_sizes, inner_sizes = ((1,) * (rank - x.ndim) + x.shape for x in (a, b))
    spread = a.reshape([n for size in outer_sizes for n in (size, 1)]) * b.reshape(
        [n for size in inner_sizes for n in (1, size)]
    )
    return spread.reshape([*map(operator.mul, outer_sizes, inner_sizes)])


class _Term:
    """An operand of einsum: an array, and a label for each of its axes."""

    def __init__(self, array: Any, labels: str) -> None:
        while repeated := [each for each in labels if labels.count(each) > 1]:
            first, second = labels.index(repeated[0]), labels.rindex(repeated[0])
            array = diagonal(array, 0, first, second)
            labels = (
                labels[:first] + labels[first + 1 : second] + labels[second + 1 :] + repeated[0]
            )
        self.array, self.labels = array, labels

    def arranged(self, labels: Sequence[str]) -> Any:
        """With those axes in that order, and summed over the others."""
        extra = tuple(axis for axis, each in enumerate(self.labels) if each not in labels)
        kept = [each for each in self.labels if each in labels]
        total = op.max if self.array.dtype == BOOL else op.sum
        array = total(self.array, extra) if extra else self.array
        if kept != list(labels):
            array = op.transpose(array, [kept.index(each) for each in labels])
        return array


def _labelled(subscripts: str, ranks: Sequence[int]) -> tuple[list[str], str]:
    """The operands' labels and the result's. The axes of an ellipsis get digits."""
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    terms = inputs.split(",")
    spare = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=False)]
    if len(terms) != len(ranks) or any(
        n < 0 or (n and "..." not in t) for t, n in zip(terms, spare, strict=True)
    ):
        raise ArgumentError(f"{subscripts!r} does not fit operands of ranks {ranks}")
    digits = "0123456789"[: max(spare)]
    if not arrow:
        output = "..." + "".join(
            sorted(each for each in inputs if each.isalpha() and inputs.count(each) == 1)
        )
    terms = [
        term.replace("...", digits[len(digits) - n :]) for term, n in zip(terms, spare, strict=True)
    ]
    output = output.replace("...", digits)
    if len(set(output)) < len(output) or not set(output) <= set("".join(terms)):
        raise ArgumentError(
            f"each label of the result of {subscripts!r} must be an operand's, and stand once"
        )
    return terms, output


def einsum(subscripts: str, *operands: Any, out: Any = None, optimize: object = False) -> Any:
    """Contracts from left to right, whatever `optimize` says."""
    arrays = all_arrays(*operands)
    names, output = _labelled(subscripts, [each.ndim for each in arrays])
    total, *terms = map(_Term, arrays, names)
    while terms:
        term = terms.pop(0)
        needed = output + "".join(each.labels for each in terms)
        batch = [each for each in total.labels if each in term.labels and each in needed]
        summed = [each for each in total.labels if each in term.labels and each not in needed]
        rows, columns = (
            [each for each in own.labels if each not in batch and each in needed]
            for own in (total, term)
        )
        left, right = total.arranged(batch + rows + summed), term.arranged(batch + summed + columns)
        total = _Term(
            _contract(left, right, len(batch), len(summed)), "".join(batch + rows + columns)
        )
    return deliver(total.arranged(output).copy(), out)
