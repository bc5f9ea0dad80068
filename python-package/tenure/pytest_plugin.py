"""For a conftest.py: pytest_plugins = ["tenure.pytest_plugin"]."""

from collections.abc import Iterator

import pytest

from tenure import memory

__all__ = ["leak_check"]


@pytest.fixture
def leak_check() -> Iterator[None]:
    """Fails a test that leaves arrays behind, and names the lines that made them."""
    with memory.leak_check():
        yield
