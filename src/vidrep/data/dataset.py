"""Read a stored dataset."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import check_names, require
from vidrep.core.files import PathLike
from vidrep.core.settings import digest
from vidrep.data import columns, shards
from vidrep.data.columns import Column
from vidrep.data.components import Components
from vidrep.data.frame_store import FrameStore
from vidrep.data.frames import Frames, Read
from vidrep.data.geometry import Geometry
from vidrep.data.manifest import read_dataset_manifest
from vidrep.data.meaning import components_of
from vidrep.data.shard_notes import Entry
from vidrep.data.shards import Shard


class Dataset:
    """Episodes of observations, with any actions, rewards and labels, numbered throughout."""

    def __init__(self, path: PathLike, shard_count: int | None = None) -> None:
        """With `shard_count`, it is read as it was when it had only so many shards."""
        self.path = Path(path)
        manifest = read_dataset_manifest(self.path)
        if shard_count is not None:
            first = manifest.shards[:shard_count]
            manifest = replace(manifest, shards=first, fingerprint=digest(first), components=None)
        self.fingerprint, self.origin = manifest.fingerprint, manifest.origin
        self.cameras, self.labels, self.types = manifest.cameras, manifest.labels, manifest.columns
        self.noise, self.action_repeat = manifest.noise, manifest.action_repeat
        self.rate, self._components = manifest.rate, manifest.components
        self.inputs = {
            name.removeprefix(columns.INPUT): each.shape[0]
            for name, each in self.types.items()
            if name.startswith(columns.INPUT)
        }
        self._shards = [Shard(self.path, number) for number in range(len(manifest.shards))]
        for shard, expected in zip(self._shards, manifest.shards, strict=True):
            if shard.sha256 != expected:
                raise shard.damaged(shard.index_path)
        self._store = FrameStore(self._shards, self.cameras)
        self._read: Read = self._store.read
        lengths = np.concatenate([np.diff(shard.starts) for shard in self._shards])
        self.starts: NDArray[np.int64] = np.concatenate([[0], np.cumsum(lengths)])
        """The first frame of each episode, and then the number of frames."""
        self.practice_start = int(self.starts[-1])
        """The first frame after the demonstrations. See `followed_by`."""
        self._endings = np.concatenate([shard.endings for shard in self._shards])
        self._columns: dict[str, Column] = {}
        self._read_column: Callable[[str], Column] | None = None

    def __reduce__(self) -> tuple[Callable[[Path, str], "Dataset"], tuple[Path, str]]:
        return _reopen, (self.path, self.fingerprint)

    def close(self) -> None:
        """Let go of the files, so that Windows can remove them. Reading opens them again."""
        self._store.close()

    def __repr__(self) -> str:
        return f"<Dataset {self.path}: {len(self.episodes)} episodes, {len(self.frames)} frames>"

    @property
    def geometry(self) -> Geometry:
        """Of the first camera, as are `frame_shape` and `frames`."""
        return next(iter(self.cameras.values()))

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        return self.geometry.shape

    @property
    def frames(self) -> Frames:
        """All frames, episode after episode."""
        return self.camera(next(iter(self.cameras)))

    def episode_of(self, frames: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.searchsorted(self.starts, frames, side="right") - 1

    def camera(self, name: str, span: range | None = None) -> Frames:
        span = span or range(int(self.starts[-1]))
        return Frames(self._read, span, name, self.cameras[name].shape)

    @cached_property
    def episodes(self) -> Sequence["Episode"]:
        return [Episode(self, number) for number in range(len(self._endings))]

    @property
    def action_names(self) -> tuple[str, ...] | None:
        """What each action stands for, where actions were given as text."""
        return self.types[columns.ACTION].names if columns.ACTION in self.types else None

    @cached_property
    def components(self) -> dict[str, Components]:
        """What each number of the action and of the inputs means, by column."""
        return self._components or components_of(self._shards, self.types)

    @property
    def action_components(self) -> list[str]:
        """The name of each number of an action."""
        return [each.name for each in self.components.get(columns.ACTION, ())]

    @property
    def relative_components(self) -> list[str]:
        """Those that are movements, which add up when steps are merged."""
        return [x.name for x in self.components.get(columns.ACTION, ()) if x.kind == "relative"]

    @property
    def plan(self) -> list[Entry]:
        """How `import` read each of its sources."""
        return [entry for shard in self._shards for entry in shard.notes.get("sources", ())]

    def knows(self, column: str) -> bool:
        """Whether any step has a value. With guesses alone, the action has a type but none."""
        return column in self.types and bool(self.column(column).known.any())

    @cached_property
    def actions_and_guesses(self) -> Column:
        """The actions, with those that `vidrep label` guessed where none are known."""
        actions = self.column(columns.ACTION)
        if columns.GUESS not in self.types:
            return actions
        guesses = self.column(columns.GUESS)
        known = actions.known.reshape(-1, *[1] * len(actions.type.shape))
        values = np.where(known, actions.values, guesses.values)
        return Column(actions.type, values, actions.known | guesses.known)

    def with_column(self, name: str, column: Column, components: Components = ()) -> "Dataset":
        """Return a view of the same frames in which one column is new or replaced, in memory."""
        view = self._view()
        view.types, view._columns = self.types | {name: column.type}, self._columns | {name: column}
        if components:
            view.components = self.components | {name: components}
        if name.startswith(columns.INPUT):
            view.inputs = self.inputs | {name.removeprefix(columns.INPUT): column.type.shape[0]}
        return view

    def followed_by(self, practice: "Dataset") -> "Dataset":
        """Return a view with an agent's own episodes after these. They may lack some cameras."""
        view, start = self._view(), len(self.frames)

        def read_column(name: str) -> Column:
            both = ((0, self), (start, practice))
            parts = [(first, each.column(name)) for first, each in both if name in each.types]
            return columns.assemble(view.types[name], int(view.starts[-1]), parts)

        def read(indices: NDArray[np.int64], camera: str) -> NDArray[np.uint8]:
            frames = np.zeros((*indices.shape, *self.cameras[camera].shape), np.uint8)
            later = indices >= start
            frames[~later] = self._read(indices[~later], camera)
            if camera in practice.cameras:
                frames[later] = practice._read(indices[later] - start, camera)
            return frames

        view.fingerprint = digest([self.fingerprint, practice.fingerprint])
        view.types, view.action_repeat = practice.types | self.types, practice.action_repeat
        view.components = practice.components | self.components
        view.starts = np.concatenate([self.starts, start + practice.starts[1:]])
        view._endings = np.concatenate([self._endings, practice._endings])
        view._columns, view._read_column, view._read = {}, read_column, read
        return view

    def screened_by(self, screen: Callable[[str, Column], Column]) -> "Dataset":
        """Return a view whose columns go through `screen` when they are first read."""
        view = self._view()
        view._columns, view._read_column = {}, lambda name: screen(name, self.column(name))
        return view

    def _view(self) -> "Dataset":
        view, cached = object.__new__(Dataset), ("episodes", "actions_and_guesses")
        view.__dict__ = {name: x for name, x in vars(self).items() if name not in cached}
        return view

    def column(self, name: str) -> Column:
        """Return `action`, `reward`, `time`, `source`, `label/NAME` or `input/NAME`."""
        check_names("column", self.types, name)
        if name not in self._columns and self._read_column:
            self._columns[name] = self._read_column(name)
        elif name not in self._columns:
            # Reading an index costs more than its columns do, and labels are wanted together.
            labelled = name.startswith(columns.LABEL)
            names = [columns.LABEL + label for label in self.labels] if labelled else [name]
            read = [shard.read_columns(names) for shard in self._shards]
            for each in names:
                placed = zip(self._store.firsts[:-1].tolist(), read, strict=True)
                parts = [(first, own[each]) for first, own in placed if each in own]
                column = columns.assemble(self.types[each], len(self.frames), parts)
                column.values.flags.writeable = False
                self._columns[each] = column
        return self._columns[name]


