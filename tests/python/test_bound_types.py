"""An executor or a module converts arrays of another type only if their values survive."""

import numpy as np
import pytest

import tenure as mx
from tenure import nd
from tenure.base import ArgumentError

TYPES = ["uint8", "int8", "int32", "int64", "float16", "float32", "float64"]
VALUES = [0, 1, -1, 1.5, 127, 128, 255, 256, 65504, 70000, 2**31, 2**40, 1e300, np.inf, np.nan]


def bound(dtype):
    copy = mx.sym.identity(mx.sym.var("data"))
    return copy.simple_bind(mx.cpu(), "null", {"data": dtype}, data=(1,))


def stored(value, dtype):
    """The value in that type, or None if the type cannot hold it."""
    if np.issubdtype(dtype, np.integer):
        fits = float(value).is_integer() and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max
        return np.array([value], dtype) if fits else None
    with np.errstate(over="ignore"):
        rounded = np.array([value], dtype)
    return rounded if np.isinf(rounded[0]) == np.isinf(value) else None


@pytest.mark.parametrize("make", [np.array, nd.array])
@pytest.mark.parametrize("target", TYPES)
@pytest.mark.parametrize("source", TYPES)
def test_an_input_keeps_its_value_or_is_refused(source, target, make):
    executor = bound(target)
    for host in (stored(value, source) for value in VALUES):
        if host is None:
            continue
        given, expected = make(host, dtype=source), stored(host.item(), target)
        if expected is None:
            with pytest.raises(ArgumentError, match="cannot hold"):
                executor.forward(data=given)
        else:
            np.testing.assert_array_equal(executor.forward(data=given)[0].asnumpy(), expected)


def test_a_mask_becomes_minus_infinity_in_half_precision():
    assert bound("float16").forward(data=nd.array([-1e9]))[0].asscalar() == -np.inf


def test_a_module_names_the_input_that_does_not_fit():
    module = mx.mod.Module(mx.sym.Cast(mx.sym.var("data"), dtype="float32"), label_names=None)
    module.bind([mx.io.DataDesc("data", (2,), "uint8")], for_training=False)
    module.init_params()
    with pytest.raises(ArgumentError, match=r"'data' is bound with another type.*0\.5.*uint8"):
        module.forward(mx.io.DataBatch([nd.array([0.5, 1])]))
    module.forward(mx.io.DataBatch([nd.array([7, 255])]))
    assert module.get_outputs()[0].asnumpy().tolist() == [7, 255]
