"""Programs that run unchanged on MXNet and on Tenure: python programs.py MODULE PROGRAM FOLDER.

Each returns a dict of NumPy arrays, which is saved as FOLDER/MODULE.npz. Tenure runs second, so it
finds the files that MXNet left in the folder; then MXNet runs again, on Tenure's.
"""

import ast
import importlib
import json
import sys
from pathlib import Path

import numpy as np
from components import *  # noqa: F403


def parse(text):
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def find_operator(module, name):
    for space in ("contrib", "image", "linalg"):
        if name.startswith(f"_{space}_"):
            return getattr(getattr(module, space), name.removeprefix(f"_{space}_"))
    name = name.removeprefix("_np_")
    return getattr(module._internal if name.startswith("_") else module, name)


def inputs_of(mx, name, call):
    """MXNet wants the indices of some operators as integers."""
    integers = name in ("batch_take", "softmax", "_contrib_index_copy")
    return [
        mx.nd.array(values, dtype="int32" if integers and spec["whole"] else "float32")
        for values, spec in zip(call["values"], call["inputs"], strict=True)
    ]


def operators(mx, folder):
    """The calls of all operators that MXNet has too, with their gradients."""
    results = {}
    for label, name, call in json.loads((folder / "samples.json").read_text()):
        rng, inputs = np.random.default_rng(0), inputs_of(mx, name, call)
        for array, spec in zip(inputs, call["inputs"], strict=True):
            array.attach_grad("null" if spec["whole"] else "write")
        function = find_operator(mx.nd, name)
        attributes = {key: parse(text) for key, text in call["attributes"].items()}
        with mx.autograd.record() if call["differentiable"] else mx.autograd.train_mode():
            outputs = function(*inputs, **attributes)
        outputs = outputs if isinstance(outputs, list) else [outputs]
        results.update({f"{label} output {i}": y.asnumpy() for i, y in enumerate(outputs)})
        real = [x for x, spec in zip(inputs, call["inputs"], strict=True) if not spec["whole"]]
        if call["differentiable"] and real:
            with mx.autograd.record():
                terms = [y * mx.nd.array(rng.normal(size=y.shape), dtype=y.dtype) for y in outputs]
                terms.append(real[0] * 0)  # Some results, such as indices, depend on no gradient.
                total = sum(term.sum().astype("float32") for term in terms)
            total.backward()
            results.update({f"{label} gradient {i}": x.grad.asnumpy() for i, x in enumerate(real)})
        elif name.endswith(("_update", "phase1")):
            results.update({f"{label} state {i}": x.asnumpy() for i, x in enumerate(inputs)})
    return results


def make_net(mx):
    nn = mx.gluon.nn
    net = nn.HybridSequential()
    with net.name_scope():
        net.add(
            nn.Conv2D(6, 3, padding=1, use_bias=False), nn.BatchNorm(), nn.PReLU(), nn.MaxPool2D()
        )
        net.add(nn.Conv2DTranspose(4, 2, 2, activation="tanh"), nn.AvgPool2D(3, 2, ceil_mode=True))
        net.add(nn.Dense(8), nn.LayerNorm(), nn.ELU(), nn.Dense(3))
    return net


def set_weights(mx, net):
    rng = np.random.default_rng(1)
    for name, param in net.collect_params().items():
        if name.endswith("weight"):
            param.set_data(mx.nd.array(rng.normal(0, 0.3, param.shape)))


def training(mx, folder):
    rng, results = np.random.default_rng(0), {}
    x, y = mx.nd.array(rng.normal(size=(12, 2, 8, 8))), mx.nd.array(rng.integers(3, size=12))
    for optimizer, options, hybridized in [
        ("sgd", {"momentum": 0.9, "wd": 0.01, "clip_gradient": 0.1}, False),
        ("adam", {"wd": 0.01}, False),
        ("sgd", {"momentum": 0.5}, True),
    ]:
        net = make_net(mx)
        # MXNet's hybridized gradient of a shared PReLU slope disagrees with its own eager one.
        net.hybridize(hybridized and mx.__name__ == "tenure")
        net.initialize()
        net(x)
        set_weights(mx, net)
        trainer = mx.gluon.Trainer(net.collect_params(), optimizer, options)
        for _ in range(10):
            with mx.autograd.record():
                loss = mx.gluon.loss.SoftmaxCrossEntropyLoss()(net(x), y)
            loss.backward()
            trainer.step(12)
        results.update({name: p.data().asnumpy() for name, p in net.collect_params().items()})
        metric = mx.metric.create(["acc", "ce"])
        metric.update([y], [net(x).softmax()])
        results[f"{net.name} metrics"] = np.array(metric.get()[1])
    return results


