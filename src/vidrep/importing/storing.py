"""Write recordings into a shard: choose frames, divide episodes, resize, and draw diamonds."""

import math
import threading
from array import array
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from vidrep.core.errors import VidrepError, require
from vidrep.data.shard_notes import Matched, Stored
from vidrep.data.shards import Shard, ShardWriter
from vidrep.importing.logs.attaching import read_recordings
from vidrep.importing.logs.hints import hints
from vidrep.importing.logs.matching import Matcher
from vidrep.importing.logs.steps import Steps, known_rows
from vidrep.importing.notes import Findings, note_kinds, note_ranges
from vidrep.importing.recording import Picture, Reading, Recording, Source
from vidrep.importing.resizing import Pixels, Resizer, upright_shape
from vidrep.importing.scenes import SceneCuts
from vidrep.importing.settings import ImportSettings
from vidrep.importing.stamps import frames_stamp, steps_stamp
from vidrep.noise.diamonds import COVER_LABELS, DiamondField
from vidrep.noise.spec import parse_noise

ONE = np.zeros(1, np.int64)  # the only row of a DiamondField
CAMERAS_APART = 0.25  # seconds
TIME_TOLERANCE = 0.001  # Matroska rounds timestamps to milliseconds


class BadSource(VidrepError):
    """An error that `skip_bad` would get past."""


class Stopped(Exception):
    """The import was given up while this shard was being written."""


class _OtherEndings(Exception):
    """A log divides its recording elsewhere than the order of its rows suggested."""

    def __init__(self, steps: Steps) -> None:
        self.steps = steps


