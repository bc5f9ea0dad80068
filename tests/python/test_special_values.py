"""Element-wise operators and softmax at NaN, the infinities and the ends of each type's range."""

import numpy as np
import pytest
from scipy import special

from references.basic import BINARY, SAME_NAME
from references.tables import REFERENCES
from support import run_python
from tenure import nd

INF, NAN = np.inf, np.nan
SIZES = [0, 1e-40, 1e-20, 0.5, 1, 2, 3, 88.5, 100, 6e4, 3e38, INF]
VALUES = np.array([NAN, *SIZES, *np.negative(SIZES)])
TOLERANCES = {"float16": (2e-3, 1e-7), "bfloat16": (2e-2, 2e-38), "float32": (2e-5, 2e-38)}
in_each_type = pytest.mark.parametrize("dtype", [*TOLERANCES, "float64"])


def rounded(values, dtype):
    return nd.array(values, dtype="float64").astype(dtype)


def assert_agrees(ours, reference, dtype, *arrays):
    inputs = [rounded(each, dtype) for each in arrays]
    with np.errstate(all="ignore"):
        exact = reference(*(each.astype("float64").asnumpy() for each in inputs))
    actual, expected = (
        x.astype("float64").asnumpy() for x in (ours(*inputs), rounded(exact, dtype))
    )
    np.testing.assert_allclose(actual, expected, *TOLERANCES.get(dtype, (1e-12, 1e-300)))


@in_each_type
@pytest.mark.parametrize("name", [*SAME_NAME.split(), "sigmoid", "erf", "erfinv", "gammaln"])
def test_functions_of_one_array(name, dtype):
    values = abs(VALUES) if name == "gammaln" else VALUES  # It has no limit at -inf.
    assert_agrees(getattr(nd, name), REFERENCES[name], dtype, values)


@in_each_type
@pytest.mark.parametrize("name", BINARY)
def test_functions_of_two_arrays(name, dtype):
    ours = getattr(nd, f"broadcast_{name}")
    assert_agrees(ours, BINARY[name], dtype, VALUES[:, None], VALUES[None])


@in_each_type
@pytest.mark.parametrize("length", [3, 37, 10_000])
@pytest.mark.parametrize("axis", [0, 1])
def test_softmax(axis, length, dtype):
    lines = np.random.default_rng(length).uniform(-3, 3, (7, length))
    lines[1, 1:], lines[2, -1], lines[3, -1], lines[4], lines[5, 0] = -INF, NAN, INF, -INF, -INF
    lines[6] -= 6e4
    scores = lines if axis == 1 else lines.T

    def logarithm(x):
        shifted = x - x.max(axis, keepdims=True)
        return shifted - special.logsumexp(shifted, axis, keepdims=True)

    assert_agrees(lambda x: nd.log_softmax(x, axis), logarithm, dtype, scores)
    assert_agrees(lambda x: x.softmax(axis=axis), lambda x: np.exp(logarithm(x)), dtype, scores)


def test_every_float16_converts_exactly():
    halves = np.arange(2**16, dtype="uint16").view("float16")
    with np.errstate(all="ignore"):
        singles = halves.astype("float32")
        between = (singles[1:] + singles[:-1]) / 2  # Ties go to the even neighbour.
        np.testing.assert_array_equal(
            nd.array(between).astype("float16"), between.astype("float16")
        )
    np.testing.assert_array_equal(nd.array(halves, dtype="float16").astype("float32"), singles)


@pytest.mark.cpu
def test_float16_keeps_its_infinities_and_nan_on_old_processors():
    source = """
        x = mx.nd.array([float("inf"), -float("inf"), float("nan")] * 16, dtype="float16")
        print(*x.astype("float32").asnumpy()[:3])
    """
    result = run_python(source, TENURE_INSTRUCTION_SET="sse")
    assert result.stdout.split() == ["inf", "-inf", "nan"], result.stderr
