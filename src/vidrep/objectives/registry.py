"""From a name, `my_file.py:Class` or an entry point to an objective."""

import inspect
from pathlib import Path

from vidrep.core.code_hashes import (
    class_hash,
    file_hash,
    helpers_hash,
    source_file,
)
from vidrep.core.errors import require
from vidrep.core.plugins import load_plugin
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
    """Name an objective for a run's record, with a hash of its own file."""
    if not isinstance(name, str):
        built_in = next((key for key, cls in BUILT_IN.items() if cls is name), None)
        source = source_file(name)
        return built_in or f"{name.__qualname__}@{file_hash(source) if source else 'unsaved'}"
    file, _, cls = name.rpartition(":")
    return f"{Path(file).name}:{cls}@{file_hash(Path(file))}" if file else name


def code_hash(name: str | type[Objective]) -> str | None:
    """Hash whatever else of the user's code the objective depends on."""
    if identify(name) in BUILT_IN:
        return None
    if isinstance(name, str) and ":" in name:
        return helpers_hash(Path(name.rpartition(":")[0]))
    return class_hash(find_objective(name))
