"""Files that appear whole or not at all, and JSON documents that carry their format's version."""

import glob
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vidrep.core.errors import VidrepError, require

PathLike = str | os.PathLike[str]
PARTIAL = ".partial-"
REQUEST, MANIFEST = "request.json", "manifest.json"

# The newest version of each format. A reader must open every older one.
VERSIONS = {"dataset": 3, "run": 3, "agent": 3, "study": 3, "demo": 3, "comparison": 3, "index": 1}


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that replaces `path` if the block ends well.

    A symbolic link is followed, and a file that is replaced keeps its permissions.
    """
    name, path = path.name, Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{PARTIAL}{os.getpid()}-{name}")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    with atomic(path) as temporary:
        temporary.write_bytes(data)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def check_new_file(path: Path, overwrite: bool, *suffixes: str) -> None:
    """Refuse, before any long work, an output file that would be misnamed or replace another."""
    require(
        not suffixes or path.suffix.lower() in suffixes,
        f"{path} has the wrong ending. Give --out a name that ends in {' or '.join(suffixes)}.",
    )
    require(not path.is_dir(), f"{path} is a folder. Give --out the name of a file.")
    require(
        overwrite or not path.exists(),
        f"{path} already exists. Choose another --out, or pass --overwrite.",
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    remove_leftovers(path)


def remove_leftovers(path: Path) -> None:
    """Remove what a command that was killed had written of `path`."""
    folder = Path(os.path.realpath(path)).parent
    for leftover in folder.glob(f"{PARTIAL}[0-9]*-{glob.escape(path.name)}"):
        if leftover.name.removeprefix(PARTIAL).partition("-")[2] == path.name:
            leftover.unlink(missing_ok=True)


def write_document(path: Path, kind: str, body: Mapping[str, object]) -> None:
    document = {"format": f"vidrep.{kind}", "version": VERSIONS[kind], **body}
    write_text(path, json.dumps(document, indent=1) + "\n")


def read_document(path: Path, kind: str) -> dict[str, Any]:
    """Return the body of a document, or name it as damaged, of another kind or too new."""
    try:
        document: dict[str, Any] = json.loads(path.read_bytes())
        found, version = document.pop("format"), int(document.pop("version"))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise VidrepError(
            f"{path} is damaged, or was not written by vidrep. Restore it from a copy."
        ) from error
    require(
        found == f"vidrep.{kind}",
        f"{path.parent} holds a {found}, where a vidrep.{kind} is needed. Check the path.",
    )
    require(
        version <= VERSIONS[kind],
        f"{path} has {kind} format {version}, from a newer vidrep; this one reads up to "
        f"format {VERSIONS[kind]}. Upgrade vidrep.",
    )
    return document


def kind_of(folder: Path) -> str | None:
    """Return which kind of vidrep folder this is, if any."""
    for name in (REQUEST, MANIFEST):
        try:
            return str(json.loads((folder / name).read_bytes())["format"]).removeprefix("vidrep.")
        except (OSError, ValueError, KeyError, TypeError):
            continue
    return None
