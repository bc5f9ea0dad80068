"""Times one float32 workload on two threads, and prints a line of JSON.

    python measure.py FRAMEWORK WORKLOAD [SECONDS]

Every step reads its result back, so nothing is left queued.
"""

import importlib
import json
import os
import statistics
import sys
import time
from pathlib import Path
from typing import Any

from shapes import THREADS, Step


def import_framework(framework: str) -> None:
    """PyTorch's optimizers import its compiler at their first step, so that counts as an import."""
    name, _, style = framework.partition("-")
    if style == "bfloat16":
        os.environ["TENURE_PRECISION"] = style
    modules = {"tenure": ["tenure.gluon"], "mxnet": ["mxnet"], "torch": ["torch._dynamo"]}
    for module in ["numpy", *modules.get(name, [f"with_{name}"])]:
        importlib.import_module(module)


def make_step(framework: str, workload: str) -> Any:
    import_framework(framework)
    name, _, style = framework.partition("-")
    step: Any
    if name in ("tenure", "mxnet"):
        gluon = importlib.import_module("with_gluon")
        mx = importlib.import_module(name)
        with mx.gpu() if style == "gpu" else mx.cpu():
            step = gluon.make_step(mx, workload, style != "eager")
    elif name == "torch":
        step = importlib.import_module("with_torch").make_step(
            workload, style == "compile", style == "gpu"
        )
    else:
        step = importlib.import_module(f"with_{name}").make_step(workload)
    return step


def sample(step: Step, seconds: float, repeat: int) -> list[float]:
    """Seconds per step for at least three blocks of `repeat` steps."""
    samples: list[float] = []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline or len(samples) < 3:
        for _ in range(repeat):
            step()
        samples.append((time.perf_counter() - start) / repeat)
    return samples


def median_seconds(step: Step, seconds: float) -> float:
    sample(step, 0.0, 1)  # Compile and allocate.
    fastest = min(sample(step, seconds / 6, 1))
    repeat = max(1, int(1e-3 / fastest))  # Blocks of 1 ms hide the clock's cost.
    return statistics.median(sample(step, seconds, repeat))


def use_two_cores() -> None:
    """Before any framework is imported."""
    os.environ["OMP_NUM_THREADS"] = str(THREADS)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])


def resident_mib(figure: str) -> float:
    """`figure` is VmRSS for the present size, or VmHWM for the highest so far."""
    return int(Path("/proc/self/status").read_text().split(f"{figure}:")[1].split()[0]) / 1024


if __name__ == "__main__":
    use_two_cores()
    duration = float(sys.argv[3]) if len(sys.argv) > 3 else 3
    import_framework(sys.argv[1])
    imports = resident_mib("VmRSS")
    taken = median_seconds(make_step(sys.argv[1], sys.argv[2]), duration)
    print(json.dumps({"seconds": taken, "mib_above_imports": resident_mib("VmHWM") - imports}))
