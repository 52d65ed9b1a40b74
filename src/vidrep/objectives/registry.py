"""From a name, `my_file.py:Class` or an entry point to an objective."""

import inspect
from pathlib import Path
from types import CodeType

from vidrep.core.code_hashes import file_hash, imported_files, object_hash
from vidrep.core.errors import require
from vidrep.core.plugins import load_plugin
from vidrep.core.settings import digest
from vidrep.objectives.acro import Acro
from vidrep.objectives.autoencoder import Autoencoder
from vidrep.objectives.base import Objective
from vidrep.objectives.contrastive import Contrastive
from vidrep.objectives.cpc import Cpc
from vidrep.objectives.foreground import ForegroundForward
from vidrep.objectives.forward import Forward
from vidrep.objectives.semi_acro import SemiAcro
from vidrep.objectives.sprites import Sprites
from vidrep.objectives.stdim import MstDim, StDim
from vidrep.objectives.supervised import Supervised
from vidrep.objectives.untrained import Untrained
from vidrep.objectives.vae import Vae

BUILT_IN: dict[str, type[Objective]] = {
    "random": Untrained,
    "autoencoder": Autoencoder,
    "forward": Forward,
    "foreground": ForegroundForward,
    "contrastive": Contrastive,
    "acro": Acro,
    "semi-acro": SemiAcro,
    "stdim": StDim,
    "mstdim": MstDim,
    "sprites": Sprites,
    "cpc": Cpc,
    "vae": Vae,
    "supervised": Supervised,
}


def find_objective(name: str | type[Objective]) -> type[Objective]:
    found = load_plugin(name, "objective", BUILT_IN) if isinstance(name, str) else name
    require(
        inspect.isclass(found) and issubclass(found, Objective),
        f"{name} is not an objective. Make it a subclass of vidrep.objectives.Objective.",
    )
    return found  # type: ignore[return-value]


def identify(name: str | type[Objective]) -> str:
    """Name an objective for a run's record, with a hash of its own file or methods."""
    if not isinstance(name, str):
        built_in = next((key for key, cls in BUILT_IN.items() if cls is name), None)
        return built_in or f"{name.__qualname__}@{_methods_hash(name)}"
    file, _, cls = name.rpartition(":")
    return f"{Path(file).name}:{cls}@{file_hash(Path(file))}" if file else name


def code_hash(name: str | type[Objective]) -> str | None:
    """Hash whatever else of the user's code the objective depends on."""
    if identify(name) in BUILT_IN:
        return None
    if not isinstance(name, str) or ":" not in name:
        return object_hash(find_objective(name))
    helpers = imported_files(Path(name.rpartition(":")[0]))
    return (
        digest({module: file_hash(path) for module, path in helpers.items()}) if helpers else None
    )


def _methods_hash(cls: type) -> str:
    """Stored runs are named by this hash, so it must stay as it is."""

    def parts(code: CodeType) -> list[object]:
        constants = [c for c in code.co_consts if not isinstance(c, frozenset)]  # order varies
        inner = [parts(c) if isinstance(c, CodeType) else repr(c) for c in constants]
        return [code.co_code.hex(), code.co_names, inner]

    own = [each for each in cls.__mro__ if each not in Objective.__mro__]
    methods = [m for each in own for m in vars(each).values() if inspect.isfunction(m)]
    return digest([parts(method.__code__) for method in methods])[:8]
