"""A folder's record of what vidrep wrote into it. vidrep never removes anything else."""

import os
import re
from pathlib import Path

from vidrep.core.files import PARTIAL, kind_of, write_text
from vidrep.core.migrations import WRITTEN

LOCK = ".lock"
RECORD = ".vidrep-files"  # on each line a file, or a result that is a step of this one


def own(folder: Path, name: str) -> Path:
    """Return the path of `name` in a result's folder, after recording that vidrep writes it."""
    record(folder, name)
    return folder / name


def record(folder: Path, *names: str) -> None:
    """Call this before writing, so that a kill leaves nothing unknown. Processes may overlap."""
    if (folder / RECORD).exists():
        with (folder / RECORD).open("ab", buffering=0) as file:
            file.write("".join(f"\n{name}" for name in names).encode())
    elif kind_of(folder):
        write_text(folder / RECORD, "\n".join([*_names(folder), *names]))


def own_paths(folder: Path) -> list[Path]:
    """Return what exists of a result, apart from its request, manifest, lock and record.

    A subfolder that is a link may be shared with other results, so none of it counts.
    """
    names = {Path(name) for name in _names(folder) if name}
    found = []
    for place in {Path(), *(name.parent for name in names)}:
        inside = Path(os.path.realpath(folder / place)) == folder.resolve() / place
        if inside and not place.is_absolute() and (folder / place).is_dir():
            for path in (folder / place).iterdir():
                leftover = path.name.startswith(PARTIAL) and not path.is_dir()
                linked = path.is_symlink() and path.is_dir()
                found += [path] if leftover or (place / path.name in names and not linked) else []
    return sorted(found)


def _names(folder: Path) -> list[str]:
    if (folder / RECORD).exists():
        return (folder / RECORD).read_text("utf-8", "replace").splitlines()
    paths = (*folder.glob("*"), *folder.glob("*/*"))
    names = (x.relative_to(folder).as_posix() for x in paths)
    pattern = WRITTEN.get(kind_of(folder) or "")
    return [name for name in names if pattern and re.fullmatch(pattern, name)]
