"""Where a LeRobot dataset, of version 2 or 3, keeps each episode's rows and videos."""

import json
import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from vidrep.core.errors import require

INFO = Path("meta", "info.json")
FIELD = re.compile(r"\{\w+(?::0?\d?d)?\}")


class Clip(NamedTuple):
    """An episode's part of a video, in seconds."""

    path: Path
    start: float = 0.0
    stop: float = float("inf")


class Entry(NamedTuple):
    number: int
    length: int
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
        feature = self.features.get(key, {})
        names = _texts(feature.get("names"))
        return names if [len(names)] == feature.get("shape") else []

    def entries(self) -> list[Entry]:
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

    def _in_own_files(self) -> Iterator[Entry]:
        text = (self.root / "meta" / "episodes.jsonl").read_text("utf-8-sig")
        for record in map(json.loads, filter(str.strip, text.split("\n"))):
            number = int(record["episode_index"])
            chunk = number // int(self._info.get("chunks_size", 1000))
            fields = {"episode_index": number, "episode_chunk": chunk}
            clips = {k: Clip(self._path("video_path", video_key=k, **fields)) for k in self.videos}
            yield Entry(number, int(record["length"]), self._path("data_path", **fields), clips)

    def _in_shared_files(self) -> Iterator[Entry]:
        import pyarrow.parquet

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
                rows = self._path("data_path", **_place(record, "data"))
                yield Entry(int(record["episode_index"]), int(record["length"]), rows, clips)

    def _path(self, template: str, **fields: object) -> Path:
        text = self._info[template]
        require(
            not set("{}") & set(FIELD.sub("", text)),
            f"The {template} in {self.root / INFO} is {text!r}, which is no plain template. "
            "Correct it.",
        )
        return self.inside(text.format(**fields))

    def inside(self, text: str) -> Path:
        """Links are followed, as a download cache is made of them. The text cannot lead out."""
        path = PureWindowsPath(text)  # which knows both kinds of separator and root
        require(
            not path.anchor and ".." not in path.parts,
            f"{self.root} names the file {text}, which lies outside it. Correct the path.",
        )
        return self.root.joinpath(*path.parts)


def _texts(value: object) -> list[str]:
    if isinstance(value, dict):
        numbered = all(isinstance(each, int) for each in value.values())
        return sorted(value, key=value.__getitem__) if numbered else _texts(list(value.values()))
    if isinstance(value, list):
        return [text for each in value for text in _texts(each)]
    return [value] if isinstance(value, str) else []


def _place(record: dict[str, Any], prefix: str) -> dict[str, int]:
    return {name: int(record[f"{prefix}/{name}"]) for name in ("chunk_index", "file_index")}
