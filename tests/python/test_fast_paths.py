"""The float32 fast paths against the plain float64 kernels, on seeded shapes.

The tolerance is 2e-5 of the largest value, and 1e-2 with bfloat16 factors.
"""

import numpy as np
import pytest
from scipy import special

from support import close
from tenure import autograd, gluon, nd

SIDES = [1, 2, 5, 12, 13, 16, 47, 64, 70, 130, 257, 400]


def results(function, values, dtype):
    """The output, and the gradients of a random sum of it."""
    inputs = [nd.array(each, dtype=dtype) for each in values]
    for array in inputs:
        array.attach_grad()
    with autograd.record():
        output = function(*inputs)
    output.backward(nd.array(np.random.default_rng(0).normal(size=output.shape), dtype=dtype))
    return [array.asnumpy() for array in [output, *(array.grad for array in inputs)]]


class Compiled(gluon.HybridBlock):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.hybridize()

    def forward(self, *inputs):
        return self.function(*inputs)


def check(function, shapes, rng, tolerance=2e-5):
    values = [rng.normal(size=shape).astype("float32") for shape in shapes]
    expected = results(function, values, "float64")
    for form in (function, Compiled(function)):
        actual = results(form, values, "float32")
        for result, wanted in zip(actual, expected, strict=True):
            close(result, wanted, tolerance)
    for first, again in zip(actual, results(form, values, "float32"), strict=True):
        np.testing.assert_array_equal(first, again)
    return np.abs(actual[0] - expected[0]).max() / np.abs(expected[0]).max()


def convolve(x, weight, bias=None, **window):
    filters, _, *kernel = weight.shape
    inputs = [x, weight] + [bias] * (bias is not None)
    return nd.Convolution(
        *inputs, kernel=kernel, num_filter=filters, no_bias=bias is None, **window
    )


@pytest.mark.parametrize("seed", range(48))
def test_products(seed, setting):
    rng = np.random.default_rng(seed)
    setting("num_threads", seed % 3 + 1)
    (m, n, k), batch = rng.choice(SIDES, 3), rng.choice([1, 1, 2, 3])
    flips = {"transpose_a": bool(seed & 1), "transpose_b": bool(seed & 2)}
    a = (batch, k, m) if flips["transpose_a"] else (batch, m, k)
    b = (batch, n, k) if flips["transpose_b"] else (batch, k, n)
    check(lambda a, b, c: nd.batch_dot(a.relu(), b, **flips) + c, [a, b, (batch, m, n)], rng)


@pytest.mark.parametrize("seed", range(12))
def test_dense_layers_with_residuals_and_norms(seed):
    rng = np.random.default_rng(seed)
    rows, size = rng.choice(SIDES[:-1]), rng.choice(SIDES[2:-1])

    def layer(x, weight, bias, gamma):
        y = nd.FullyConnected(x.relu(), weight / size**0.5, bias, size, flatten=False) + x
        return nd.softmax(nd.LayerNorm(y, gamma, bias)) + nd.log_softmax(y, axis=1)

    check(layer, [(2, rows, size), (size, size), (size,), (size,)], rng)


