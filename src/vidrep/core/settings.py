"""Frozen dataclasses of settings, built from what users type."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, TypeAdapter, ValidationError

from vidrep.core.errors import VidrepError, check_names

T = TypeVar("T")
Settings = Mapping[str, object]  # as typed by a user, until `build` has checked them
# A repeatable setting, which also takes one name.
Names = Annotated[tuple[str, ...], BeforeValidator(lambda x: (x,) if isinstance(x, str) else x)]


@cache
def _adapter(cls: type) -> TypeAdapter[Any]:
    return TypeAdapter(cls)


def validated(schema: type[T], value: object) -> T:
    checked: T = _adapter(schema).validate_python(value)  # type: ignore[arg-type]
    return checked


def field_names(cls: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(cls)]


def build(cls: type[T], values: Settings, what: str = "setting") -> T:
    """Make the dataclass `cls`, converting text to each field's type and refusing unknown names."""
    check_names(what, field_names(cls), *values)
    try:
        return validated(cls, dict(values))
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0]) if first["loc"] else ""
        if first["type"] == "missing":
            raise VidrepError(f"The {what} {name!r} is missing. Give it a value.") from None
        raise VidrepError(
            f"The {what} {name!r} cannot be {first['input']!r}. {first['msg']}."
        ) from None


def fill(settings: T, defaults: Settings) -> T:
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


def without_unset(values: Settings) -> dict[str, object]:
    """Leave out what is None, so that a setting which a later version adds changes no hash."""
    return {
        name: without_unset(value) if isinstance(value, dict) else value
        for name, value in values.items()
        if value is not None
    }


def digest(value: Any) -> str:
    """Return a short, stable name for a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def derive_seed(seed: int, *purpose: str | int) -> int:
    """Return a seed of its own for each purpose, so that no random stream shifts another."""
    return int(digest([seed, *purpose]), 16) % 2**31
