"""Checks that the modules of a Python package import each other in no circle.

python check_imports.py FOLDER, which has the generated modules too

Imports inside functions count, and so do those that only annotations need. An import that enters
another package also runs that package's `__init__`.
"""

import ast
import graphlib
import sys
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path

# NDArray and Symbol call their packages' functions, whose annotations have to name those classes.
NAMED_FROM_BELOW = ("tenure.ndarray.ndarray", "tenure.symbol.symbol")


def modules_in(folder: Path) -> dict[str, Path]:
    paths = sorted([*folder.rglob("*.py"), *folder.rglob("*.pyi")])
    names = (".".join(path.relative_to(folder.parent).with_suffix("").parts) for path in paths)
    return {name.removesuffix(".__init__"): path for name, path in zip(names, paths, strict=True)}


def imports_in(node: ast.AST, package: str, runs: bool = True) -> Iterator[tuple[str, bool]]:
    """Each imported dotted name, and whether its import runs or is only for type checkers."""
    if isinstance(node, ast.Import):
        yield from ((each.name, runs) for each in node.names)
    elif isinstance(node, ast.ImportFrom):
        source = resolve_name("." * node.level + (node.module or ""), package)
        yield from ((f"{source}.{each.name}", runs) for each in node.names)
    for child in ast.iter_child_nodes(node):
        is_for_types = (
            isinstance(node, ast.If)
            and ast.unparse(node.test).rpartition(".")[2] == "TYPE_CHECKING"
            and child in node.body
        )
        yield from imports_in(child, package, runs and not is_for_types)


def packages_above(name: str) -> list[str]:
    return [name.rsplit(".", count)[0] for count in range(1, name.count(".") + 1)]


def needs_of(module: str, modules: dict[str, Path]) -> set[str]:
    path, needs = modules[module], set[str]()
    if path.suffix == ".pyi":  # The native module imports nothing.
        return needs
    around = [module] * (path.stem == "__init__") + packages_above(module)
    for name, runs in imports_in(ast.parse(path.read_text(encoding="utf-8")), around[0]):
        if found := [each for each in (name, *packages_above(name)) if each in modules]:
            source, *packages = found
            if runs:
                needs |= {source, *(each for each in packages if each not in around)}
            elif not (source in NAMED_FROM_BELOW and packages[0] in around):
                needs.add(source)
    return needs - {module}


def find_circle(folder: Path) -> list[str]:
    """Modules of which each imports the next, the last being the first again; or none."""
    modules = modules_in(folder)
    needs = {name: sorted(needs_of(name, modules)) for name in modules}
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        return list(reversed(error.args[1]))
    return []


if __name__ == "__main__":
    if circle := find_circle(Path(sys.argv[1])):
        sys.exit(f"A circle of imports; move what both sides need below them: {' > '.join(circle)}")
