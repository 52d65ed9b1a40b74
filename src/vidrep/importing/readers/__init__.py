"""One format a file. A module here that defines `READER` is found without being listed."""

import importlib
import pkgutil
from functools import cache
from pathlib import Path

from vidrep.importing.recording import ArrayOpener, Reader


@cache
def readers() -> tuple[Reader, ...]:
    modules = (
        importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)
    )
    return tuple(module.READER for module in modules)


def array_opener(path: Path) -> ArrayOpener | None:
    return next((each.arrays for each in readers() if path.suffix.lower() in each.suffixes), None)
