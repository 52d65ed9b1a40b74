"""Where a LeRobot dataset, of version 2 or 3, keeps each episode's rows and videos."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import require
from vidrep.importing.source import inside

INFO = Path("meta", "info.json")
FIELD = re.compile(r"\{\w+(?::0?\d?d)?\}")
MAX_EPISODES = 10**7


class Clip(NamedTuple):
    """An episode's part of a video, in seconds."""

    path: Path
    start: float = 0.0
    stop: float = float("inf")


class Listing(NamedTuple):
    number: int
    length: int
    """0 where the list of episodes lacks it."""
    rows: Path
    clips: dict[str, Clip]


class Layout:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._info: dict[str, Any] = json.loads((root / INFO).read_bytes())
        self.version = str(self._info["codebase_version"])
        require(
            self.version.lstrip("v")[:1] in ("2", "3"),
            f"{root} is LeRobot {self.version}, and vidrep reads v2 and v3. Convert it with "
            "LeRobot's own scripts.",
        )
        self.fps = float(self._info["fps"])
        require(self.fps > 0, f"{root / INFO} has the fps {self.fps}. Give a number above 0.")
        self.features: dict[str, dict[str, Any]] = self._info["features"]
        self.videos, self.images = (
            [key for key, feature in self.features.items() if feature["dtype"] == kind]
            for kind in ("video", "image")
        )

    def component_names(self, key: str) -> list[str]:
        """They are a list, a list in a list, or under a heading such as `motors`."""
        return _texts(self.features.get(key, {}).get("names"))

    def restored(self, key: str, values: NDArray[Any]) -> NDArray[Any]:
        """Turn the floats that vidrep's export writes for classes into those classes again."""
        info = self.features.get(key, {}).get("info")
        classes = info.get("classes") if isinstance(info, dict) else None
        if not isinstance(classes, list) or values.dtype.kind != "f" or (values % 1 != 0).any():
            return values
        numbers = values.astype(np.int64)
        named = np.isin(numbers, range(len(classes))).all()
        return np.array(classes, str)[numbers] if named else numbers

    def entries(self) -> list[Listing]:
        shared = self.version.lstrip("v").startswith("3")
        found = self._in_shared_files() if shared else self._in_own_files()
        entries = sorted(found, key=lambda entry: entry.number)
        require(
            entries, f"{self.root} lists no episodes in meta/. Replace it with a complete copy."
        )
        # Some writers end a clip on its last frame. It is read, unless another begins there.
        starts = {(c.path, round(c.start * self.fps)) for e in entries for c in e.clips.values()}
        for entry in entries if shared else ():
            for key, clip in entry.clips.items():
                if (clip.path, round(clip.stop * self.fps)) not in starts:
                    entry.clips[key] = clip._replace(stop=clip.stop + 1 / self.fps)
        return entries

    def _in_own_files(self) -> Iterator[Listing]:
        text = (self.root / "meta" / "episodes.jsonl").read_text("utf-8-sig")
        records = map(json.loads, filter(str.strip, text.split("\n")))
        lengths = {int(each["episode_index"]): int(each["length"]) for each in records}
        counted = min(int(self._info.get("total_episodes") or 0), MAX_EPISODES)
        for number in {*lengths, *range(counted)}:
            chunk = number // int(self._info.get("chunks_size", 1000))
            fields = {"episode_index": number, "episode_chunk": chunk}
            rows = self._path("data_path", **fields)
            if number in lengths or rows.exists():
                clips = {
                    k: Clip(self._path("video_path", video_key=k, **fields)) for k in self.videos
                }
                yield Listing(number, lengths.get(number, 0), rows, clips)

    def _in_shared_files(self) -> Iterator[Listing]:
        import pyarrow.parquet

        holders = self._holders()
        for path in sorted((self.root / "meta" / "episodes").rglob("[!.]*.parquet")):
            with pyarrow.parquet.ParquetFile(path) as file:
                wanted = [name for name in file.schema_arrow.names if not name.startswith("stats")]
                records = file.read(wanted, use_threads=False).to_pylist()
            for record in records:
                clips = {
                    key: Clip(
                        self._path("video_path", video_key=key, **_place(record, f"videos/{key}")),
                        float(record[f"videos/{key}/from_timestamp"]),
                        float(record[f"videos/{key}/to_timestamp"]),
                    )
                    for key in self.videos
                }
                number = int(record["episode_index"])
                listed = self._path("data_path", **_place(record, "data"))
                held = holders.pop(number, [listed])
                yield Listing(
                    number, int(record["length"]), listed if listed in held else held[0], clips
                )
        counted = int(self._info.get("total_episodes") or 0)
        yield from (Listing(n, 0, held[0], {}) for n, held in holders.items() if n < counted)

    def _holders(self) -> dict[int, list[Path]]:
        """Find the files that have each episode's rows, of which the list may be wrong."""
        import pyarrow.parquet

        found = defaultdict(list)
        self._path("data_path", chunk_index=0, file_index=0)  # which checks the template
        for path in sorted(self.root.glob(FIELD.sub("*", self._info["data_path"]))):
            with suppress(
                pyarrow.ArrowException, OSError, KeyError
            ):  # reading it says what is wrong
                numbers = pyarrow.parquet.read_table(path, columns=["episode_index"])
                for number in np.unique(np.ravel(numbers["episode_index"].to_pylist())).tolist():
                    found[number].append(path)
        return dict(found)

    def _path(self, template: str, **fields: object) -> Path:
        text = self._info[template]
        require(
            not set("{}") & set(FIELD.sub("", text)),
            f"The {template} in {self.root / INFO} is {text!r}, which is no plain template. "
            "Correct it.",
        )
        path = inside(self.root, text.format(**fields))
        if not (self.root / (parts := path.relative_to(self.root).parts)[0]).exists():
            # A folder may have been renamed, such as videos/ to video/.
            moved = (each.joinpath(*parts[1:]) for each in self.root.iterdir())
            return next(filter(Path.is_file, moved), path) if parts[1:] else path
        return path


def _texts(value: object) -> list[str]:
    if isinstance(value, dict):
        numbered = all(isinstance(each, int) for each in value.values())
        return sorted(value, key=value.__getitem__) if numbered else _texts(list(value.values()))
    if isinstance(value, list):
        return [text for each in value for text in _texts(each)]
    return [value] if isinstance(value, str) else []


def _place(record: dict[str, Any], prefix: str) -> dict[str, int]:
    return {name: int(record[f"{prefix}/{name}"]) for name in ("chunk_index", "file_index")}
