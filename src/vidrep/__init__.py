"""Learn state representations from video for reinforcement learning."""

import importlib
from typing import TYPE_CHECKING, Any

from vidrep.core.errors import VidrepError

__version__ = "0.1.0"

# Names load on first use, so that importing vidrep does not import PyTorch.
_HOMES = {
    "Dataset": "data.dataset",
    "open_dataset": "data.dataset",
    "import_data": "sources.importing",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'vidrep' has no attribute {name!r}")
    return getattr(importlib.import_module(f"vidrep.{_HOMES[name]}"), name)
