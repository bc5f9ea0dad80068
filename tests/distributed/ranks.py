"""What each rank runs: python ranks.py PROGRAM [ARGUMENT...]. It writes JSON into $RESULTS."""

import json
import os
import signal
import sys
import threading
import time
from pathlib import Path

import numpy as np

import tenure as mx
from tenure import autograd, gluon, nd
from tenure.gluon import nn

BATCH, STEPS = 24, 20  # The batch of all ranks together.
STORE = mx.kv.create("dist_sync")
RANK, RANKS = STORE.rank, STORE.num_workers
FEATURES = np.random.default_rng(0).normal(size=(BATCH * STEPS, 6)).astype("float32")
LABELS = FEATURES[:, :3].argmax(axis=1).astype("float32")
SGD = {"learning_rate": 0.1, "momentum": 0.9}
mx.random.seed(RANK)  # So the ranks agree only if rank 0's weights reach them.


def flat(arrays):
    return np.concatenate([array.asnumpy().ravel() for array in arrays]).tolist()


def live():
    nd.waitall()
    return mx.memory.stats().live_handles, mx.memory.stats().live_bytes


class Learner:
    def __init__(self, width=16, ctx=None):
        self.net = nn.HybridSequential()
        self.net.add(nn.Dense(width, "relu", in_units=6), nn.Dense(3))  # The second is deferred.
        self.net.initialize(mx.init.Xavier(), ctx)
        self.net.hybridize()
        self.trainer = gluon.Trainer(self.net.collect_params(), "sgd", SGD, "dist_sync")

    def step(self, x, y, batch_size=BATCH):
        contexts = self.net.collect_params().list_ctx()
        parts = zip(*(gluon.utils.split_and_load(each, contexts) for each in (x, y)), strict=True)
        with autograd.record():
            losses = [gluon.loss.SoftmaxCrossEntropyLoss()(self.net(a), b) for a, b in parts]
        autograd.backward(losses)
        self.trainer.step(batch_size)

    def take(self, step):
        rows = slice(step % STEPS * BATCH + RANK, (step % STEPS + 1) * BATCH, RANKS)
        self.step(FEATURES[rows], LABELS[rows])

    def weights(self):
        return flat(param.list_data()[-1] for param in self.net.collect_params().values())


def trainer(devices="1"):
    learner, counts = Learner(ctx=[mx.cpu(i) for i in range(int(devices))]), []
    for step in range(STEPS):
        learner.take(step)
        counts.append(live())
    return {"weights": learner.weights(), "live": counts[1:]}


def fitted(batches, epochs=1):
    hidden = mx.sym.relu(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=16, name="hidden"))
    scores = mx.sym.FullyConnected(hidden, num_hidden=3, name="scores")
    module, counts = mx.mod.Module(mx.sym.SoftmaxOutput(scores, name="softmax")), []
    options = {"kvstore": "dist_sync", "optimizer_params": SGD, "initializer": mx.init.Xavier()}
    module.fit(
        batches, batch_end_callback=lambda _: counts.append(live()), num_epoch=epochs, **options
    )
    result = {"weights": flat(module.get_params()[0].values()), "steps": len(counts)}
    return result | {"live": counts[1:], "predictions": len(module.predict(batches))}


