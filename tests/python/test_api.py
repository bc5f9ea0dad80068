"""api/python.txt lists what every 1.x release must keep. surface.py explains its lines."""

import importlib
import os
import sys

import pytest

import tenure
from conftest import ROOT
from surface import Surface, assigned, compare, public_modules, statements

# Programs for MXNet call or override these.
ALSO_PUBLIC = """_alias _apply_weighting _barrier _children _collect_params_with_prefix _get_lr
    _get_lrs _get_wd _get_wds _index_update_count _init_beta _init_bias _init_default _init_gamma
    _init_one _init_weight _init_zero _optimizer _reg_params _reshape_like _set_attr _set_updater
    _update_count"""


def check(path, surface, rewrite=False):
    listed = path.read_text().splitlines()
    broken, new = compare(listed, surface)
    assert not broken, "these break programs that run on an earlier release:\n" + "\n".join(broken)
    if rewrite:
        path.write_text("".join(f"{line}\n" for line in sorted([*listed, *new])))
        return
    assert not new, (
        "these are public, but not yet listed. Make them private, or promise them for ever with "
        "TENURE_TEST_REWRITE=1:\n" + "\n".join(new)
    )
    assert listed == sorted(set(listed))


def test_the_public_surface_is_as_listed():
    surface = Surface(tenure, ALSO_PUBLIC.split(), [tenure.executor.Executor])
    check(ROOT / "api/python.txt", surface, bool(os.environ.get("TENURE_TEST_REWRITE")))


def test_what_a_public_module_defines_is_exported_or_private():
    strays = [
        f"{module.__name__}.{name}"
        for module in public_modules(tenure)
        if "Generated from" not in module.__doc__
        for statement in statements(module)
        for name in assigned(statement)
        if not name.startswith("_") and name not in module.__all__
    ]
    assert strays == []


RELEASED = """
__all__ = ["Base", "Child", "Error", "Other", "load"]

def load(path, strict=False, *, mode="r"): ...

class Base:
    def __init__(self, size):
        self.size = size
    def run(self, data): ...
    @staticmethod
    def make(): ...

class Child(Base):
    def stop(self): ...

class Error(ValueError): ...

Other = Child
"""


@pytest.fixture
def check_edited(tmp_path, monkeypatch):
    """Lists a small package, and gives a function that checks it after replacing some text."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    listing = tmp_path / "api.txt"
    (tmp_path / "sample").mkdir()

    def run(old, new, rewrite=False):
        assert old in RELEASED
        (tmp_path / "sample/__init__.py").write_text(RELEASED.replace(old, new))
        importlib.invalidate_caches()
        try:
            check(listing, Surface(importlib.import_module("sample")), rewrite)
        finally:
            del sys.modules["sample"]
        return set(listing.read_text().splitlines())

    listing.touch()
    run("", "", rewrite=True)
    return run


@pytest.mark.parametrize("rewrite", [False, True])
@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        (', "load"', "", "sample.load"),
        ("strict=False", "exact=False", r"load\(strict\) 1 optional"),
        ("strict=False", "strict", r"load\(strict\) 1 optional"),
        ("strict=False", "strict=True", r"load\(strict\) gets False"),
        ("def stop", "@property\n    def stop", r"Child.stop\(\)"),
        ("@staticmethod\n    def make()", "def make(self)", r"Base.make\(\) static"),
        ("strict=False", "first=0, strict=False", r"load\(strict\) 1 optional"),
        ("strict=False, *", "*, strict=False", r"load\(strict\) 1 optional"),
        ("path, strict", "path, /, strict", r"load\(path\) 0 required"),
        ('mode="r"', 'mode="r", owner', r"load\(owner\) keyword required"),
        ("stop(self)", "stop(self, when)", r"Child.stop\(when\) 0 required"),
        ("stop(self)", "__init__(self, size, depth): ...\n    def stop(self)", r"Child\(depth\)"),
        ("stop(self)", "run(self, data, more): ...\n    def stop(self)", r"Child.run\(more\)"),
        ("stop(self)", "run(self, x): ...\n    def stop(self)", r"Child.run\(data\)"),
        ("self.size =", "self._size =", "Base.size"),
        ("Child(Base)", "Child", "Child : sample.Base"),
        ("Error(ValueError)", "Error(TypeError)", "Error : ValueError"),
        ("Other = Child", "Other = Base", "Other = sample.Child"),
    ],
)
def test_a_break_fails_and_cannot_be_rewritten_away(check_edited, old, new, named, rewrite):
    with pytest.raises(AssertionError, match=f"(?s)^these break.*{named}"):
        check_edited(old, new, rewrite)


@pytest.mark.parametrize(
    ("old", "new", "added"),
    [
        ('mode="r"', 'mode="r", owner=None', "sample.load(owner) keyword optional"),
        ("path, strict", "path=None, strict", "sample.load(path) 0 optional"),
        ("*, mode", "mode", "sample.load(mode) 2 optional"),
        ("stop(self)", "wait(self, time): ...\n    def stop(self)", "sample.Child.wait"),
        ("run(self, data)", "stop(self): ...\n    def run(self, data)", "sample.Base.stop"),
    ],
)
def test_an_addition_fails_until_it_is_listed(check_edited, old, new, added):
    before = check_edited("", "")
    with pytest.raises(AssertionError, match=r"^these are public"):
        check_edited(old, new)
    assert check_edited(old, new, rewrite=True) >= before | {added}
    assert check_edited(old, new) > before
