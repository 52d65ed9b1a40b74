"""One network a file. A module here that defines `NETWORK` is found under its own name."""

import inspect
import pkgutil
from functools import cache
from pathlib import Path

from vidrep.core.code_hashes import code_files_hash, file_hashes
from vidrep.core.errors import require
from vidrep.core.plugins import load_plugin
from vidrep.nn.networks.base import Network

HUB = "hf:"  # begins the name of a pretrained model


def is_pretrained(name: str | None) -> bool:
    return (name or "").startswith(HUB)


@cache
def built_in() -> dict[str, str]:
    names = (module.name for module in pkgutil.iter_modules(__path__) if module.name != "base")
    found = {name: f"{__name__}.{name}:NETWORK" for name in names}
    return found | {name: f"vidrep.pixel_art.{name}:NETWORK" for name in ("profiles", "tallies")}


def find_network(name: str) -> type[Network]:
    """Resolve a built-in name, `my_file.py:Class`, or an entry point in `vidrep.networks`."""
    found = load_plugin(name, "network", built_in())
    require(
        inspect.isclass(found) and issubclass(found, Network),
        f"{name} is not a network. Make it a subclass of vidrep.Network.",
    )
    return found  # type: ignore[return-value]


def network_file(name: str) -> Path | None:
    file = name.rpartition(":")[0]
    return Path(file) if file and not is_pretrained(name) else None


def anchored(name: str, base: Path = Path()) -> str:
    """Spell a network's name so that it can be loaded from any working folder."""
    if is_pretrained(name) and (folder := base / name.removeprefix(HUB)).is_dir():
        return f"{HUB}{folder.absolute()}"
    return str((base / name).absolute()) if network_file(name) else name


def network_hash(name: str) -> str | None:
    file = network_file(name)
    return code_files_hash(file) if file else None


def network_files(name: str) -> dict[str, str] | None:
    file = network_file(name)
    return file_hashes(file) if file else None
