"""A package's public surface as lines of text, each of which is a promise.

    pkg.module.name                   It exists.
    pkg.alias = pkg.Class             The two are one class or module. Members are under the second.
    pkg.Class : pkg.Base              It derives from the base, and has the base's members.
    pkg.function()                    It can be called; "static" if a member needs no self.
    pkg.function(name) 0 required     A parameter, its position or "keyword", and whether a call
                                      must give it. `name/` can be given only by position.
    pkg.function(name) gets 0.5       Its default, if that is a literal other than None.
    pkg.function(*), pkg.function(**) It takes further arguments.

Members are read from the source, since what Python adds to a class differs between its versions.
"""

import ast
import functools
import importlib
import inspect
import re
import sys
from collections import defaultdict, deque
from pathlib import Path
from types import ModuleType

# How a class is printed, copied and stored is no part of the surface.
PLUMBING = re.compile(
    "__(slots|init|new|init_subclass|repr|str|(get|set|del)attr|(get|set)state|reduce)__"
)
# Python calls the other special methods, so their parameters have no names to keep.
CALLED_BY_NAME = ("__call__", "__dlpack__")


def public_modules(package):
    """Those with no leading underscore in any part of their names."""
    folder = Path(package.__file__).parent
    paths = [path.relative_to(folder).with_suffix("") for path in folder.rglob("*.py")]
    names = [[part for part in path.parts if part != "__init__"] for path in paths]
    return [
        importlib.import_module(".".join([package.__name__, *name]))
        for name in sorted(names, key=lambda name: (len(name), name))
        if not any(part.startswith("_") for part in name)
    ]


def assigned(statement):
    """The names that a statement of a class or a module defines."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        return [node.id for node in stores(statement, ast.Name)]
    return []


def stores(tree, kind):
    return [n for n in ast.walk(tree) if isinstance(n, kind) and isinstance(n.ctx, ast.Store)]


@functools.cache
def statements(module):
    path = Path(module.__file__)
    return ast.parse(path.read_text(encoding="utf-8")).body if path.suffix == ".py" else []


@functools.cache
def written_members(cls):
    """What a class's body defines, and what its methods assign to `self`."""
    for node in statements(sys.modules[cls.__module__]):
        if isinstance(node, ast.ClassDef) and node.name == cls.__name__:
            attributes = stores(node, ast.Attribute)
            return {name for statement in node.body for name in assigned(statement)} | {
                each.attr for each in attributes if getattr(each.value, "id", "") == "self"
            }
    return {name for name in vars(cls) if not name.startswith("_")}


@functools.cache
def parameters(function, is_method):
    """The endings of a function's lines."""
    home = sys.modules.get(function.__module__)  # A named tuple's constructor has none.
    if home and "Generated from the operator registry" in (home.__doc__ or ""):
        return []
    endings = []
    for position, each in enumerate([*inspect.signature(function).parameters.values()][is_method:]):
        need = "required" if each.default is each.empty else "optional"
        endings.append(
            {
                each.POSITIONAL_ONLY: f"({each.name}/) {position} {need}",
                each.POSITIONAL_OR_KEYWORD: f"({each.name}) {position} {need}",
                each.KEYWORD_ONLY: f"({each.name}) keyword {need}",
                each.VAR_POSITIONAL: "(*)",
                each.VAR_KEYWORD: "(**)",
            }[each.kind]
        )
        if isinstance(each.default, bool | int | float | str | tuple):
            endings.append(f"({each.name}) gets {each.default!r}")
    return endings


def implied(line):
    """A line, and the weaker promises that it keeps too."""
    found = {line, line.replace(" optional", " required")}
    found |= {re.sub(r"(?<!/)\) \d+", ") keyword", each) for each in found}
    return found | {re.sub(r"(?<!/)(\) \d+)", r"/\1", each) for each in found}


