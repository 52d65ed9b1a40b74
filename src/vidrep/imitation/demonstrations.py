"""A dataset as imitation sees it: what is read, what is learnt from, and what is held out."""

from collections.abc import Callable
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
Guesser = Callable[[Rows], NDArray[Any]]  # from frames to their actions
HELD_OUT = 0.1
FOLDS = 3
FOLDED_FRAMES = 12_000  # the most that are held out in all folds together


@dataclass(frozen=True)
class Demonstrations:
    """No stage trains on a held-out frame. Practice counts as labelled, until `with_guesses`."""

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
    guesser: Guesser | None = None
    """One that practice has trained already."""

    @staticmethod
    def of(dataset: Dataset, most: int | None, seed: int) -> "Demonstrations":
        """Use the true actions of at `most` so many episodes."""
        require(
            ACTION in dataset.types,
            f"{dataset.path} has no actions, and a policy needs some to know what its own are. "
            "Add a CSV beside a few of the videos, and import again. Or let it find out, with "
            "--env ENV --practice STEPS.",
        )
        episodes, true = episode_spans(dataset), dataset.column(ACTION)
        shown, practice = np.split(episodes, [dataset.episode_of(np.array(dataset.practice_start))])
        labelled, given = with_values(shown, true.known, 2), dataset.actions_and_guesses
        if most is not None:
            require(
                most <= len(labelled),
                f"--labelled-episodes is {most}, and only {len(labelled)} have actions. Give "
                "fewer.",
            )
            # A smaller number takes some of the episodes that a larger one does.
            chosen = np.random.default_rng(seed).permutation(len(labelled))[:most]
            labelled = labelled[np.sort(chosen)]
            given = Column(
                true.type, true.values, true.known & _within(dataset, labelled, practice)
            )
        divided = [labelled if len(labelled) else shown, *[practice] * bool(len(practice))]
        parts = [split(each, (1 - HELD_OUT, HELD_OUT), seed, 2) for each in divided]
        training, held_out = map(np.concatenate, zip(*parts, strict=True))
        # Where an episode is cut in time, this also leaves out the gap between its parts.
        unused = _within(dataset, *divided) & ~_within(dataset, training)
        spans = known_runs(episodes, ~unused)[0]
        if not len(labelled):
            training = training[training[:, 0] >= dataset.practice_start]
        data = Demonstrations(dataset, given, spans, training, held_out, len(labelled))
        judged = data if len(practice) else data.as_judged()
        require(
            len(judged.scored) and len(judged.true),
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
        """Those of them that would be trained on, or judged by."""
        judged = self.held_out[: 0 if self.labelled_episodes else None]
        return self.unknown[_within(self.dataset, self.spans, judged)[self.unknown]]

    def with_guesses(self, guesses: NDArray[Any]) -> "Demonstrations":
        """Fill in the actions that are `missing`, and hide the practice's, which is no example."""
        values, known = self.actions.values.copy(), self.actions.known.copy()
        values[self.missing], known[self.missing] = guesses, True
        known[self.dataset.practice_start :] = False
        actions = Column(self.actions.type, values, known)
        return replace(self, actions=actions, labelled=self._shown(self.labelled))

    def as_judged(self) -> "Demonstrations":
        """Where no demonstration has true actions, a policy can be held only against guesses."""
        if self.labelled_episodes:
            return self
        dataset = self.dataset.with_column(ACTION, self.actions)
        return replace(self, dataset=dataset, labelled=self._shown(self.spans))

    def _shown(self, spans: Spans) -> Spans:
        return np.asarray(spans[spans[:, 0] < self.dataset.practice_start])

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
        return frames[self.dataset.column(ACTION).known[frames] & self.actions.known[frames]]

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


def _within(dataset: Dataset, *spans: Spans) -> NDArray[np.bool_]:
    marked = np.zeros(len(dataset.frames), bool)
    marked[frames_of(np.concatenate(spans))] = True
    return marked
