"""api/operators.txt lists the operators that programs and saved files may name."""

import copy
import inspect
import re

import pytest
from listing import INTERNAL_OPERATORS, ROOT

import generate_python
import generate_scala
import tenure as mx
from registry import NAMESPACES, names_of, read_operators
from released_operators import line_of, parse, read_listing, with_history

LISTING = (ROOT / "api/operators.txt").read_text()
RECORDS = read_operators(ROOT / "build/install/lib/libtenure.so")
LATER_ATTRIBUTE = {"name": "later", "type": "int", "doc": "", "default": "0"}


def breaks(records, listing=LISTING):
    """How the records break a call or a file that fits the listing."""
    today = {name: each for each in with_history(records, listing) for name in names_of(each)}
    for name, old in read_listing(listing).items():
        if name not in today:
            yield f"{name} is gone"
            continue
        record = today[name]
        new = parse(line_of(record))
        if new.outputs != old.outputs:
            yield f"{name} has another number of outputs"
        # Files and C give inputs by position, and the JVM's untyped methods give attributes so.
        attributes = [each["name"] for each in record["attributes"]]
        for is_input, names in (True, record["inputs"]), (False, attributes):
            listed = [each.name for each in old.parameters if each.is_input == is_input]
            if names[: len(listed)] != listed:
                yield f"{name} must begin with {', '.join(listed)}"
        before = {each.name: each for each in old.parameters}
        for now in new.parameters:
            if was := before.get(now.name):
                keeps_its_form = ("*" in was.accepts) == ("*" in now.accepts)
                keeps_its_default = was.default in (None, now.default)
                if not (was.accepts <= now.accepts and keeps_its_form and keeps_its_default):
                    yield f"{name} has changed {now.name}"
            elif not (is_left_out(record, now.name, old) if now.is_input else now.default):
                yield f"{name} now requires {now.name}"


def is_left_out(record, name, old):
    """Whether the samples do without that input, once they have only the attributes of `old`."""
    known = {each.name for each in old.parameters}
    for sample in record["samples"]:
        attributes = {key: text for key, text in sample["attributes"].items() if key in known}
        node = function_named(mx.sym, record["name"])(name="node", **attributes)
        if f"node_{name}" in node.list_inputs():
            return False
    return record["optional_inputs"]


def function_named(package, name):
    return getattr(package._internal if name.startswith("_") else package, name)


def changed(name, change):
    records = copy.deepcopy(RECORDS)
    change(next(each for each in records if each["name"] == name))
    return records


def test_every_listed_operator_is_kept():
    assert list(breaks(RECORDS)) == []


def test_pythons_functions_have_the_listed_parameters_in_their_places():
    for name, signature in read_listing(LISTING).items():
        first = [each.name for each in signature.parameters if not each.is_later]
        later = [each.name for each in signature.parameters if each.is_later]
        for package, common in (mx.nd, ["out", "name"]), (mx.sym, ["name", "attr"]):
            assert callable(function_named(package, name))
            functions = [getattr(package._internal if name[0] == "_" else package.op, name)]
            for module, prefix in NAMESPACES.items():
                if name.startswith(prefix):
                    functions.append(getattr(getattr(package, module), name.removeprefix(prefix)))
            for function in functions:
                expected = [*first, *common, *later]
                assert [*inspect.signature(function).parameters][: len(expected)] == expected, name


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("sum", lambda op: op.update(name="total"), "sum is gone"),
        ("Cast", lambda op: op.update(aliases=[]), "cast is gone"),
        ("sum", lambda op: op.update(single_output=False), "another number of outputs"),
        ("sum", lambda op: op.update(variadic=True), "has changed data"),
        ("sum", lambda op: op["attributes"].pop(), "must begin with axis"),
        ("sum", lambda op: op["attributes"].insert(0, LATER_ATTRIBUTE), "must begin with axis"),
        ("sum", lambda op: op["attributes"][1].update(default="True"), "has changed keepdims"),
        ("sum", lambda op: op["attributes"][1].pop("default"), "has changed keepdims"),
        ("sum", lambda op: op["attributes"][1].update(type="int"), "has changed keepdims"),
        ("sum", lambda op: op["attributes"].append({"name": "n", "type": "int"}), "requires n"),
        ("sum", lambda op: op["inputs"].append("mask"), "requires mask"),
        ("take", lambda op: op["inputs"].reverse(), "must begin with a, indices"),
        ("Activation", lambda op: op["attributes"][0]["choices"].pop(), "has changed act_type"),
        ("softmax", lambda op: op.update(optional_inputs=False), "has changed length"),
    ],
)
def test_a_break_is_noticed(name, change, message):
    assert message in "\n".join(breaks(changed(name, change)))


