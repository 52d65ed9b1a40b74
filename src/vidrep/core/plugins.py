"""Load a user's own code, from `my_file.py:NAME` or from an entry point."""

import importlib.util
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from vidrep.core.code_hashes import file_hash, imported_files
from vidrep.core.errors import VidrepError, require, unknown_name

_LOADED: dict[str, str] = {}  # the hash that each imported helper had when it was last loaded
TRUSTED = ("vidrep", "torch", "transformers", "vector_quantize_pytorch", "einops")


def has_user_code(module: Any) -> bool:
    """Whether a PyTorch module has a part that was written for float32 frames and arithmetic."""
    return any(type(each).__module__.partition(".")[0] not in TRUSTED for each in module.modules())


def load_plugin(name: str, kind: str, built_in: Mapping[str, str]) -> object:
    """Find a `kind` of thing among those built in, in a file, or in the group `vidrep.KINDs`."""
    if name in built_in:
        return resolve_name(built_in[name])
    file, _, attribute = name.rpartition(":")
    require(not name.endswith(".py"), f"{name} names no class. Write {name}:My{kind.title()}.")
    if file:
        return load_from_file(Path(file), attribute, kind)
    installed = metadata.entry_points(group=f"vidrep.{kind}s")
    if name not in installed.names:
        raise unknown_name(kind, name, [*built_in, *installed.names, "my_file.py:Class"])
    return installed[name].load()


def load_from_file(path: Path, attribute: str, kind: str) -> object:
    """Run a file as it is now, with the modules beside it importable."""
    require(path.is_file(), f"There is no file {path} to load the {kind} from. Check the path.")
    module_name = f"vidrep_{kind}_{file_hash(path)}"
    spec = importlib.util.spec_from_file_location(module_name, path)
    if spec is None:
        raise VidrepError(f"{path} is not a Python file. Write my_file.py:NAME.")
    _forget_edited(imported_files(path))
    module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
    try:
        with _importable(path.parent):
            exec(compile(path.read_bytes(), path, "exec"), vars(module))  # no stale bytecode
    except Exception as error:
        raise VidrepError(f"{path} failed to load: {error!r}. Run it with Python.") from error
    if not hasattr(module, attribute):
        members = inspect.getmembers(module, callable)
        own = [name for name, each in members if getattr(each, "__module__", "") == module_name]
        raise unknown_name(f"name in {path}:", attribute, own)
    return getattr(module, attribute)


def _forget_edited(helpers: Mapping[str, Path]) -> None:
    """Have Python import the helpers again if any has changed, since they import one another."""
    now = {name: file_hash(path) for name, path in helpers.items()}
    if any(_LOADED.get(name, found) != found for name, found in now.items()):
        for name, path in helpers.items():
            sys.modules.pop(name, None)
            # Bytecode is taken for current if the size and the second of the edit are the same.
            Path(importlib.util.cache_from_source(str(path))).unlink(missing_ok=True)
    _LOADED.update(now)


@contextmanager
def _importable(folder: Path) -> Iterator[None]:
    entry = str(folder.absolute())
    sys.path.append(entry)
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.reverse()  # the host may have the same entry earlier
        sys.path.remove(entry)
        sys.path.reverse()
