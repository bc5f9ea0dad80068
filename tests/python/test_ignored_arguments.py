"""An argument that would change the result takes effect, or is an error."""

import numpy as np
import pytest

import tenure as mx
from support import close
from tenure import gluon, nd, sym


@pytest.mark.parametrize("name", ["nccl", "horovod", "local_nccl", "dist_async"])
def test_a_store_is_never_replaced_by_another(name):
    params = gluon.nn.Dense(1).collect_params()
    for make in (mx.kv.create, lambda kind: gluon.Trainer(params, "sgd", kvstore=kind)):
        with pytest.raises(NotImplementedError, match=f"'{name}'"):
            make(name)


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize(("length", "parts"), [(7, 2), (12, 3), (2, 4)])
def test_the_parts_of_a_loader_hold_each_sample_once(length, parts, shuffle):
    seen = []
    for part in range(parts):
        options = {"batchify_fn": list, "num_parts": parts, "part_index": part}
        loader = gluon.data.DataLoader(range(length), 2, shuffle, **options)
        batches = list(loader)
        assert len(batches) == len(loader)
        seen += [sample for batch in batches for sample in batch]
    assert sorted(seen) == list(range(length))
    with pytest.raises(ValueError, match=f"no part {parts} of {parts}"):
        gluon.data.DataLoader(range(length), 2, num_parts=parts, part_index=parts)
    with pytest.raises(ValueError, match="sampler"):
        gluon.data.DataLoader(range(length), 2, sampler=[0, 1], num_parts=parts)


def test_a_repeated_step_of_setting_up_cannot_ask_for_anything_new():
    scores = sym.FullyConnected(sym.var("data"), num_hidden=2, name="scores")
    module = mx.mod.Module(sym.SoftmaxOutput(scores, name="softmax"))
    rows = mx.io.NDArrayIter(np.eye(2), np.arange(2), 2)
    settings = {"optimizer": "adam", "optimizer_params": {"learning_rate": 0.1}}
    for options in (settings, settings, {}):
        module.fit(rows, num_epoch=1, **options)
    module.fit(rows, num_epoch=1, arg_params=module.get_params()[0])
    before = module.get_params()[0]["scores_weight"]
    for options, cause in [
        (settings | {"optimizer_params": {"learning_rate": 0.2}}, "another optimizer_params"),
        (settings | {"optimizer": "sgd"}, "another optimizer;"),
        ({"optimizer": "nag"}, "another optimizer;"),
        ({"optimizer": mx.optimizer.Adam()}, "another optimizer;"),
        ({"kvstore": "nccl"}, "'nccl'"),
        ({"arg_params": {"scores_bias": nd.ones(2)}}, "'scores_bias' has other values"),
    ]:
        with pytest.raises(mx.TenureError, match=cause):
            module.fit(rows, num_epoch=1, **options)
    with pytest.raises(mx.TenureError, match="has other values"):
        module.init_params(arg_params={"scores_bias": nd.ones(2)})
    with pytest.raises(mx.TenureError, match="another optimizer"):
        module.init_optimizer(optimizer="nag")
    with pytest.raises(mx.TenureError, match="takes no optimizer_params"):
        module.init_optimizer(None, mx.optimizer.SGD(), {"momentum": 0.9}, force_init=True)
    with pytest.raises(mx.TenureError, match="bound already"):
        module.bind(rows.provide_data, for_training=False)
    close(module.get_params()[0]["scores_weight"], before, 0)


def test_a_misspelt_name_does_not_leave_a_default():
    scores = sym.FullyConnected(sym.var("data"), num_hidden=2, name="scores")
    with pytest.raises(ValueError, match=r"type_dict has \['dta'\]"):
        scores.simple_bind(mx.cpu(), type_dict={"dta": "float64"}, data=(1, 2))
    requests = {"scores_wieght": "write", "scores_bias": "write"}
    with pytest.raises(ValueError, match=r"grad_req has \['scores_wieght'\]"):
        scores.simple_bind(mx.cpu(), requests, data=(1, 2))
    with pytest.raises(ValueError, match=r"grad_req has \['scores_wieght'\]"):
        mx.mod.Module(scores, label_names=None).bind([("data", (1, 2))], grad_req=requests)


def test_a_bucket_may_lack_a_parameter_that_has_a_request():
    def network(has_bias):
        scores = sym.FullyConnected(sym.var("data"), num_hidden=1, no_bias=not has_bias, name="s")
        return scores, ["data"], None

    module, shapes = mx.mod.BucketingModule(network, True), [("data", (1, 2))]
    module.bind(shapes, grad_req={"s_weight": "write", "s_bias": "write"})
    module.set_params({"s_weight": nd.ones((1, 2)), "s_bias": nd.ones(1)}, {})
    module.forward(mx.io.DataBatch([nd.ones((1, 2))], bucket_key=False, provide_data=shapes))
    close(module.get_outputs()[0], [[2]])


def test_pretrained_weights_are_not_chosen_among_several(tmp_path):
    for version in ("0000aaaa", "1111bbbb"):
        (tmp_path / f"squeezenet1.1-{version}.params").touch()
    with pytest.raises(ValueError, match=r"several files .*0000aaaa.*1111bbbb"):
        gluon.model_zoo.vision.get_model("squeezenet1.1", pretrained=True, root=tmp_path)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"aug_list": [], "rand_mirror": True}, r"aug_list replaces \['rand_mirror'\]"),
        ({"path_imglist": "pictures.lst"}, "either path_imglist or imglist"),
        ({"path_imgidx": "pictures.idx"}, "path_imgidx needs path_imgrec"),
    ],
)
def test_an_image_iterator_drops_no_option(options, cause):
    with pytest.raises(ValueError, match=cause):
        mx.image.ImageIter(1, (3, 2, 2), imglist=[[0, "a.png"]], **options)
