"""From a name, `my_file.py:Class` or an entry point to an objective."""

import hashlib
import importlib.util
import inspect
import sys
from importlib import metadata
from pathlib import Path
from types import CodeType

from vidrep.core.errors import VidrepError, require, unknown_name
from vidrep.core.settings import digest
from vidrep.objectives.acro import Acro
from vidrep.objectives.autoencoder import Autoencoder
from vidrep.objectives.base import Objective
from vidrep.objectives.contrastive import Contrastive
from vidrep.objectives.cpc import Cpc
from vidrep.objectives.forward import Forward
from vidrep.objectives.semi_acro import SemiAcro
from vidrep.objectives.stdim import MstDim, StDim
from vidrep.objectives.supervised import Supervised
from vidrep.objectives.untrained import Untrained
from vidrep.objectives.vae import Vae

ENTRY_POINTS = "vidrep.objectives"
BUILT_IN: dict[str, type[Objective]] = {
    "random": Untrained,
    "autoencoder": Autoencoder,
    "forward": Forward,
    "contrastive": Contrastive,
    "acro": Acro,
    "semi-acro": SemiAcro,
    "stdim": StDim,
    "mstdim": MstDim,
    "cpc": Cpc,
    "vae": Vae,
    "supervised": Supervised,
}


def find_objective(name: str | type[Objective]) -> type[Objective]:
    found = _load(name) if isinstance(name, str) else name
    require(
        inspect.isclass(found) and issubclass(found, Objective),
        f"{name} is not an objective. Make it a subclass of vidrep.objectives.Objective.",
    )
    return found  # type: ignore[return-value]


def identify(name: str | type[Objective]) -> str:
    """Name an objective for a run's record. A hash of its code is included, so that edits count."""
    if not isinstance(name, str):
        built_in = next((key for key, cls in BUILT_IN.items() if cls is name), None)
        return built_in or f"{name.__qualname__}@{_code_hash(name)}"
    file, _, cls = name.rpartition(":")
    return f"{Path(file).name}:{cls}@{_file_hash(Path(file))}" if file else name


def _load(name: str) -> object:
    if name in BUILT_IN:
        return BUILT_IN[name]
    file, _, attribute = name.rpartition(":")
    require(not name.endswith(".py"), f"{name} names no class. Write {name}:MyObjective.")
    if file:
        return _from_file(Path(file), attribute)
    installed = metadata.entry_points(group=ENTRY_POINTS)
    if name not in installed.names:
        raise unknown_name("objective", name, [*BUILT_IN, *installed.names, "my_file.py:Class"])
    return installed[name].load()


def _from_file(path: Path, attribute: str) -> object:
    module_name = f"vidrep_objective_{_file_hash(path)}"
    spec = importlib.util.spec_from_file_location(module_name, path)
    if spec is None or spec.loader is None:
        raise VidrepError(f"{path} is not a Python file. Write my_file.py:MyObjective.")
    module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise VidrepError(f"{path} failed to load: {error!r}. Run it with Python.") from error
    if not hasattr(module, attribute):
        classes = inspect.getmembers(module, inspect.isclass)
        own = [name for name, cls in classes if cls.__module__ == module_name]
        raise unknown_name(f"class in {path}:", attribute, own)
    return getattr(module, attribute)


def _code_hash(cls: type) -> str:
    """Hash the methods' bytecode, because a class from a notebook has no source to read."""

    def parts(code: CodeType) -> list[object]:
        constants = [c for c in code.co_consts if not isinstance(c, frozenset)]  # order varies
        inner = [parts(c) if isinstance(c, CodeType) else repr(c) for c in constants]
        return [code.co_code.hex(), code.co_names, inner]

    own = [each for each in cls.__mro__ if each not in Objective.__mro__]
    methods = [m for each in own for m in vars(each).values() if inspect.isfunction(m)]
    return digest([parts(method.__code__) for method in methods])[:8]


def _file_hash(path: Path) -> str:
    require(path.is_file(), f"There is no file {path} to load an objective from. Check the path.")
    return hashlib.sha256(path.read_bytes()).hexdigest()[:8]
