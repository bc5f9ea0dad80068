"""How the GPU check runs its steps. tools/test --gpu runs the steps themselves."""

import sys

import pytest

import gpu_check

pytestmark = pytest.mark.cpu


@pytest.fixture(autouse=True)
def kit(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu_check, "KIT", tmp_path)
    monkeypatch.setattr(gpu_check, "SECONDS_TO_STOP", 0.3)


def test_a_step_that_runs_out_of_time_shows_how_far_it_got():
    stuck = "trap '' INT ABRT; echo so far; echo a complaint >&2; sleep 1000"
    check = gpu_check.Check(on_test_device=False, is_short=False, seconds=1)
    with pytest.raises(gpu_check.CheckError, match=r"time ran out.*\nso far\s+a complaint"):
        check.run("sh", "-c", stuck)
    with pytest.raises(gpu_check.CheckError, match="no time was left"):
        check.run("true")


def test_the_machines_pytest_plugins_and_options_are_left_out(tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("raise RuntimeError('the planted plug-in')")
    (tmp_path / "planted-1.dist-info").mkdir()
    (tmp_path / "planted-1.dist-info/METADATA").write_text("Name: planted\nVersion: 1\n")
    (tmp_path / "planted-1.dist-info/entry_points.txt").write_text("[pytest11]\nplanted = planted")
    (tmp_path / "test_sum.py").write_text("def test_sum(): assert 1 + 1 == 2")
    monkeypatch.setenv("PYTEST_PLUGINS", "planted")
    monkeypatch.setenv("PYTEST_ADDOPTS", "-k nothing")
    check = gpu_check.Check(on_test_device=False, is_short=False, seconds=120)
    assert "1 passed" in check.run(sys.executable, "-m", "pytest", "test_sum.py")
