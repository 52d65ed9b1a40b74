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
from vidrep.objectives.base import Objective

BUILT_IN = {
    "random": "vidrep.objectives.untrained:Untrained",
    "autoencoder": "vidrep.objectives.autoencoder:Autoencoder",
    "forward": "vidrep.objectives.forward:Forward",
    "foreground": "vidrep.objectives.foreground:ForegroundForward",
    "keypoints": "vidrep.objectives.keypoints:Keypoints",
    "slow": "vidrep.objectives.slow:Slow",
    "contrastive": "vidrep.objectives.contrastive:Contrastive",
    "acro": "vidrep.objectives.acro:Acro",
    "semi-acro": "vidrep.objectives.semi_acro:SemiAcro",
    "stdim": "vidrep.pixel_art.outline:OutlinedStDim",
    "mstdim": "vidrep.pixel_art.outline:OutlinedMstDim",
    "sprites": "vidrep.pixel_art.sprites:Sprites",
    "cpc": "vidrep.objectives.cpc:Cpc",
    "vae": "vidrep.objectives.vae:Vae",
    "supervised": "vidrep.objectives.supervised:Supervised",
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
        home = f"{name.__module__}:{name.__qualname__}"
        built_in = next((key for key, each in BUILT_IN.items() if each == home), None)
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
