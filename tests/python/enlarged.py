"""The registry's sample calls with large inputs, and the scratch memory that a call takes."""

import itertools
import math

import tenure as mx
from tenure import nd


def with_scratch(action):
    """The result, and the most bytes that were live meanwhile beyond those that remain."""
    nd.waitall()
    engine = mx.settings.get("engine")
    mx.settings.set("engine", "inline")  # Queued work would hold its own memory.
    try:
        mx.memory.reset_peak()
        result = action()
    finally:
        mx.settings.set("engine", engine)
    stats = mx.memory.stats()
    return result, stats.peak_bytes - stats.live_bytes


def repeated(values, axes, times, dtype):
    """Each of the values as an array, repeated along its axis unless that is None."""
    arrays = [nd.array(each).astype(dtype) for each in values]
    return [
        x if axis is None else nd.repeat(x, times, axis)
        for x, axis in zip(arrays, axes, strict=True)
    ]


def finished_call(sample, inputs):
    outputs = sample.call(inputs)
    for output in outputs:
        output.wait_to_read()
    return outputs


def _largest_array(sample, values, axes, times):
    inputs = repeated(values, axes, times, "float32")
    return max(each.size for each in inputs + finished_call(sample, inputs))


def growth(sample, elements):
    """How `repeated` gives a sample more rows, so that its largest array has so many elements.

    The other inputs grow along an axis of the same size as the first one's rows, or not at all.
    Returns the axes and the factor, or None if the operator accepts no such call.
    """
    values = sample.values()
    if not values or values[0].size == 0 or values[0].ndim == 0:
        return None
    choices = [
        [*(axis for axis, size in enumerate(each.shape) if size == len(values[0])), None]
        for each in values[1:]
    ]
    first_ways = itertools.islice(itertools.product(*choices), 64)
    for others in [*first_ways, [None] * len(choices)]:
        axes = (0, *others)
        try:
            small, large = (_largest_array(sample, values, axes, times) for times in (32, 64))
        except mx.TenureError:
            continue
        if small < large <= 2.2 * small:
            return axes, math.ceil(64 * elements / large)
    return None
