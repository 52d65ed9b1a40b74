"""Output folders that one command writes at a time, and that a stopped command can resume.

A folder gets `request.json` first and `manifest.json` last. With only the first it is unfinished,
and the same request resumes it.
"""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from vidrep.core.errors import VidrepError, require
from vidrep.core.files import PARTIAL, read_document, write_document

REQUEST = "request.json"
MANIFEST = "manifest.json"
LOCK = ".lock"


class BusyError(VidrepError):
    """Another process holds the folder."""


@contextmanager
def claim(
    folder: Path, kind: str, request: Mapping[str, Any], overwrite: bool = False
) -> Iterator[None]:
    """Lock `folder` for `request`, keeping earlier work on the same request unless `overwrite`."""
    require(not folder.is_file(), f"{folder} is a file. Give --out the name of a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    others = [path for path in folder.iterdir() if not path.name.startswith((LOCK, PARTIAL))]
    require(
        not others or (folder / REQUEST).exists(),
        f"{folder} holds files that vidrep did not write. Give --out a new or empty folder.",
    )
    lock = FileLock(folder / LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise BusyError(
            f"Another command is writing to {folder}. Wait for it, or choose another --out."
        ) from None
    try:
        _prepare(folder, kind, json.loads(json.dumps(request)), overwrite)
        yield
    finally:
        lock.release()


def is_finished(folder: Path) -> bool:
    return (folder / MANIFEST).exists()


def finish(folder: Path, kind: str, manifest: Mapping[str, Any]) -> None:
    write_document(folder / MANIFEST, kind, manifest)


def read_manifest(folder: Path, kind: str) -> dict[str, Any]:
    """Return the manifest of a finished folder, or say why there is none."""
    require(folder.exists(), f"There is no {kind} at {folder}. Check the path.")
    if is_finished(folder):
        return read_document(folder / MANIFEST, kind)
    if (folder / REQUEST).exists():
        read_document(folder / REQUEST, kind)
        raise VidrepError(f"{folder} is unfinished. Repeat the command that began it, to resume.")
    remedy = "Make one with `vidrep import`." if kind == "dataset" else "Check the path."
    raise VidrepError(f"{folder} is not a vidrep {kind}. {remedy}")


def summary(folder: Path, kind: str) -> dict[str, Any]:
    """Return the manifest as commands print it, with the folder's kind and path."""
    return {"kind": kind, "path": str(folder), **read_manifest(folder, kind)}


def kind_of(folder: Path) -> str | None:
    """Return which kind of vidrep folder this is, if any."""
    for name in (REQUEST, MANIFEST):
        try:
            return str(json.loads((folder / name).read_bytes())["format"]).removeprefix("vidrep.")
        except (OSError, ValueError, KeyError, TypeError):
            continue
    return None


def _prepare(folder: Path, kind: str, request: dict[str, Any], overwrite: bool) -> None:
    if (folder / REQUEST).exists():
        earlier = read_document(folder / REQUEST, kind)
        if not overwrite:
            changes = "; ".join(list(_differences(earlier, request))[:4])
            require(
                not changes,
                f"{folder} was begun with other settings or inputs ({changes}). "
                "Choose another --out, or pass --overwrite to replace it.",
            )
            for leftover in folder.glob(f"{PARTIAL}*"):
                leftover.unlink()
            return
        # The manifest goes first and the request last, so that a kill here misleads nobody.
        (folder / MANIFEST).unlink(missing_ok=True)
        write_document(folder / REQUEST, kind, {"state": "being replaced"})
        for path in folder.iterdir():
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            elif path.name not in (LOCK, REQUEST):
                path.unlink()
    write_document(folder / REQUEST, kind, request)


def _differences(earlier: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[str]:
    for key in {**earlier, **now}:
        old, new = earlier.get(key), now.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _differences(old, new)
        elif old != new:
            yield f"{key} was {str(old)[:60]} and is now {str(new)[:60]}"
