"""Write recordings into a shard: choose frames, divide episodes, resize, and draw diamonds."""

import math
import threading
from array import array
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any

import numpy as np

from vidrep.core.errors import VidrepError, require
from vidrep.data.columns import LABEL
from vidrep.data.geometry import Shape
from vidrep.data.shards import ShardWriter
from vidrep.importing.logs.steps import Steps
from vidrep.importing.recording import Picture, PixelRange, Reading, Recording, Source
from vidrep.importing.resizing import Pixels, Resizer, upright_shape
from vidrep.importing.scenes import SceneCuts
from vidrep.importing.settings import ImportSettings
from vidrep.noise.diamonds import COVER_LABELS, DiamondField
from vidrep.noise.spec import parse_noise

ONE = np.zeros(1, np.int64)  # the only row of a DiamondField
CAMERAS_APART = 0.25  # seconds
TIME_TOLERANCE = 0.001  # Matroska rounds timestamps to milliseconds


class BadSource(VidrepError):
    """An error that `skip_bad` would get past."""


class Stopped(Exception):
    """The import was given up while this shard was being written."""


@dataclass
class Meter:
    """How far one shard has come, for another thread to read, and that thread's way to stop it."""

    stop: threading.Event = field(default_factory=threading.Event)
    finished: int = 0
    """Bytes of the sources that are done."""
    current: int = 0
    """Bytes of the source that is being read."""
    share: float = 0.0

    @property
    def done(self) -> float:
        return self.finished + self.current * self.share


class _Episode:
    """What is remembered of an episode while its frames go by: a few bytes each."""

    def __init__(self, first: int, time: float | None) -> None:
        self.first, self.began, self.slot = first, time or 0.0, -1
        self.kept, self.times = array("q"), array("d")
        self.files: list[str] = []
        self.cover = bytearray()


def note_kinds(known: dict[str, list[str]], new: Mapping[str, list[str]]) -> None:
    """Add to each column's kind and first source. Neither of two that differ is the bad one."""
    for column, (kind, source) in new.items():
        first_kind, first_source = known.setdefault(column, [kind, source])
        require(
            kind == first_kind,
            f"{column.removeprefix(LABEL)} is {first_kind} in {first_source} and {kind} in "
            f"{source}. Give it one form throughout, or make separate datasets.",
        )


def note_ranges(known: dict[str, list[str]], new: Mapping[str, list[str]]) -> None:
    """Likewise for the value of white, so that no episode is scaled differently from another."""
    for type_, (white, source) in new.items():
        first_white, first_source = known.setdefault(type_, [white, source])
        require(
            white == first_white,
            f"It is ambiguous what white is in the {type_} frames: {first_white} by the look of "
            f"{first_source}, and {white} by that of {source}. Give it with --white.",
        )


def _in_step(name: str, recording: Recording) -> Iterator[tuple[Picture, ...]]:
    for index, pictures in enumerate(zip_longest(recording.pictures, *recording.others)):
        if any(each is None for each in pictures):
            raise VidrepError(
                f"One camera of {name} ends after {index} frames, and another goes on. Trim them "
                "to the same moments."
            )
        times = [each.time for each in pictures if each.time is not None]
        if recording.others and times and max(times) - min(times) > CAMERAS_APART:
            raise VidrepError(
                f"Frame {index} of {name} is at {min(times):.2f} s in one camera and at "
                f"{max(times):.2f} s in another. Give them one frame rate."
            )
        yield pictures


