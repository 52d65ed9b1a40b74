"""Hashes of a user's code, so that a run made before an edit is never taken for a current one.

Installed libraries are left out; a run records the versions of those that matter most.
"""

import ast
import dataclasses
import dis
import functools
import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import numpy as np

from vidrep.core.errors import require
from vidrep.core.settings import digest

_LIBRARIES = (Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1])
_PLAIN = (str, bytes, int, float, complex, type(None), range, Path, np.generic)


def file_hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:8]


def imported_files(path: Path) -> dict[str, Path]:
    """Return the user's modules that a file imports, directly or not, without running any."""
    found: dict[str, Path] = {}
    pending = [("", path)]
    while pending:
        for name in _imports(*pending.pop()):
            file = None if name in found else _source_of(name, [*sys.path, str(path.parent)])
            if file:
                found[name] = file
                pending.append((name if file.stem == "__init__" else name.rpartition(".")[0], file))
    return found


def code_files_hash(path: Path) -> str:
    """Hash a file together with the user's modules that it imports."""
    require(path.is_file(), f"There is no file {path}. Check the path.")
    return digest([file_hash(each) for each in (path, *imported_files(path).values())])[:8]


def object_hash(root: object) -> str:
    """Hash a class or function as it is in memory, with the helpers and constants that it names.

    A class from a notebook has no source to read, and a module's file may be newer than it is.
    """
    return digest(_Walk(root).describe(root))[:8]


def _imports(package: str, path: Path) -> Iterator[str]:
    try:
        tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):
        return  # running it will say what is wrong
    for node in ast.walk(tree):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level <= package.count(".") + bool(package):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{base}.{alias.name}" for alias in node.names]
        for parts in (name.split(".") for name in names):
            yield from (".".join(parts[: count + 1]) for count in range(len(parts)))


def _source_of(name: str, search: Sequence[str]) -> Path | None:
    """Find a module's file. `importlib.util.find_spec` would import the packages above it."""
    origin = getattr(sys.modules.get(name), "__file__", None)
    for part in [] if origin else name.split("."):
        spec = PathFinder.find_spec(part, search)
        if spec is None:
            return None
        origin, search = spec.origin, list(spec.submodule_search_locations or ())
    return Path(origin) if origin and origin.endswith(".py") and _is_own(origin) else None


def _is_own(file: str) -> bool:
    path = Path(file)
    installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return not installed and not any(map(path.is_relative_to, _LIBRARIES))


class _Walk:
    def __init__(self, root: object) -> None:
        self._home = getattr(root, "__module__", "")
        self._seen: dict[int, object] = {}

    def describe(self, value: object, names: Sequence[str] = ()) -> object:
        """`names` are the attributes that the code at hand may read of a module."""
        if isinstance(value, _PLAIN):
            return repr(value)
        if isinstance(value, ModuleType):
            if not self._is_users(value.__name__) or not names:
                return value.__name__
            own = vars(value)
            return [self.describe(own[n], [x for x in names if x != n]) for n in names if n in own]
        if id(value) in self._seen:
            return type(value).__name__
        self._seen[id(value)] = value
        try:
            return self._parts(value)
        finally:
            if not isinstance(value, type | FunctionType):
                del self._seen[id(value)]

    def _parts(self, value: object) -> object:
        if isinstance(value, list | tuple):
            return [self.describe(each) for each in value]
        if isinstance(value, set | frozenset):
            return sorted(str(self.describe(each)) for each in value)
        if isinstance(value, dict):
            return self.describe(list(value.items()))
        if isinstance(value, staticmethod | classmethod) or inspect.ismethod(value):
            return self.describe(value.__func__)
        if isinstance(value, property):
            return self.describe(value.fget)
        if isinstance(value, functools.partial):
            return self.describe([value.func, value.args, value.keywords])
        if isinstance(value, CodeType):
            return [value.co_code.hex(), value.co_names, self.describe(value.co_consts)]
        if isinstance(value, type):
            if not self._is_users(value.__module__):
                return value.__qualname__
            own = {n: x for n, x in vars(value).items() if n[:2] != "__" or inspect.isfunction(x)}
            return self.describe([value.__bases__, own])
        if callable(value) and (wrapped := getattr(value, "__dict__", {}).get("__wrapped__")):
            return self.describe(wrapped)
        if isinstance(value, FunctionType):
            return self._function(value) if self._is_users(value.__module__) else value.__name__
        if type(value).__name__ in ("ndarray", "Tensor", "Parameter"):
            return digest(repr(value.tolist()))  # type: ignore[attr-defined]
        if dataclasses.is_dataclass(value) or self._is_users(type(value).__module__):
            return self.describe([type(value), getattr(value, "__dict__", {})])
        return getattr(value, "__name__", type(value).__name__)

    def _function(self, function: FunctionType) -> object:
        steps = list(_instructions(function.__code__))
        names = list(dict.fromkeys(s.argval for s in steps if s.opcode in dis.hasname))
        read = dict.fromkeys(s.argval for s in steps if s.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
        values = [function.__globals__[name] for name in read if name in function.__globals__]
        for cell in function.__closure__ or ():
            try:
                values.append(cell.cell_contents)
            except ValueError:  # not yet assigned
                continue
        late = [_source_of(s.argval, sys.path) for s in steps if s.opname == "IMPORT_NAME"]
        return [
            self.describe([function.__code__, function.__defaults__, function.__kwdefaults__]),
            [self.describe(value, names) for value in values],
            [file_hash(path) for path in late if path],
        ]

    def _is_users(self, module: str | None) -> bool:
        file = getattr(sys.modules.get(module or ""), "__file__", None)
        return module in ("__main__", self._home) or bool(file and _is_own(file))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
