"""Checks Tenure's CUDA back end, from the folder that tools/gpu-check lays out.

It needs a driver, and the CUDA 13 and cuDNN 9 libraries, which may be those in NVIDIA's wheels.
"""

import argparse
import contextlib
import importlib.util
import json
import os
import re
import runpy
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

KIT = Path(__file__).resolve().parent
PYTEST = ["-m", "pytest", "--gpu", "-q", "--tb=short", "--maxfail=40", "-p", "no:cacheprovider"]
OPERATOR_TESTS = "tests/python/gpu/test_gpu_operators.py"
LEAK_TESTS = ["gpu/test_gpu_runtime.py", "test_ownership.py", "test_custom.py"]
MEASURE = "benchmarks/workloads/measure.py"
LEAST_ACCURACY = 90
# The short form imports every file of tests, and runs these few.
SHORT_OPERATORS = "Convolution and float32 or random_numbers or manual"
SHORT_LEAKS = "statistics or scope"
# A step that hangs must leave each later one this share of the whole time.
RESERVED_SHARE = 0.08
SECONDS_TO_STOP = 3


class CheckError(Exception):
    """A step failed. The message has its output."""


class SkippedError(Exception):
    """A step cannot run here. The message says why."""


def environment(on_test_device: bool) -> dict[str, str]:
    wheels = importlib.util.find_spec("nvidia")
    roots = (wheels.submodule_search_locations or []) if wheels else []
    libraries = [str(folder) for root in roots for folder in sorted(Path(root).glob("*/lib"))]
    variables = dict(os.environ)
    for name, first in [("LD_LIBRARY_PATH", libraries), ("PYTHONPATH", [str(KIT / "packages")])]:
        variables[name] = ":".join(filter(None, [*first, variables.get(name)]))
    # The machine's own pytest plug-ins and options could fail tests, or leave some out.
    variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    for name in ("PYTEST_PLUGINS", "PYTEST_ADDOPTS"):
        variables.pop(name, None)
    variables |= {"PYTHONUNBUFFERED": "1", "PYTHONFAULTHANDLER": "1"}
    if on_test_device:
        variables["TENURE_GPU_PLUGIN"] = str(KIT / "libtenure_test_device.so")
    return variables


