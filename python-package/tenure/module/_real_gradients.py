"""The backward pass of a padded batch, in which the padding has no part."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple, cast

from tenure.executor import Executor
from tenure.io import DataDesc
from tenure.module._padding import Padding, _batch_axis
from tenure.ndarray import NDArray


class RealPass(NamedTuple):
    outputs: list[NDArray]  # Without the padding.
    samples: int  # How many the gradients are the sum of.


def differentiate_real_samples(
    executor: Executor,
    padding: Padding,
    inputs: Sequence[DataDesc],
    state_names: Sequence[str],
    parameters: Mapping[str, NDArray],
    is_training: bool,
    summed_inputs: Set[str],
) -> RealPass:
    """Runs the real samples forward and backward, into the executor's gradients.

    If the symbol or its states fix the batch size, the real samples repeat to fill it. The
    executor's inputs and outputs stay as they are.
    """
    given = executor.arg_dict
    axes = {each.name: _batch_axis(each) for each in inputs if each.name in given}
    for name in state_names:
        shape = given[name].shape
        axes[name] = shape.index(padding.size) if shape.count(padding.size) == 1 else -1
    smaller = None if state_names else padding.without(executor, inputs, parameters)
    other, arrays = smaller or (
        executor.reshape(),
        {name: padding.refill(given[name], axis) for name, axis in axes.items()},
    )
    # The two executors share the memory of their inputs, and of those inputs' gradients.
    kept = {name: given[name].copy() for name in axes}
    gradients = {name: grad for name in axes if (grad := executor.grad_dict[name]) is not None}
    sums = {name: grad.copy() for name, grad in gradients.items() if name in summed_inputs}
    try:
        outputs = other.forward(is_training, **arrays)
        for gradient in gradients.values():
            gradient[:] = 0
        other.backward()
    finally:
        for name, array in kept.items():
            given[name][:] = array
    for name, gradient in gradients.items():
        real = (*[slice(None)] * axes[name], slice(padding.real if axes[name] >= 0 else None))
        values = cast(NDArray, other.grad_dict[name])[real].copy()
        gradient[:] = sums.get(name, 0)
        gradient[real] += values
    if smaller:
        return RealPass(outputs, padding.real)
    return RealPass([padding.cut(output) for output in outputs], padding.size)
