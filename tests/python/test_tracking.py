"""Finding leaks, and profiling."""

import dataclasses
import inspect
import json
import os
import subprocess
import sys
import time
from html.parser import HTMLParser

import pytest

import tenure as mx
from conftest import ROOT
from support import run_python
from tenure import autograd, gluon, memory, nd
from tenure.gluon import nn

MIB = 1 << 20


def site_of(start):
    """That of the one line of the calling test that begins so."""
    lines, first = inspect.getsourcelines(inspect.currentframe().f_back)
    (offset,) = [index for index, line in enumerate(lines) if line.strip().startswith(start)]
    return f"{__file__}:{first + offset}"


def network():
    net = nn.HybridSequential()
    net.add(nn.Dense(256, "relu", in_units=4), nn.Dense(1, in_units=256))
    net.initialize()
    return net


def test_a_list_of_losses_is_traced_to_its_line_and_the_bytes_to_the_tape(setting):
    setting("track", 1)
    net, x, losses = network(), nd.ones((128, 4)), []
    before = memory.snapshot()
    with autograd.record():
        losses += [net(x) for _ in range(8)]
    change, site = memory.snapshot() - before, site_of("losses +=")
    assert [dataclasses.astuple(item)[:6] for item in change.by_site()] == [
        (site, "Activation", "tape", "float32(128, 256)", 8, MIB),
        (site, "FullyConnected", "handle", "float32(128, 1)", 8, 4096),
    ]
    assert (change.handles, change.bytes, memory.usage().tape_bytes) == (8, MIB + 4096, MIB)
    losses.clear()
    assert (memory.snapshot() - before).by_site() == []


def test_shared_storage_counts_once_and_a_view_answers_for_what_it_keeps(setting):
    setting("track", 1)
    with mx.ResourceScope():
        whole = nd.zeros((100, 10))
        row = whole[3:4]
        made, viewed, opened = site_of("whole ="), site_of("row ="), site_of("with ")
        found = {(i.site, i.bytes, i.scope_site) for i in memory.snapshot().items() if i.scope}
        assert found == {(made, 4000, opened), (viewed, 0, opened)}
        del whole
        largest = memory.snapshot().by_site()[0]
        assert (largest.site, largest.description, largest.bytes) == (
            viewed,
            "float32(1, 10)",
            4000,
        )
        del row


@pytest.mark.cpu
def test_usage_adds_up_and_finds_caches_and_queued_work(setting):
    net = nn.HybridSequential()
    net.add(nn.Dense(64), nn.BatchNorm())
    net.initialize()
    net.hybridize()
    net(nd.ones((1, 64))).wait_to_read()
    nd.waitall()
    usage = memory.usage(mx.cpu())
    assert usage.cache_bytes == 4 * 65 * 64
    live = sum(dataclasses.astuple(usage)) - usage.pool_bytes
    assert live == memory.stats().live_bytes == memory.snapshot().bytes

    setting("engine", "async")
    x, seen = nd.ones((700, 700)), []
    for _ in range(20):
        nd.dot(x, x)
        seen.append(memory.usage().queue_bytes)
    assert max(seen) >= x.size * 4


def test_a_stale_use_says_where_the_array_was_made_and_freed(setting):
    setting("track", 1)
    with mx.ResourceScope():
        x = nd.ones(2).sqrt()
    made, closed = site_of("x ="), site_of("with mx.")
    with pytest.raises(mx.base.FreedError, match=f"by sqrt at {made}, and freed at {closed}"):
        x.asnumpy()


def test_leak_check_names_the_sites_and_restores_the_setting():
    kept, site = [nd.ones(5)], site_of("kept.append")
    with memory.leak_check():
        kept[0] = nd.ones(5)
    with (
        pytest.raises(memory.LeakError, match=f"(?s)1 handles and 4000 bytes.*{site}"),
        memory.leak_check(),
    ):
        kept.append(nd.zeros(1000))
    assert mx.settings.get("track") == "0"


@pytest.mark.parametrize(
    ("options", "body", "message"),
    [
        (["-p", "tenure.pytest_plugin"], "KEPT.append(nd.ones(3))", "test_it.py:4"),
        (["-p", "conftest"], "KEPT.append(nd.ones(3))", "left arrays behind"),
        (["-p", "conftest"], "cycle = [nd.ones(3)]; cycle.append(cycle)", "in cyclic garbage"),
    ],
)
def test_the_users_fixture_and_our_own_check_can_fail(options, body, message, tmp_path):
    fixture = "leak_check" if "tenure" in options[1] else ""
    source = f"from tenure import nd\nKEPT = []\ndef test_it({fixture}):\n    {body}\n"
    (tmp_path / "test_it.py").write_text(source)
    path = os.pathsep.join([str(ROOT / "tests/python"), os.environ.get("PYTHONPATH", "")])
    command = [sys.executable, "-m", "pytest", "-q", *options, "test_it.py"]
    result = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True
    )
    assert (result.returncode, message in result.stdout) == (1, True), result.stdout


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags |= {tag, *dict(attributes)}

    def handle_data(self, data):
        self.text += data


def test_the_report_shows_what_grows_and_keeps_names_as_text(setting, tmp_path):
    setting("track", 1)
    name, kept = "<script>\"a\" & 'b'.py", []
    for _ in range(60):
        exec(compile("kept.append(nd.ones(1000))", name, "exec"), {"kept": kept, "nd": nd})
        nd.ones(5000).wait_to_read()
        time.sleep(0.01)
    memory.write_report(tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text())
    growing = page.text.split("Sites that grow")[1].split("Live now")[0]
    assert f"{name}:1" in growing
    assert __file__ not in growing
    assert "polygon" in page.tags
    assert not page.tags & {"script", "src", "href", "link"}


def test_the_report_at_exit_sees_the_programs_variables(tmp_path):
    source = """
        import os
        kept = mx.nd.zeros(1000)
        os.chdir("/")
    """
    result = run_python(source, TENURE_EXIT_REPORT="stderr")
    assert result.stderr.count("Tenure has live 1 handles and 4000 bytes") == 1
    assert "<string>:4" in result.stderr
    run_python(source, TENURE_EXIT_REPORT=os.path.relpath(tmp_path / "exit.html"))
    assert "3.9 KiB" in (tmp_path / "exit.html").read_text()
    assert run_python(source, TENURE_TRACK="1").stderr == ""


def test_the_profile_has_each_kernel_and_the_memory(tmp_path):
    net, x = network(), nd.ones((128, 4))
    net.hybridize()
    trainer = gluon.Trainer(net.collect_params(), "sgd")
    mx.profiler.set_config(profile_all=True, filename=tmp_path / "trace.json")
    mx.profiler.set_state("run")
    for _ in range(3):
        with autograd.record():
            net(x).backward()
        trainer.step(1)
    mx.profiler.dump()
    x.sqrt().wait_to_read()
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    runs = [event for event in events if event["ph"] == "X"]
    assert [run["name"] for run in runs].count("_multi_sgd_update") == 3
    assert all(run["ts"] >= 0 and run["dur"] > 0 for run in runs)
    assert max(e["args"]["live_bytes"] for e in events if e["ph"] == "C") > 128 * 256 * 4
    table = mx.profiler.dumps(reset=True)
    assert {line.split()[-1] for line in table.splitlines()[1:]} == {run["name"] for run in runs}
    assert len(mx.profiler.dumps().splitlines()) == 1