def stop(process: subprocess.Popen[bytes]) -> None:
    """Ends a process and its children, and first has it tell how far it got.

    On SIGINT pytest reports the failures so far. On SIGABRT a stuck Python prints its stacks.
    """
    for number in (signal.SIGINT, signal.SIGABRT, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.wait(SECONDS_TO_STOP)


class Check:
    def __init__(self, on_test_device: bool, is_short: bool, seconds: float) -> None:
        self.on_test_device, self.is_short = on_test_device, is_short
        self.deadline = time.monotonic() + seconds
        self.reserved = 0.0  # The seconds that the current step must leave to later ones.
        self.variables = environment(on_test_device)

    def run(self, *command: str, variables: dict[str, str] | None = None) -> str:
        seconds = self.deadline - self.reserved - time.monotonic()
        if seconds <= 0:
            raise CheckError("no time was left to start it; see --seconds")
        # These are files, since a child that lives on would keep a pipe open.
        with (
            tempfile.TemporaryFile("w+", errors="replace") as stdout,
            tempfile.TemporaryFile("w+", errors="replace") as stderr,
        ):
            process = subprocess.Popen(
                command,
                cwd=KIT,
                env=variables or self.variables,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
            try:
                status = process.wait(seconds)
                failure = f"exit status {status}" if status != 0 else None
            except subprocess.TimeoutExpired:
                failure = f"time ran out after {seconds:.0f} s; see --seconds"
            finally:
                if process.returncode is None:
                    stop(process)
            stdout.seek(0)
            stderr.seek(0)
            output, errors = stdout.read(), stderr.read()
        if failure:
            raise CheckError(f"{failure}\n{output[-15_000:]}\n{errors[-10_000:]}")
        return output.strip()

    def tests(self, files: list[str], when_short: str) -> str:
        chosen = ["-k", when_short] if self.is_short else []
        return self.run(sys.executable, *PYTEST, *files, *chosen).splitlines()[-1]

    def device(self) -> str:
        name = self.run(sys.executable, "-c", "import tenure; print(tenure.gpu().name)")
        if name == "test device" and not self.on_test_device:
            raise CheckError("the setting gpu_plugin names the test device, which is no GPU")
        return name

    def operators(self) -> str:
        return self.tests([OPERATOR_TESTS], SHORT_OPERATORS)

    def leaks(self) -> str:
        return self.tests([f"tests/python/{name}" for name in LEAK_TESTS], SHORT_LEAKS)

    def demo(self) -> str:
        epochs = "4" if self.is_short else "10"
        options = ["--gpu", "--data", "digits", "--epochs", epochs, "--batch-size", "32"]
        output = self.run(sys.executable, "examples/train_cnn.py", *options)
        accuracies = re.findall(r"accuracy ([\d.]+)%", output)
        if not accuracies or float(accuracies[-1]) < LEAST_ACCURACY:
            raise CheckError(f"the accuracy is below {LEAST_ACCURACY}%\n{output}")
        if len(set(re.findall(r"\d+ handles  live \S+", output)[1:])) != 1:
            raise CheckError(f"its memory is not flat\n{output}")
        return output.splitlines()[-1]

    def speed(self) -> str:
        def milliseconds(framework: str, workload: str, variables: dict[str, str]) -> float:
            arguments = [framework, workload, "0.1" if self.is_short else "1"]
            try:
                output = self.run(sys.executable, MEASURE, *arguments, variables=variables)
            except CheckError as error:
                raise CheckError("\n".join([*rows, f"{framework} {workload}: {error}"])) from None
            return 1000 * float(json.loads(output.splitlines()[-1])["seconds"])

        workloads = runpy.run_path(str(KIT / "benchmarks/workloads/shapes.py"))["WORKLOADS"]
        has_peer = not self.on_test_device and importlib.util.find_spec("torch") is not None
        rows = [
            "ms for a step"
            + ("; on the test device, times mean nothing" if self.on_test_device else "")
        ]
        for workload in workloads[:2] if self.on_test_device or self.is_short else workloads:
            ours = milliseconds("tenure-gpu", workload, self.variables)
            rows.append(f"  {workload:13} Tenure {ours:8.3f}")
            if has_peer:
                theirs = milliseconds("torch-gpu", workload, dict(os.environ))
                rows[-1] += f"  PyTorch eager {theirs:8.3f}  {theirs / ours:.2f}x"
        return "\n".join(rows if has_peer else [*rows, "  PyTorch was not timed"])

    def sanitizer(self) -> str:
        program = shutil.which(
            "compute-sanitizer", path=f"{os.environ.get('PATH', '')}:/usr/local/cuda/bin"
        )
        if self.on_test_device or program is None:
            raise SkippedError("it needs a GPU, and compute-sanitizer on PATH")
        options = ["--tool", "memcheck", "--error-exitcode", "1", "--report-api-errors", "no"]
        most = "gradients and float32 or not (values or gradients or numpy or manual)"
        tests = [OPERATOR_TESTS, "-k", SHORT_OPERATORS if self.is_short else most]
        return self.run(program, *options, sys.executable, *PYTEST, *tests).splitlines()[-1]


def report(step: Callable[[], str]) -> bool:
    """Runs a step, and returns whether it did not fail."""
    start = time.monotonic()
    try:
        verdict, detail = "passed", step()
    except SkippedError as error:
        verdict, detail = "SKIPPED", str(error)
    except CheckError as error:
        verdict, detail = "FAILED", str(error)
    print(f"{step.__name__}: {verdict} in {time.monotonic() - start:.0f} s: {detail}", flush=True)
    return verdict != "FAILED"


def main() -> None:
    steps = ["operators", "leaks", "demo", "speed", "sanitizer"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--test-device", action="store_true", help="simulate the GPU on the host")
    parser.add_argument("--short", action="store_true", help="run a small part of each step")
    parser.add_argument("--only", choices=steps, action="append", help="run just this step")
    parser.add_argument(
        "--seconds", type=float, default=570, help="the limit for all steps together"
    )
    args = parser.parse_args()
    packed_for, running = KIT / "packages/python-version", "{}.{}".format(*sys.version_info)
    if packed_for.exists() and (needed := packed_for.read_text().strip()) != running:
        sys.exit(f"This archive needs Python {needed}, not {running}.")
    check = Check(args.test_device, args.short, args.seconds)
    if not report(check.device):
        sys.exit(1)
    chosen, results = args.only or steps, []
    for number, step in enumerate(chosen, 1):
        check.reserved = RESERVED_SHARE * args.seconds * (len(chosen) - number)
        results.append(report(getattr(check, step)))
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
