"""A gradient is that of the value which the program computed, or an error."""

import numpy as onp
import pytest

from support import close
from tenure import autograd, nd, np
from tenure.base import StateError
from tenure.gluon import nn

both_ways = pytest.mark.parametrize("hybridized", [False, True])


def leaf(values, dtype="float32"):
    x = nd.array(values, dtype=dtype)
    x.attach_grad()
    return x


def recorded(function, x, hybridized=False):
    class Wrapper(nn.HybridBlock):
        def forward(self, x):
            return function(x)

    block = Wrapper()
    block.hybridize(hybridized)
    with autograd.record():
        return block(x)


def gradient(function, x, hybridized=False):
    recorded(function, x, hybridized).backward()
    return x.grad.asnumpy()


@both_ways
@pytest.mark.parametrize(
    "change",
    [
        lambda loss: loss.__itruediv__(4),
        lambda loss: loss.__iadd__(loss),
        lambda loss: loss.__setitem__(0, 0),
        lambda loss: loss.detach().__imul__(2),
        lambda loss: nd.clip(loss, 0, 1, out=loss),
    ],
)
def test_a_loss_that_changed_after_recording_has_no_gradient(change, hybridized):
    x = leaf([1, 2])
    loss = recorded(lambda x: x * x, x, hybridized)
    change(loss)
    with pytest.raises(StateError, match="changed in place after it was recorded"):
        loss.backward()
    with pytest.raises(StateError, match="changed in place after it was recorded"):
        autograd.grad(loss, [x])
    assert x.grad.asnumpy().tolist() == [0, 0]


def test_an_output_may_be_turned_into_its_own_head_gradient():
    x = leaf([1, 2])
    output = recorded(lambda x: x * 3, x)
    output -= 1
    output.backward(output)
    assert x.grad.asnumpy().tolist() == [6, 15]


def test_recorded_and_paused_writes_on_the_way_to_a_loss_are_allowed():
    def rounded_straight_through(x):
        y = x * 3
        with autograd.pause():
            y[:] = y.round()
        total = nd.zeros(2)
        total += y * y
        return total

    assert gradient(rounded_straight_through, leaf([0.4, 0.6])).tolist() == [6, 12]


@both_ways
@pytest.mark.parametrize("dtype", ["int64", "int32", "int8", "uint8", "bool"])
def test_a_cast_to_whole_numbers_has_no_slope(dtype, hybridized):
    def remainder(x):
        return (x - x.astype(dtype).astype("float32")) * 2.5

    assert gradient(remainder, leaf([1.5, 7.25]), hybridized).tolist() == [2.5, 2.5]


@both_ways
@pytest.mark.parametrize("name", ["max", "min"])
@pytest.mark.parametrize("axes", [(0,), (1,), (0, 2), (0, 1, 2)])
def test_equal_extremes_share_the_gradient(name, axes, hybridized):
    values = onp.random.default_rng(1).integers(0, 3, (3, 4, 5))
    ties = values == getattr(values, name)(axes, keepdims=True)
    actual = gradient(lambda x: getattr(nd, name)(x, axes), leaf(values), hybridized)
    close(actual, ties / ties.sum(axes, keepdims=True), 1e-6)


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
def test_repeating_a_point_does_not_change_the_gradient_of_its_maximum(dtype):
    def pooled(weight):
        return np.max(nd.tile(weight, 512).as_np_ndarray()) * 3

    assert gradient(pooled, leaf([2], dtype)).tolist() == [3]


def test_a_nan_maximum_leaves_the_other_rows_alone():
    actual = gradient(lambda x: x.max(1), leaf([[1, onp.nan], [2, 2]]))
    assert actual.tolist() == [[0, 0], [0.5, 0.5]]
