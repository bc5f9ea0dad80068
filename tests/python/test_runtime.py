"""Bounds, failures, threads and processes."""

import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import tenure as mx
from conftest import ROOT
from support import close, resident_bytes, run_python
from tenure import nd
from tenure.gluon import nn

MIB = 1 << 20


@pytest.mark.skipif(mx.settings.get("engine") == "inline", reason="nothing is ever queued")
def test_a_loop_that_never_reads_stays_within_the_default_bounds():
    bounds = [int(mx.settings.get(name)) for name in ("queue_ops", "queue_bytes")]
    assert bounds == [1024, 256 * MIB]
    layer, large, tiny = nn.Dense(4, "relu"), nd.ones((256, 1024)), nd.zeros(1)
    layer.initialize()
    mx.memory.reset_peak()
    seen = []
    for _ in range(10_000):
        layer(large + 1)
        seen.append(mx.memory.stats())
    for step in range(1_000_000):
        tiny += 1
        if step % 500 == 0:
            seen.append(mx.memory.stats())
    assert max(stats.queued_ops for stats in seen) <= bounds[0]
    assert max(stats.queued_bytes for stats in seen) <= bounds[1]
    assert mx.memory.stats().peak_bytes <= bounds[1] + 8 * MIB
    assert tiny.asscalar() == 1_000_000


@pytest.mark.resident
def test_the_limit_takes_the_cache_first_and_trim_returns_memory(setting):
    mx.memory.trim()
    setting("memory_limit", "none")
    mx.memory.set_limit(100 * MIB)
    filling = [nd.ones(10 * MIB, dtype="uint8") for _ in range(9)]
    del filling[1:]
    nd.waitall()
    assert mx.memory.stats().cached_bytes == 80 * MIB
    fits = nd.ones(60 * MIB, dtype="uint8")
    assert mx.memory.stats().cached_bytes == 30 * MIB
    with pytest.raises(
        MemoryError, match=r"40 MiB.*limit of 100 MiB.*largest being 60 MiB.*10 MiB"
    ):
        nd.ones(40 * MIB, dtype="uint8")
    del fits
    nd.waitall()
    before = resident_bytes()
    mx.memory.trim()
    assert mx.memory.stats().cached_bytes == 0
    assert before - resident_bytes() > 50 * MIB


def test_the_cache_levels_off_over_many_sizes():
    mx.memory.trim()
    mx.memory.reset_peak()
    for size in range(1, 5000, 7):
        nd.zeros(size * 1000).wait_to_read()
    assert mx.memory.stats().cached_bytes <= 64 * MIB


def test_a_failure_reaches_only_the_thread_that_caused_it():
    results = []

    def healthy():
        results.append((nd.ones(3) * 2).sum().asscalar())
        nd.waitall()
        results.append("no error")

    nd.random.normal(scale=-1, shape=3).relu()
    thread = threading.Thread(target=healthy)
    thread.start()
    thread.join()
    assert results == [6, "no error"]
    with pytest.raises(ValueError, match="_random_normal: scale"):
        nd.waitall()
    nd.waitall()


