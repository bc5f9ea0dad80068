"""Models that other people saved, and those in tests/fixtures, which MXNet 1.9.1 did."""

import json

import numpy as np
import pytest

import tenure as mx
from conftest import ROOT
from predicting import assert_outputs, predict

PUBLIC = ["mnist_lenet", "mtcnn_det1", "mnist_mlp_gluon", "cifar_resnet20_v1"]


def through_module(symbol, params, data):
    prefix, epoch = params.with_suffix("").as_posix().rsplit("-", 1)
    module = mx.mod.Module.load(prefix, int(epoch), label_names=None)
    module.bind([("data", data.shape)], for_training=False)
    outputs = module.predict(mx.io.NDArrayIter(data, None, len(data)), always_output_list=True)
    return [output.asnumpy() for output in outputs]


def through_symbol_block(symbol, params, data):
    outputs = mx.gluon.SymbolBlock.imports(symbol, ["data"], params)(mx.nd.array(data))
    return [output.asnumpy() for output in (outputs if isinstance(outputs, list) else [outputs])]


@pytest.mark.parametrize("run", [predict, through_module, through_symbol_block])
@pytest.mark.parametrize("name", [*PUBLIC, "gluon", "module"])
def test_trained_models_give_their_expected_outputs(request, name, run):
    folder = request.getfixturevalue("public_files") if name in PUBLIC else ROOT / "tests/fixtures"
    (params,) = folder.glob(f"{name}-*.params")
    with np.load(folder / f"{name}.expected.npz") as saved:
        outputs = run(folder / f"{name}-symbol.json", params, saved["data"])
        assert_outputs(outputs, [saved[key] for key in sorted(saved) if key.startswith("output")])


@pytest.mark.parametrize("name", ["gluon", "module"])
def test_saving_a_symbol_again_loses_nothing(name):
    text = (ROOT / f"tests/fixtures/{name}-symbol.json").read_text()
    theirs, ours = json.loads(text), json.loads(mx.sym.load_json(text).tojson())
    for node in theirs["nodes"]:
        node["inputs"] = [[source, output, 0] for source, output, _ in node["inputs"]]
    assert [ours[key] for key in ("nodes", "arg_nodes", "heads", "attrs")] == [
        theirs[key] for key in ("nodes", "arg_nodes", "heads", "attrs")
    ]


def test_all_unsupported_operators_are_listed_at_once(tmp_path):
    text = (ROOT / "tests/fixtures/gluon-symbol.json").read_text()
    symbol = tmp_path / "later.json"
    symbol.write_text(text.replace('"Convolution"', '"_later"').replace('"Pooling"', '"_coming"'))
    with pytest.raises(RuntimeError, match=r"later\.json.*not supported: _coming, _later"):
        predict(symbol, ROOT / "tests/fixtures/gluon-0000.params", np.zeros(1))