@pytest.mark.parametrize("seed", range(24))
def test_convolutions(seed, setting):
    rng = np.random.default_rng(seed)
    setting("num_threads", seed % 3 + 1)
    channels, filters = rng.choice([16, 23, 64, 100, 150], 2)
    side = 1 if seed % 6 == 5 else 3
    pad = tuple(rng.integers(side, size=2).tolist())
    images = rng.integers(1, 4), *rng.integers(5, 1 + 2400 // max(channels, filters, 60), size=2)
    sizes = [size + 2 * more - side + 1 for size, more in zip(images[1:], pad, strict=True)]
    shapes = [(images[0], channels, *images[1:]), (filters, channels, side, side), (filters,)]

    def layer(x, weight, bias, residual):
        return convolve(x.relu(), weight, bias, pad=pad) + residual

    check(layer, [*shapes, (images[0], filters, *sizes)], rng)


@pytest.mark.parametrize("seed", range(60))
def test_convolutions_with_any_window_and_groups(seed, setting):
    rng = np.random.default_rng(seed)
    setting("num_threads", rng.integers(1, 4))
    rank, groups = seed % 3 + 1, rng.choice([1, 1, 3, 20])
    channels, filters = groups * rng.choice([1, 1, 2, 9, 70 // groups], 2)
    kernel, stride, dilate = rng.integers(1, 4, size=(3, rank))
    pad = rng.integers(5, size=rank)
    sides = dilate * (kernel - 1) + rng.integers(1, 40 // rank**2 + 1, size=rank)
    window = {"stride": stride.tolist(), "dilate": dilate.tolist(), "pad": pad.tolist()}

    def layer(x, weight, bias):
        y = convolve(x.relu(), weight, bias, num_group=groups, **window)
        return convolve(x, weight, bias, num_group=groups, **window) + y

    check(layer, [(3, channels, *sides), (filters, channels // groups, *kernel), (filters,)], rng)


@pytest.mark.parametrize("seed", range(8))
def test_a_compiled_residual_block_gives_the_eager_results(seed):
    rng = np.random.default_rng(seed)
    channels, side = rng.choice([3, 20, 32]), rng.integers(6, 30)

    def block(x, weight, gamma):
        y = nd.Pooling(convolve(x, weight, pad=(1, 1)).relu(), (2, 2), stride=(2, 2))
        z = convolve(y, weight, pad=(1, 1))
        z = nd.BatchNorm(z, gamma, gamma, gamma.zeros_like(), gamma.ones_like(), fix_gamma=False)
        return (convolve((z + y).relu(), weight, pad=(1, 1)) + y).relu()

    shapes = [(3, channels, side, side + 1), (channels, channels, 3, 3), (channels,)]
    values = [rng.normal(size=shape) for shape in shapes]
    both = (results(form, values, "float32") for form in (Compiled(block), block))
    for actual, expected in zip(*both, strict=True):
        close(actual, expected, 2e-5)


@pytest.mark.parametrize("shape", [(300, 5), (2, 37, 50, 47), (1, 3, 3000), (130, 20, 1, 1)])
@pytest.mark.parametrize("channels_last", [False, True])
def test_batch_norm_far_from_zero(shape, channels_last):
    def layer(x, gamma):
        x = nd.Pooling(x, (1,) * (x.ndim - 2)) if channels_last and x.ndim > 2 else x
        return nd.BatchNorm(x + 30, gamma, gamma, gamma * 0, gamma * 0, fix_gamma=False)

    check(layer, [shape, shape[1:2]], np.random.default_rng(0), 1e-4)  # The sum itself rounds.


@pytest.mark.parametrize("mode", ["lstm", "gru", "rnn_tanh"])
@pytest.mark.parametrize("size", [20, 150])
def test_recurrences(mode, size):
    gates = {"lstm": 4, "gru": 3}.get(mode, 1)

    def layer(x, parameters, state):
        states = [state] * (1 + (mode == "lstm"))
        return nd.RNN(x, parameters / 20, *states, state_size=size, num_layers=1, mode=mode)

    shapes = [(4, 11, 9), (gates * size * (size + 11),), (1, 11, size)]
    check(layer, shapes, np.random.default_rng(0))


def test_strict_precision_is_exact_for_whole_numbers_and_keeps_nan_local(setting):
    setting("precision", "strict")
    x = nd.ones((2, 32, 16, 16))
    x[0, 0, 0, 0] = np.nan
    result = convolve(x, nd.ones((32, 32, 3, 3))).asnumpy()
    assert (np.isnan(result).sum(), set(result[1].flat)) == (32, {288})


@pytest.mark.cpu
def test_bfloat16_factors(setting):
    setting("precision", "bfloat16")
    rng = np.random.default_rng(0)
    errors = [
        check(
            lambda a, b, c: nd.dot(a.relu(), b) + c, [(100, 130), (130, 97), (100, 97)], rng, 1e-2
        ),
        check(
            lambda *a: convolve(*a, stride=(2, 2)),
            [(2, 17, 9, 9), (20, 17, 3, 3), (20,)],
            rng,
            1e-2,
        ),
    ]
    with open("/proc/cpuinfo") as processor:
        assert (min(errors) > 1e-4) == ("avx512_bf16" in processor.read())


@pytest.mark.parametrize(
    ("function", "exact", "low", "high"),
    [
        (nd.exp, np.exp, -87, 88),
        (nd.tanh, np.tanh, -3, 3),
        (nd.erf, special.erf, -5, 5),
        (nd.erfinv, special.erfinv, -1, 1),
        (nd.log2, np.log2, 0, 9),
        (nd.log10, np.log10, 0, 9),
        (nd.cbrt, np.cbrt, -1e9, 1e9),
        (nd.arcsinh, np.arcsinh, -9, 9),
        (nd.arccosh, np.arccosh, 1, 9),
        (nd.arctanh, np.arctanh, -1, 1),
        (nd.gamma, special.gamma, -3, 34),
        (nd.gammaln, special.gammaln, 0, 9),
        (lambda x: x**3, lambda x: x**3, -9, 9),
        (lambda x: 1.5**x, lambda x: 1.5**x, -200, 200),
        (lambda x: x % -0.375, lambda x: x % -0.375, -1e6, 1e6),
        (
            lambda x: nd.broadcast_hypot(x, nd.array([1e30])),
            lambda x: np.hypot(x, 1e30),
            -1e31,
            1e31,
        ),
    ],
)
def test_functions_are_within_four_units_in_the_last_place(function, exact, low, high):
    x = np.random.default_rng(0).uniform(low, high, 20_000).astype("float32")
    np.testing.assert_allclose(function(nd.array(x)).asnumpy(), exact(x.astype(float)), 4.8e-7)


@pytest.mark.cpu
def test_whole_results_are_exact():
    n = nd.arange(1, 11)
    for result in [nd.log2(2**n), nd.log10(10**n), nd.cbrt(n**3), nd.gamma(n + 1) / nd.gamma(n)]:
        close(result, n, 0)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "int32"])
def test_conversions_by_vectors_are_those_of_single_elements(dtype):
    bits = np.random.default_rng(0).integers(1 << 32, size=3000, dtype="uint32")
    halfway = (bits & 0xFFFF0000 | 0x8000).view("float32")
    x = np.concatenate([np.arange(-99, 99, dtype="float32") / 7, bits.view("float32"), halfway])
    x = nd.array(x[abs(x) < 2**31] if dtype == "int32" else x)
    singly = [x[i : i + 15].astype(dtype).astype("float32") for i in range(0, len(x), 15)]
    together = x.astype(dtype).astype("float32")
    np.testing.assert_array_equal(together.asnumpy(), nd.concat(*singly, dim=0).asnumpy())


def test_norms_survive_large_and_small_values():
    x = nd.array([[3e30, 4e30], [3e-30, 4e-30], [3, 4]])
    np.testing.assert_allclose(x.norm(axis=1).asnumpy(), [5e30, 5e-30, 5], 1e-6)


@pytest.mark.parametrize("k", [1, 5, 40, 300])
def test_the_top_of_long_rows_keeps_the_first_of_equal_values(k):
    x = np.random.default_rng(k).integers(60, size=(4, 300)).astype("float32")
    x[0, 200] = np.nan
    for ascending in (True, False):
        keys = np.nan_to_num(x, nan=99) * (1 if ascending else -1)
        expected = np.argsort(keys, kind="stable")[:, :k]
        close(nd.topk(nd.array(x), k=k, is_ascend=ascending), expected, 0)


@pytest.mark.parametrize("size", [1, 7, 64, 4096, 4097])
@pytest.mark.parametrize("shift", [-3, 0, 1, 5000])
def test_elementwise_result_may_overlap_its_inputs(size, shift):
    values = np.random.default_rng(size).normal(size=10000).astype("float32")
    whole = nd.array(values)
    left, right, out = (slice(start, start + size) for start in (3, 5, 3 + shift))
    nd.elemwise_sub(whole[left], whole[right], out=whole[out])
    values[out] = values[left] - values[right]
    np.testing.assert_array_equal(whole.asnumpy(), values)
    nd.negative(whole[left], out=whole[out])
    values[out] = -values[left]
    np.testing.assert_array_equal(whole.asnumpy(), values)
