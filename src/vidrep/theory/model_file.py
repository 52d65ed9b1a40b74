"""A model as a JSON file, whose keys are the arguments of `BlockMDP`."""

import inspect
import json
from pathlib import Path
from typing import Any

from vidrep.core.errors import VidrepError, check_names, require, unknown_name
from vidrep.core.files import PathLike, check_new_file, write_text
from vidrep.theory.examples import EXAMPLES
from vidrep.theory.model import BlockMDP, whole_number

FORMAT = "vidrep.block-mdp"
VERSION = 1
MAX_BYTES = 2**28

_KEYS = inspect.signature(BlockMDP).parameters


def load_model(source: PathLike) -> BlockMDP:
    """Return the shipped model of this name, or else read the JSON file at this path."""
    if isinstance(source, str) and source in EXAMPLES:
        return EXAMPLES[source]()
    path = Path(source)
    if not path.exists() or path.is_dir():
        choices = unknown_name("model", str(source), EXAMPLES)
        raise VidrepError(f"{choices} Or give the path of a JSON file that exists.")
    try:
        return _build(_parse(path))
    except VidrepError as error:
        raise VidrepError(f"{path}: {error}") from None


def save_model(model: BlockMDP, path: PathLike, *, overwrite: bool = False) -> None:
    """Write `model` as a JSON file that `load_model` reads back exactly."""
    check_new_file(Path(path), overwrite, ".json")
    body = {key: getattr(model, key) for key in _KEYS}
    if model.n_noises == 1:
        del body["exogenous_initial"], body["exogenous_transitions"]
        body["emissions"] = model.emissions[:, 0]
    document = {"format": FORMAT, "version": VERSION, **body}
    lines = [f' "{key}": {_layout(value)}' for key, value in document.items()]
    write_text(Path(path), "{\n" + ",\n".join(lines) + "\n}\n")


def _layout(value: Any) -> str:
    """Give each state or policy a line, so that the file can be edited."""
    if getattr(value, "ndim", 0) > 1:
        return "[\n" + ",\n".join(f"  {json.dumps(row)}" for row in value.tolist()) + "\n ]"
    return json.dumps(value.tolist() if hasattr(value, "tolist") else value)


def _parse(path: Path) -> dict[str, Any]:
    require(
        path.stat().st_size <= MAX_BYTES,
        f"The file is past the limit of {MAX_BYTES >> 20} MiB. Check that it is the model.",
    )
    try:
        # Given bytes, json detects UTF-16 and byte-order marks.
        document = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise VidrepError(
            f"Not valid JSON at line {error.lineno}, column {error.colno} ({error.msg}). "
            "Use double quotes and decimal numbers, with no comments or trailing commas."
        ) from None
    except (ValueError, RecursionError):
        raise VidrepError("Not readable as JSON text. Save the model as UTF-8 JSON.") from None
    require(isinstance(document, dict), 'Not a JSON object. Write {"horizon": ..., ...}.')
    return dict(document)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        require(key not in found, f"The key {key!r} appears twice. Keep one.")
        found[key] = value
    return found


def _build(document: dict[str, Any]) -> BlockMDP:
    kind = document.pop("format", FORMAT)
    require(kind == FORMAT, f"The format is {kind!r}, not {FORMAT!r}. Give a model's file.")
    version = whole_number("version", document.pop("version", 1), 1)
    require(
        version <= VERSION,
        f"The model has format {version}, from a newer vidrep; this one reads up to "
        f"format {VERSION}. Upgrade vidrep.",
    )
    check_names("key", _KEYS, *document)
    for key, parameter in _KEYS.items():
        require(
            parameter.default is None or document.get(key) is not None,
            f"The key {key!r} is missing. Add it; `vidrep theory model fork --out fork.json` "
            "writes an example.",
        )
    return BlockMDP(**document)
