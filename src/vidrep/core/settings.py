"""Frozen dataclasses of settings, built from what users type."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from vidrep.core.errors import VidrepError, unknown_name

T = TypeVar("T")


@cache
def _adapter(cls: type) -> TypeAdapter[Any]:
    return TypeAdapter(cls)


def field_names(cls: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(cls)]


def build(cls: type[T], values: Mapping[str, Any], what: str = "setting") -> T:
    """Make the dataclass `cls`, converting text to each field's type and refusing unknown names."""
    for name in values:
        if name not in field_names(cls):
            raise unknown_name(what, name, field_names(cls))
    try:
        built: T = _adapter(cls).validate_python(dict(values))  # type: ignore[arg-type]
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0]) if first["loc"] else ""
        if first["type"] == "missing":
            raise VidrepError(f"The {what} {name!r} is missing. Give it a value.") from None
        raise VidrepError(
            f"The {what} {name!r} cannot be {first['input']!r}. {first['msg']}."
        ) from None
    return built


def fill(settings: T, defaults: Mapping[str, Any]) -> T:
    """Give the fields that are None their value in `defaults`."""
    unset = {name: value for name, value in defaults.items() if getattr(settings, name) is None}
    return dataclasses.replace(settings, **unset)  # type: ignore[type-var]


def parse_pairs(items: list[str] | tuple[str, ...]) -> dict[str, str]:
    """Read `name=value` items; a bare name means true."""
    split = (item.partition("=") for item in items if item.strip())
    return {
        name.strip().replace("-", "_"): value.strip() if equals else "true"
        for name, equals, value in split
    }


def digest(value: Any) -> str:
    """Return a short, stable name for a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def derive_seed(seed: int, *purpose: str | int) -> int:
    """Return a seed of its own for each purpose, so that no random stream shifts another."""
    return int(digest([seed, *purpose]), 16) % 2**31
