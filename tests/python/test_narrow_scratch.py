"""Operators on narrow types convert their arrays in small pieces, never as a whole."""

import copy

import pytest

import tenure as mx
from samples import Sample
from tenure import nd

ELEMENTS = 1 << 19
# Half of what the smallest converted copy would take: one of ELEMENTS in float32.
ALLOWANCE = 2 * ELEMENTS
EXEMPT = set()

pytestmark = pytest.mark.cpu


def scratch_of(action):
    """The most bytes that were live during the action, beyond its inputs and results."""
    nd.waitall()
    mx.memory.reset_peak()
    results = action()
    nd.waitall()
    stats = mx.memory.stats()
    del results
    return stats.peak_bytes - stats.live_bytes


def enlargements(sample, dtype):
    """The sample, with the first axis of some of its arrays repeated. Some may not fit together."""
    inputs = [
        nd.array(abs(values) + 1 - values % 1, dtype=dtype)
        if dtype == "uint8" and not spec["whole"]
        else nd.array(values, dtype=dtype)
        for values, spec in zip(sample.values(), sample.specs, strict=True)
    ]
    if not inputs and "shape" in sample.attributes:
        larger = copy.copy(sample)
        larger.attributes = sample.attributes | {"shape": ELEMENTS, "dtype": dtype}
        yield larger, []
    if not inputs or not all(each.size for each in inputs):
        return
    times = ELEMENTS // max(each.size for each in inputs + sample.call(inputs))
    for count in range(len(inputs), 0, -1):
        tiled = [nd.tile(x, (times, *[1] * (x.ndim - 1))) for x in inputs[:count]]
        yield sample, tiled + inputs[count:]


def measure(record, dtype):
    for call in record["samples"]:
        try:
            for sample, inputs in enlargements(Sample(record, call), dtype):
                try:
                    return scratch_of(lambda s=sample, x=inputs: s.call(x))
                except mx.TenureError:
                    continue
        except mx.TenureError:
            pass
    return None
