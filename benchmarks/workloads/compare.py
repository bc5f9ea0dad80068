"""Times the workloads in Tenure and its peers, and prints a table of ratios.

Each peer's setups first run once, and the fastest of each kind goes on to the interleaved rounds.
Those first times are kept in build/peers/heats.json; delete it after a change of machine.
"""

import argparse
import json
import statistics
import subprocess
from pathlib import Path

from chart import bar_chart
from peers import BUILD, COMPILED_TORCH, EAGER_TORCH, JAX, MXNET, ONNX, OURS, Setup
from shapes import WORKLOADS

MEASURE = Path(__file__).with_name("measure.py")
HEATS = BUILD / "peers/heats.json"
WRITTEN_IN_JAX = ("dispatch", "tiny", "mlp", "cnn", "adam")
# In the products of a step, with convolutions counted as direct ones.
GIGAFLOPS = {
    "tiny": 0.00206,
    "mlp": 0.308,
    "cnn": 1.97,
    "resnet-train": 85.2,
    "resnet-infer": 3.63,
    "lstm": 6.46,
    "transformer": 20.9,
}
Results = list[dict[str, float]]


def heat(setup: Setup, workload: str) -> dict[str, float]:
    known = json.loads(HEATS.read_text()) if HEATS.exists() else {}
    key = f"{workload}: {setup}"
    if key not in known:
        known[key] = setup.run(MEASURE, setup.framework, workload, 1)
        HEATS.write_text(json.dumps(known, indent=1))
    return dict(known[key])


def finalists(workload: str) -> dict[str, Setup]:
    def fastest(setups: list[Setup]) -> Setup:
        return min(setups, key=lambda setup: heat(setup, workload)["seconds"])

    chosen = {
        "ours": OURS,
        "best": fastest(EAGER_TORCH + COMPILED_TORCH + JAX * (workload in WRITTEN_IN_JAX)),
        "ours eager": Setup("tenure-eager"),
        "torch": fastest(EAGER_TORCH),
        "mxnet": MXNET,
    }
    return chosen | ({"onnx": fastest(ONNX)} if workload == "resnet-infer" else {})


def ratios(theirs: Results, ours: Results) -> list[float]:
    return [a["seconds"] / b["seconds"] for a, b in zip(theirs, ours, strict=True)]


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def compare(workload: str, rounds: int, seconds: float, peak: float) -> list[float]:
    """Prints the workload's row, and returns its ratios to the fastest peer."""
    chosen = finalists(workload)
    by_setup: dict[Setup, Results] = {setup: [] for setup in chosen.values()}
    for _ in range(rounds):
        for setup, results in by_setup.items():
            results.append(setup.run(MEASURE, setup.framework, workload, seconds))
    runs = {role: by_setup[setup] for role, setup in chosen.items()}
    taken = statistics.median(run["seconds"] for run in runs["ours"])
    memory = max(run["mib_above_imports"] for run in runs["ours"])
    leanest = min(heat(setup, workload)["mib_above_imports"] for setup in EAGER_TORCH)
    cells = [
        workload,
        f"{1000 * taken:.3g}",
        chosen["best"],
        spread(ratios(runs["best"], runs["ours"])),
        spread(ratios(runs["torch"], runs["ours eager"])),
        f"{statistics.median(ratios(runs['mxnet'], runs['ours'])):.1f}",
        f"{memory:.0f} ({leanest:.0f})",
        f"{GIGAFLOPS[workload] / taken / peak:.0%}" if workload in GIGAFLOPS else "",
    ]
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    if "onnx" in runs:
        ratio = spread(ratios(runs["onnx"], runs["ours"]))
        print(f"| {workload} | | {chosen['onnx']} | {ratio} | | | | |")
    peers = (ratios(runs[role], runs["ours"]) for role in ("best", "onnx") if role in runs)
    return min(peers, key=statistics.median)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"by default all: {' '.join(WORKLOADS)}")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=3, help="of one run")
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    arguments = parser.parse_args()
    if unknown := set(arguments.workloads) - set(WORKLOADS):
        parser.error(f"there is no workload {unknown.pop()!r}")

    peak = float(subprocess.check_output([BUILD / "native/benchmarks/tenure-peak"]))
    print(f"Two cores do {peak:.0f} GFLOP/s at best. A ratio is the peer's time over ours.\n")
    titles = ["Workload", "Ours, ms", "Fastest peer", "Ratio", "Both eager", "MXNet"]
    titles += ["MiB above imports (PyTorch's)", "Of peak"]
    print("|", " | ".join(titles), "|\n" + "| --- " * len(titles) + "|")
    bars = {
        workload: compare(workload, arguments.rounds, arguments.seconds, peak)
        for workload in arguments.workloads or WORKLOADS
    }
    if arguments.chart:
        title = "Speed on two cores, against the fastest peer that runs each workload"
        arguments.chart.write_text(bar_chart(title, bars))


if __name__ == "__main__":
    main()
