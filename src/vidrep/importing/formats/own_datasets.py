"""Read a dataset that vidrep made, to merge it with others, resize it or select from it."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from vidrep.core.files import MANIFEST, kind_of
from vidrep.data.columns import ACTION, GUESS, LABEL, REWARD, SOURCE, TIME
from vidrep.data.dataset import Dataset, Episode
from vidrep.data.shards import TERMINATED, TRUNCATED, merged_types
from vidrep.importing.source import (
    Film,
    Picture,
    Pictures,
    Reader,
    Reading,
    Recording,
    Source,
    work_of,
)
from vidrep.importing.steps.rows import Rows, Timeline
from vidrep.importing.tables.tables import Values


def _sources(folder: Path) -> list[Source]:
    dataset = Dataset(folder)
    cameras, files = tuple(dataset.cameras), (folder / MANIFEST,)
    work = work_of(geometry.shape for geometry in dataset.cameras.values())
    types = merged_types(dataset._shards)

    def rows(name: str, number: int) -> Rows:
        episode, (start, stop) = dataset.episodes[number], dataset.starts[number : number + 2]
        labels, ready = dict[str, Values](), dict[str, Values]()
        for column, type_ in dataset.types.items():
            own = dataset.column(column).rows(start, stop - (column in (ACTION, GUESS, REWARD)))
            if own is not None and column not in (TIME, SOURCE):
                values = np.array(type_.names, object)[np.asarray(own)] if type_.names else own
                plain = column.startswith(LABEL) and not type_.shape
                key = column.removeprefix(LABEL) if plain else column
                (labels if plain else ready)[key] = np.ma.array(
                    values, mask=np.ma.getmaskarray(own)
                )
        ending = TERMINATED * episode.terminated + TRUNCATED * episode.truncated
        return Rows(
            name,
            len(episode),
            labels,
            ready=ready,
            types=types,
            relative=dataset.relative_components,
            endings={len(episode) - 1: ending},
        )

    def read(name: str, number: int, reading: Reading) -> Recording:
        settings, films = reading.settings, []
        keys, wanted = reading.cameras(folder, cameras, cameras), settings.cameras().values()
        for key, geometry in zip(keys, wanted, strict=True):
            same = replace(dataset.cameras[key], sources=()) == geometry
            final = same and not settings.bgr and settings.flip in (None, "none")
            films.append(stored_film([dataset.episodes[number]], key, final))
        return Recording(films, partial(rows, name, number))

    return [
        Source(
            name := f"{folder} (episode {number})",
            files,
            work * len(episode),
            partial(read, name, number),
            "a vidrep dataset",
            cameras,
            tuple(dataset.inputs),
            dataset,
            (str(number),),
        )
        for number, episode in enumerate(dataset.episodes)
    ]


def stored_film(episodes: list[Episode], camera: str, final: bool) -> Film:
    def pictures() -> Pictures:
        for episode in episodes:
            files = episode.sources
            for number, frame in enumerate(episode.cameras[camera]):
                yield Picture(frame, files[number] if files else None, final=final)

    def survey() -> Timeline:
        times = [each.times for each in episodes if each.times is not None]
        return Timeline(sum(map(len, episodes)), np.concatenate(times) if times else None)

    return Film(pictures, survey)


READER = Reader(_sources, claims=lambda path: kind_of(path) == "dataset")
