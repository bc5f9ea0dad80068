"""The library's own functions fix no size: each is traced once, and exported for every size."""

import functools
import re

import numpy as np
import pytest

import tenure as mx
from exporting import Function, exported, imported
from numpy_cases import BEYOND_MXNET, CASES
from tenure import gluon, nd
from tenure.gluon import loss, nn, rnn

pytestmark = [pytest.mark.cpu, pytest.mark.sweep]

# As in numpy_cases, and B, T and C are the sizes of t. u and r have sizes that may be 1 in place of
# those, so that they broadcast. j holds positions on the first axis of m.
MORE = """u @ t.swapaxes(1, 2); t @ u.swapaxes(1, 2); t[:, None] @ u.swapaxes(1, 2); r @ w
    np.einsum("bij,bkj->bik", u, t); np.einsum("ij,ij->ij", r, m); np.einsum("...c,...c", u, t)
    np.where(r > 1, m, u[0, :, 0]); np.broadcast_arrays(r, v, m[:, :1]); np.broadcast_to(r, m.shape)
    np.isclose(r, m); np.clip(m, r, v + 2); np.average(m, 1, m); np.average(m, 0, m[:, 0], True)
    m[np.arange(B)[:, None], np.arange(T)[None]]; m[j[:, None], i[None]]; m[j, 0]; m[[0], i]
    t[j, :, -1]; t[:, i, i * 0]; t[b]; t[:, v > 1]; t[B - 1]; t[:, -T]; t[:, T // 2 - 1]
    t[:, : T // 2]; t[:, ::-T]; t[..., T:]; m[b][m[b] > 1.5]; m[b].reshape(m[b].size, 1)
    put(m, np.s_[0], v); put(m, np.s_[:, : T // 2], 1); put(m, np.s_[:, T - 1], r[:, 0])
    put(m, b, 0); put(m, np.s_[:, i[:1]], r[:, :1]); put(m, np.s_[j[:1], i[:1]], s); put(m, ..., r)
    put(t, (np.arange(B)[:, None], np.arange(T)), u); put(m, np.s_[:], T)
    t.reshape(B, T, -1); t.reshape(B * T, C); t.reshape(-1, T); t[:, 1:].reshape(T - 1, B, C)
    npx.reshape(t, (B * T, -1)); npx.reshape(t, (-2, T, -1)); np.size(t) + s; np.size(t, 1) * s
    np.zeros((B, T)) + s; np.full(T, C) + s; np.full(m.shape, v); np.full_like(m, T); np.eye(T) + s
    np.eye(B, T - 1, 1) + s; np.tri(B, T, T - B) + s; np.tril(t, T - C); np.arange(1, T) + s
    np.linspace(0, C, T) + s; np.logspace(0, 1, T) + s; np.indices(m.shape) + s; np.hanning(T) + s
    np.meshgrid(v, m[:, 0], t[0, 0]); np.meshgrid(v, m[:, 0], indexing="ij"); np.tile(v, (B, 1))
    np.repeat(v, B); np.split(t, [T // 2, T], 1); np.array_split(t, 3, 2); np.resize(m, (C, T))
    np.roll(t, T // 2, 2); np.roll(t, (1, -5), (0, 2)); np.delete(t, -1, 1); np.delete(m, B - 1)
    np.pad(m, ((0, 0), (0, -T % 4))); np.pad(m, (C, 3), "reflect"); np.pad(m, 4, "symmetric")
    np.unravel_index(i, (T, B)); np.quantile(t, [0.2, 1], (0, 2), keepdims=True); np.std(t, ddof=2)
    np.quantile(m, 0.4, 1, interpolation="nearest"); np.linalg.norm(t[:, 1:], 3, 1); abs(B - T) * s
    np.argmax(np.tile(i, T**3).astype("uint8")); np.linalg.qr(q); np.linalg.eigh(q); npx.nonzero(b)
    npx.one_hot(i, T); npx.topk(m, k=T); npx.arange_like(m, axis=1); npx.softmax(m, temperature=T)
    npx.pooling(t[None], kernel=(T, C)); npx.slice(m, (0, 0), (B, T)); gluon.utils.split_data(t, 1)
    nd.contrib.BilinearResize2D(t[None], height=T * 2, width=B); nd.moveaxis(t, 0, 2)
    nd.split_v2(t, (T // 2,), 1); nd.broadcast_axis(m[:1], 0, C); nd.slice_axis(t, 2, 0, C - 1)
    np.random.uniform(r, m + 2) * 0; np.random.normal(r, v) * 0; np.random.gamma(r, v) * 0
    np.random.rand(B, T) * 0 + s; np.random.randint(T, size=B) * 0 + s; np.random.poisson(m) * 0
    np.random.choice(v, (B, C)) * 0; np.random.choice(T, B, p=v) * 0; np.random.permutation(m) * 0
    np.random.choice(v, T, False) * 0; np.random.multinomial(C, v / v.sum(), B) * 0
    np.random.multivariate_normal(v, q, B) * 0; npx.random.bernoulli(m / 2) * 0
    npx.random.normal_n(r, v, C) * 0; np.random.beta(r, v) * 0; np.random.gumbel(r, v) * 0
    np.random.normal(r, v, (C, B, T)) * 0; np.linspace(0, T - 1, C, dtype="int32") + i[0]
    m / np.sqrt(T); m / np.array(T); m[: np.minimum(B, 2), np.maximum(T - 2, 0) :]
    np.std(m[1:] * 1e30, 0); np.std(v[v > 1.2]); np.median(v[v > 0]); np.roll(v[v > 1], 1)
    """