def module():
    return fitted(mx.io.NDArrayIter(FEATURES, LABELS, BATCH // RANKS))


def module_from_files(data, labels):
    return fitted(
        mx.io.CSVIter(data_csv=data, label_csv=labels, data_shape=(6,), batch_size=BATCH // RANKS)
    )


def uneven_module():
    rows = slice(0, 30) if RANK == 0 else slice(30, 90)
    return fitted(mx.io.NDArrayIter(FEATURES[rows], LABELS[rows], 10), epochs=2)


def uneven_trainer(ending):
    learner = Learner()
    for _ in range(2):
        for step in range(2 + 3 * RANK):
            size = 5 + RANK  # The ranks' sizes differ too.
            learner.step(FEATURES[step:][:size], LABELS[step:][:size], size)
        if ending == "join":
            learner.trainer.join()
    return {"weights": learner.weights()}


def padded_module():
    return fitted(mx.io.NDArrayIter(FEATURES[:29], LABELS[:29], BATCH // RANKS), epochs=2)


def summed():
    """Each pass adds 1 to the gradient. It is zeroed only while the ranks' steps are uneven."""
    bias = gluon.Parameter("bias", "add", 1)
    bias.initialize(mx.init.Zero())
    trainer = gluon.Trainer([bias], "sgd", {"learning_rate": 1}, "dist_sync")

    def step():
        with autograd.record():
            loss = bias.data() * 1
        loss.backward()
        trainer.step(1)

    for _ in range(RANK + 1):
        step()
        bias.zero_grad()
    trainer.join()
    for _ in range(3):
        step()
    return {"weights": flat([bias.data()])}


def loader():
    def seen(**options):
        batches = gluon.data.DataLoader(range(7), 2, shuffle=True, batchify_fn=list, **options)
        return sorted(each for batch in batches for each in batch)

    return {"whole": seen(), "part": seen(num_parts=RANKS, part_index=RANK)}


def steps_over(batches):
    """How many batches this rank trains on, and how many it scores."""
    scores = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3)
    trained, scored = [], []
    mx.mod.Module(mx.sym.SoftmaxOutput(scores, name="softmax")).fit(
        batches(),
        batches(),
        batch_end_callback=lambda _: trained.append(1),
        eval_batch_end_callback=lambda _: scored.append(1),
        kvstore="dist_sync",
        num_epoch=1,
    )
    return [len(trained), len(scored)]


def one_value_apart(values, differs):
    """A copy, in which one value near the end depends on the rank."""
    values = values.copy()
    values.flat[-2] = RANK if differs else 0
    return values


def compared_arrays():
    class Looked(mx.io.NDArrayIter):
        """Its arrays are alike on all ranks, but its batches are not."""

        def getdata(self):
            return [each + RANK for each in super().getdata()]

    def arrays(kind=mx.io.NDArrayIter, data=False, label=False):
        values = one_value_apart(FEATURES, data), one_value_apart(LABELS, label)
        return steps_over(lambda: kind(*values, 48, shuffle=True))

    return {
        "same": arrays(),
        "data": arrays(data=True),
        "label": arrays(label=True),
        "subclass": arrays(Looked),
        "kinds": arrays(Looked if RANK else mx.io.NDArrayIter),
    }


def compared_files(folder):
    """Each rank has a folder of its own, with files of the same names."""
    Path(folder, str(RANK)).mkdir()
    os.chdir(Path(folder, str(RANK)))

    def table(differs, **options):
        np.savetxt("rows.csv", one_value_apart(np.ones((2000, 2)), differs), "%d", ",")
        np.savetxt("labels.csv", np.zeros(2000), "%d")
        options |= {"data_csv": "rows.csv", "label_csv": "labels.csv"}
        options |= {"data_shape": (2,), "batch_size": 200}
        return steps_over(lambda: mx.io.CSVIter(**options))

    def pictures(differs):
        Path("pictures/class").mkdir(parents=True, exist_ok=True)
        for index, pixels in enumerate(one_value_apart(np.ones((10, 2, 2, 3), "uint8"), differs)):
            record = mx.recordio.pack_img((0, 0, 0, 0), pixels, 3, ".png")
            Path(f"pictures/class/{index}.png").write_bytes(mx.recordio.unpack(record)[1])
        options = {"path_root": "pictures", "data_shape": (3, 2, 2), "batch_size": 1}
        return steps_over(lambda: mx.io.ImageFolderIter(rand_mirror=True, seed=RANK, **options))

    return {
        "same": [table(False), pictures(False)],
        "apart": [table(True), pictures(True)],
        "in parts already": table(False, num_parts=5, part_index=0),
    }


def interrupted():
    """Rank 0 gets Ctrl-C while it waits for rank 1, which never comes."""
    if RANK == 0:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        STORE.barrier()
    time.sleep(1000)


def reinitialized():
    learner = Learner(ctx=[mx.cpu(0), mx.cpu(1)])
    learner.net[0].weight.grad_req = "null"
    learner.take(0)
    learner.net.initialize(ctx=[mx.cpu(0), mx.cpu(1)], force_reinit=True)
    learner.take(1)
    result = {"weights": learner.weights()}
    learner.trainer.set_learning_rate(1 + RANK)
    try:
        learner.take(2)
    except ValueError as error:
        result["message"] = str(error)
    return result


def values():
    """Sizes that cross buckets, and types that MPI lacks."""
    shapes = {"float32": (1 << 20) + 3, "float16": 5, "int32": 0, "float64": 600_000, "uint8": 7}
    arrays = [nd.full(size, RANK + 1, dtype=dtype) for dtype, size in shapes.items()]
    STORE.init(list(shapes), arrays)
    STORE.pull(list(shapes), first := [nd.zeros_like(array) for array in arrays])
    STORE.pushpull(list(shapes), [[array, array.copyto(mx.cpu(1))] for array in arrays])
    STORE.init(7, nd.ones(2))
    STORE.set_optimizer(mx.optimizer.SGD(learning_rate=0.5))
    STORE.pushpull(7, nd.ones(2), updated := nd.zeros(2))
    STORE.barrier()
    return {
        "first": sorted({*flat(first)}),
        "sums": sorted({*flat(arrays)}),
        "updated": flat([updated]),
    }


def disagreement():
    messages = []
    for action in (
        lambda: Learner(16 + RANK),
        STORE.barrier if RANK else lambda: STORE.init(0, nd.ones(1)),
    ):
        try:
            action()
        except ValueError as error:
            messages.append(str(error))
    return {"messages": messages} | trainer()


def resumable(folder, fault=""):
    """Rank 0 saves after ten steps, and the last rank fails after thirteen."""
    learner, folder, first = Learner(), Path(folder), 0
    if (folder / "states").exists():
        learner.net.load_parameters(folder / "net.params")
        learner.trainer.load_states(folder / "states")
        first = 10
    for step in range(first, STEPS):
        if step == 10 and RANK == 0:
            learner.net.save_parameters(folder / "net.params")
            learner.trainer.save_states(folder / "states")
        if step == 13 and RANK == RANKS - 1 and fault:
            if fault == "killed":
                os.kill(os.getpid(), signal.SIGKILL)
            if fault == "raises":
                raise RuntimeError("the planted fault")
            time.sleep(1000)
        learner.take(step)
    return {"weights": learner.weights(), "first": first}


def resident(steps):
    learner, marks = Learner(), []
    for step in range(int(steps)):
        learner.take(step)
        if (step + 1) % (int(steps) // 4) == 0:
            marks.append(int(Path("/proc/self/statm").read_text().split()[1]) * 4096)
    return {"resident": marks}


if __name__ == "__main__":
    outcome = globals()[sys.argv[1]](*sys.argv[2:])
    Path(os.environ["RESULTS"], str(RANK)).write_text(json.dumps(outcome))