def parameter_files(mx, folder):
    """Each side loads what the other saved last."""
    x, path = mx.nd.arange(128).reshape(1, 2, 8, 8) / 100, str(folder / "net.params")
    net = make_net(mx)
    if Path(path).exists():
        net.load_parameters(path)
        arrays = mx.nd.load(path + ".nd")
    else:
        net.initialize(mx.init.Xavier())
        types = ["float32", "float64", "float16", "uint8", "int8", "int32", "int64"]
        arrays = {name: mx.nd.array([[1, 2, 3]], dtype=name) for name in types}
    results = {"output": net(x).asnumpy(), **{name: a.asnumpy() for name, a in arrays.items()}}
    net.save_parameters(path)
    mx.nd.save(path + ".nd", arrays)
    return results


def as_array(description):
    return np.frombuffer(json.dumps(description, sort_keys=True, default=str).encode(), np.uint8)


def make_symbol(mx):
    sym = mx.sym
    data = sym.var("data")
    with mx.AttrScope(ctx_group="first"):
        body = sym.Convolution(data, kernel=(3, 3), pad=(1, 1), num_filter=2, lr_mult=0.5)
    body = sym.LeakyReLU(sym.BatchNorm(body, fix_gamma=False) + data, act_type="prelu")
    left, right = sym.split(body, num_outputs=2)
    features = sym.flatten(sym.concat(sym.maximum(left, right), 1 - left * right / 2))
    hidden = sym.FullyConnected(features, sym.var("own_weight", wd_mult=3), num_hidden=3)
    penalty = sym.MakeLoss(sym.mean(hidden**2), grad_scale=0.1)
    return sym.Group([sym.SoftmaxOutput(hidden, name="softmax"), sym.BlockGrad(hidden), penalty])


def symbols(mx, folder):
    """Names, attributes and inference, of a symbol and of a block that is applied to one."""
    results = {}
    for name, symbol in [("own", make_symbol(mx)), ("block", make_net(mx)(mx.sym.var("data")))]:
        results[f"{name} names"] = as_array(
            [
                symbol.list_arguments(),
                symbol.list_auxiliary_states(),
                symbol.get_internals().list_outputs(),
            ]
        )
        results[f"{name} shapes"] = as_array(symbol.get_internals().infer_shape(data=(5, 2, 8, 8)))
    own = make_symbol(mx)
    results["attributes"] = as_array(
        {k: v for k, v in own.attr_dict().items() if "scalar" not in k}
    )
    results["types"] = as_array(own.infer_type(data="float64"))
    return results


def module_training(mx, folder):
    rng, results = np.random.default_rng(0), {}
    x, y = rng.normal(size=(14, 2, 4, 4)), rng.integers(3, size=14)
    for last_batch in ("discard", "roll_over"):  # With "pad", MXNet trains on the padding too.
        rows = mx.io.NDArrayIter(x, y, 4, last_batch_handle=last_batch)
        symbol = make_symbol(mx)
        # In a graph, MXNet's gradient of a PReLU slope disagrees with its own eager one.
        slopes = [name for name in symbol.list_arguments() if name.startswith("leakyrelu")]
        module = mx.mod.Module(symbol, fixed_param_names=slopes)
        module.bind(rows.provide_data, rows.provide_label)
        module.init_params()
        arguments, states = module.get_params()
        for name in sorted(arguments):
            if name.endswith("weight"):
                arguments[name][:] = rng.normal(0, 0.3, arguments[name].shape)
        module.set_params(arguments, states)
        metric = mx.metric.Accuracy(output_names=["softmax_output"])
        options = {"learning_rate": 0.1, "momentum": 0.9, "wd": 0.1}
        module.fit(rows, eval_metric=metric, optimizer_params=options, num_epoch=3)
        for params in module.get_params():
            results.update({name: array.asnumpy() for name, array in params.items()})
        results[f"{last_batch} score"] = np.array(module.score(rows, metric)[0][1])
        results[f"{last_batch} prediction"] = module.get_outputs()[0].asnumpy()
    return results