class Kept(NamedTuple):
    """The episodes of one source in an earlier shard."""

    shard: Shard
    episodes: range
    stored: Stored
    renewed: str | None = None
    """The source before it, which takes its place unless that is skipped."""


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
        self.first, self.last, self.began, self.slot = first, first, time or 0.0, -1
        self.kept, self.times = array("q"), array("d")
        self.files: list[str] = []
        self.cover = bytearray()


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
        self._resizers = {
            name: Resizer(each, settings.bgr, settings.flip)
            for name, each in settings.cameras().items()
        }
        diamonds = parse_noise(settings.noise).diamonds
        self._diamonds = diamonds and DiamondField(diamonds, writer.shapes[0], 1, 0)
        writer.notes.update({"shapes": [], "skipped": [], "remarks": {}, "columns": {}})

    def add(self, source: Source, reading: Reading) -> None:
        """Add all of a source or, with `skip_bad`, none of it."""
        before, notes, settings = self._writer.episodes, self._writer.notes, self._settings
        try:
            try:
                findings = self._add_source(source, reading, None)
            except _OtherEndings as other:
                self._writer.roll_back(before)
                findings = self._add_source(source, reading, other.steps)
        except VidrepError as error:
            if not settings.skip_bad:
                raise BadSource(source.blame(error)) from error
            self._writer.roll_back(before)
            notes["skipped"].append({"input": source.name, "reason": source.blame(error)})
            return
        findings.note(notes, source.name)
        if source.files:
            stored: Stored = {
                "name": source.name,
                "episodes": self._writer.episodes - before,
                "frames": frames_stamp(source),
                "steps": steps_stamp(source, settings),
                "whole": settings.stride == 1
                and not (settings.fps or self._diamonds or findings.start),
            }
            notes.setdefault("sources", []).append(stored)

    def copy(self, kept: Kept) -> None:
        """Add episodes as they are stored, unless their source has just been imported anew."""
        notes, earlier = self._writer.notes, kept.shard.notes
        if kept.renewed and notes.get("sources") and notes["sources"][-1]["name"] == kept.renewed:
            return
        self._writer.copy_episodes(kept.shard, kept.episodes)
        notes.setdefault("sources", []).append(kept.stored)
        note_kinds(notes["columns"], earlier.get("columns", {}))
        note_ranges(notes.setdefault("ranges", {}), earlier.get("ranges", {}))

    def _add_source(self, source: Source, reading: Reading, matched: Steps | None) -> Findings:
        findings = Findings({camera: set() for camera in self._resizers})
        with closing(read_recordings(source, reading)) as recordings:
            for recording in recordings:
                self._add_recording(source, recording, findings, matched)
        return findings

    def _add_recording(
        self, source: Source, recording: Recording, findings: Findings, matched: Steps | None
    ) -> None:
        """`matched` are the steps of its log, if it was read through once already."""
        settings, log = self._settings, recording.log
        require(
            len(recording.others) + 1 == len(self._resizers),
            f"{source.name} has one camera, and the dataset has {', '.join(self._resizers)}. "
            "Choose one with --camera, or import it apart.",
        )
        assumed = recording.steps.endings.keys() | (matched or recording.rows).endings.keys()
        if log and not matched:
            assumed -= {log.rows - 1} - recording.steps.endings.keys()
        episodes, times = self._add_frames(source.name, recording, assumed, findings)
        count, steps = episodes[-1].last + 1, matched or recording.steps
        if log and not matched:
            shown = np.array(times) if len(times) == count else None
            steps = Matcher(log, recording.series, settings, count, shown, findings.start).steps()
            steps = replace(steps, endings={**steps.endings, **recording.steps.endings})
            if {last for last in assumed ^ steps.endings.keys() if last < count - 1}:
                raise _OtherEndings(steps)
        steps = steps.typed(settings)
        steps.check(count, settings.incoming_actions)
        with_action = sum(self._end(episode, steps) for episode in episodes)
        findings.remarks += [*recording.remarks, *steps.remarks]
        if source.files and not source.dataset:
            findings.remarks += hints(steps, settings)
        findings.kinds |= steps.kinds()
        findings.names |= {column: list(names) for column, names in steps.names.items()}
        findings.ranges += recording.pixel_ranges
        if steps.match:
            findings.matches[steps.match.how] = Matched(
                log=steps.origin,
                recordings=1,
                frames=sum(len(episode.kept) - 1 for episode in episodes),
                with_action=with_action,
                gap=steps.match.gap,
            )

    def _add_frames(
        self, name: str, recording: Recording, endings: set[int], findings: Findings
    ) -> tuple[list[_Episode], "array[float]"]:
        """Write the kept frames. Return their episodes, and for a log all frames' times."""
        first, *resizers = self._resizers.values()
        scenes = SceneCuts() if self._settings.cut_scenes else None
        episodes: list[_Episode] = []
        times = array("d")
        for index, pictures in enumerate(_in_step(name, recording)):
            picture = pictures[0]
            if self._meter.stop.is_set():
                raise Stopped
            self._meter.share, findings.start = picture.progress, picture.start
            for (camera, seen), each in zip(findings.shapes.items(), pictures, strict=True):
                if not each.final and (shape := upright_shape(each)) not in seen:
                    self._resizers[camera].check(name, shape)
                    seen.add(shape)
            if recording.log and picture.time is not None:
                times.append(picture.time)
            frame, cut = None, index - 1 in endings
            if scenes:
                frame = first.resize(picture)
                cut |= scenes.begins_scene(frame)
            if not episodes or cut:
                episodes.append(self._begin(index, picture, self._writer.episodes + len(episodes)))
            episode = episodes[-1]
            episode.last, slot = index, self._slot(name, episode, index, picture)
            if slot > episode.slot:
                episode.slot = slot
                frame = first.resize(picture) if frame is None else frame
                others = map(Resizer.resize, resizers, pictures[1:])
                self._keep(episode, index, picture, [frame, *others])
        require(episodes, f"{name} has no frames. Leave it out.")
        return episodes, times

    def _slot(self, name: str, episode: _Episode, index: int, picture: Picture) -> int:
        """Number the stretches of an episode, of each of which the first frame is kept."""
        if self._settings.fps is None:
            return (index - episode.first) // self._settings.stride
        if picture.time is None:
            raise VidrepError(f"{name} has no timestamps, which --fps needs. Use --stride.")
        return math.floor((picture.time - episode.began + TIME_TOLERANCE) * self._settings.fps)

    def _begin(self, index: int, picture: Picture, number: int) -> _Episode:
        if self._diamonds:
            # Seeded by place, so that neither the order of the work nor resuming matters.
            place = [self._settings.seed, self._number, number]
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

    def _end(self, episode: _Episode, steps: Steps) -> int:
        """Return how many of the episode's frames have an action."""
        columns = steps.episode(episode.kept, episode.last, self._settings.incoming_actions)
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
        self._writer.end_episode(
            **columns, times=episode.times or None, sources=sources, length=len(episode.kept)
        )
        return int(known_rows(columns["actions"]).sum()) if "actions" in columns else 0
