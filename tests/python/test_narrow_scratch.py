"""Operators convert large arrays of narrow types in small pieces, with the same results."""

import numpy as onp
import pytest

import tenure as mx
from support import close
from tenure import nd, np

ELEMENTS = 3 << 19
# Half of the smallest converted copy, which is one in float32.
ALLOWANCE = 2 * ELEMENTS
SHAPES = {"line": (-1,), "rows": (-1, 512), "images": (-1, 4, 32, 32), "picture": (1024, -1, 3)}
HOST = onp.random.default_rng(1).integers(0, 100, ELEMENTS).astype("float32")

pytestmark = pytest.mark.cpu

FOR_BYTES = [
    "line: x.max()",
    "line: x.argmax()",
    "line: x.sort()",
    "line: x.argsort()",
    "line: x.topk(k=5, ret_typ='value')",
    "line: x.clip(3, 50)",
    "line: x > 0.5",
    "line: nd.where(x, x, x)",
    "line: nd.histogram(x, 4, (0, 100))[0]",
    "line: nd.cumsum(x, dtype='float64')",
    "line: np.mean(x)",
    "line: np.std(x)",
    "line: np.any(x)",
    "line: np.sqrt(x)",
    "rows: x.min(0)",
    "rows: x.argmin(0)",
    "rows: x.sort(0, False)",
    "rows: x.topk(0, 200)",
    "rows: x.norm(1, 0, 'float32')",
    "picture: np.var(x, (0, 1))",
    "picture: np.var(x, 2)",
    "picture: nd.image.random_brightness(x, 1.5, 2)",
    "picture: nd.image.random_contrast(x, 0.5, 0.7)",
    "picture: nd.image.random_lighting(x, 0.01)",
]
FOR_HALVES = [
    "line: x.softmax()",
    "rows: x.softmax()",
    "rows: nd.log_softmax(x, 0)",
    "rows: nd.moments(x, 0)[1]",
    "rows: nd.LayerNorm(x, x[0], x[1])",
    "rows: nd.L2Normalization(x)",
    "rows: nd.FullyConnected(x, x[:8] / 4096, no_bias=True, num_hidden=8)",
    "rows: nd.linalg_gemm2(x, x[:8] / 4096, transpose_b=True)",
    "rows: nd._internal._take_gradient(x, nd.arange(len(x)) % 1001, x.shape)",
    "rows: nd.sgd_update(x, x, lr=0.25)",
    "images: nd.InstanceNorm(x, x[0, 0, 0, :4], x[0, 0, 1, :4])",
    "images: nd.LRN(x, nsize=3)",
    "images: nd.Pooling(x, (2, 2), 'avg', stride=(2, 2))",
    "images: nd.Convolution(x, x[:4, :, :3, :3] / 64, kernel=(3, 3), num_filter=4, no_bias=True)",
    "images: nd.contrib.BilinearResize2D(x, height=20, width=24)",
]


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


@pytest.mark.parametrize(
    ("dtype", "case"),
    [("uint8", case) for case in FOR_BYTES]
    + [("float16", case) for case in FOR_BYTES[:5] + FOR_HALVES],
)
def test_an_operator_needs_no_wide_copy(dtype, case):
    shape, expression = case.split(": ")
    wide = nd.array(HOST.reshape(SHAPES[shape]))
    narrow = wide.astype(dtype)

    def compute(x):
        mx.random.seed(1)
        return eval(expression, {"nd": nd, "np": np, "x": x})

    result, scratch = with_scratch(lambda: compute(narrow))
    assert scratch < ALLOWANCE
    expected = compute(wide).asnumpy()
    if "nd.image" in case:  # Bytes truncate.
        assert abs(result.asnumpy() - expected.clip(0, 255)).max() < 1.001
    else:
        close(result, expected, 1e-6 if dtype == "uint8" else 1e-3)


def test_an_optimizer_needs_no_wide_copy():
    def stepped(dtype):
        weights = [nd.array(part, dtype=dtype) for part in onp.split(HOST, [5, 100_000])]
        arrays = [each for weight in weights for each in (weight, weight / 2, weight / 4)]
        options = {"lrs": (0.5, 0.25, 0.125), "wds": (0, 0.5, 0), "steps": (1, 2, 3)}
        update = nd._internal._multi_sgd_mom_update
        _, scratch = with_scratch(lambda: update(*arrays, momentum=0.5, **options))
        return nd.concat(*arrays, dim=0), scratch

    result, scratch = stepped("float16")
    assert scratch < ALLOWANCE
    close(result, stepped("float32")[0], 1e-3)


def test_a_result_that_is_made_in_blocks_inherits_a_failure():
    rows = nd.ones((1024, 512), dtype="float16").take(nd.arange(1025), mode="raise")
    result = nd.L2Normalization(rows)
    with pytest.raises(mx.TenureError, match="out of range"):
        result.wait_to_read()
    assert onp.isnan(result.asnumpy()).all()


def test_the_variance_of_equal_values_is_zero():
    for dtype in ("uint8", "float16", "bfloat16"):
        assert np.full(300_001, 201, dtype).var() == 0
