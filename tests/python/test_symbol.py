"""Symbols and executors. tests/oracle compares the same things with MXNet itself."""

import copy
import json
import pickle

import numpy as np
import pytest

import tenure as mx
from support import close
from tenure import nd, sym


def classifier():
    hidden = sym.FullyConnected(sym.var("data"), num_hidden=4, name="fc1")
    hidden = sym.relu(sym.BatchNorm(hidden, name="bn"), name="act")
    return sym.SoftmaxOutput(sym.FullyConnected(hidden, num_hidden=3, name="fc2"), name="softmax")


def test_names_and_lists():
    net = classifier()
    assert net.list_arguments() == [
        "data",
        "fc1_weight",
        "fc1_bias",
        "bn_gamma",
        "bn_beta",
        "fc2_weight",
        "fc2_bias",
        "softmax_label",
    ]
    assert net.list_auxiliary_states() == ["bn_moving_mean", "bn_moving_var"]
    assert (net.name, net.list_outputs(), repr(net)) == (
        "softmax",
        ["softmax_output"],
        "<Symbol softmax>",
    )
    inner = net.get_internals()
    assert inner["act_output"].list_arguments()[-1] == "bn_beta"
    assert inner[-1].name == "softmax"
    assert [each.name for each in net.get_children()] == ["fc2", "softmax_label"]
    assert sym.var("x").get_children() is None
    assert sym.Group([net, inner[:2]]).name is None

    x = sym.var("x")
    with mx.name.NameManager():
        made = [x + x, x + 1, 1 - x, -x, x > 1, x.sum(), sym.concat(x, x), sym.split(x, 2), x + x]
    assert [each.name for each in made] == [
        "_plus0",
        "_plusscalar0",
        "_rminusscalar0",
        "_mulscalar0",
        "_greater_scalar0",
        "sum0",
        "concat0",
        "split0",
        "_plus1",
    ]
    assert made[-2].list_outputs() == ["split0_output0", "split0_output1"]
    with mx.name.Prefix("p_"):
        assert sym.dot(rhs=x).list_arguments() == ["p_dot0_lhs", "x"]


