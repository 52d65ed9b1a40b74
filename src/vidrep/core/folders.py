"""Output folders that one command writes at a time, and that a stopped command can resume.

A folder gets `request.json` first and `manifest.json` last. With only the first it is unfinished,
and the same request resumes it. A result that is to replace another is made in a hidden subfolder,
and moves in once it is whole.
"""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout
from pydantic import ValidationError

from vidrep.core.contents import (
    FILES,
    LOCK,
    MANIFEST,
    REQUEST,
    nested_folders,
    own_files,
    own_subfolders,
)
from vidrep.core.errors import VidrepError, require
from vidrep.core.files import PARTIAL, read_document, write_document
from vidrep.core.settings import validated

REPLACEMENT = ".replacement"  # the new result, while the old one stands
MOVING_IN = ".moving-in"  # the same, once the old one is gone

# Raise this with any change to a default, and make the change depend on `edition`.
NEWEST_EDITION = 2
EDITION = "edition"
_INHERITED = ContextVar("edition", default=0)
T = TypeVar("T")


class BusyError(VidrepError):
    """Another process holds the folder."""


@contextmanager
def claim(
    folder: Path, kind: str, request: Mapping[str, object], overwrite: bool = False
) -> Iterator[Path]:
    """Lock `folder` for `request`, and yield the folder to work in.

    Unfinished work on the same request is always kept. With `overwrite`, anything else is replaced
    when the block has finished the new result.
    """
    require(not folder.is_file(), f"{folder} is a file. Give --out the name of a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    hidden = (LOCK, PARTIAL, REPLACEMENT, MOVING_IN)
    others = [path for path in folder.iterdir() if not path.name.startswith(hidden)]
    require(
        not others or (folder / REQUEST).exists(),
        f"{folder} holds files that vidrep did not write. Give --out a new or empty folder.",
    )
    with _locked(folder):
        _move_in(folder)
        yield _prepare(folder, kind, json.loads(json.dumps(request)), overwrite)
        _move_in(folder)


def is_finished(folder: Path) -> bool:
    return (folder / MANIFEST).exists()


def has_whole_replacement(folder: Path) -> bool:
    return any(is_finished(folder / name) for name in (REPLACEMENT, MOVING_IN))


def finish(folder: Path, kind: str, manifest: Mapping[str, object]) -> None:
    write_document(folder / MANIFEST, kind, manifest)


def read_manifest(folder: Path, kind: str) -> dict[str, Any]:
    """Return the manifest of a finished folder, or say why there is none."""
    require(folder.exists(), f"There is no {kind} at {folder}. Check the path.")
    if not is_finished(folder) and has_whole_replacement(folder):
        with _locked(folder):
            _move_in(folder)
    if is_finished(folder):
        return read_document(folder / MANIFEST, kind)
    if (folder / REQUEST).exists():
        read_document(folder / REQUEST, kind)
        raise VidrepError(f"{folder} is unfinished. Repeat the command that began it, to resume.")
    remedy = "Make one with `vidrep import`." if kind == "dataset" else "Check the path."
    raise VidrepError(f"{folder} is not a vidrep {kind}. {remedy}")


def typed(schema: type[T], document: Mapping[str, object], folder: Path) -> T:
    """Check a manifest against a dataclass or TypedDict."""
    try:
        return validated(schema, document)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise VidrepError(f"{folder / MANIFEST} is damaged at {place}. Restore a copy.") from error


def summary(folder: Path, kind: str, schema: type[T]) -> T:
    """Return the manifest as commands print it, with the folder's kind and path."""
    return typed(schema, {"kind": kind, "path": str(folder), **read_manifest(folder, kind)}, folder)


def edition(folder: Path, overwrite: bool = False) -> int:
    """Return the edition of the defaults that work in `folder` uses: the one it was begun with."""
    begun = [folder / REPLACEMENT, *[folder] * (not is_finished(folder))] if overwrite else [folder]
    for each in begun:
        if (kind := kind_of(each)) in FILES and (each / REQUEST).exists():
            return int(read_document(each / REQUEST, str(kind)).get(EDITION, 1))
    return _INHERITED.get() or NEWEST_EDITION


@contextmanager
def with_defaults_of(folder: Path) -> Iterator[None]:
    """Give the results that are begun within the block, as steps of `folder`, its edition."""
    token = _INHERITED.set(edition(folder))
    try:
        yield
    finally:
        _INHERITED.reset(token)


def kind_of(folder: Path) -> str | None:
    """Return which kind of vidrep folder this is, if any."""
    for name in (REQUEST, MANIFEST):
        try:
            return str(json.loads((folder / name).read_bytes())["format"]).removeprefix("vidrep.")
        except (OSError, ValueError, KeyError, TypeError):
            continue
    return None


def clear(folder: Path) -> None:
    """Remove a result, and keep its request and whatever else the folder holds."""
    kind = kind_of(folder)
    if kind is None or kind not in FILES:
        return
    (folder / MANIFEST).unlink(missing_ok=True)  # first, so that a kill here misleads nobody
    for path in list(own_files(folder, kind)):
        path.unlink()
    for nested in list(nested_folders(folder, kind)):
        remove(nested)
    for subfolder in own_subfolders(folder, kind):
        with suppress(OSError):
            subfolder.rmdir()


def remove(folder: Path) -> None:
    """Remove all that vidrep wrote of a result, and the folder if it is then empty."""
    if kind_of(folder):
        clear(folder)
        shutil.rmtree(folder / REPLACEMENT, ignore_errors=True)
        for name in (REQUEST, LOCK):
            (folder / name).unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise BusyError(
            f"Another command is writing to {folder}. Wait for it, or choose another --out."
        ) from None
    try:
        yield
    finally:
        lock.release()


def _prepare(folder: Path, kind: str, request: Mapping[str, object], overwrite: bool) -> Path:
    work, defaults = folder, edition(folder, overwrite)
    if (folder / REQUEST).exists():
        changed = changes(folder, kind, request)
        require(
            overwrite or not changed,
            f"{folder} was begun with other settings or inputs ({changed}). "
            "Choose another --out, or pass --overwrite to replace it.",
        )
        if overwrite and (changed or is_finished(folder)):
            work = folder / REPLACEMENT
            if work.exists() and (kind_of(work) != kind or changes(work, kind, request)):
                shutil.rmtree(work)
    for leftover in work.glob(f"{PARTIAL}*"):
        if not leftover.is_dir():
            leftover.unlink()
    if not (work / REQUEST).exists():
        write_document(work / REQUEST, kind, {EDITION: defaults, **request})
    return work


def _move_in(folder: Path) -> None:
    """Put a whole replacement in place. If this is killed, a second call completes it."""
    moving = folder / MOVING_IN
    if is_finished(folder / REPLACEMENT):
        clear(folder)
        (folder / REPLACEMENT).rename(moving)
    if not moving.exists():
        return
    files = [path for path in moving.rglob("*") if path.is_file() and path != moving / LOCK]
    for path in sorted(files, key=lambda path: path == moving / MANIFEST):
        target = folder / path.relative_to(moving)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, target)
    shutil.rmtree(moving)


def changes(folder: Path, kind: str, request: Mapping[str, object]) -> str:
    """Say how `request` differs from the one that `folder` was begun with."""
    earlier, request = read_document(folder / REQUEST, kind), json.loads(json.dumps(request))
    earlier.pop(EDITION, None)
    return "; ".join(list(_differences(earlier, request))[:4])


def _differences(earlier: Mapping[str, object], now: Mapping[str, object]) -> Iterator[str]:
    """A setting that is absent equals one that is unset, so that later versions may add some."""
    for key in {**earlier, **now}:
        old, new = earlier.get(key), now.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _differences(old, new)
        elif old != new and not (old in (None, []) and new in (None, [])):
            yield f"{key} was {str(old)[:60]} and is now {str(new)[:60]}"
