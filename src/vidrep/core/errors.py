"""Errors that a user can act on."""

import difflib
import importlib
import shlex
import sys
from collections.abc import Collection, Iterable, Sequence
from types import ModuleType


class VidrepError(Exception):
    """A problem with the user's input or set-up. The message names the cause and the remedy."""


def require(condition: object, message: str) -> None:
    """Raise `message` as a user's error unless `condition` holds."""
    if not condition:
        raise VidrepError(message)


def some_names(names: Sequence[str], most: int = 12) -> str:
    """List names for a person, who wants neither thousands of them nor a page-long one."""
    shown = (name if len(name) <= 60 else f"{name[:57]}..." for name in names[:most])
    return ", ".join(shown) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def unknown_name(kind: str, name: str, known: Iterable[str]) -> VidrepError:
    """Describe a misspelt name, with the nearest match and the choices."""
    choices = list(known)
    nearest = difflib.get_close_matches(name, choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listing = (
        f"Choose from: {some_names(choices, 60)}." if choices else "There are none to choose from."
    )
    return VidrepError(f"Unknown {kind} {name!r}.{hint} {listing}")


def check_names(kind: str, known: Collection[str], *names: str) -> None:
    for name in names:
        if name not in known:
            raise unknown_name(kind, name, known)


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        # This Python has vidrep, however it got it, so its pip adds only what the extra needs.
        raise VidrepError(
            f"{purpose} needs {module}, which cannot be imported ({error}). "
            f"Run: {shlex.join([sys.executable, '-m', 'pip', 'install', f'vidrep[{extra}]'])}"
        ) from error