def test_threads_share_a_network_from_its_first_call():
    net, x = nn.Sequential(), nd.random.normal(shape=(4, 3, 12, 12))
    net.add(nn.Conv2D(8, 3), nn.BatchNorm(), nn.Dense(5))
    net.initialize()
    barrier, results = threading.Barrier(8), []

    def predict():
        barrier.wait()
        results.extend(net(x).asnumpy() for _ in range(5))

    threads = [threading.Thread(target=predict) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(results) == 40
    for result in results:
        close(result, net(x), 0)


def test_the_gil_is_released_round_long_work():
    result = run_python("""
        import sys, threading
        sys.setswitchinterval(1000)  # Now a thread runs only if another lets go.
        x, started, ran = mx.nd.ones((500, 500)), threading.Event(), []
        threading.Thread(target=lambda: (started.wait(), ran.append(1))).start()
        started.set()
        for _ in range(2000):
            if not ran:
                mx.nd.dot(x, x).wait_to_read()
        print(ran)
    """)
    assert result.stdout == "[1]\n"


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("pass", 0),
        ("raise SystemExit(3)", 3),
        ("raise KeyError", 1),
        # A process that was started in the background ignores Ctrl-C, unless it asks for it.
        (
            "signal.signal(2, signal.default_int_handler); os.kill(os.getpid(), 2); time.sleep(9)",
            -2,
        ),
    ],
)
def test_exit_with_work_queued_and_memory_shared(ending, status):
    result = run_python(f"""
        import os, signal, threading, time, numpy
        def forever():
            while True:
                (mx.nd.ones(100_000) + 1).asnumpy()
        threading.Thread(target=forever, daemon=True).start()
        shared = mx.nd.from_numpy(numpy.ones(3)), numpy.from_dlpack(mx.nd.ones(3))
        x = mx.nd.ones((300, 300))
        for _ in range(100):
            x = mx.nd.dot(x, x) / 300
        {ending}
    """)
    assert result.returncode == status, result.stderr


def test_a_forked_child_computes():
    program = """
        import os
        x = mx.nd.ones((300, 300))
        y = mx.nd.dot(x, x)
        if os.fork() == 0:
            print(mx.nd.dot(y, x).mean().asscalar(), flush=True)
            raise SystemExit
        print(os.wait()[1], y.mean().asscalar())
    """
    # CPython abandons its own locks in the child, which LeakSanitizer would report.
    result = run_python(program, ASAN_OPTIONS="detect_leaks=0")
    assert result.stdout.split() == ["90000.0", "0", "300.0"]


def test_settings_come_from_the_environment():
    show = "print(mx.settings.get('memory_limit'), mx.settings.get('num_threads'))"
    assert (
        run_python(show, TENURE_MEMORY_LIMIT="2G", TENURE_NUM_THREADS="5").stdout
        == f"{2 << 30} 5\n"
    )
    assert (
        "TENURE_ENGINE: expected auto, async or inline"
        in run_python("", TENURE_ENGINE="fast").stderr
    )
    pinned = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
    pinned += "import tenure; print(tenure.settings.get('num_threads'))"
    assert subprocess.check_output([sys.executable, "-c", pinned], text=True) == "1\n"


def test_the_library_exports_exactly_its_header():
    header = (ROOT / "capi/include/tenure/c_api.h").read_text()
    library = Path(mx.__file__).parent / "lib/libtenure.so.1"
    listing = subprocess.check_output(["nm", "-D", "--defined-only", os.fspath(library)], text=True)
    exported = {
        line.split()[-1].split("@")[0] for line in listing.splitlines() if " A " not in line
    }
    assert exported == set(re.findall(r"^TN_API .*?(Tn\w+)\(", header, re.M))


def test_the_layer_check_catches_an_upward_include(tmp_path):
    (tmp_path / "core/engine").mkdir(parents=True)
    (tmp_path / "core/engine/a.cc").write_text(
        '#include "core/memory/x.h"\n#include "core/ops/op.h"\n'
    )
    command = [sys.executable, ROOT / "tools/support/check_layers.py", "core/engine/a.cc"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.stderr == "core/engine/a.cc must not include core/ops/op.h\n"


@pytest.mark.cpu
@pytest.mark.parametrize(
    ("plugin", "reason"),
    [("/none/libtenure_cuda.so", "the CUDA plug-in is missing"), ("libm.so.6", "is not the CUDA")],
)
def test_without_a_plugin_there_is_no_gpu_and_using_one_says_why(plugin, reason):
    source = "print(mx.context.num_gpus()); mx.nd.ones(1, mx.gpu())"
    result = run_python(source, TENURE_GPU_PLUGIN=plugin)
    assert result.stdout == "0\n"
    assert "gpu(0) is not available" in result.stderr
    assert reason in result.stderr