def exported_models(mx, folder):
    """Each side runs what the other saved last, and saves it again from a graph of its own."""
    x, prefix = mx.nd.arange(256).reshape(2, 2, 8, 8) / 100, str(folder / "net")
    net, module = make_net(mx), mx.mod.Module(make_symbol(mx))
    module.bind([("data", x.shape)], for_training=False)
    if Path(prefix + "-symbol.json").exists():
        net.collect_params().load(prefix + "-0000.params")
        module.load_params(prefix + "-module-0001.params")
        imported = mx.gluon.SymbolBlock.imports(
            prefix + "-symbol.json", "data", prefix + "-0000.params"
        )
        loaded = mx.mod.Module.load(prefix + "-module", 1)
        loaded.bind([("data", x.shape)], for_training=False)
    else:
        net.initialize(mx.init.Xavier())
        module.init_params(mx.init.Xavier())
        imported, loaded = net, module
    net.hybridize()
    outputs = {"own": net(x), "imported": imported(x), "module": loaded.predict(x)}
    net.export(prefix)
    module.save_checkpoint(prefix + "-module", 1)
    return {name: array.asnumpy() for name, array in outputs.items()}


def operator_symbols(mx, folder):
    """Runs the symbols that Tenure saved, one for each sample."""
    results = {}
    for label, name, call in json.loads((folder / "samples.json").read_text()):
        symbol = mx.sym.load(str(folder / f"{label}.json"))
        arrays = {f"x{index}": each for index, each in enumerate(inputs_of(mx, name, call))}
        outputs = symbol.bind(mx.cpu(), arrays, aux_states=arrays).forward()
        results.update({f"{label} output {i}": y.asnumpy() for i, y in enumerate(outputs)})
    return results


def readers(mx, folder):
    """The first batches of the files that the test wrote."""
    pictures = {"path_imgrec": str(folder / "pictures.rec"), "batch_size": 2}
    iterators = {
        "csv": mx.io.CSVIter(
            data_csv=str(folder / "x.csv"),
            data_shape=(2, 2),
            label_csv=str(folder / "x.csv"),
            label_shape=(4,),
            batch_size=4,
        ),
        "mnist": mx.io.MNISTIter(
            image=str(folder / "x.idx"), label=str(folder / "y.idx"), batch_size=2, shuffle=False
        ),
        "cut": mx.io.ImageRecordIter(
            data_shape=(3, 50, 61), mean_r=9, std_g=2, scale=0.5, mirror=True, **pictures
        ),
        "grey": mx.io.ImageRecordIter(data_shape=(1, 430, 640), pad=2, **pictures),
        "resized": mx.io.ImageRecordIter(data_shape=(3, 100, 100), resize=128, **pictures),
    }
    results = {}
    for name, iterator in iterators.items():
        batch = next(iterator)
        results[f"{name} data"] = batch.data[0].asnumpy()
        results[f"{name} label"] = batch.label[0].asnumpy()
        results[f"{name} pad"] = np.array(batch.pad)
    return results


def flow_symbols(mx):
    x, s, w, u = map(mx.sym.var, "xswu")
    flow, doubled = mx.sym.contrib, w * 2

    def step(row, states):
        return doubled * row + states[0], [states[1] * row, states[0] + states[1]]

    outputs, states = flow.foreach(step, x, [s, u])
    steps, last = flow.while_loop(
        lambda a, b: (a * a).sum() < 1e3, lambda a, b: ([a * b], [a * doubled + b, b]), [s, u], 3
    )
    chosen = flow.cond(s.sum() > 0, lambda: doubled * s + u, lambda: (u + doubled * s).tanh())
    return {
        "cond": chosen,
        "foreach": mx.sym.Group([outputs, *states]),
        "while": mx.sym.Group([*steps, *last]),
    }


def control_flow(mx, folder):
    """Runs the symbols that Tenure saved and, if they are there, MXNet's."""
    for name, symbol in flow_symbols(mx).items():
        symbol.save(str(folder / f"{mx.__name__}-{name}.json"))
    results = {}
    for path in sorted(folder.glob("*.json")):
        symbol, rng = mx.sym.load(str(path)), np.random.RandomState(0)
        shapes = {"x": (4, 3), "s": (3,), "w": (3,), "u": (3,), "data": (2, 5)}
        values = {name: mx.nd.array(rng.normal(size=shape)) for name, shape in shapes.items()}
        values = {name: values[name] for name in symbol.list_arguments()}
        gradients = {name: value * 0 for name, value in values.items()}
        executor = symbol.bind(mx.cpu(), values, gradients)
        outputs = executor.forward(is_train=True)
        executor.backward([output * 0 + 1 for output in outputs])
        if path.stem.endswith("cond"):
            del gradients["w"]  # In MXNet, it differs from run to run.
        for key, array in [*enumerate(outputs), *gradients.items()]:
            results[f"{path.stem} {key}"] = array.asnumpy()
    return results


if __name__ == "__main__":
    module, program, where = sys.argv[1], globals()[sys.argv[2]], Path(sys.argv[3])
    np.savez(where / f"{module}.npz", **program(importlib.import_module(module), where))