def test_attributes():
    with mx.AttrScope(ctx_group="a"), mx.AttrScope(__note__="b"):
        x = sym.var("x", {"mood": "calm"}, shape=(2, 0), lr_mult=2, init=mx.init.One())
        layer = sym.Convolution(x, kernel=[3], num_filter=2, no_bias=True, name="c", wd_mult=0.5)
    assert (x.attr("mood"), x.attr("lr_mult"), x.attr("__shape__"), x.attr("no")) == (
        "calm",
        "2",
        "(2, 0)",
        None,
    )
    assert layer.list_attr()["kernel"] == "(3,)"
    assert layer.attr_dict()["c_weight"]["__wd_mult__"] == "0.5"
    assert (layer.attr("__ctx_group__"), layer.attr("__note__")) == ("a", "b")
    after = layer + 1
    layer._set_attr(mirror_stage="True")
    assert after.attr_dict()["c"]["__mirror_stage__"] == "True"
    assert classifier().attr_dict()["bn_moving_var"]["__init__"] == '["one", {}]'


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: sym.FullyConnected(x), "num_hidden' is required"),
        (lambda x: sym.relu(x, slope=1), "unknown attribute 'slope'"),
        (lambda x: sym.FullyConnected(x, x, x, 1, no_bias=True), "no input named 'bias'"),
        (lambda x: sym.relu(sym.split(x, 2)), "a symbol of 2 outputs"),
        (lambda x: x + nd.ones(1), "expected Symbol, not NDArray"),
        (lambda x: nd.relu(x), "expected NDArray, not Symbol"),
        (lambda x: x[1], "no output 1"),
        (lambda x: x["y"], "0 outputs are named 'y'"),
        (lambda x: x(y=x), "no variable named 'y'"),
        (lambda x: bool(x), "no value"),
        (lambda x: x.asnumpy(), "no value"),
        (lambda x: sym.Group([]), "at least one"),
        (lambda x: sym.relu(x)._set_attr(axis="1"), "only annotations"),
        (lambda x: x.infer_shape(y=(1,)), "no variable named 'y'"),
        (lambda x: (x + sym.var("y")).infer_shape(x=(2,), y=(3,)), r"'y' is \(3,\), but must be"),
        (
            lambda x: (x + sym.var("y")).infer_type(x="int32", y="int64"),
            "'y' is int64, but must be",
        ),
        (lambda x: (x + x).simple_bind(mx.cpu()), "cannot infer the shape of 'x'"),
        (lambda x: x.bind(mx.cpu(), {}), r"args lacks \['x'\]"),
        (lambda x: x.bind(mx.cpu(), [nd.ones(2)], [nd.ones(3)]), "'x': the gradient of"),
        (lambda x: x.simple_bind(mx.cpu(), x=(2,)).backward(), "needs a forward pass"),
        (lambda x: x.simple_bind(mx.cpu(), x=(2,)).forward(x=nd.ones(3)), "bound with shape"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(mx.TenureError, match=message):
        mistake(sym.var("x"))


def test_substitution_leaves_the_original():
    net = classifier()
    longer = net(data=sym.tanh(sym.var("raw")), name="again")
    assert (longer.name, longer.list_arguments()[0]) == ("again", "raw")
    assert net.list_arguments()[0] == "data"


def test_shapes_follow_from_the_data():
    net = classifier()
    assert net.infer_shape(data=(5, 2, 3)) == (
        [(5, 2, 3), (4, 6), (4,), (4,), (4,), (3, 4), (3,), (5,)],
        [(5, 3)],
        [(4,), (4,)],
    )
    arguments, outputs, _ = net.infer_shape_partial(data=(0, 6))
    assert (arguments[1], arguments[-1], outputs) == ((4, 6), (0,), [(0, 3)])
    with pytest.warns(UserWarning, match="cannot infer the shape of .*'data'"):
        assert net.infer_shape() == (None, None, None)
    with pytest.raises(ValueError, match=r"FullyConnected 'fc1': .* must be \(4, 6\)"):
        net.infer_shape(data=(5, 6), fc1_weight=(4, 7))
    a, b = sym.var("a"), sym.var("b", shape=(0, 3))
    assert (a + sym.relu(b)).infer_shape(a=(2, 0))[0] == [(2, 3), (2, 3)]


def test_types_follow_from_the_data():
    arguments, outputs, auxiliary = classifier().infer_type(data="float16")
    half, single = np.float16, np.float32
    assert arguments == [half, half, half, single, single, half, half, half]
    assert (outputs, auxiliary) == ([half], [single, single])
    lookup = sym.Embedding(sym.var("data"), input_dim=3, output_dim=2)
    assert lookup.infer_type(data="int32")[:2] == ([np.int32, single], [single])


def test_a_first_state_gets_its_batch_size_from_its_consumers():
    state = sym.ones((0, 3))
    mixed = sym.FullyConnected(state, num_hidden=2, name="h") + sym.var("data")
    assert mixed.infer_shape(data=(5, 2))[0] == [(2, 3), (2,), (5, 2)]
    executor = mixed.simple_bind(mx.cpu(), data=(5, 2))
    close(executor.forward(h_weight=nd.ones((2, 3)))[0], np.full((5, 2), 3))
    smaller = executor.reshape(data=(4, 2))
    close(smaller.forward()[0], np.full((4, 2), 3))
    smaller.backward()
    close(smaller.grad_dict["h_weight"], np.full((2, 3), 4))


def test_json_round_trips(tmp_path):
    net = sym.Group([classifier(), sym.var('größe "x"\n') * 2])
    net.save(tmp_path / "ä b.json")
    copies = sym.load(tmp_path / "ä b.json"), copy.deepcopy(net), pickle.loads(pickle.dumps(net))
    assert {each.tojson() for each in copies} == {net.tojson()}
    saved = json.loads(net.tojson())
    assert [saved["nodes"][index]["name"] for index in saved["arg_nodes"]] == net.list_inputs()
    assert json.loads(sym.concat(net[1], net[1]).tojson())["nodes"][-1]["attrs"] == {
        "num_args": "2"
    }


def test_old_annotations_move_to_their_variables(public_files):
    attributes = sym.load(public_files / "save_000800.json").attr_dict()
    assert attributes["fc1_weight"]["__lr_mult__"] == "1.2"
    assert attributes["fc2"]["__ctx_group__"] == "stage2"
    assert attributes["batchnorm0_moving_var"]["__init__"] == '["one", {}]'


def test_bind_uses_the_given_arrays():
    a, b = nd.array([1, 2]), nd.array([3, 4])
    gradients = {"a": nd.ones(2), "b": nd.ones(2)}
    product = sym.var("a") * sym.var("b")
    executor = product.bind(mx.cpu(), [a, b], gradients, {"a": "add", "b": "write"})
    output = executor.outputs[0]
    executor.forward()
    close(output, [3, 8])
    a[:] = 10  # An executor's arrays may change before backward.
    executor.backward(nd.array([1, 2]))
    executor.backward([nd.array([1, 2])])
    close(gradients["a"], [7, 17])
    close(gradients["b"], [10, 20])
    close(product.eval(a=a, b=b)[0], [30, 40])


def test_loss_heads_need_no_gradient_and_training_updates_the_states():
    executor = classifier().simple_bind(mx.cpu(), data=(6, 2))
    for array in executor.arg_arrays[:-1]:
        array[:] = np.random.normal(size=array.shape)
    executor.aux_dict["bn_moving_var"][:] = 1
    labels = np.arange(6) % 3
    before = executor.forward(softmax_label=labels)[0].asnumpy()
    assert not executor.aux_dict["bn_moving_mean"].asnumpy().any()
    probabilities = executor.forward(is_train=True)[0].asnumpy()
    executor.backward()
    close(executor.grad_dict["fc2_bias"], (probabilities - np.eye(3)[labels]).sum(0))
    assert not np.allclose(executor.forward()[0].asnumpy(), before)


def test_reshape_shares_what_fits():
    executor = classifier().simple_bind(mx.cpu(), data=(6, 2))
    with pytest.raises(ValueError, match="'softmax_label' would change"):
        executor.reshape(data=(3, 2))
    with pytest.raises(ValueError, match="'data' would grow"):
        executor.reshape(data=(9, 2), softmax_label=(9,))
    smaller, larger = executor.reshape(True, data=(3, 2)), executor.reshape(True, True, data=(9, 2))
    executor.arg_dict["fc2_bias"][:] = [0, 0, 50]
    smaller.arg_dict["data"][:] = 1
    assert executor.arg_dict["data"].sum() == 6
    close(larger.forward()[0], [[0, 0, 1]] * 9)


def test_an_executor_outlives_the_scope_that_it_was_made_in():
    with mx.ResourceScope():
        executor = (sym.var("x") + 1).bind(mx.cpu(), [nd.ones(1)])
    close(executor.forward()[0], [2])


def test_a_small_file_cannot_claim_millions_of_outputs():
    text = sym.split(sym.var("x"), 2)[0].tojson().replace('"2"', '"1048576"')
    with pytest.raises(mx.base.BadFileError, match="cannot have so many outputs"):
        sym.load_json(text)