# Their work depends on a length in a way that no expression of sizes can follow.
FIXING = ["np.polyval(v, m)", "np.repeat(v, [1, 0, 2])", "np.delete(v, [0, -1])", "list(v)"]
# The length of the result depends on the largest value, which the host reads.
UNTRACEABLE = ["np.bincount(i)"]
ALL = CASES + BEYOND_MXNET + [each.strip() for each in re.split("[;\n]", MORE) if each.strip()]
# The last two say whether u and r have the first and the second size, or 1 in its place.
SIZES = [(1, 1, 1, 1, 1), (3, 3, 3, 1, 1), (2, 3, 4, 0, 1), (2, 6, 2, 1, 0), (4, 1, 2, 0, 0)]


@functools.cache
def operands(sizes):
    (B, T, C, has_first, has_second), rng = sizes, np.random.default_rng(sizes)
    first, second = B if has_first else 1, T if has_second else 1
    shapes = {"v": T, "m": (B, T), "w": (T, B), "t": (B, T, C), "s": (), "q": (T, T)}
    shapes |= {"u": (first, second, C), "r": (first, T)}
    values = {name: rng.uniform(0.5, 2, shape).astype("float32") for name, shape in shapes.items()}
    values["q"] = values["q"] @ values["q"].T + np.eye(T, dtype="float32")
    values |= {"i": rng.integers(T, size=T, dtype="int32"), "j": rng.integers(B, size=B)}
    return values | {"b": values["m"] > 1.2}


def put(array, key, value):
    array = array.copy()
    array[key] = value
    return array


def function_of(case):
    """The names of the arrays that a case needs, and the case as a function of those."""
    words = set(re.findall(r'(?<![."])\b\w\b(?![="])', case))
    names = sorted(words & set("vmwtsquribj") | ({"t"} if words & set("BTC") else set()))
    modules = {"np": mx.np, "npx": mx.npx, "nd": nd, "gluon": gluon, "put": put, "index": np.s_}

    def function(*arrays):
        given = dict(zip(names, arrays, strict=True))
        given |= zip("BTC", given["t"].shape if "t" in given else (), strict=False)
        return eval(case.replace("np.s_", "index"), modules | given)

    return names, function