def test_a_new_operator_or_attribute_needs_no_edit_of_the_list():
    records = changed("sum", lambda op: op["attributes"].append(LATER_ATTRIBUTE))
    assert list(breaks([*records, {**records[0], "name": "_helper", "aliases": []}])) == []


def without(listing, *parameters):
    """The listing of a release that lacked those parameters."""
    for each in parameters:
        assert f"; {each}" in listing
        listing = listing.replace(f"; {each}", "")
    return listing


def line_for(name):
    return re.search(rf"^{name} .*", LISTING, re.M)[0]


def test_an_operator_may_gain_an_input_that_earlier_calls_leave_out():
    assert list(breaks(RECORDS, without(line_for("LeakyReLU"), "gamma?"))) == [
        "LeakyReLU now requires gamma"
    ]
    earlier = without(line_for("softmax"), "length?", "use_length: bool = False")
    assert list(breaks(RECORDS, earlier)) == []


def softmax_after_gaining_its_length():
    earlier = without(line_for("softmax"), "length?", "use_length: bool = False")
    (record,) = with_history([each for each in RECORDS if each["name"] == "softmax"], earlier)
    return record


@pytest.mark.parametrize("package", ["nd", "sym"])
def test_a_gained_input_moves_no_parameter_in_python(package):
    source = generate_python.functions_module(
        [softmax_after_gaining_its_length()], "op", symbolic=package == "sym"
    )
    exec(source, module := {})
    arrays = {"x": mx.nd.zeros((2, 4)), "n": mx.nd.array([1, 2], dtype="int32")}
    x, n = arrays.values() if package == "nd" else map(mx.sym.var, arrays)

    def first_row(result):
        if package == "sym":
            (result,) = result.eval(**{name: arrays[name] for name in result.list_inputs()})
        return result.asnumpy()[0].tolist()

    assert first_row(module["softmax"](x, 0)) == [0.5] * 4  # The second parameter is the axis.
    assert first_row(module["softmax"](x, 1, length=n, use_length=True)) == [1, 0, 0, 0]


def test_what_is_gained_keeps_its_place_in_the_release_after():
    (record,) = (each for each in RECORDS if each["name"] == "softmax")
    first = without(line_for("softmax"), "length?", "use_length: bool = False")
    second = first.replace(") ->", "; ...; use_length: bool = False) ->")
    (third,) = map(line_of, with_history([record], second))
    assert third == second.replace(") ->", "; length?) ->")
    assert [*map(line_of, with_history([record], third))] == [third]


@pytest.mark.parametrize(
    ("file", "parameters"),
    [
        ("NDArrayAPI", ["data axis temperature dtype out length use_length"]),
        ("SymbolAPI", ["data axis temperature dtype name attr length use_length"]),
        ("Ops", ["data", "data options"]),
    ],
)
def test_a_gained_input_moves_no_parameter_on_the_jvm(file, parameters):
    source = generate_scala.source_of(file, [softmax_after_gaining_its_length()])
    methods = re.findall(r"def `softmax`\((.*)\): ", source)
    assert [" ".join(re.findall(r"(\w+)`?: ", each)) for each in methods] == parameters


def test_no_binding_can_trace_an_internal_operator_into_a_file():
    internal = {each["name"] for each in RECORDS if INTERNAL_OPERATORS.fullmatch(each["name"])}
    sources = [*ROOT.glob("python-package/**/*.py"), *ROOT.glob("scala-package/*/src/main/**/*.*")]
    words = {word for path in sources for word in re.findall(r"\w+", path.read_text())}
    assert not internal & words
