"""A recording's actions, rewards and labels, and how they follow the frames that are kept."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import VidrepError, require, some_names
from vidrep.data.columns import ACTION, GUESS, INPUT, LABEL, REWARD, is_text
from vidrep.data.shards import TRUNCATED, UNKNOWN
from vidrep.importing.logs.actions import chosen_action, chosen_columns
from vidrep.importing.logs.tables import Values
from vidrep.importing.names import matches
from vidrep.importing.settings import ImportSettings


class Match(NamedTuple):
    """How a log's rows were matched to frames."""

    how: str
    gap: float | None = None
    """The most seconds between a frame and the row that is nearest to it."""


def known_rows(values: Values) -> NDArray[np.bool_]:
    return np.asarray(~np.ma.getmaskarray(values).any(axis=tuple(range(1, values.ndim))))


def rows_at(values: Values, rows: NDArray[np.int64]) -> Values:
    """Return these rows of a column, masked where it has no such row."""
    present = (rows >= 0) & (rows < len(values))
    picked = np.ma.array(np.zeros((len(rows), *values.shape[1:]), values.dtype), mask=True)
    picked[present] = values[rows[present]]
    return picked


@dataclass(frozen=True)
class Steps:
    origin: str = ""
    """The file that they came from, for messages."""
    columns: Mapping[str, Values] = field(default_factory=dict)
    """`action`, `reward` and `label/NAME`, with one row a frame."""
    endings: Mapping[int, int] = field(default_factory=dict)
    """How episodes end, by their last frame."""
    gaps: tuple[int, ...] = ()
    """The empty lines of a table that could also be rows without values."""
    doubtful_header: int | None = None
    """The line of a table's header, if it could also be a row."""
    forms: Mapping[str, str] = field(default_factory=dict)
    """What else all recordings must agree on, such as the order of a vector's named components."""
    names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """What the source calls the components of a column, where that is not the column's name."""
    remarks: tuple[str, ...] = ()
    match: Match | None = None

    def labels(self) -> list[str]:
        return [name.removeprefix(LABEL) for name in self.columns if name.startswith(LABEL)]

    def typed(self, settings: ImportSettings) -> "Steps":
        """Gather the action and the inputs that the user named, and give columns their types."""
        return self._with_action(settings)._with_inputs(settings)

    def _with_action(self, settings: ImportSettings) -> "Steps":
        chosen = chosen_columns(self.origin, self.labels(), settings.actions())
        if not chosen:
            return self
        parts = [(self.columns[LABEL + name], key) for name, key in chosen]
        taken = {LABEL + name for name, _ in chosen}
        columns = {name: values for name, values in self.columns.items() if name not in taken}
        form = ", ".join(name if key is None else f"{name}={key}" for name, key in chosen)
        names = [key or self._called(name) for name, key in chosen]
        return replace(
            self,
            names={**self.names, ACTION: names},
            columns=columns | {ACTION: chosen_action(self.origin, parts)},
            forms={**self.forms, "the action": f"({form})"},
            remarks=(*self.remarks, f"The action is made of {some_names(form.split(', '), 60)}."),
        )

    def _with_inputs(self, settings: ImportSettings) -> "Steps":
        columns = {n: self._typed(n, settings) for n in self.columns if not n.startswith(INPUT)}
        labels, forms, names = self.labels(), dict(self.forms), dict(self.names)
        for selection in settings.inputs():
            if (stored := self.columns.get(INPUT + selection.name)) is not None:
                columns[INPUT + selection.name] = stored[:, selection.part]
                names[INPUT + selection.name] = names[INPUT + selection.name][selection.part]
                continue
            whole = selection.columns(labels)
            require(
                whole[selection.part] and (selection.part.stop or 0) <= len(whole),
                f"{self.origin or 'A recording'} has {len(whole)} column(s) for the input "
                f"{selection.name}; its columns are: {some_names(labels) or 'none'}. Give every "
                "recording the input, or correct --input.",
            )
            parts = [self.columns[LABEL + name] for name in whole[selection.part]]
            require(
                not any(map(is_text, parts)),
                f"{self.origin} has text in the input {selection.name}. Give numbers.",
            )
            columns[INPUT + selection.name] = np.ma.asarray(np.ma.stack(parts, axis=1), np.float64)
            forms[f"the input {selection.name}"] = f"({', '.join(whole[selection.part])})"
            names[INPUT + selection.name] = list(map(self._called, whole[selection.part]))
            for name in whole[selection.part]:
                columns.pop(LABEL + name, None)
        kept = {name: own for name, own in names.items() if not name.startswith(LABEL)}
        return replace(self, columns=columns, forms=forms, names=kept)

    def _called(self, label: str) -> str:
        return self.names.get(LABEL + label, [label])[0]

    def kinds(self) -> dict[str, str]:
        """Say what each column holds, as far as all episodes of a dataset must agree."""
        return dict(self.forms) | {
            name: ("text" if is_text(values) else "numbers")
            + (f" of shape {values.shape[1:]}" if values.ndim > 1 else "")
            for name, values in self.columns.items()
            if values.count()
        }

    def check(self, count: int, incoming: bool) -> None:
        """Refuse rows that cannot be matched to `count` frames."""
        for name, values in self.columns.items():
            found = (
                f"{self.origin} has {len(values)} rows of {name.removeprefix(LABEL)} "
                f"for {count} frames"
            )
            require(
                self.doubtful_header is None or len(values) >= count,
                f"{found}, so line {self.doubtful_header} may be data, with no header above it. "
                "Begin the table with the names of its columns, and give a row for every frame.",
            )
            if self.gaps and len(values) < count and count - len(values) - len(self.gaps) in (0, 1):
                raise VidrepError(
                    f"{found}, and it is ambiguous whether the empty line {self.gaps[0]} stands "
                    "for a frame. Remove empty lines, and write NA for a missing value."
                )
            require(
                len(values) in (count, count - 1),
                f"{found}. Give one row a frame (the last may be left out), or in a table add a "
                "`frame` column that says which frame each row belongs to.",
            )
            require(
                len(values) == count or not incoming or name not in (ACTION, REWARD),
                f"{found}, and --incoming-actions expects one for the first frame too. "
                "Leave the flag out if each row leads from one frame to the next.",
            )

    def episode(self, kept: Sequence[int], last: int, incoming: bool) -> dict[str, Any]:
        """Return `ShardWriter.end_episode`'s arguments for the `kept` frames up to frame `last`."""
        ending = self.endings.get(last, UNKNOWN)
        if ending != UNKNOWN and kept[-1] != last:
            ending = TRUNCATED  # the frame on which the task ended was not kept
        found: dict[str, Any] = {"labels": {}, "inputs": {}, "ending": ending}
        frames = np.asarray(kept)
        for name in self.columns:
            if name in (ACTION, GUESS):
                taken = self._at(name, frames[:-1] + incoming)
                found["actions" if name == ACTION else "guesses"] = taken
            elif name == REWARD and len(frames) > 1:
                paid = self._at(name, np.arange(frames[0], frames[-1]) + incoming).filled(np.nan)
                found["rewards"] = np.add.reduceat(paid, frames[:-1] - frames[0])
            elif name.startswith(LABEL):
                found["labels"][name.removeprefix(LABEL)] = self._at(name, frames)
            elif name.startswith(INPUT):
                values = found["inputs"][name.removeprefix(INPUT)] = self._at(name, frames).filled(
                    np.nan
                )
                for frame in frames[~np.isfinite(values).all(axis=1)][:1]:
                    raise VidrepError(
                        f"{self.origin} has no value of the {name.replace('/', ' ')} for frame "
                        f"{frame}. A policy reads it at every step, so give it for every frame."
                    )
        return found

    def _at(self, name: str, frames: NDArray[np.int64]) -> Values:
        return rows_at(self.columns[name], frames)

    def _typed(self, column: str, settings: ImportSettings) -> Values:
        values, name = self.columns[column], column.removeprefix(LABEL)
        discrete, continuous = matches(name, settings.discrete), matches(name, settings.continuous)
        require(
            not (discrete and continuous),
            f"{name} matches both --discrete and --continuous. Give it to one of them.",
        )
        if continuous or column == REWARD:
            if is_text(values):
                raise VidrepError(
                    f"{self.origin} has text such as {str(values.compressed()[0])!r} in {name}, "
                    "which must be numbers. Correct it, or leave the cell empty."
                )
            return np.ma.asarray(values, np.float64)
        if discrete and values.dtype.kind == "f":
            values = np.ma.masked_invalid(values)
            numbers = values.filled(0)
            require(
                (numbers % 1 == 0).all(),
                f"{self.origin} has fractions in {name}, so it cannot be --discrete. "
                "Give whole numbers or names, or leave the flag out.",
            )
            return np.ma.array(numbers.astype(np.int64), mask=values.mask)
        return values


def unmatched(settings: ImportSettings, names: Collection[str]) -> list[str]:
    """Return the columns that the settings name and that are not among `names`."""
    patterns = (*settings.distractor, *settings.discrete, *settings.continuous)
    return [each for each in patterns if not any(matches(name, [each]) for name in names)]
