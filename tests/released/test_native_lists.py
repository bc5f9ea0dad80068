"""What the library itself offers: C declarations, symbols, settings and options."""

import ctypes
import re
import subprocess

import pytest
from listing import ROOT, check_list
from pycparser import CParser, c_ast, c_generator

import tenure as mx

PREFIX = ROOT / "build/install"
HEADER = (PREFIX / "include/tenure/c_api.h").read_text()


def preprocess(header, *options):
    source = header.replace("#include <stdint.h>", "typedef int int32_t; typedef long int64_t;")
    command = ["cc", "-E", "-P", "-undef", "-D__attribute__(x)=", *options, "-"]
    return subprocess.check_output(command, input=source, text=True)


class Unnamed(c_generator.CGenerator):
    """Leaves out the names of parameters, on which no program depends."""

    def visit_ParamList(self, node):
        texts = [(self.visit(each), each.name) for each in node.params]
        return ", ".join(re.sub(rf" ?\b{name}\b", "", text, count=1) for text, name in texts)


def declarations(header):
    show = Unnamed().visit
    for node in CParser().parse(preprocess(header)).ext[2:]:
        inner = getattr(node.type, "type", None)
        if isinstance(node.type, c_ast.Enum):
            yield from (f"enum {each.name} = {show(each.value)}" for each in node.type.values)
        elif isinstance(inner, c_ast.Struct):
            fields = [show(field) for field in inner.decls]
            yield from (f"struct {node.name} {at:2}: {field}" for at, field in enumerate(fields))
            if fields[0] != "int64_t size":
                yield f"struct {node.name} ends after {len(fields)} fields"
        elif isinstance(node.type, c_ast.FuncDecl):
            yield f"function {node.name}({show(node.type.args)}) -> {show(inner.type)}"
        else:
            yield show(node)
    for name in re.findall(r"^#define (TN_(?!INTERNAL)\w+)", preprocess(header, "-dM"), re.M):
        yield f"macro {name}"


def exported(library):
    """As NAME@@VERSION."""
    table = subprocess.check_output(["nm", "-D", "--defined-only", PREFIX / "lib" / library])
    return [row.split()[2] for row in table.decode().splitlines() if row.split()[1] != "A"]


def symbols():
    for library in ("libtenure.so", "libtenure_mxpredict.so"):
        soname = subprocess.check_output(["objdump", "-p", PREFIX / "lib" / library], text=True)
        yield from (f"{re.search(r'SONAME +(.*)', soname)[1]} {name}" for name in exported(library))


def in_a_released_version(line, listed):
    """An older library must refuse a program that needs a newer symbol when it is loaded."""
    return "@@" in line and any(old.endswith(line[line.index("@@") :]) for old in listed)


def test_the_c_interface_only_grows():
    check_list(ROOT / "api/c.txt", [*declarations(HEADER), *symbols()], in_a_released_version)


def test_the_library_exports_what_the_header_declares_and_no_more():
    declared = re.findall(r"^function (\w+)", "\n".join(declarations(HEADER)), re.M)
    assert sorted(name.split("@")[0] for name in exported("libtenure.so")) == sorted(declared)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("int64_t seed)", "int32_t seed)"),
        ("TN_ERROR_IO = 10", "TN_ERROR_IO = 13"),
        ("int64_t submitter;", "int64_t inserted; int64_t submitter;"),
        ("} TnOption;", "int64_t added; } TnOption;"),
        ("typedef int32_t TnStatus", "typedef int64_t TnStatus"),
        ("#define TN_HERE", "#define TN_THERE"),
    ],
)
def test_a_break_is_noticed(old, new):
    with pytest.raises(AssertionError, match="Released programs need these"):
        check_list(ROOT / "api/c.txt", [*declarations(HEADER.replace(old, new)), *symbols()])


def test_growth_is_no_break():
    first = (ROOT / "tests/released/1.0/tenure/c_api.h").read_text()
    grown = first.replace("} TnMemoryStats;", "int64_t added; } TnMemoryStats;")
    grown = grown.replace("int64_t seed)", "int64_t renamed)")
    added = "struct TnMemoryStats 12: int64_t added"
    assert set(declarations(grown)) == {*declarations(first), added}


def test_the_settings_only_grow_and_are_all_in_the_manual():
    with pytest.raises(mx.TenureError, match="the settings are") as refusal:
        mx.settings.get("")
    names = str(refusal.value).partition("the settings are ")[2].split(", ")
    check_list(ROOT / "api/settings.txt", names)
    assert set(re.findall(r"^\| `(\w+)`", (ROOT / "docs/settings.md").read_text(), re.M)) == {
        *names
    }


def offered_by(create):
    """The kinds that a C function makes, and their options, as its refusals name them."""
    library = ctypes.CDLL(PREFIX / "lib/libtenure.so")
    library.TnGetLastError.restype = ctypes.c_char_p
    unknown, handle = (ctypes.c_char_p * 2)(b"?", b"0"), ctypes.c_int64()

    def named_after_refusing(kind):
        arguments = kind.encode(), unknown, ctypes.c_int64(1), ctypes.byref(handle)
        assert getattr(library, create)(None, *arguments) != 0
        return library.TnGetLastError().decode().rpartition(" are ")[2].split(", ")

    for kind in named_after_refusing("?"):
        yield from (f"{create} {kind} {option}" for option in named_after_refusing(kind))


def test_the_options_of_readers_and_optimizers_only_grow():
    lines = [*offered_by("TnReaderCreate"), *offered_by("TnOptimizerCreate")]
    assert {"TnReaderCreate CSVIter data_shape", "TnOptimizerCreate adam beta1"} <= set(lines)
    check_list(ROOT / "api/options.txt", lines)
