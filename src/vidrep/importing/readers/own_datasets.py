"""Read a dataset that vidrep made, to merge it with others, resize it or select from it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from vidrep.core.errors import VidrepError, unknown_name
from vidrep.core.files import MANIFEST, kind_of
from vidrep.data.columns import ACTION, GUESS, REWARD, SOURCE, TIME
from vidrep.data.dataset import Dataset, Episode
from vidrep.data.shards import TERMINATED, TRUNCATED
from vidrep.importing.logs.steps import Steps
from vidrep.importing.offers import chosen_cameras
from vidrep.importing.recording import (
    Offer,
    Picture,
    Reader,
    Reading,
    Recording,
    Recordings,
    Source,
    work_of,
)


def _sources(folder: Path) -> list[Source]:
    dataset = Dataset(folder)
    actions = (ACTION,) if ACTION in dataset.types else ()
    cameras, inputs = tuple(dataset.cameras), tuple(dataset.inputs)
    offer = Offer("a vidrep dataset", "its own", cameras, inputs, actions, dataset)
    work = work_of(geometry.shape for geometry in dataset.cameras.values())
    return [
        Source(
            f"{folder} (episode {number})",
            (folder / MANIFEST,),
            work * len(episode),
            partial(_read, dataset, number, offer),
            names_cameras=True,
            offer=offer,
            tags=(str(number),),
        )
        for number, episode in enumerate(dataset.episodes)
    ]


def _read(dataset: Dataset, number: int, offer: Offer, reading: Reading) -> Recordings:
    episode, settings = dataset.episodes[number], reading.settings
    cameras = []
    for key, wanted in zip(
        chosen_cameras(offer, settings), settings.cameras().values(), strict=True
    ):
        if key not in dataset.cameras:
            raise VidrepError(f"{dataset.path}: {unknown_name('camera', key, dataset.cameras)}")
        same = replace(dataset.cameras[key], sources=()) == wanted
        final = same and not settings.bgr and settings.flip in (None, "none")
        cameras.append(stored_pictures(episode, key, final))
    start, stop = dataset.starts[number : number + 2]
    columns = {}
    for name, type_ in dataset.types.items():
        rows = dataset.column(name).rows(start, stop - (name in (ACTION, GUESS, REWARD)))
        if rows is not None and name not in (TIME, SOURCE):
            values = np.array(type_.names, object)[np.asarray(rows)] if type_.names else rows
            columns[name] = np.ma.array(values, mask=np.ma.getmaskarray(rows))
    ending = TERMINATED * episode.terminated + TRUNCATED * episode.truncated
    steps = Steps(
        columns=columns, endings={len(episode) - 1: ending}, names=dataset.component_names
    )
    yield Recording(cameras[0], steps, others=tuple(cameras[1:]))


def stored_pictures(episode: Episode, camera: str, final: bool) -> Iterator[Picture]:
    files, times = episode.sources, episode.times
    for number, frame in enumerate(episode.cameras[camera]):
        time = None if times is None else float(times[number])
        yield Picture(
            frame, files[number] if files else None, time, number / len(episode), final=final
        )


READER = Reader(_sources, claims=lambda path: kind_of(path) == "dataset")
