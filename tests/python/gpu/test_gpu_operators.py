"""Every operator gives on gpu(0) what it gives on the CPU."""

import contextlib
import functools
import re
from pathlib import Path

import numpy as np
import pytest

import tenure as mx
from numpy_cases import BEYOND_MXNET, CASES, evaluate, operands
from samples import RECORDS, Sample, samples
from support import close
from tenure import autograd, gluon, nd

GPU = mx.gpu()
TOLERANCES = {"float64": 1e-9, "float32": 1e-4, "float16": 1e-2, "bfloat16": 6e-2}


def outcome(function, values, dtype, ctx, differentiate):
    """The outputs, the inputs afterwards, and their gradients."""
    inputs = [nd.array(each, ctx, dtype) for each in values]
    for array in inputs if differentiate else ():
        array.attach_grad()
    mx.random.seed(2)
    with autograd.record() if differentiate else autograd.train_mode():
        if inputs:
            outputs = function(*inputs)
        else:
            with ctx:
                outputs = function()
    outputs = outputs if isinstance(outputs, list) else [outputs]
    assert all(output.context == ctx for output in outputs)
    results = outputs + inputs
    if differentiate:
        rng = np.random.default_rng(3)
        with autograd.record():
            terms = [y * nd.array(rng.uniform(-1, 1, y.shape), ctx, y.dtype) for y in outputs]
            total = nd.add_n(*(term.astype("float64").sum() for term in terms))
        total.backward()
        results += [array.grad for array in inputs]
    return [(np.dtype(array.dtype).name, array.astype("float64").asnumpy()) for array in results]


def compare(function, values, dtype="float32", differentiate=True):
    try:
        expected = outcome(function, values, dtype, mx.cpu(), differentiate)
    except mx.TenureError as error:
        if dtype in TOLERANCES and not differentiate:
            raise
        with pytest.raises(type(error)):  # It takes no integers, or has no gradient.
            outcome(function, values, dtype, GPU, differentiate)
        with contextlib.suppress(mx.TenureError):
            nd.waitall()
        return False
    actual = outcome(function, values, dtype, GPU, differentiate)
    for (actual_type, got), (expected_type, wanted) in zip(actual, expected, strict=True):
        assert actual_type == expected_type
        close(got, wanted, max(TOLERANCES.get(each, 1e-9) for each in (dtype, actual_type)))
    return True


def agree(function, *shapes, dtype="float32", differentiate=True):
    rng = np.random.default_rng(len(shapes))
    values = [s if isinstance(s, np.ndarray) else rng.uniform(-1, 1, s) for s in shapes]
    assert compare(function, values, dtype, differentiate), "the CPU refuses this call"


@samples()
@pytest.mark.parametrize("dtype", [*TOLERANCES, "int32", "uint8"])
def test_values(sample, dtype):
    values = sample.values() if dtype in TOLERANCES else [abs(each) for each in sample.values()]
    compare(lambda *inputs: sample.call(inputs), values, dtype, False)


