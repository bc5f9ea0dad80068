"""The Python package, from the wheel and from a git URL."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from release import DIST, JOB, ROOT, run

import tenure as mx

TRAIN = """
import tenure as mx
net, x = mx.gluon.nn.Dense(1), mx.nd.random.normal(shape=(64, 3))
net.initialize()
trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.5})
for _ in range(100):
    with mx.autograd.record():
        loss = mx.gluon.loss.L2Loss()(net(x), x.sum(1))
    loss.backward()
    trainer.step(64)
assert loss.mean().asscalar() < 1e-6
"""
USE_TORCH = """
import torch
assert torch.nn.functional.conv2d(torch.ones(2, 8, 9, 9), torch.ones(8, 8, 3, 3)).mean() == 72
"""
EXCHANGE = """
theirs = torch.ones(4, dtype=torch.bfloat16)
ours = mx.nd.from_dlpack(theirs)
ours += 1
assert theirs.sum() == 8
result = mx.nd.dot(mx.nd.ones((70, 70), dtype="float64"), mx.nd.ones((70, 70), dtype="float64"))
torch.from_dlpack(result).add_(1)
assert result.mean().asscalar() == 71
"""


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """The working tree as a new repository, with nothing built."""
    folder = tmp_path_factory.mktemp("checkout")
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).is_file(), names.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Snapshot"]):
        run(*git, *arguments, cwd=folder)
    return folder


def without_conda_clients(folder):
    """An environment whose PATH has everything but a conda client."""
    folder.mkdir()
    for directory in filter(os.path.isdir, os.environ["PATH"].split(":")):
        for tool in Path(directory).absolute().iterdir():
            if tool.name not in ("micromamba", "mamba", "conda") and not os.path.lexists(
                folder / tool.name
            ):
                (folder / tool.name).symlink_to(tool)
    return {**os.environ, "PATH": str(folder)}


def install(source, folder, *options, environment=None):
    """Returns the interpreter of a new virtual environment, and the package's folder there."""
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    python = folder / "venv/bin/python"
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        *options,
        source,
        env=environment,
    )
    (package,) = folder.glob("venv/lib/*/site-packages/tenure")
    return python, package


def test_the_wheel_does_the_whole_job(tmp_path):
    (wheel,) = DIST.glob(f"tenure-{mx.__version__}-*.whl")
    python, package = install(wheel, tmp_path)
    shutil.copy(JOB / "job.py", tmp_path)
    assert run(python, "job.py", "out", cwd=tmp_path, env={}).endswith("job done\n")
    assert str(ROOT) not in run("ldd", *package.glob("_native*.so"), env={})
    assert (package / "py.typed").exists()
    assert (package / "licenses/onednn/LICENSE").exists()

    if torch_python := os.environ.get("TENURE_TEST_TORCH_PYTHON"):
        (tmp_path / "only").mkdir()
        (tmp_path / "only/tenure").symlink_to(package)
        for program in (USE_TORCH + TRAIN, TRAIN + USE_TORCH):
            run(torch_python, "-c", program + EXCHANGE, cwd=tmp_path / "only", env={})


def test_pip_builds_from_git_with_no_conda_client(checkout, tmp_path):
    for_ccache = f"-Ccmake.define.TENURE_WERROR={os.environ.get('CI', 'OFF')}"
    environment = without_conda_clients(tmp_path / "bin")
    python, _ = install(f"git+file://{checkout}", tmp_path, for_ccache, environment=environment)
    run(python, "-c", TRAIN, cwd=tmp_path, env={})


def test_a_missing_tool_gets_one_message(tmp_path):
    command = [sys.executable, ROOT / "tools/support/dependencies.py", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, env={"PATH": str(tmp_path)})
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1
    assert "Install GCC 12 or newer" in result.stderr