class Surface:
    """`brief` has the lines to list, and `whole` all that hold, however they came to be listed.

    Args:
        also_public: Names of members and functions that are public in spite of their underscore.
        not_constructed: Classes whose constructors are not for users.
    """

    def __init__(self, package, also_public=(), not_constructed=()):
        self._prefix = f"{package.__name__}."
        self._also_public, self._not_constructed = set(also_public), not_constructed
        self._names = defaultdict(list)  # Of each class and module; the first is listed in full.
        self.brief, self.whole = set(), set()
        modules = public_modules(package)
        self._names.update({module: [module.__name__] for module in modules})
        self.brief.update(module.__name__ for module in modules)
        for module in modules:
            for name in [*module.__all__, *sorted(self._also_public & vars(module).keys())]:
                self._add(f"{module.__name__}.{name}", getattr(module, name))
        for value, (first, *others) in self._names.items():
            self.brief.update(f"{other} = {first}" for other in others)
            self.whole.update(f"{a} = {b}" for a in [first, *others] for b in [first, *others])
            if inspect.isclass(value):
                self._add_class(value, first, others)
        self.whole = {each for line in self.whole | self.brief for each in implied(line)}

    def _is_ours(self, value):
        home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
        return f"{home}.".startswith(self._prefix)

    def _add(self, name, value):
        self.whole.add(name)
        if self._is_ours(value) and isinstance(value, type | ModuleType):
            if not self._names[value]:
                self.brief.add(name)
            if name not in self._names[value]:
                self._names[value].append(name)
        else:
            self.brief.update(name + ending for ending in ["", *self._parameters(value)])

    def _parameters(self, value, is_method=False):
        if isinstance(value, functools.partial):
            return parameters(value, False) if self._is_ours(value.func) else []
        call = "()"
        if isinstance(value, staticmethod | classmethod):
            value, is_method, call = value.__func__, isinstance(value, classmethod), "() static"
        is_function = inspect.isfunction(value) or inspect.ismethod(value)
        return [call, *parameters(value, is_method)] if is_function and self._is_ours(value) else []

    def _members(self, cls):
        """The endings of each member's lines, be it inherited or not."""
        members = {}
        for owner in filter(self._is_ours, cls.__mro__):
            for name in written_members(owner) - members.keys():
                is_special = name.startswith("__") and not PLUMBING.fullmatch(name)
                if is_special and name not in CALLED_BY_NAME:
                    members[name] = [""]
                elif is_special or not name.startswith("_") or name in self._also_public:
                    value = inspect.getattr_static(cls, name, None)
                    members[name] = ["", *self._parameters(value, is_method=True)]
        return members

    def _constructor(self, cls):
        for owner in filter(self._is_ours, cls.__mro__):
            for name in {"__init__", "__new__"} & written_members(owner):
                return parameters(getattr(owner, name), True)
            if "_fields" in vars(owner):
                return parameters(owner.__new__, True)
        return []

    def _add_class(self, cls, first, others):
        ancestors = [
            base
            for base in cls.__mro__[1:-1]
            if base in self._names or base.__module__ == "builtins"
        ]
        bases = [a for a in ancestors if not any(a in b.__mro__[1:] for b in ancestors)]
        own = [] if cls in self._not_constructed else self._constructor(cls)
        members = self._members(cls)
        # Of several bases, the first that has a member is the one that it is inherited from.
        inherited = {k: v for base in reversed(bases) for k, v in self._members(base).items()}
        self.brief.update(first + ending for ending in own)
        self.brief.update(f"{first} : {self._names.get(b, [b.__name__])[0]}" for b in bases)
        for member, endings in members.items():
            lines = [f".{member}{ending}" for ending in endings]
            own = [*own, *lines]
            if inherited.get(member) != endings:
                self.brief.update(first + line for line in lines)
        own += [f" : {name}" for b in ancestors for name in self._names.get(b, [b.__name__])]
        self.whole.update(name + ending for name in [first, *others] for ending in own)


def owner_of(line):
    """The name that a line is about."""
    return re.match(r"[\w.]+", line)[0]


def with_inherited(listed):
    """Adds, under each class, the lines of the members that it is listed as inheriting."""
    bases, members = defaultdict(list), defaultdict(lambda: defaultdict(list))
    for line in listed:
        name, _, base = line.partition(" : ")
        if base:
            bases[name].append(base)
        else:
            cls, _, member = owner_of(line).rpartition(".")
            members[cls][member].append(line.removeprefix(cls))
    lines = set(listed)
    for cls in list(bases):
        offers, pending = defaultdict(list), deque(bases[cls])
        while pending:
            base = pending.popleft()
            pending += bases[base]
            for member in members[base].keys() - members[cls].keys():
                offers[member].append(members[base][member])
        # Where the bases differ, only the name is certain: the list does not give their order.
        for member, choices in offers.items():
            agreed = set.intersection(*map(set, choices))
            lines.update(cls + ending for ending in {f".{member}", *agreed})
    return lines


def compare(listed, surface):
    """The promises that are broken, and the lines that have yet to be listed."""
    promised = with_inherited(listed)
    known = {owner_of(line) for line in promised}
    new = surface.brief - set(listed)
    # A call that the list allows would now lack an argument.
    demanded = {re.sub(r"/?\).*", "", line) for line in promised if line.endswith(" required")}
    stricter = {
        f"{line} (a new demand)"
        for line in new
        if line.endswith(" required")
        and owner_of(line) in known
        and re.sub(r"/?\).*", "", line) not in demanded
    }
    return sorted(promised - surface.whole | stricter), sorted(new)
