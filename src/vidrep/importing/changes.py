"""Compare sources with what a dataset has stored of them, and plan the shards that must change."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain, groupby

from vidrep.core.settings import digest
from vidrep.data.columns import SOURCE
from vidrep.data.dataset import Dataset
from vidrep.data.shard_notes import Stored
from vidrep.data.shards import Shard
from vidrep.importing.file_import import Job, grouped
from vidrep.importing.readers.own_datasets import stored_pictures
from vidrep.importing.recording import Reading, Recordings, Source
from vidrep.importing.settings import ImportSettings
from vidrep.importing.stamps import frames_stamp, shard_stamp, steps_stamp
from vidrep.importing.storing import Kept


class Changes:
    def __init__(
        self, dataset: Dataset, sources: Sequence[Source], settings: ImportSettings
    ) -> None:
        self._dataset, self._settings = dataset, settings
        self.jobs: dict[int, Job] = {}
        self.updated: list[Source] = []
        unmet = {source.name: source for source in sources}
        by_file = {str(source.frame_files[0]): source.name for source in sources if not source.tags}
        first = 0
        for number, shard in enumerate(dataset._shards):
            parts: list[Source | Kept] = []
            start = 0
            for stored in shard.notes.get("sources") or self._by_files(shard, first, by_file):
                kept = Kept(shard, range(start, start := start + stored["episodes"]), stored)
                source = unmet.pop(stored["name"], None)
                update = source and self._update(source, kept, first)
                parts += [update, kept._replace(renewed=update.name)] if update else [kept]
            first += len(shard.endings)
            if changed := [part for part in parts if isinstance(part, Source)]:
                self.updated += changed
                self.jobs[number] = Job(self._stamp(shard.sha256, changed), parts)
        self.added = list(unmet.values())
        for number, group in enumerate(grouped(self.added), len(dataset._shards)):
            self.jobs[number] = Job(self._stamp("", group), group)

    def _stamp(self, before: str, sources: Sequence[Source]) -> str:
        settings = replace(self._settings, workers=None, skip_bad=False)
        return digest([before, shard_stamp(sources), vars(settings)])

    def _by_files(self, shard: Shard, first: int, names: dict[str, str]) -> list[Stored]:
        """Tell the sources of a shard that does not list them by the files of its frames."""
        dataset, files = self._dataset, [""] * len(shard.endings)
        if SOURCE in dataset.types:
            column, starts = dataset.column(SOURCE), dataset.starts[first : first + len(files)]
            known = column.type.names or ()
            files = [known[column.values[row]] if column.known[row] else "" for row in starts]
        owners = [""]
        for file in files:  # an episode that begins at a later image goes on with the same source
            folder = file.rpartition("/")[0]
            owners.append(names.get(file) or (folder if folder == owners[-1] else file))
        options = dataset.origin.get("settings", {})
        whole = options.get("stride") == 1 and not options.get("fps") and not options.get("noise")
        return [
            {
                "name": name,
                "episodes": len(list(own)),
                "frames": None,
                "steps": None,
                "whole": whole,
            }
            for name, own in groupby(owners[1:])
        ]

    def _update(self, source: Source, kept: Kept, first: int) -> Source | None:
        """Return the source to import in place of what is stored, if it has changed."""
        stored = kept.stored
        if stored["frames"] not in (None, frames_stamp(source)):
            return source
        steps = steps_stamp(source, self._settings)
        if steps in (None, stored["steps"]) or not (source.logs or stored["steps"]):
            return None
        if not (stored["whole"] and source.logs):
            return source
        dataset = self._dataset
        episodes = [dataset.episodes[first + number] for number in kept.episodes]

        def replay(reading: Reading) -> Recordings:
            """Every frame is stored, so only the log has to be read."""
            main, *others = (
                chain.from_iterable([stored_pictures(each, camera, True) for each in episodes])
                for camera in dataset.cameras
            )
            with closing(source.read(reading)) as recordings:
                for recording in recordings:
                    yield replace(recording, pictures=main, others=tuple(others))

        return replace(source, read=replay)
