"""Write takes into a shard: decode and resize the frames that are kept, and draw diamonds."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from itertools import islice, pairwise, zip_longest
from typing import Any, NamedTuple

import numpy as np

from vidrep.core.errors import VidrepError, require
from vidrep.data.columns import ACTION, GUESS, INPUT, LABEL, REWARD, TIME
from vidrep.data.shard_notes import Entry
from vidrep.data.shards import Shard, ShardWriter
from vidrep.importing.frames.resizing import Resizer
from vidrep.importing.plan import Plan
from vidrep.importing.settings import ImportSettings
from vidrep.importing.source import Picture, Reading, Recording, Source
from vidrep.importing.takes import Take, take_of
from vidrep.noise.diamonds import COVER_LABELS, DiamondField
from vidrep.noise.spec import parse_noise

ONE = np.zeros(1, np.int64)  # the only row of a DiamondField


class _Miscounted(VidrepError):
    """Decoding gave another number of frames than the plan has."""


class Kept(NamedTuple):
    """The episodes of one source in an earlier shard."""

    shard: Shard
    episodes: range
    entry: Entry


class Storer:
    """Fills one shard, and notes its part of the plan there. `tick` is called for each frame."""

    def __init__(
        self,
        writer: ShardWriter,
        number: int,
        settings: ImportSettings,
        plan: Plan,
        tick: Callable[[], None] = lambda: None,
    ) -> None:
        self._writer, self._number, self._plan, self._tick = writer, number, plan, tick
        self._resizers = {name: Resizer(each) for name, each in settings.cameras().items()}
        writer.notes.update({"sources": [], "skipped": []})

    def add(self, source: Source, take: Take | None, reading: Reading) -> bool:
        """Add all of a source or, with `skip_bad`, none of it. Say which."""
        writer, before = self._writer, self._writer.episodes
        try:
            try:
                entry = take and self._add(source, take, reading.open(source))
            except _Miscounted:
                writer.roll_back(before)
                entry = self._add(source, take_of(source, reading, True), reading.open(source))
        except VidrepError as error:
            self._plan.skip(source, error)
            writer.roll_back(before)
            entry = None
        if entry:
            writer.notes["sources"].append(entry)
        else:
            reason = self._plan.skipped[source.name]
            writer.notes["skipped"].append({"input": source.name, "reason": reason})
        return bool(entry)

    def copy(self, kept: Kept) -> None:
        self._writer.copy_episodes(kept.shard, kept.episodes)
        self._writer.notes["sources"].append(kept.entry)

    def _add(self, source: Source, take: Take, recording: Recording) -> Entry:
        for resizer, white in zip(self._resizers.values(), take.whites, strict=True):
            resizer.begin(source.name, source.settings, white)
        with ExitStack() as stack:
            films = [stack.enter_context(closing(film.pictures())) for film in recording.films]
            steps = self._kept(source.name, zip_longest(*films), take)
            for span, ending in zip(pairwise(take.starts.tolist()), take.endings, strict=True):
                self._add_episode(
                    source, take, islice(steps, span[1] - span[0]), slice(*span), ending
                )
            next(steps, None)  # to the end, where a file's checksum is compared
        return take.entry | {"cameras": {n: sorted(x.shapes) for n, x in self._resizers.items()}}

    def _kept(self, name: str, steps: Iterator[Any], take: Take) -> Iterator[tuple[Picture, ...]]:
        wanted, seen = np.zeros(take.frames + 1, bool), 0
        wanted[take.kept] = True
        for seen, pictures in enumerate(islice(steps, take.frames + 1), 1):
            if not all(pictures):
                seen = -1
                break
            if wanted[seen - 1]:
                self._tick()
                yield pictures
        if seen != take.frames:
            raise _Miscounted(f"{name} changed while it was read. Repeat the command.")

    def _add_episode(
        self,
        source: Source,
        take: Take,
        steps: Iterator[tuple[Picture, ...]],
        span: slice,
        ending: int,
    ) -> None:
        diamonds, covers, files = self._diamonds(source.settings), bytearray(), []
        for pictures in steps:
            frames = list(map(Resizer.resize, self._resizers.values(), pictures))
            if diamonds:
                diamonds.draw(frames[0][None], ONE)
                covers.extend(covered[0] for covered in diamonds.labels(ONE).values())
                diamonds.step()
            self._writer.add_step(frames)
            files.append(pictures[0].file)
        own = {name: values[span] for name, values in take.columns.items()}
        labels, inputs = (
            {name.removeprefix(kind): x for name, x in own.items() if name.startswith(kind)}
            for kind in (LABEL, INPUT)
        )
        if diamonds:
            require(
                labels.keys().isdisjoint(COVER_LABELS),
                f"{source.name} has labels with the names of the diamonds' own. Rename them.",
            )
            cover: Any = np.frombuffer(covers, np.uint8).reshape(-1, len(COVER_LABELS))
            labels |= dict(zip(COVER_LABELS, cover.T, strict=True))
        taken = {name: own[name][:-1] for name in (ACTION, GUESS, REWARD) if name in own}
        self._writer.end_episode(
            actions=taken.get(ACTION),
            guesses=taken.get(GUESS),
            rewards=taken.get(REWARD),
            labels=labels,
            inputs=inputs,
            times=own.get(TIME),
            sources=np.array(files, object) if files[0] else None,
            ending=ending,
            types=take.types,
        )

    def _diamonds(self, settings: ImportSettings) -> DiamondField | None:
        if not (spec := parse_noise(settings.noise).diamonds):
            return None
        # Seeded by place, so that neither the order of the work nor resuming matters.
        place = [settings.seed, self._number, self._writer.episodes]
        field = DiamondField(spec, self._writer.shapes[0], 1, 0)
        field.seed(int(np.random.SeedSequence(place).generate_state(1, np.uint64)[0]))
        field.reset(ONE)
        return field
