"""A dataset as imitation sees it: what is read, what is learnt from, and what is held out."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import require
from vidrep.data.columns import ACTION, Column
from vidrep.data.dataset import Dataset
from vidrep.data.splits import Spans, episode_spans, frames_of, known_runs, split, with_values

Rows = NDArray[np.int64]
HELD_OUT = 0.1
FOLDS = 3
FOLDED_FRAMES = 12_000  # the most that are held out in all folds together


@dataclass(frozen=True)
class Demonstrations:
    """No stage trains on a held-out frame, and only true actions are held out."""

    dataset: Dataset
    actions: Column
    """The true ones that may be used, and any guesses."""
    spans: Spans
    """All that may be trained on, with actions or without."""
    labelled: Spans
    """The part of that with true actions."""
    held_out: Spans
    labelled_episodes: int
    paused: Rows | None = None
    """The frames from which no chunk is cloned."""

    @staticmethod
    def of(dataset: Dataset, most: int | None, seed: int) -> "Demonstrations":
        """Use the true actions of at `most` so many episodes."""
        require(
            ACTION in dataset.types,
            f"{dataset.path} has no actions, and a policy needs some to know what its own are. "
            "Add a CSV beside a few of the videos, and import again.",
        )
        episodes, true = episode_spans(dataset), dataset.column(ACTION)
        labelled, given = with_values(episodes, true.known, 2), dataset.actions_and_guesses
        if most is not None:
            require(
                most <= len(labelled),
                f"--labelled-episodes is {most}, and only {len(labelled)} have actions. Give "
                "fewer.",
            )
            # A smaller number takes some of the episodes that a larger one does.
            chosen = np.random.default_rng(seed).permutation(len(labelled))[:most]
            labelled = labelled[np.sort(chosen)]
            given = Column(true.type, true.values, true.known & _within(dataset, labelled))
        training, held_out = split(labelled, (1 - HELD_OUT, HELD_OUT), seed, 2)
        # Where an episode is cut in time, this also leaves out the gap between its parts.
        unused = _within(dataset, labelled) & ~_within(dataset, training)
        spans = known_runs(episodes, ~unused)[0]
        data = Demonstrations(dataset, given, spans, training, held_out, len(labelled))
        require(
            len(data.scored) and len(data.true),
            f"{dataset.path} has too few actions to hold some out. Label more of it.",
        )
        return data

    @cached_property
    def learnt(self) -> Rows:
        """The frames whose actions are trained on."""
        return np.flatnonzero(self.actions.known & _within(self.dataset, self.spans))

    @cached_property
    def true(self) -> Rows:
        """Those of them that are no guesses."""
        return self._with_true_actions(self.labelled)

    @cached_property
    def scored(self) -> Rows:
        return self._moving(self._with_true_actions(self.held_out))

    @property
    def with_actions(self) -> Rows:
        """The frames of every episode that has any."""
        numbers = np.unique(self.dataset.episode_of(np.flatnonzero(self.actions.known)))
        return frames_of(episode_spans(self.dataset)[numbers])

    @cached_property
    def unknown(self) -> Rows:
        """The frames that lack an action, held out or not."""
        return np.setdiff1d(np.flatnonzero(~self.actions.known), self.dataset.starts[1:] - 1, True)

    @cached_property
    def missing(self) -> Rows:
        """Those of them that would be trained on."""
        return self.unknown[_within(self.dataset, self.spans)[self.unknown]]

    def with_guesses(self, guesses: NDArray[Any]) -> "Demonstrations":
        """Fill in the actions that are `missing`."""
        values, known = self.actions.values.copy(), self.actions.known.copy()
        values[self.missing], known[self.missing] = guesses, True
        return replace(self, actions=Column(self.actions.type, values, known))

    def folds(self, seed: int) -> list["Demonstrations"]:
        """Hold each part of the labelled training episodes out in turn."""
        pieces, folds = self._pieces(seed), []
        for number in range(FOLDS):
            held = np.sort(pieces[number::FOLDS], axis=0)
            rest = ~_within(self.dataset, held)
            spans, labelled = (known_runs(each, rest)[0] for each in (self.spans, self.labelled))
            folds.append(replace(self, spans=spans, labelled=labelled, held_out=held))
        return [each for each in folds if len(each.scored) and len(self._moving(each.true))]

    def some_labelled(self, seed: int) -> "Demonstrations":
        """Keep only the frames that `folds` holds out."""
        pieces = np.sort(self._pieces(seed), axis=0)
        return replace(self, spans=pieces, labelled=pieces)

    def _with_true_actions(self, spans: Spans) -> Rows:
        frames = frames_of(spans)
        return frames[self.dataset.column(ACTION).known[frames]]

    def _moving(self, frames: Rows) -> Rows:
        return frames if self.paused is None else np.setdiff1d(frames, self.paused, True)

    def _pieces(self, seed: int) -> Spans:
        """Shuffle the labelled episodes. Too few, or too long ones, are first cut up."""
        longest = max(2, min(FOLDED_FRAMES, np.diff(self.labelled).sum()) // FOLDS)
        cuts = (
            np.linspace(start, stop, 1 + max(1, round((stop - start) / longest)), dtype=np.int64)
            for start, stop in self.labelled
        )
        pieces = np.concatenate([np.stack([each[:-1], each[1:]], axis=1) for each in cuts])
        pieces = np.random.default_rng(seed).permutation(pieces)
        return pieces[: max(FOLDS, int(np.searchsorted(np.diff(pieces).cumsum(), FOLDED_FRAMES)))]


def _within(dataset: Dataset, spans: Spans) -> NDArray[np.bool_]:
    marked = np.zeros(len(dataset.frames), bool)
    marked[frames_of(spans)] = True
    return marked
