"""api/python.txt lists what every 1.x release must keep. surface.py explains its lines."""

import importlib
import re
import sys

import pytest

import tenure
from conftest import ROOT
from surface import Surface


def test_every_listed_name_is_kept():
    listed = (ROOT / "api/python.txt").read_text().splitlines()
    assert "tenure.nd = tenure.ndarray" in listed
    broken = Surface(tenure).broken(listed)
    assert not broken, "Programs for an earlier release need these:\n" + "\n".join(broken)


RELEASED = """
__all__ = ["Base", "Child", "Error", "Other", "join", "load", "unshown"]

def load(path, strict=False, *, mode="r"): ...
def join(first, /, *more, axis=None, **options): ...
def unshown(): ...

class Base:
    def __init__(self, size):
        self.size = size
        self.unshown_count = 0
    def run(self, data): ...
    @staticmethod
    def make(): ...

class Child(Base):
    def stop(self): ...

class Error(ValueError): ...

Other = Child
"""
LISTED = """
sample
sample.Base(size)
sample.Base.make() static
sample.Base.run(data)
sample.Base.size
sample.Child(size) : sample.Base
sample.Child.stop()
sample.Error : ValueError
sample.Other = sample.Child
sample.join(first, /, *more, axis=..., **options)
sample.load(path, strict=False, *, mode='r')
""".strip().splitlines()


@pytest.fixture
def edited(tmp_path, monkeypatch):
    """A function that gives the surface of the sample package after replacing some of its text."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "sample").mkdir()

    def surface(old, new):
        assert old in RELEASED
        (tmp_path / "sample/__init__.py").write_text(RELEASED.replace(old, new))
        importlib.invalidate_caches()
        return Surface(importlib.import_module("sample"))

    yield surface
    del sys.modules["sample"]


def test_a_list_has_only_the_kept_names(edited):
    assert edited("", "").lines(lambda name: "unshown" not in name) == LISTED


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        (', "load"', "", "load"),
        ("strict=False", "exact=False", "load"),
        ("strict=False", "strict", "load"),
        ("strict=False", "strict=True", "load"),
        ("strict=False", "first=0, strict=False", "load"),
        ("strict=False, *", "*, strict=False", "load"),
        ("path, strict", "path, /, strict", "load"),
        ('mode="r"', 'mode="r", owner', "load"),
        (', *, mode="r"', ", **mode", "load"),
        ("*more", "second=None, *more", "join"),
        ("axis=None", "axis", "join"),
        (", **options", "", "join"),
        ("def stop", "@property\n    def stop", "Child.stop"),
        ("@staticmethod\n    def make()", "def make(self)", "Base.make"),
        ("stop(self)", "stop(self, when)", "Child.stop"),
        ("stop(self)", "__init__(self, size, depth): ...\n    def stop(self)", "Child"),
        ("stop(self)", "run(self, data, more): ...\n    def stop(self)", "Child.run"),
        ("stop(self)", "run(self, x): ...\n    def stop(self)", "Child.run"),
        ("self.size =", "self._size =", "Base.size"),
        ("Child(Base)", "Child", "Child"),
        ("Error(ValueError)", "Error(TypeError)", "Error"),
        ("Other = Child", "Other = Base", "Other"),
    ],
)
def test_a_break_is_noticed(edited, old, new, named):
    broken = edited(old, new).broken(LISTED)
    assert f"sample.{named}" in [re.match(r"[\w.]+", line)[0] for line in broken]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("unshown", "renamed"),
        ('mode="r"', 'mode="r", owner=None'),
        ("path, strict", "path=None, strict"),
        ("*, mode", "mode"),
        ("first, /", "renamed"),
        ("axis=None", "axis=0"),
        ("stop(self)", "helper(self, time): ...\n    def stop(self)"),
        (
            "Child(Base):\n",
            "Middle(Base):\n    def stop(self): ...\nclass Child(Middle):\n    pass #",
        ),
    ],
)
def test_any_other_change_needs_no_edit_of_the_list(edited, old, new):
    assert edited(old, new).broken(LISTED) == []