FREE = [
    case for case in ALL if case not in FIXING + UNTRACEABLE and {*function_of(case)[0]} - {"s"}
]


def as_list(results):
    return [each.asnumpy() for each in (results if type(results) in (list, tuple) else [results])]


def check_at_every_size(folder, block, calls):
    """`calls` has the arguments for each size. Those that the eager block refuses are left out."""
    valid, refusal = [], None
    for arrays in calls:
        try:
            valid.append((arrays, as_list(block(*arrays))))
        except (ValueError, IndexError) as error:
            refusal = str(error)
    assert valid, refusal
    names = [f"data{n}" for n in range(len(calls[0]))] if len(calls[0]) > 1 else "data"
    for sample, _ in valid[:2]:  # Sizes of 1, and equal sizes, could hide a decision.
        block.hybridize()
        block(*sample)
        model = imported(block.export(folder / "model"), names)
        for arrays, expected in valid:
            for form in (block, model):
                for actual, wanted in zip(as_list(form(*arrays)), expected, strict=True):
                    np.testing.assert_allclose(actual, wanted, 1e-4, 1e-5, strict=True)
        assert len(block._calls) == 1


@pytest.mark.parametrize("case", FREE)
def test_an_expression_fixes_no_size(tmp_path, case):
    names, function = function_of(case)
    calls = [[mx.np.array(operands(sizes)[name]) for name in names] for sizes in SIZES]
    check_at_every_size(tmp_path, Function(function), calls)


@pytest.mark.parametrize("case", FIXING)
def test_an_expression_that_must_fix_a_size_guards_it(tmp_path, case):
    names, function = function_of(case)
    sample, other = ([mx.np.array(operands(SIZES[n])[name]) for name in names] for n in (2, 3))
    files = exported(tmp_path, function, *sample)
    with pytest.raises(ValueError, match="the model needs size 3 on axis 0"):
        imported(files, ["data0", "data1"] if len(names) > 1 else "data")(*other)


def sequence(b, t):
    return [(t, b, 4)]


def picture(b, t):
    return [(b, 4, t + 1, b + t)]


def pair(b, t):
    return [(b, t), (b, t)]


@pytest.mark.parametrize(
    ("make", "shapes"),
    [
        (lambda: nn.Dense(3, flatten=False), sequence),
        (nn.LayerNorm, sequence),
        (nn.Flatten, sequence),
        (lambda: nn.Embedding(2, 3), sequence),
        (lambda: rnn.LSTM(3, 2, bidirectional=True), sequence),
        (lambda: rnn.GRU(3, layout="NTC"), sequence),
        (lambda: nn.Conv2D(3, 2), picture),
        (lambda: nn.Conv2DTranspose(3, 2, 2), picture),
        (lambda: nn.MaxPool2D(ceil_mode=True), picture),
        (nn.GlobalAvgPool2D, picture),
        (nn.BatchNorm, picture),
        (nn.InstanceNorm, picture),
        (lambda: nn.GroupNorm(2), picture),
        (lambda: nn.ReflectionPad2D(1), picture),
        (lambda: gluon.contrib.nn.PixelShuffle2D(2), picture),
        (
            lambda: gluon.model_zoo.vision.squeezenet1_1(classes=2).features[:4],
            lambda b, t: [(b, 3, 8 + t, 8 + b)],
        ),
        *((getattr(loss, f"{name}Loss"), pair) for name in ["L1", "L2", "Huber", "KLDiv", "SDML"]),
        (loss.SigmoidBCELoss, pair),
        (loss.PoissonNLLLoss, pair),
        (loss.L2Loss, lambda b, t: [(b, 1), (b,), (b, 1)]),
        (loss.SoftmaxCELoss, lambda b, t: [(b, t, 2), (b, t)]),
        (loss.TripletLoss, lambda b, t: [(b, t)] * 3),
        (loss.CosineEmbeddingLoss, lambda b, t: [(b, t), (b, t), (b,)]),
        (loss.CTCLoss, lambda b, t: [(b, t * 2, 3), (b, t)]),
    ],
)
@pytest.mark.parametrize("style", [nd.array, mx.np.array])
def test_a_layer_fixes_no_size(tmp_path, make, shapes, style):
    block = make()
    block.initialize(mx.init.Normal(0.5))
    draw = np.random.default_rng(3).uniform
    low = 0.5 if isinstance(block, loss.CosineEmbeddingLoss) else 0
    calls = [
        [style(draw(low, 1, shape).round(), dtype="float32") for shape in shapes(b, t)]
        for b, t in [(1, 1), (3, 3), (2, 5), (4, 1)]
    ]
    check_at_every_size(tmp_path, block, calls)


