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

from vidrep.core.contents import LOCK, RECORD, own_paths
from vidrep.core.errors import VidrepError, require
from vidrep.core.files import (
    MANIFEST,
    PARTIAL,
    REQUEST,
    VERSIONS,
    kind_of,
    read_document,
    write_document,
    write_text,
)
from vidrep.core.migrations import DEFAULTS, asked_in, defaults_in
from vidrep.core.settings import validated

REPLACEMENT = ".replacement"  # the new result, while the old one stands
MOVING_IN = ".moving-in"  # the same, once the old one is gone

# Tables of defaults by name. Code reads one with `setdefault(name, today's)`, and the request
# stores them, so that a folder resumes as it began whatever a later version prefers.
Defaults = dict[str, Any]
_INHERITED: ContextVar[Defaults | None] = ContextVar("defaults", default=None)
T = TypeVar("T")


class BusyError(VidrepError):
    """Another process holds the folder."""


@contextmanager
def claim(
    folder: Path,
    kind: str,
    request: Mapping[str, object],
    overwrite: bool = False,
    defaults: Defaults | None = None,
) -> Iterator[Path]:
    """Lock `folder` for `request`, and yield the folder to work in.

    Unfinished work on the same request is always kept. With `overwrite`, anything else is replaced
    when the block has finished the new result. Results that the block begins inherit `defaults`.
    """
    require(not folder.is_file(), f"{folder} is a file. Give --out the name of a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    hidden = (LOCK, RECORD, PARTIAL, REPLACEMENT, MOVING_IN)
    others = [path for path in folder.iterdir() if not path.name.startswith(hidden)]
    require(
        not others or (folder / REQUEST).exists(),
        f"{folder} holds files that vidrep did not write. Give --out a new or empty folder.",
    )
    with _locked(folder):
        _move_in(folder)
        work = _prepare(folder, kind, request, overwrite, defaults or {})
        with steps_of(work):
            yield work
        _move_in(folder)


def is_finished(folder: Path) -> bool:
    return (folder / MANIFEST).exists()


def settle(folder: Path) -> None:
    """Complete the move of a replacement, if the command that made it was killed meanwhile."""
    if has_whole_replacement(folder):
        with _locked(folder):
            _move_in(folder)


def has_whole_replacement(folder: Path) -> bool:
    return any(is_finished(folder / name) for name in (REPLACEMENT, MOVING_IN))


def finish(folder: Path, kind: str, manifest: Mapping[str, object]) -> None:
    write_document(folder / MANIFEST, kind, manifest)


def read_manifest(folder: Path, kind: str) -> dict[str, Any]:
    """Return the manifest of a finished folder, or say why there is none."""
    require(folder.exists(), f"There is no {kind} at {folder}. Check the path.")
    if not is_finished(folder):
        settle(folder)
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


def stored_request(folder: Path, kind: str) -> dict[str, Any] | None:
    """Return what `folder` was begun for, if it holds this kind of result."""
    if kind_of(folder) != kind or not (folder / REQUEST).exists():
        return None
    return asked_in(read_document(folder / REQUEST, kind))


def defaults_of(folder: Path | None, overwrite: bool = False) -> Defaults:
    """Return the defaults that work in `folder` was begun with, or else those that it inherits."""
    begun = [] if folder is None else [folder]
    if folder and overwrite:
        begun = [folder / REPLACEMENT, *begun * (not is_finished(folder))]
    for each in begun:
        if (kind := kind_of(each)) in VERSIONS and (each / REQUEST).exists():
            return defaults_in(read_document(each / REQUEST, str(kind)))
    return dict(_INHERITED.get() or {})


@contextmanager
def steps_of(folder: Path) -> Iterator[None]:
    """Give the results that are begun within the block the defaults of `folder`."""
    token = _INHERITED.set(defaults_of(folder))
    try:
        yield
    finally:
        _INHERITED.reset(token)


def clear(folder: Path) -> None:
    """Remove a result, and keep its request and whatever else the folder holds."""
    if kind_of(folder) not in VERSIONS:
        return
    paths = own_paths(folder)
    (folder / MANIFEST).unlink(missing_ok=True)  # first, so that a kill here misleads nobody
    for path in paths:
        if path.is_dir():
            remove(path)
        else:
            path.unlink()
    for subfolder in {path.parent for path in paths} - {folder}:
        with suppress(OSError):
            subfolder.rmdir()


def remove(folder: Path) -> None:
    """Remove all that vidrep wrote of a result, and the folder if it is then empty."""
    if kind_of(folder):
        clear(folder)
        shutil.rmtree(folder / REPLACEMENT, ignore_errors=True)
        for name in (REQUEST, RECORD, LOCK):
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


def _prepare(
    folder: Path, kind: str, request: Mapping[str, object], overwrite: bool, defaults: Defaults
) -> Path:
    work = folder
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
    if not (begun := (work / REQUEST).exists()):
        write_text(work / RECORD, "")
    if not begun or (kind == "study" and defaults != defaults_of(work)):  # a study may grow
        write_document(work / REQUEST, kind, {**request, DEFAULTS: defaults})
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
    earlier = asked_in(read_document(folder / REQUEST, kind))
    request = json.loads(json.dumps(request))
    return "; ".join(list(_differences(earlier, request))[:4])


def _differences(earlier: Mapping[str, object], now: Mapping[str, object]) -> Iterator[str]:
    """A setting that is absent equals one that is unset, so that later versions may add some."""
    for key in {**earlier, **now}:
        old, new = earlier.get(key), now.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _differences(old, new)
        elif old != new and not (old in (None, []) and new in (None, [])):
            yield f"{key} was {str(old)[:60]} and is now {str(new)[:60]}"
