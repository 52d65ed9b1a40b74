"""Errors that a user can act on."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class VidrepError(Exception):
    """A problem with the user's input or set-up. The message names the cause and the remedy."""


def require(condition: object, message: str) -> None:
    """Raise `message` as a user's error unless `condition` holds."""
    if not condition:
        raise VidrepError(message)


def unknown_name(kind: str, name: str, known: Iterable[str]) -> VidrepError:
    """Describe a misspelt name, with the nearest match and the choices."""
    choices = list(known)
    nearest = difflib.get_close_matches(name, choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listing = f"Choose from: {', '.join(choices)}." if choices else "There are none to choose from."
    return VidrepError(f"Unknown {kind} {name!r}.{hint} {listing}")


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise VidrepError(
            f"{purpose} needs {module}, which cannot be imported ({error}). "
            f"In vidrep's source folder, run: pip install '.[{extra}]'"
        ) from error
