"""Adds what a release must keep to the lists of names in api/. `tools/freeze` runs it.

python freeze.py FOLDER, where the JVM's tests have written all that is public
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from listing import INTERNAL_OPERATORS, ROOT

import tenure
from registry import read_operators
from released_operators import line_of, read_listing, with_history
from surface import LINE, Surface

# Optimizers and metrics run these on arrays, never in a graph.
UNSAVED_OPERATORS = re.compile(
    "_(multi_.*_update|(top_k_)?accuracy|cross_entropy|labels_and_guesses)"
)
# The first two are not for users, and api/operators.txt stands for the third.
OTHER_PAGES = ("architecture.md", "contributing.md", "operators.md")
# The functions and methods that are generated for each operator.
PYTHON_OPERATORS = re.compile(r"tenure\.(ndarray|symbol)(\.(op|contrib|image|linalg))?\.\w+")
JVM_OPERATORS = re.compile(
    r"(NDArrayAPI|SymbolAPI|javaapi\.Ops|javaapi\.Symbols)\.(\w+)"
    r"|(NDArray|Symbol)\.(\w+)(?=.*\(args: )"
)
# These have every form of input and attribute between them, so they stand for all on the JVM.
MODEL_OPERATORS = ("BatchNorm", "Cast", "Concat", "Convolution", "Pad", "slice_axis", "sum")


def shown_words():
    """The words in the code of the README, of the users' pages and of the examples."""
    pages = [ROOT / "README.md", *(p for p in ROOT.glob("docs/*.md") if p.name not in OTHER_PAGES)]
    code = [span for page in pages for span in re.findall(r"(?s)```.*?```|`.*?`", page.read_text())]
    for suffix in ("py", "scala", "java"):
        code += [path.read_text() for path in ROOT.glob(f"examples/**/*.{suffix}")]
    return set(re.findall(r"\w+", " ".join(code)))


def write(path, lines):
    path.write_text("".join(f"{line}\n" for line in sorted(set(lines))))


def freeze_operators(path, records):
    listing = path.read_text()
    listed = read_listing(listing)

    def is_kept(name):
        return name in listed or not (
            INTERNAL_OPERATORS.fullmatch(name) or UNSAVED_OPERATORS.fullmatch(name)
        )

    write(path, (line_of(each) for each in with_history(records, listing) if is_kept(each["name"])))


def freeze_python(path, shown):
    surface = Surface(tenure)
    names = [*surface.values]
    names += [
        f"{name}.{each}"
        for name, value in surface.values.items()
        for each in surface.members(value)
    ]
    command = [
        os.environ["TENURE_TEST_MXNET_PYTHON"],
        "-I",
        Path(__file__).with_name("in_mxnet.py"),
    ]
    kept = set(subprocess.check_output(command, input="\n".join(names), text=True).split())
    kept -= {name for name in kept if is_operator_function(name, surface.values.get(name))}
    kept |= {LINE.fullmatch(line)["name"] for line in path.read_text().splitlines()}
    for name in sorted(names, key=len):
        owner, _, last = name.rpartition(".")
        is_shown = last in shown or last.startswith("__")
        if owner in kept and is_shown and not is_operator_function(name, surface.values.get(name)):
            kept.add(name)
    write(path, surface.lines(kept.__contains__))


def is_operator_function(name, value):
    home = sys.modules.get(getattr(value, "__module__", None))
    is_generated = home is not None and "Generated from the operator" in (home.__doc__ or "")
    return is_generated and PYTHON_OPERATORS.fullmatch(name)


def freeze_jvm(path, public, shown):
    listed = path.read_text().splitlines()
    kept = {re.match(r"[\w.#]+", line)[0] for line in listed}

    def is_kept(name):
        owner, _, last = name.replace("#", ".").rpartition(".")
        if owner in classes:  # Constructors, `apply` and symbols are used without being named.
            return is_kept(owner) and (
                name in kept or last in shown or last in ("new", "apply", "")
            )
        return name in kept or last in shown

    def is_promised(line):
        if generated := JVM_OPERATORS.match(line):
            return generated[generated.lastindex] in MODEL_OPERATORS
        name, _, parent = line.partition(" <: ")
        is_hidden_parent = ".internal." in parent or (parent in classes and not is_kept(parent))
        is_empty_object = line.endswith(": object") and line.partition(":")[0] not in owners
        return is_kept(re.match(r"[\w.#]+", name)[0]) and not (is_hidden_parent or is_empty_object)

    classes = {
        line.partition(":")[0] for line in public if re.match(r"[\w.]+: (class|trait|object)", line)
    }
    owners = {re.match(r"[\w.#]+", line)[0].rpartition(".")[0] for line in public}
    write(path, [*listed, *filter(is_promised, public)])


if __name__ == "__main__":
    words = shown_words()
    freeze_operators(
        ROOT / "api/operators.txt", read_operators(ROOT / "build/install/lib/libtenure.so")
    )
    freeze_python(ROOT / "api/python.txt", words)
    for name in ("jvm.txt", "spark.txt"):
        freeze_jvm(ROOT / "api" / name, (Path(sys.argv[1]) / name).read_text().splitlines(), words)