@samples(lambda record: record["differentiable"] and record["inputs"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_gradients(sample, dtype):
    compare(lambda *inputs: sample.call(inputs), sample.values(), dtype)


@pytest.mark.parametrize("case", CASES + BEYOND_MXNET)
def test_numpy_functions_follow_their_operands(case):
    def on(ctx):
        return evaluate(case, mx.np, {k: mx.np.array(v, ctx=ctx) for k, v in operands().items()})

    reads_an_operand = set(compile(case, "", "eval").co_names) & set(operands())
    for actual, expected in zip(on(GPU), on(mx.cpu()), strict=True):
        assert actual.ctx == (GPU if reads_an_operand else mx.cpu())
        close(actual.asnumpy().astype(float), expected.asnumpy().astype(float), 1e-4)


# The samples are tiny. These sizes take several teams, segments and launches.


@pytest.mark.parametrize(
    "name", ["sum", "mean", "max", "min", "nansum", "norm", "argmax", "argmin"]
)
@pytest.mark.parametrize(
    ("shape", "axis"),
    [((3, 5000), 1), ((5000, 3), 0), ((4, 70, 33), 1), ((40, 7), 1), ((1 << 17,), 0)],
)
def test_long_reductions(name, shape, axis):
    agree(lambda x: getattr(nd, name)(x, axis=axis), shape, differentiate="arg" not in name)


def test_the_first_extreme_wins_and_nan_beats_all():
    values = np.zeros((3, 3000))
    values[1, [2500, 2900]], values[2, [5, 2100]] = 1, [9, np.nan]
    assert nd.array(values, GPU).argmax(1).asnumpy().tolist() == [0, 2500, 2100]


@pytest.mark.parametrize("seed", range(30))
def test_random_broadcasts_slices_and_transposes(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 4, rng.integers(1, 11)).tolist()  # Beyond 8 axes, it may be the host's.
    other = [int(rng.choice([1, size])) for size in shape]
    axes = rng.permutation(len(shape)).tolist()
    key = tuple(slice(None, None, int(rng.choice([1, -1, 2]))) for _ in shape)
    agree(lambda a, b: (a * b).transpose(axes)[key], shape, other)


@pytest.mark.parametrize(("rows", "width"), [(1, 1), (7, 300), (500, 3)])
def test_repeated_indices(rows, width):
    indices = np.random.default_rng(0).integers(-3, rows + 3, (40, 9)).astype(float)
    agree(lambda i, w: nd.Embedding(i, w, rows, width, mode="clip"), indices, (rows, width))
    agree(lambda i, w: nd.Embedding(i, w, rows, width), indices % rows, (rows, width))
    agree(lambda i, w: nd.take(w, i, 1, "wrap"), indices, (width, rows, 2))


def test_the_last_of_repeated_assignments_wins():
    array = nd.zeros(3, GPU)
    array[[2, 0, 2, 2]] = nd.array([1, 2, 3, 4])
    assert array.asnumpy().tolist() == [2, 0, 4]


@pytest.mark.parametrize("seed", range(40))
def test_random_windows(seed):
    rng = np.random.default_rng(seed)
    rank, groups = int(rng.integers(1, 4)), int(rng.integers(1, 3))

    def sizes(low, high):
        return tuple(rng.integers(low, high, rank).tolist())

    data, window = (2, 2 * groups, *sizes(5, 9)), {"kernel": sizes(1, 4), "stride": sizes(1, 4)}
    window["pad"] = sizes(0, 3)
    weight = (4, 2, *window["kernel"])
    layer = functools.partial(nd.Convolution, num_filter=4, num_group=groups, dilate=sizes(1, 3))
    agree(lambda x, w, b: layer(x, w, b, **window), data, weight, (4,))
    pooling = {
        "pool_type": str(rng.choice(["max", "avg", "sum"])),
        "pooling_convention": str(rng.choice(["valid", "full"])),
        "count_include_pad": bool(rng.integers(2)),
    }
    with_ties = rng.integers(0, 3, data).astype(float)
    agree(lambda x: nd.Pooling(x, **window, **pooling), with_ties, dtype="float64")


@pytest.mark.parametrize("shape", [(1, 3), (2, 3), (5, 3, 40), (0, 3, 2)])
@pytest.mark.parametrize("frozen", [False, True])
def test_batch_norm_keeps_the_biased_variance(shape, frozen):
    options = {"fix_gamma": False, "use_global_stats": frozen, "momentum": 0.7, "eps": 1e-2}
    agree(lambda *a: nd.BatchNorm(*a, **options), shape, (3,), (3,), (3,), np.ones(3))


def test_batches_beyond_cudnns():
    agree(lambda x: nd.Pooling(x, kernel=(2,), pool_type="avg"), (65_536, 1, 2))
    agree(nd.BatchNorm, (880_802, 1), (1,), (1,), (1,), np.ones(1), dtype="float64")


def test_cudnn_gets_a_view_that_starts_at_an_odd_element():
    agree(
        lambda x, w: nd.Convolution(x[1:], w, kernel=(2, 2), num_filter=4, no_bias=True),
        (3, 1, 3, 5),
        (4, 1, 2, 2),
    )


def test_wide_normalizations_and_alignments():
    agree(nd.LayerNorm, (130, 100), (100,), (100,))
    agree(lambda *a: nd.GroupNorm(*a, num_groups=2), (3, 4, 50), (2,), (2,))
    labels = np.random.default_rng(0).integers(1, 5, (3, 20)).astype(float)
    agree(nd.CTCLoss, (60, 3, 5), labels)


@pytest.mark.parametrize(
    ("mode", "gates"), [("lstm", 4), ("gru", 3), ("rnn_tanh", 1), ("rnn_relu", 1)]
)
@pytest.mark.parametrize("longest", [None, 5.0, 3.0])
def test_recurrent_layers(mode, gates, longest):
    with_lengths = longest is not None
    size, features = 3, 2
    count = 2 * gates * size * (features + 2 * size + 2 * size + 4)
    states = [(4, 4, size)] * (1 + (mode == "lstm"))
    lengths = [np.array([longest, 1, 0, 3])] * with_lengths
    options = {"state_size": size, "num_layers": 2, "bidirectional": True, "mode": mode, "p": 0.3}
    options |= {"state_outputs": True, "use_sequence_length": with_lengths}

    def layer(*inputs):
        named = {"sequence_length": inputs[-1]} if with_lengths else {}
        return nd.RNN(*inputs[: 2 + len(states)], **named, **options)

    agree(layer, (5, 4, features), (count,), *states, *lengths)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_random_numbers_are_the_cpus(dtype):
    agree(lambda: nd.random.uniform(-1, 3, 1000, dtype), dtype=dtype, differentiate=False)
    agree(lambda: nd.random.normal(1, 2, 1000, dtype), dtype=dtype, differentiate=False)
    agree(
        lambda: nd.random.randint(-5, 1 << 40, 1000, "int64"), dtype="float64", differentiate=False
    )
    agree(lambda x: nd.Dropout(x, 0.3), (1000,), dtype=dtype)


@pytest.mark.parametrize("name", ["sgd", "adam", "lamb", "lars", "sgld", "ftml"])
def test_an_update_of_many_parameters(name):
    def trained(ctx):
        mx.random.seed(1)
        params = [
            gluon.Parameter(f"p{i}_weight", shape=(1 + 7 * i,), dtype=["float32", "float64"][i % 2])
            for i in range(40)
        ]
        for param in params:
            param.initialize(ctx=ctx)
        trainer = gluon.Trainer(params, name, {"wd": 0.1})
        for _ in range(3):
            with autograd.record():
                losses = [(param.data() - 1).square() for param in params]
            autograd.backward(losses)
            trainer.step(1)
        return np.concatenate([param.data().asnumpy() for param in params])

    close(trained(GPU), trained(mx.cpu()), 1e-4)


def uses_the_host(record, call):
    sample = Sample(record, call)
    mx.profiler.dumps(reset=True)
    with contextlib.suppress(mx.base.StateError, NotImplementedError):  # It has no gradient.
        outcome(
            lambda *a: sample.call(a), sample.values(), "float32", GPU, record["differentiable"]
        )
    return "(through the host)" in mx.profiler.dumps(reset=True)


def public_name(record):
    names = [re.sub(r"^_(contrib|image)_", r"\1.", n) for n in [record["name"], *record["aliases"]]]
    names += [name[1:] for name in names if name == "_histogram"]  # A function wraps it.
    names += [f"np.{name[5:]}" for name in names if name in ("_npi_unique", "_npx_nonzero")]
    return next((name for name in names if not name.startswith("_")), None)


def test_the_manual_lists_the_operators_that_go_through_the_host(setting):
    setting("profile", True)
    found = [r for r in RECORDS if any(uses_the_host(r, call) for call in r["samples"])]
    manual = (Path(__file__).parents[3] / "docs/gpu.md").read_text()
    table = manual.split("## Coverage")[1].split("\n## ")[0]
    listed = re.findall(r"`([\w.]+)`", "".join(re.findall(r"^\|.*", table, re.M)))
    assert set(filter(None, map(public_name, found))) == set(listed)
