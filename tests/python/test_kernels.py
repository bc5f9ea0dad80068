"""Kernels at sizes that use threads, vector tails and tiles, and at awkward values."""

import numpy as np
import pytest

import tenure as mx
from references import basic as references
from support import close
from tenure import autograd, nd

SPECIAL = [
    0,
    -0.0,
    1,
    -1,
    0.5,
    -0.5,
    1.5,
    2.5,
    1e-40,
    1e-20,
    30,
    -30,
    88.5,
    -88.5,
    100,
    -200,
    1e6,
    3e38,
    -3e38,
    np.inf,
    -np.inf,
    np.nan,
]


@pytest.mark.parametrize(
    "name",
    [
        "exp",
        "expm1",
        "log",
        "log1p",
        "log2",
        "sin",
        "cos",
        "tanh",
        "erf",
        "sigmoid",
        "sqrt",
        "relu",
        "abs",
        "sign",
        "floor",
        "round",
        "rint",
    ],
)
def test_special_values(name):
    values = np.array(SPECIAL, "float32")
    with np.errstate(all="ignore"):
        expected = references.REFERENCES[name](values.astype("float64")).astype("float32")
    np.testing.assert_allclose(getattr(nd, name)(nd.array(values)).asnumpy(), expected, 1e-5, 2e-38)


@pytest.mark.parametrize("seed", range(30))
def test_random_broadcasts_reductions_and_transposes(seed):
    rng = np.random.default_rng(seed)
    shape = rng.choice([1, 2, 3, 7, 16, 33, 130], rng.integers(1, 5))
    while shape.prod() > 400_000:
        shape[shape.argmax()] //= 2
    dtype = rng.choice(["float32", "float64", "int32", "float16", "uint8"])
    a, b = (
        rng.integers(0, 3, np.where(rng.random(len(shape)) < 0.3, 1, shape)).astype(dtype)
        for _ in "ab"
    )
    x, y = nd.array(a, dtype=dtype), nd.array(b, dtype=dtype)
    close(x * y, a * b, 0)
    order = rng.permutation(len(shape)).tolist()
    close(x.transpose(order), a.transpose(order), 0)
    axes = tuple(order[: rng.integers(1, len(shape) + 1)])
    close(x.max(axes, keepdims=True), a.max(axes, keepdims=True), 0)
    close(x.astype("float32").sum(axes, keepdims=True), a.sum(axes, "float64", keepdims=True), 0)


def test_long_sums_stay_accurate():
    close(nd.full(20_000_000, 0.1).mean(), [0.1], 1e-6)
    close(nd.full((2_000_000, 3), 0.1).mean(0), [0.1] * 3, 1e-6)


def test_nan_is_not_lost():
    x = nd.array([1, np.nan, 3] * 7)
    for result in [x.max(), x.min(), nd.maximum(x, 5)[1], nd.minimum(0, x)[1], x.clip(0, 1)[1]]:
        assert np.isnan(result.asscalar())


def test_softmax_survives_large_and_masked_scores():
    x = nd.array([[1000, 1000, -np.inf], [-1000, 0, -1e30]])
    close(x.softmax(), [[0.5, 0.5, 0], [0, 1, 0]])
    close(x.log_softmax()[1, :2], [-1000, 0])


def test_gradients_at_ties_and_zeros():
    def gradient(function, values):
        x = nd.array(values)
        x.attach_grad()
        with autograd.record():
            y = function(x)
        y.backward()
        return x.grad

    close(gradient(lambda x: x.prod(1), [[2, 0, 3], [0, 0, 3]]), [[0, 6, 0], [0, 0, 0]])
    close(gradient(lambda x: nd.maximum(x, 1) + x.clip(1, 2), [1, 2, 3]), [2, 2, 1])
    close(gradient(lambda x: nd.Pooling(x, kernel=(4,)), [[[1, 5, 5, 2]]]), [[[0, 1, 0, 0]]])
    close(gradient(lambda x: x ** nd.array([0, 2]), [0, 0]), [0, 0])


@pytest.mark.parametrize("seed", range(12))
def test_float32_layers_agree_with_float64(seed):
    rng = np.random.default_rng(seed)
    groups, kernel, stride = rng.choice([1, 1, 3]), rng.choice([1, 3, 4]), rng.integers(1, 3)
    channels, filters = groups * rng.choice([1, 2, 5, 16]), groups * rng.choice([1, 7, 32])
    shapes = [
        (rng.integers(1, 6), channels, 19, 14),
        (filters, channels // groups, kernel, kernel),
        *[(filters,)] * 3,
    ]
    values = [rng.normal(size=shape) for shape in shapes]
    window = {
        "kernel": (kernel, kernel),
        "stride": (stride, 1),
        "pad": (seed % 2, 1),
        "num_filter": filters,
        "num_group": groups,
    }

    def run(dtype):
        x, weight, bias, gamma, beta = inputs = [nd.array(v, dtype=dtype) for v in values]
        for array in inputs:
            array.attach_grad()
        with autograd.record():
            y = nd.Convolution(x, weight, bias, **window)
            z = nd.BatchNorm(
                y, gamma, beta, nd.zeros_like(beta), nd.ones_like(beta), fix_gamma=False
            )
            z = nd.Pooling(
                (z + y).relu(), (3, 3), ["max", "avg"][seed % 2], stride=(2, 2), pad=(1, 1)
            )
            loss = z.flatten().square().mean(1)
        loss.backward()
        return [y, z] + [array.grad for array in inputs]

    single, double = run("float32"), run("float64")
    close(double[0], references.convolution(*values[:3], **window), 1e-10)
    for actual, expected in zip(single, double, strict=True):
        close(actual, expected, 2e-4)


def test_results_repeat_and_random_numbers_ignore_the_thread_count(setting):
    def run():
        mx.random.seed(7)
        normal = nd.random.normal(shape=(300, 701))
        with autograd.train_mode():
            drawn = [
                normal,
                nd.random.uniform(shape=99_999),
                nd.random.randint(0, 9, 50_000),
                nd.Dropout(normal),
            ]
        return [
            array.asnumpy() for array in [*drawn, normal.sum(), normal.sum(0), normal.softmax()]
        ]

    expected = run()
    for threads in (1, 3, 8):
        setting("num_threads", threads)
        for actual, wanted in zip(run(), expected, strict=True):
            np.testing.assert_array_equal(actual, wanted)
    assert not np.array_equal(nd.random.normal(shape=(300, 701)).asnumpy(), expected[0])


@pytest.mark.cpu
def test_arrays_beyond_two_billion_elements():
    x = nd.zeros(2**31 + 10, dtype="uint8")
    x[2**31 + 3] = 9
    assert x.size == 2**31 + 10
    assert x[-8:-5].asnumpy().tolist() == [0, 9, 0]
    assert x[[2**31 + 3]].asscalar() == 9
    del x
    mx.memory.reset_peak()


@pytest.mark.parametrize("groups", [1, 2, 4])
def test_a_step_that_is_never_taken_may_be_huge(groups):
    x, huge = nd.ones((2, 4, 4, 4)), (2**31 - 1,) * 2
    weight = nd.ones((4, 4 // groups, 1, 1))
    y = nd.Convolution(x, weight, x[0, 0, 0], (1, 1), huge, huge, (0, 0), 4, groups)
    close(y, np.full((2, 4, 1, 1), 1 + 4 // groups))
    close(nd.Pooling(x, (2, 2), stride=huge), np.ones((2, 4, 1, 1)))
