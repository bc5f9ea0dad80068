"""A batch's arrays reach a module's inputs, and its labels reach a metric, by name."""

import numpy as np
import pytest

import tenure as mx
from support import close
from tenure import nd, sym

A, B = np.float32([[5], [7]]), np.float32([[1], [2]])


def difference():
    """a - b, bound in the order b, a."""
    module = mx.mod.Module(sym.var("a") - sym.var("b"), ["b", "a"], None)
    module.bind([("b", (2, 1)), ("a", (2, 1))], for_training=False)
    module.init_params()
    return module


class Unnamed(mx.io.DataIter):
    """Its batches have no names of their own."""

    def __init__(self, **arrays):
        super().__init__(2)
        self.provide_data, self.provide_label = [(name, (2, 1)) for name in arrays], None
        self.arrays = list(arrays.values())

    def reset(self):
        self.left = [mx.io.DataBatch([nd.array(each) for each in self.arrays])]

    def next(self):
        if not self.left:
            raise StopIteration
        return self.left.pop()


def test_inputs_go_by_name_whatever_their_order():
    module, batches = difference(), mx.io.NDArrayIter({"b": B, "a": A}, batch_size=2)
    for source in [batches, mx.io.ResizeIter(batches, 1), Unnamed(a=A, b=B), Unnamed(b=B, a=A)]:
        close(module.predict(source), A - B)
    batches.reset()
    module.forward(next(batches))
    close(module.get_outputs()[0], A - B)


def test_arrays_without_names_go_by_position():
    module = difference()
    close(module.predict(mx.io.NDArrayIter([B, A], batch_size=2)), A - B)
    module.forward(mx.io.DataBatch([nd.array(B), nd.array(A)]))
    close(module.get_outputs()[0], A - B)


@pytest.mark.parametrize("names", ["xy", "ax", "xb"])
def test_other_names_are_an_error(names):
    batches = mx.io.NDArrayIter(dict(zip(names, [A, B], strict=True)), batch_size=2)
    with pytest.raises(ValueError, match=r"named \[.*'x'.*\], but expected \['b', 'a'\]"):
        difference().predict(batches)


def test_a_long_list_keeps_its_order():
    batch = next(mx.io.NDArrayIter([np.full(1, index) for index in range(12)]))
    assert [each.asscalar() for each in batch.data] == list(range(12))


def two_heads(**options):
    """The outputs are the data and its negative, so only the right labels give no error."""
    data = sym.var("data")
    heads = [sym.LinearRegressionOutput(x, name=n) for n, x in [("z", data), ("a", -data)]]
    return mx.mod.Module(sym.Group(heads), **options)


@pytest.mark.parametrize("declared", [["z_label", "a_label"], ["a_label", "z_label"]])
@pytest.mark.parametrize("bound", [[], ["a_label", "z_label"], ["z_label", "a_label"]])
def test_each_label_is_measured_with_its_own_output(declared, bound):
    module = two_heads(label_names=declared)
    module.bind([("data", (2, 1))], [(name, (2, 1)) for name in bound], for_training=False)
    module.init_params()
    batches = mx.io.NDArrayIter(A, {"z_label": A, "a_label": -A}, 2)
    assert module.score(batches, "mae") == [("mae", 0)]


def test_each_loss_gets_its_own_label_from_this_batch():
    module = two_heads(label_names=["z_label", "a_label"])
    labels = [("z_label", (2, 1)), ("a_label", (2, 1))]
    module.bind([("data", (2, 1))], labels, inputs_need_grad=True)
    module.init_params()
    module.forward_backward(next(mx.io.NDArrayIter(A, {"z_label": A, "a_label": -A}, 2)))
    close(module.get_input_grads()[0], 0 * A)
    for labels, lacking in [({"a_label": -A}, "z_label"), (None, "a_label")]:
        with pytest.raises(mx.TenureError, match=f"the loss needs .*{lacking}"):
            module.forward_backward(next(mx.io.NDArrayIter(A, labels, 2)))


def test_samples_cannot_be_on_another_axis():
    with pytest.raises(NotImplementedError, match="'TNC'"):
        mx.io.NDArrayIter(np.zeros((3, 2, 1)), layout="TNC")
