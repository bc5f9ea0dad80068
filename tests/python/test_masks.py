"""Results whose shapes depend on values: eagerly, in graphs and in files."""

import numpy as onp
import pytest

import tenure as mx
from exporting import Function, exported, imported
from support import close
from tenure import autograd, gluon, nd, np, sym


def zeroed(x):
    y = x + 0
    y[x > 1] = -1
    return y


FUNCTIONS = [
    lambda np, x: x[x > 1],
    lambda np, x: x[x.sum(axis=1) > 3],
    lambda np, x: x[:, x[0] > 0] * 2 + 1,
    lambda np, x: x[x > 1][::2].reshape(-1, 1).T,
    lambda np, x: (y := x[x > 0]) / (y.size + y.shape[0]),
    lambda np, x: np.concatenate([x[x > 1], x[x < 1]]),
    lambda np, x: x[np.nonzero(x)],
    lambda np, x: np.stack(np.where(x > 1)),
    lambda np, x: zeroed(x),
    lambda np, x: np.unique(x),
    lambda np, x: np.unique(x, True, True, True),
    lambda np, x: np.unique(x, True, False, True, axis=0),
    lambda np, x: np.unique(x, axis=-1),
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_every_form_gives_numpys_values(tmp_path, function):
    block = Function(lambda x: function(np, x))
    model = imported(exported(tmp_path, block, np.ones((2, 3))))
    for shape, top in [((2, 3), 4), ((6, 2), 2), ((1, 1), 3), ((4, 5), 1), ((3, 4), 9)]:
        x = onp.random.randint(0, top, shape).astype("float32")
        with onp.errstate(invalid="ignore"):
            expected = function(onp, x)
        for actual in (function(np, np.array(x)), block(np.array(x)), model(np.array(x))):
            pairs = (
                zip(actual, expected, strict=True)
                if isinstance(expected, tuple)
                else [(actual, expected)]
            )
            for ours, theirs in pairs:
                close(ours, theirs)
    assert block.calls == 1


@pytest.mark.parametrize("dtype", ["float16", "float64", "int8", "uint8", "int64", "bool"])
def test_long_arrays_of_every_type(dtype):
    host = onp.random.randint(0, 3, (7, 11, 13)).astype(dtype)
    x = np.array(host, dtype)
    for ours, theirs in [
        (np.nonzero(x), onp.nonzero(host)),
        (np.unique(x, True, True, True), onp.unique(host, True, True, True)),
    ]:
        for actual, expected in zip(ours, theirs, strict=True):
            onp.testing.assert_array_equal(actual.asnumpy(), expected, strict=True)


def test_nan_is_not_zero_and_is_one_unique_value():
    x = np.array([onp.nan, 0, -0.0, 1e-40, onp.nan])
    assert np.nonzero(x)[0].tolist() == [0, 3, 4]
    assert np.unique(x, return_counts=True)[1].tolist() == [2, 1, 2]


def test_a_layer_after_a_mask_finds_its_shape_and_trains():
    class Selecting(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.dense = gluon.nn.Dense(1, weight_initializer="ones")

        def hybrid_forward(self, F, x, keep):
            return self.dense(F.contrib.boolean_mask(x, keep))

    net, x = Selecting(), nd.array([[1, 2], [3, 4], [5, 6]])
    net.initialize()
    net.hybridize()
    x.attach_grad()
    with autograd.record():
        y = net(x, nd.array([1, 0, 2]))
    y.backward()
    close(y, [[3], [11]])
    close(x.grad, [[1, 1], [0, 0], [1, 1]])
    close(net.dense.weight.grad(), [[6, 8]])


def test_an_executor_replaces_such_an_output_in_each_pass():
    symbol = sym.contrib.boolean_mask(sym.var("x"), sym.var("keep"))
    assert symbol.infer_shape_partial(x=(3, 2), keep=(3,))[1] == [(0, 2)]
    executor = symbol.simple_bind(mx.current_context(), x=(3, 2), keep=(3,))
    for keep in ([1, 0, 1], [0, 0, 0], [0, 1, 0]):
        (output,) = executor.forward(True, x=nd.ones((3, 2)), keep=nd.array(keep))
        assert output.shape == (sum(keep), 2)
        executor.backward()
        close(executor.grad_dict["x"], onp.outer(keep, [1, 1]))


@pytest.mark.parametrize("use", [len, lambda y: y.shape[0] > 1, lambda y: int(y.size)])
def test_such_a_size_cannot_be_a_plain_number_in_a_trace(use):
    block = Function(lambda x: x * use(x[x > 0]))
    block.hybridize()
    with pytest.raises(RuntimeError, match="depends on values"):
        block(np.ones(3))


def test_a_mask_must_fit_in_a_saved_model_too(tmp_path):
    files = exported(tmp_path, lambda x, y: x[y > 0], np.ones(3), np.ones(3))
    model = imported(files, ["data0", "data1"])
    assert model(np.arange(4), np.array([1, 0, 0, 1])).tolist() == [0, 3]
    with pytest.raises(ValueError, match="the model needs"):
        model(np.arange(4), np.ones(3))


def test_assigning_a_number_through_a_mask_takes_no_coordinates():
    x = np.arange(1 << 20).reshape(1024, 1024)
    mask = x % 3 > 0
    nd.waitall()
    mx.memory.set_limit(mx.memory.stats().live_bytes + (1 << 20))
    try:
        x[mask] = -1
        x.wait_to_read()
    finally:
        mx.memory.set_limit(None)
    assert x[0, :5].tolist() == [0, -1, -1, 3, -1]