class Importer:
    """Fills one shard, and notes there what the manifest and the user must be told."""

    def __init__(
        self, writer: ShardWriter, number: int, settings: ImportSettings, meter: Meter
    ) -> None:
        self._writer, self._number, self._settings, self._meter = writer, number, settings, meter
        self._resizers = {name: Resizer(each) for name, each in settings.cameras().items()}
        diamonds = parse_noise(settings.noise).diamonds
        self._diamonds = diamonds and DiamondField(diamonds, writer.shapes[0], 1, 0)
        writer.notes.update({"shapes": [], "skipped": [], "remarks": {}, "columns": {}})

    def add(self, source: Source, reading: Reading) -> None:
        """Add all of a source or, with `skip_bad`, none of it."""
        name, before, notes = source.name, self._writer.episodes, self._writer.notes
        shapes: dict[str, set[Shape]] = {camera: set() for camera in self._resizers}
        remarks: list[str] = []
        kinds: dict[str, str] = {}
        ranges: list[PixelRange] = []
        try:
            with closing(source.read(reading)) as recordings:
                for recording in recordings:
                    forms = self._add_recording(name, recording, shapes).forms
                    remarks += recording.remarks + recording.steps.remarks
                    kinds |= recording.steps.kinds() | dict(forms)
                    ranges += recording.pixel_ranges
        except VidrepError as error:
            if not self._settings.skip_bad:
                raise BadSource(str(error)) from error
            self._writer.roll_back(before)
            notes["skipped"].append({"input": name, "reason": str(error)})
        else:
            notes["shapes"] = sorted(shapes.pop(next(iter(shapes))).union(notes["shapes"]))
            for camera, own in shapes.items():
                others = notes.setdefault("other_shapes", {})
                others[camera] = sorted(own.union(others.get(camera, ())))
            notes["remarks"] = dict.fromkeys(remarks, name) | notes["remarks"]
            note_kinds(notes["columns"], {column: [kind, name] for column, kind in kinds.items()})
            for each in ranges:
                note_ranges(notes.setdefault("ranges", {}), {each.type: [str(each.white), name]})

    def _add_recording(
        self, name: str, recording: Recording, shapes: dict[str, set[Shape]]
    ) -> Steps:
        steps = replace(recording.steps, origin=recording.steps.origin or name).typed(
            self._settings
        )
        first, *resizers = self._resizers.values()
        scenes = SceneCuts() if self._settings.cut_scenes else None
        episode, index = None, -1
        for index, pictures in enumerate(_in_step(name, recording)):
            picture = pictures[0]
            if self._meter.stop.is_set():
                raise Stopped
            self._meter.share = picture.progress
            for (camera, seen), each in zip(shapes.items(), pictures, strict=True):
                if (shape := upright_shape(each)) not in seen:
                    self._resizers[camera].check(name, shape)
                    seen.add(shape)
            frame, cut = None, index - 1 in steps.endings
            if scenes:
                frame = first.resize(picture)
                cut |= scenes.begins_scene(frame)
            if episode and cut:
                self._end(episode, steps, index - 1)
            if not episode or cut:
                episode = self._begin(index, picture)
            slot = self._slot(name, episode, index, picture)
            if slot > episode.slot:
                episode.slot = slot
                frame = first.resize(picture) if frame is None else frame
                others = map(Resizer.resize, resizers, pictures[1:])
                self._keep(episode, index, picture, [frame, *others])
        if episode is None:
            raise VidrepError(f"{name} has no frames. Leave it out.")
        steps.check(index + 1, self._settings.incoming_actions)
        self._end(episode, steps, index)
        return steps

    def _slot(self, name: str, episode: _Episode, index: int, picture: Picture) -> int:
        """Number the stretches of an episode, of each of which the first frame is kept."""
        if self._settings.fps is None:
            return (index - episode.first) // self._settings.stride
        if picture.time is None:
            raise VidrepError(f"{name} has no timestamps, which --fps needs. Use --stride.")
        return math.floor((picture.time - episode.began + TIME_TOLERANCE) * self._settings.fps)

    def _begin(self, index: int, picture: Picture) -> _Episode:
        if self._diamonds:
            # Seeded by place, so that neither the order of the work nor resuming matters.
            place = [self._settings.seed, self._number, self._writer.episodes]
            self._diamonds.seed(int(np.random.SeedSequence(place).generate_state(1, np.uint64)[0]))
            self._diamonds.reset(ONE)
        return _Episode(index, picture.time)

    def _keep(self, episode: _Episode, index: int, picture: Picture, frames: list[Pixels]) -> None:
        if self._diamonds:
            self._diamonds.draw(frames[0][None], ONE)
            episode.cover.extend(covered[0] for covered in self._diamonds.labels(ONE).values())
            self._diamonds.step()
        self._writer.add_step(frames)
        episode.kept.append(index)
        if picture.time is not None:
            episode.times.append(picture.time)
        if picture.file is not None:
            episode.files.append(picture.file)

    def _end(self, episode: _Episode, steps: Steps, last: int) -> None:
        columns = steps.episode(episode.kept, last, self._settings.incoming_actions)
        if self._diamonds:
            require(
                columns["labels"].keys().isdisjoint(COVER_LABELS),
                f"{steps.origin} has labels with the names of the diamonds' own. Rename them.",
            )
            cover = np.frombuffer(episode.cover, np.uint8).reshape(-1, len(COVER_LABELS))
            columns["labels"] |= dict(zip(COVER_LABELS, cover.T, strict=True))
        sources: Any = np.array(episode.files, object) if episode.files else None
        if len(set(episode.files)) == 1:  # a long video's name is not worth a copy a frame
            sources = np.broadcast_to(episode.files[0], len(episode.files))
        self._writer.end_episode(**columns, times=episode.times or None, sources=sources)
