import contextlib
import gc
from pathlib import Path

import numpy as np
import pytest

import tenure as mx
from support import arrays_in_garbage

ROOT = Path(__file__).resolve().parents[2]
GPU_TESTS = ROOT / "tests/python/gpu"


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="run gpu/, and all other tests on gpu(0)")


def pytest_ignore_collect(collection_path, config):
    return True if collection_path == GPU_TESTS and not config.option.gpu else None


def pytest_collection_modifyitems(config, items):
    if config.option.gpu:
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("cpu")])
        items[:] = [item for item in items if not item.get_closest_marker("cpu")]


def default_device(item):
    """The tests in gpu/ name their devices, so that they can tell where an array lands."""
    is_moved = item.config.option.gpu and item.path.parent != GPU_TESTS
    return mx.gpu() if is_moved else contextlib.nullcontext()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Every test must end with the handles and bytes that it began with, and with no collection."""
    mx.random.seed(0)
    np.random.seed(0)
    if item.config.option.gpu and mx.memory.stats().cached_bytes > 1 << 20:
        mx.memory.trim()  # A wait on the test device takes time in proportion to its memory.
    before = live()
    gc.disable()
    gc.freeze()  # A search for garbage would otherwise go through all of pytest's objects.
    try:
        with default_device(item):
            result = yield
        if live() != before:
            assert arrays_in_garbage() == [], "the test left arrays in cyclic garbage"
            pytest.fail(f"the test left arrays behind: {before} became {live()}")
    finally:
        gc.unfreeze()
        gc.enable()
    return result


def live():
    mx.nd.waitall()
    stats = mx.memory.stats()
    return stats.live_handles, stats.live_bytes, stats.foreign_bytes


@pytest.fixture
def setting():
    """Changes settings until the end of the test."""
    old = {}

    def change(name, value):
        old.setdefault(name, mx.settings.get(name))
        mx.settings.set(name, value)

    yield change
    for name, value in old.items():
        mx.settings.set(name, value)


@pytest.fixture
def public_files():
    folder = ROOT.parent / "shared/mxnet/files"
    if not folder.is_dir():
        pytest.skip("other people's MXNet files are not beside this checkout")
    return folder
