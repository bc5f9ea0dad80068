"""Programs and files from earlier releases, and libraries from other ones."""

import os
import re
import subprocess
import sys

import pytest
from listing import ROOT

import tenure as mx

CLIENTS = ROOT / "build/native/tests/released"


def test_the_c_client_of_1_0_opens_the_files_of_1_0():
    subprocess.run(
        [CLIENTS / "c_client_1_0", "read"], cwd=ROOT / "tests/fixtures/1.0/c", check=True
    )


def test_it_also_opens_what_it_writes_now(tmp_path):
    for action in ("write", "read"):
        subprocess.run([CLIENTS / "c_client_1_0", action], cwd=tmp_path, check=True)


def test_the_cpp_client_of_1_0_runs(tmp_path):
    subprocess.run([CLIENTS / "cpp_client_1_0"], cwd=tmp_path, check=True)


def test_the_version_comes_from_one_place():
    assert (
        mx.__version__ == re.search(r'version = "(.*)"', (ROOT / "pyproject.toml").read_text())[1]
    )


@pytest.mark.parametrize(
    ("version", "accepted"),
    [
        ((99, 0, 0, 99), True),
        ((1, 99, 3, 99), True),
        ((0, 9, 0, 99), False),
        ((99, 0, 0, 0), False),
    ],
)
def test_python_accepts_a_newer_library_and_refuses_an_older(version, accepted, tmp_path):
    fields = "".join(f"v[{index}] = {number};" for index, number in enumerate(version))
    source, library = f"int TnGetVersion(int* v) {{ {fields} return 0; }}", tmp_path / "other.so"
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", library], input=source.encode(), check=True)
    result = subprocess.run(
        [sys.executable, "-c", "import tenure; print(tenure.__version__)"],
        env=os.environ | {"LD_PRELOAD": str(library)},
        capture_output=True,
        text=True,
    )
    text = ".".join(map(str, version[:3]))
    if accepted:
        assert result.stdout.strip() == text
    else:
        assert re.search(
            f"ImportError: .*needs libtenure .* but {library} is {text}", result.stderr
        )
