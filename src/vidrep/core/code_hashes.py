"""Hashes of a user's code, so that a run made before an edit is never taken for a current one.

Installed libraries are left out; a run records the versions of those that matter most.
"""

import ast
import hashlib
import inspect
import re
import sys
import sysconfig
import uuid
from collections.abc import Iterable, Iterator, Sequence, Set
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType

from vidrep.core.errors import require
from vidrep.core.settings import digest

_LIBRARIES = (Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1])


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


def file_hashes(path: Path) -> dict[str, str]:
    """Hash a file, under the name "", and each of the user's modules that it imports."""
    require(path.is_file(), f"There is no file {path}. Check the path.")
    return {name: file_hash(file) for name, file in {"": path, **imported_files(path)}.items()}


def code_files_hash(path: Path) -> str:
    """Hash a file together with the user's modules that it imports."""
    return digest(list(file_hashes(path).values()))[:8]


def helpers_hash(path: Path) -> str | None:
    helpers = imported_files(path)
    return digest({name: file_hash(file) for name, file in helpers.items()}) if helpers else None


def source_file(cls: type) -> Path | None:
    """A class from a notebook or a prompt has none."""
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    return Path(file) if file and Path(file).is_file() else None


def class_hash(cls: type) -> str:
    """Hash a class's files, and the values that it was given after they were read.

    Without a file there is no telling whether it has changed, so its hash never repeats.
    """
    own = [each for each in cls.__mro__ if each is cls or _is_users(each)]
    if not all(files := [source_file(each) for each in own]):
        return f"unknown, as it has no source file ({uuid.uuid4().hex[:8]})"
    members = [item for each in own for item in vars(each).items() if item[0][:2] != "__"]
    return digest(
        [[code_files_hash(file) for file in files if file], list(_values(members, set()))]
    )


def _values(named: Iterable[tuple[str, object]], seen: set[object]) -> Iterator[tuple[str, str]]:
    """Describe values, and those that the user's functions among them read."""
    for name, value in named:
        if inspect.isfunction(value):
            yield name, value.__qualname__
            if value not in seen and _is_own(value.__code__.co_filename):
                seen.add(value)
                yield name, str(value.__code__.co_firstlineno)  # lambdas share one name
                scope = inspect.getclosurevars(value)
                yield from _values(sorted({**scope.globals, **scope.nonlocals}.items()), seen)
        # A set's order, a module's path and an object's address vary, though nothing has changed.
        elif not isinstance(value, ModuleType | Set):
            yield name, re.sub(" at 0x[0-9a-fA-F]+", "", repr(value))


def _is_users(cls: type) -> bool:
    file = source_file(cls)
    return _is_own(str(file)) if file else cls.__module__ == "__main__"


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
    for part in name.split("."):
        if (spec := PathFinder.find_spec(part, search)) is None:
            origin = getattr(sys.modules.get(name), "__file__", None)
            break
        origin, search = spec.origin, list(spec.submodule_search_locations or ())
    return Path(origin) if origin and origin.endswith(".py") and _is_own(origin) else None


def _is_own(file: str) -> bool:
    path = Path(file)
    installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return not installed and not any(map(path.is_relative_to, _LIBRARIES))
