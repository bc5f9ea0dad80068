"""Every release must open the files that 1.0's Python wrote, and go on from them as it did."""

import io
import json
import pickle
import runpy
from types import SimpleNamespace

import numpy as np
import pytest

import tenure as mx
from conftest import ROOT
from support import close
from tenure import gluon, nd, recordio

FILES = ROOT / "tests/fixtures/1.0/python"
EXPECTED = json.loads((FILES / "expected.json").read_text())
writer = SimpleNamespace(**runpy.run_path(str(FILES / "write.py")))


@pytest.mark.parametrize("name", ["paths.params", "names.params", "exported-0000.params"])
def test_a_block_loads_its_parameters(name):
    net = writer.Network()
    net.load_parameters(FILES / name)
    close(net(nd.array(writer.ROWS)), EXPECTED["network"])


def test_an_exported_model_runs():
    files = FILES / "exported-symbol.json", "data", FILES / "exported-0000.params"
    close(gluon.SymbolBlock.imports(*files)(nd.array(writer.ROWS)), EXPECTED["network"])


@pytest.mark.parametrize("case", writer.OPTIMIZERS)
def test_a_trainer_resumes(case):
    def go_on(loads):
        layer, trainer = writer.training(case, wd=0)  # The file has the settings too.
        for param, values in zip((layer.weight, layer.bias), EXPECTED[case]["saved"], strict=True):
            param.set_data(np.array(values))
        if loads:
            trainer.load_states(FILES / f"{case}.states")
        return np.vstack(writer.train(layer, trainer))

    expected = np.vstack(EXPECTED[case]["later"])
    close(go_on(loads=True), expected, 1e-3 if "half" in case else 1e-5)
    assert np.abs(go_on(loads=False) - expected).max() > 3e-3


def test_a_module_resumes():
    def go_on(loads):
        return np.array(writer.fit(mx.mod.Module.load(FILES / "module", 1, loads), 1))

    close(go_on(loads=True), EXPECTED["module"])
    assert np.abs(go_on(loads=False) - EXPECTED["module"]).max() > 1e-3


def test_a_symbol_keeps_its_variables_initializers():
    module = mx.mod.Module(mx.sym.load(FILES / "module-symbol.json"))
    module.bind([("data", (1, 2))])
    module.init_params(mx.init.Zero())
    close(module.get_params()[0]["fc_bias"], [0.25, 0.25])


def test_a_store_and_an_updater_resume():
    store, weight = writer.store_with(-4), nd.zeros(1)
    store.load_optimizer_states(FILES / "store.states")
    store.pushpull("weight", nd.array([1]), weight)
    assert weight.asscalar() == -4 + 0.5 * -4 - 1

    updater = mx.optimizer.get_updater(mx.optimizer.SGD())
    updater.set_states((FILES / "store.states").read_bytes())
    updater("weight", nd.array([1]), weight)
    assert weight.asscalar() == -7 + 0.5 * -4 - 1


def test_records_are_found_by_their_index():
    records = recordio.MXIndexedRecordIO(FILES / "records.idx", FILES / "records.rec", "r")
    assert records.keys == [7, 3]
    header, contents = recordio.unpack(records.read_idx(3))
    assert (header.label.tolist(), header.id, header.id2, contents) == ([2, 4], 3, 9, b"second")
    assert recordio.unpack(records.read_idx(7)) == ((0, 1.5, 7, 0), b"first")


class WithoutNumPy(pickle.Unpickler):
    """NumPy 1 cannot read what NumPy 2 pickles."""

    def find_class(self, module, name):
        assert not module.startswith("numpy")
        return super().find_class(module, name)


@pytest.mark.parametrize("again", [False, True])
def test_arrays_symbols_and_contexts_are_unpickled(again):
    values = WithoutNumPy(io.BytesIO((FILES / "values.pickle").read_bytes())).load()
    if again:
        values = WithoutNumPy(io.BytesIO(pickle.dumps(values))).load()
    for name in writer.TYPES:
        assert values[name].dtype == nd.zeros(1, dtype=name).dtype
        assert values[name].asnumpy().tolist() == [[0, 1, 1 if name == "bool" else 2]]
    assert (type(values["scalar"]), values["scalar"].tolist()) == (mx.np.ndarray, 2.5)
    assert (values["empty"].shape, values["context"]) == ((0, 2), mx.gpu(1))
    close(values["symbol"].eval(x=nd.array([3]))[0], [7])
