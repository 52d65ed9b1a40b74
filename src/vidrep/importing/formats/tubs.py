"""Read a Donkeycar tub: catalogs of records, which name their images."""

import json
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from vidrep.core.errors import require
from vidrep.core.text import read_text
from vidrep.data.observations import CAMERA
from vidrep.data.shards import UNKNOWN
from vidrep.importing.formats import images
from vidrep.importing.names import flat_name
from vidrep.importing.source import (
    Reader,
    Reading,
    Recording,
    Source,
    damage_explained,
    inside,
    size_of,
)
from vidrep.importing.steps.clocks import usual_step
from vidrep.importing.steps.logs import rows_of_table
from vidrep.importing.steps.rows import Rows, Timeline
from vidrep.importing.tables.json_tables import table_of_records

MANIFEST, KIND = "manifest.json", "a Donkeycar tub"
DRIVER = ("user/angle", "user/throttle")
SHORTEST_STEP = 0.008  # seconds; cars drive at 20 to 60 steps a second
IMAGE_SHARE = 20  # a record's image is about this many times as large as its line


def _is_tub(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() and any(folder.glob("*.catalog"))


def _lines(path: Path) -> list[Any]:
    with damage_explained(path, f"part of {KIND}"):
        return [
            json.loads(line) for line in read_text(path, "utf-8")[0].split("\n") if line.strip()
        ]


def _sources(folder: Path) -> list[Source]:
    with damage_explained(folder / MANIFEST, f"that of {KIND}"):
        names, kinds, *_, index = _lines(folder / MANIFEST)
        catalogs, erased = (
            [inside(folder, x) for x in index["paths"]],
            set(index["deleted_indexes"]),
        )
        shown = [name for name, kind in zip(names, kinds, strict=True) if kind == "image_array"]
    cameras = {CAMERA if len(shown) == 1 else flat_name(name): name for name in shown}

    def read(reading: Reading) -> Recording:
        settings, chosen = reading.settings, reading.cameras(folder, list(cameras), cameras)
        with damage_explained(folder, KIND):
            records = [x for path in catalogs for x in _lines(path) if x["_index"] not in erased]
            files = [[inside(folder / "images", x[cameras[n]]) for x in records] for n in chosen]
        require(records and files, f"{folder} has no images that are not erased. Leave it out.")

        def rows() -> Rows:
            lines: dict[int, object] = {n: _driven(x, shown) for n, x in enumerate(records, 1)}
            table = table_of_records(folder, lines, settings, sum(map(size_of, catalogs)))
            found = rows_of_table(table, settings, [x for x in DRIVER if x in table.columns])
            # A tub that was converted from the older format has the times of its conversion.
            driven = found.clock and usual_step(found.clock.seconds(0)) > SHORTEST_STEP
            ends = (n for n, pair in enumerate(pairwise(records)) if not _follows(*pair))
            # A driver who never steered still drove with a continuous stick.
            floats: Any = {name: np.ma.asarray(found.columns[name], float) for name in found.action}
            return replace(
                found,
                columns={**found.columns, **floats},
                endings=dict.fromkeys(ends, UNKNOWN),
                clock=found.clock if driven else None,
            )

        return Recording([images.film(own, Timeline(len(own))) for own in files], rows)

    size = IMAGE_SHARE * sum(map(size_of, catalogs))
    return [Source(str(folder), (folder / MANIFEST, *catalogs), size, read, KIND, tuple(cameras))]


def _driven(record: dict[str, Any], shown: list[str]) -> dict[str, Any]:
    """While an autopilot drives, the driver's stick is not what the car did."""
    piloted = DRIVER if record.get("user/mode", "user") != "user" else ()
    return {k: x for k, x in record.items() if k not in ("_index", "_session_id", *shown, *piloted)}


def _follows(before: dict[str, Any], after: dict[str, Any]) -> bool:
    same_drive = before.get("_session_id") == after.get("_session_id")
    return bool(same_drive and after["_index"] == before["_index"] + 1)


READER = Reader(_sources, claims=_is_tub)