@pytest.mark.parametrize("length", range(6))
def test_functions_that_work_positions_out_from_a_length_agree_with_numpy(length):
    host = np.random.default_rng(length).normal(size=(2, length))
    calls = [("roll", shift, axis) for shift in (-7, 0, 2) for axis in (None, 1, (1, 0, 1))]
    calls += [("array_split", parts, 1) for parts in (1, 2, 4)]
    calls += [("delete", place, 1) for place in range(-length, length)]
    if length:
        widths = [0, 1, (2, 0), ((0, 1), (length * 2 + 1,) * 2)]
        calls += [("pad", n, mode) for n in widths for mode in ("edge", "reflect", "symmetric")]
        calls += [("pad", (7, 1), "wrap"), ("resize", 3), ("resize", (4, 3)), ("resize", (0, 2))]
    for name, *arguments in calls:
        actual, expected = (getattr(m, name)(m.array(host), *arguments) for m in (mx.np, np))
        expected = expected if isinstance(expected, list) else [expected]
        for part, wanted in zip(as_list(actual), expected, strict=True):
            np.testing.assert_array_equal(part, wanted, f"{name}{arguments}", strict=True)
    methods = ["linear", "lower", "higher", "nearest", "midpoint", "hazen"]
    for method in methods if length else []:
        shares = [0, 0.125, 0.3, 0.5, 1]
        actual = mx.np.quantile(mx.np.array(host), shares, 1, interpolation=method)
        np.testing.assert_allclose(actual.asnumpy(), np.quantile(host, shares, 1, method=method))
    np.testing.assert_allclose(mx.np.hamming(length).asnumpy(), np.hamming(length), atol=1e-6)


def test_a_mask_of_the_wrong_length_is_refused_even_if_values_decide_it():
    block = Function(lambda x: x[x > 0][x[x > 1] > 2])
    block.hybridize()
    assert block(mx.np.array([0, 2, 3])).tolist() == [3]
    with pytest.raises(ValueError, match=r"\(3,\).*\(2,\)"):
        block(mx.np.array([1, 2, 3]))


def test_weights_of_another_shape_are_refused_whatever_the_sample_was(tmp_path):
    def average(x, weights):
        return mx.np.average(x, 0, weights)

    model = imported(exported(tmp_path, average, *[mx.np.ones((1, 3))] * 2), ["data0", "data1"])
    for form in (average, model):
        with pytest.raises(ValueError, match=r"\(3, 3\).*\(1, 3\)"):
            form(mx.np.ones((3, 3)), mx.np.ones((1, 3)))


@pytest.mark.parametrize("shape", [(0, 3), (1, 3), (4, 2)])
def test_differences_and_quantiles_may_be_empty(shape):
    host = np.random.default_rng(0).normal(size=shape)
    x = mx.np.array(host)
    pairs = [
        (mx.np.diff(x, n, axis), np.diff(host, n, axis)) for n in (1, 4) for axis in (0, -1, -2)
    ]
    pairs.append((mx.np.median(x, 1), np.median(host, 1)))
    pairs.append((mx.np.percentile(x, [30, 40], -1), np.percentile(host, [30, 40], -1)))
    for actual, expected in pairs:
        np.testing.assert_allclose(actual.asnumpy(), expected, strict=True)
