"""A user's whole job: python job.py FOLDER.

It trains on a CSV file, resumes from a checkpoint in a new process, exports the network, serves it
from several threads, and finds a leak. Each result is checked.
"""

import inspect
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import tenure as mx
from tenure import autograd, gluon, memory, nd

ROWS, FEATURES, CLASSES, BATCH, EPOCHS, THREADS = 480, 6, 3, 32, 8, 4


def require(holds, failure):
    if not holds:
        sys.exit(f"job failed: {failure}")


def write_table():
    """Three overlapping clouds of points. Returns the rows and their classes."""
    rng = np.random.default_rng(0)
    labels = rng.integers(CLASSES, size=ROWS)
    rows = 2 * rng.normal(size=(CLASSES, FEATURES))[labels] + rng.normal(size=(ROWS, FEATURES))
    heading = ",".join(f"feature{column}" for column in range(FEATURES))
    np.savetxt("rows.csv", rows, delimiter=",", header=heading, comments="")
    np.savetxt("labels.csv", labels, "%d", header="class", comments="")
    return rows.astype("float32"), labels


def build(seed):
    mx.random.seed(seed)
    net = gluon.nn.HybridSequential()
    net.add(gluon.nn.Dense(16, "relu"), gluon.nn.BatchNorm(), gluon.nn.Dropout(0.1))
    net.add(gluon.nn.Dense(CLASSES))
    net.initialize(mx.init.Xavier())
    net.hybridize()
    net(nd.zeros((1, FEATURES)))
    schedule = mx.lr_scheduler.FactorScheduler(25, 0.8)
    options = {"learning_rate": 0.02, "lr_scheduler": schedule}
    return net, gluon.Trainer(net.collect_params(), "adam", options)


def train(net, trainer, epochs):
    criterion = gluon.loss.SoftmaxCrossEntropyLoss()
    for epoch in epochs:
        mx.random.seed(epoch)
        batches = mx.io.CSVIter(
            data_csv="rows.csv",
            data_shape=(FEATURES,),
            label_csv="labels.csv",
            batch_size=BATCH,
            shuffle=True,
            seed=epoch,
        )
        for batch in batches:
            with autograd.record():
                loss = criterion(net(batch.data[0]), batch.label[0])
            loss.backward()
            trainer.step(BATCH)


def resume():
    """Runs in a new process, whose own first weights are others."""
    net, trainer = build(seed=2)
    net.load_parameters("half.params")
    trainer.load_states("half.states")
    train(net, trainer, range(EPOCHS // 2, EPOCHS))
    net.save_parameters("resumed.params")


def same_arrays(first, second):
    ours, theirs = nd.load(first), nd.load(second)
    return ours.keys() == theirs.keys() and all(
        np.array_equal(ours[name].asnumpy(), theirs[name].asnumpy()) for name in ours
    )


def check_resuming():
    """Returns the trained network."""
    net, trainer = build(seed=1)
    train(net, trainer, range(EPOCHS // 2))
    net.save_parameters("half.params")
    trainer.save_states("half.states")
    train(net, trainer, range(EPOCHS // 2, EPOCHS))
    net.save_parameters("whole.params")

    Path("resumed.params").unlink(missing_ok=True)
    subprocess.run([sys.executable, PROGRAM, ".", "resume"], check=True)
    require(not same_arrays("half.params", "whole.params"), "the later epochs changed nothing")
    require(same_arrays("resumed.params", "whole.params"), "the resumed run ended elsewhere")
    return net


def check_serving(files, rows, expected):
    model = gluon.SymbolBlock.imports(files[0], "data", files[1])
    requests = [slice(start, start + 1 + start % 7) for start in range(ROWS)]

    def answer(request):
        return model(nd.array(rows[request])).asnumpy()

    with ThreadPoolExecutor(THREADS) as threads:
        answers = list(threads.map(answer, requests))
        held = memory.stats().live_handles
        answers += threads.map(answer, requests)
    require(memory.stats().live_handles == held, "serving left handles behind")
    for request, scores in zip(requests * 2, answers, strict=True):
        require(np.allclose(scores, expected[request], 1e-4, 1e-4), f"wrong scores for {request}")


def check_leak_finding(net, rows):
    history = []

    def validate(keep):
        with autograd.record():
            loss, line = net(nd.array(rows)).square().mean(), inspect.currentframe().f_lineno
        history.append(keep(loss))
        return line

    line = validate(float)  # The first call compiles a plan, so it comes before any check.
    try:
        with memory.leak_check():
            validate(lambda loss: loss)
    except memory.LeakError as error:
        require(f"job.py:{line}" in str(error), f"the report misses line {line}: {error}")
        require("tape" in str(error), f"the report does not blame the tape: {error}")
    else:
        require(False, "the planted leak was not found")
    history.clear()
    with memory.leak_check():
        validate(float)


def main():
    rows, labels = write_table()
    net = check_resuming()
    scores = net(nd.array(rows)).asnumpy()
    accuracy = (scores.argmax(1) == labels).mean()
    require(accuracy > 0.9, f"the accuracy is only {accuracy}")
    print(f"trained to accuracy {accuracy:.3f}, and resumed to the same weights")
    check_serving(net.export("model"), rows, scores)
    print(f"served from {THREADS} threads")
    check_leak_finding(net, rows)
    print("found the leak")
    print("job done")


PROGRAM = Path(__file__).resolve()

if __name__ == "__main__":
    require(len(sys.argv) > 1, "usage: python job.py FOLDER")
    os.makedirs(sys.argv[1], exist_ok=True)
    os.chdir(sys.argv[1])
    resume() if sys.argv[2:] == ["resume"] else main()