@dataclass(frozen=True)
class Episode:
    """One episode. A column is None where the episode has none, and masked where it has gaps."""

    _dataset: Dataset
    _number: int

    def __len__(self) -> int:
        return len(self._span)

    @property
    def frames(self) -> Frames:
        """Of the first camera."""
        return next(iter(self.cameras.values()))

    @property
    def cameras(self) -> dict[str, Frames]:
        return {name: self._dataset.camera(name, self._span) for name in self._dataset.cameras}

    @property
    def inputs(self) -> dict[str, NDArray[np.float32]]:
        """[T, D]: the vectors that a policy may read."""
        return {
            name: np.asarray(self._rows(columns.INPUT + name, len(self)), np.float32)
            for name in self._dataset.inputs
        }

    @property
    def guessed(self) -> bool:
        """Whether any of `actions` are the guesses of `vidrep label`."""
        return self._rows(columns.GUESS, len(self) - 1) is not None

    @property
    def actions(self) -> NDArray[Any] | None:
        """[T - 1, ...]: `actions[t]` is taken from `frames[t]`."""
        if not self.guessed:
            return self._rows(columns.ACTION, len(self) - 1)
        return self._dataset.actions_and_guesses.rows(self._span[0], self._span[-1])

    @property
    def rewards(self) -> NDArray[Any] | None:
        """[T - 1]: `rewards[t]` is paid for `actions[t]`."""
        return self._rows(columns.REWARD, len(self) - 1)

    @property
    def labels(self) -> dict[str, NDArray[Any]]:
        found = {name: self._rows(columns.LABEL + name, len(self)) for name in self._dataset.labels}
        return {name: values for name, values in found.items() if values is not None}

    @property
    def times(self) -> NDArray[Any] | None:
        """[T]: seconds into the source video."""
        return self._rows(columns.TIME, len(self))

    @property
    def sources(self) -> list[str] | None:
        """The file that each frame came from."""
        codes = self._rows(columns.SOURCE, len(self))
        names = () if codes is None else self._dataset.types[columns.SOURCE].names or ()
        return None if codes is None else [names[code] for code in codes]

    @property
    def terminated(self) -> bool:
        """Whether the task ended. For plain video this and `truncated` are both false."""
        return bool(self._dataset._endings[self._number] == shards.TERMINATED)

    @property
    def truncated(self) -> bool:
        """Whether the episode was cut off."""
        return bool(self._dataset._endings[self._number] == shards.TRUNCATED)

    @property
    def _span(self) -> range:
        return range(*self._dataset.starts[self._number : self._number + 2])

    def _rows(self, name: str, count: int) -> NDArray[Any] | None:
        if name not in self._dataset.types:
            return None
        return self._dataset.column(name).rows(self._span[0], self._span[0] + count)


def _reopen(path: Path, fingerprint: str) -> Dataset:
    dataset = Dataset(path)
    require(
        dataset.fingerprint == fingerprint,
        f"{path} was replaced after it was opened. Open it again.",
    )
    return dataset


def open_dataset(data: PathLike | Dataset) -> Dataset:
    """Open the dataset in a folder."""
    return data if isinstance(data, Dataset) else Dataset(data)
