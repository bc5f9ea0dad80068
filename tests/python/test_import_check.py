"""The check of circles among imports, which tools/lint runs on the package."""

import pytest

from check_imports import find_circle

FOR_TYPES = "if TYPE_CHECKING:\n    "


@pytest.fixture
def circle_in(tmp_path):
    def find(sources):
        for name, text in {"__init__": "", **sources}.items():
            path = tmp_path / "tenure" / f"{name}.py"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return {name.removeprefix("tenure.") for name in find_circle(tmp_path / "tenure")}

    return find


@pytest.mark.parametrize(
    "text",
    [
        "import tenure.a",
        "from tenure import a",
        "from .a import name",
        "def f():\n    from tenure.a import name",
        FOR_TYPES + "from tenure.a import Name",
    ],
)
def test_every_kind_of_import_counts(circle_in, text):
    assert circle_in({"a": "from tenure import b", "b": text}) == {"a", "b"}
    assert circle_in({"a": "", "b": text}) == set()


def test_entering_a_package_runs_its_init(circle_in):
    package = {"p/__init__": "from tenure.p import x", "p/y": ""}
    assert circle_in({**package, "p/x": "from tenure.p import y"}) == set()
    outside = {"p/x": "import tenure.a", "a": "import tenure.p.y"}
    assert circle_in(package | outside) == {"a", "p", "p.x"}


def test_only_annotations_in_its_own_package_may_name_the_array_from_below(circle_in):
    array = {"ndarray/__init__": "", "ndarray/ndarray": "from tenure.ndarray import op"}
    naming = "from tenure.ndarray.ndarray import NDArray"
    assert circle_in({**array, "ndarray/op": FOR_TYPES + naming}) == set()
    assert circle_in({**array, "ndarray/op": naming}) == {"ndarray.ndarray", "ndarray.op"}
    outside = {"ndarray/op": "import tenure.a", "a": FOR_TYPES + naming}
    assert circle_in(array | outside) == {"a", "ndarray.ndarray", "ndarray.op"}
