"""Divide a dataset's actions into those to learn from and those that are held out."""

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import require
from vidrep.data.columns import ACTION, Column
from vidrep.data.dataset import Dataset
from vidrep.data.splits import Spans, episode_spans, frames_of, known_runs, split, with_values

HELD_OUT = 0.1


class Demonstrations:
    """No stage trains on a held-out frame, and only true actions are held out."""

    def __init__(self, dataset: Dataset, most: int | None, seed: int) -> None:
        require(
            ACTION in dataset.types,
            f"{dataset.path} has no actions, and a policy needs some to know what its own are. "
            "Add a CSV beside a few of the videos, and import again.",
        )
        self.dataset, episodes = dataset, episode_spans(dataset)
        true, given = dataset.column(ACTION), dataset.actions_and_guesses
        labelled = with_values(episodes, true.known, 2)
        if most is not None:
            require(
                most <= len(labelled),
                f"--labelled-episodes is {most}, and only {len(labelled)} have actions. Give "
                "fewer.",
            )
            # A smaller number takes some of the episodes that a larger one does.
            labelled = labelled[
                np.sort(np.random.default_rng(seed).permutation(len(labelled))[:most])
            ]
            given = Column(true.type, true.values, true.known & self._within(labelled))
        self.labelled_episodes = len(labelled)
        training, self.held_out = split(labelled, (1 - HELD_OUT, HELD_OUT), seed, 2)
        # Where an episode is cut in time, this also leaves out the gap between its parts.
        unused = self._within(labelled) & ~self._within(training)
        self.spans: Spans = known_runs(episodes, ~unused)[0]
        """All that may be trained on, with actions or without."""
        self.actions = given
        has_next = np.ones(len(unused), bool)
        has_next[episodes[:, 1] - 1] = False
        self.missing = np.flatnonzero(has_next & ~given.known & ~unused)
        """The frames whose actions are to be guessed."""
        self.unknown = np.flatnonzero(has_next & ~given.known)
        """The same, with those among the held-out frames."""
        scored = frames_of(self.held_out)
        self.scored = scored[true.known[scored]]
        self.learnt = np.flatnonzero(given.known & ~unused)
        require(
            len(self.scored) and len(self.learnt),
            f"{dataset.path} has too few actions to hold some out. Label more of it.",
        )

    def with_guesses(self, rows: NDArray[np.int64], guesses: NDArray[np.generic]) -> Column:
        values, known = self.actions.values.copy(), self.actions.known.copy()
        values[rows], known[rows] = guesses, True
        return Column(self.actions.type, values, known)

    def _within(self, spans: Spans) -> NDArray[np.bool_]:
        marked = np.zeros(len(self.dataset.frames), bool)
        marked[frames_of(spans)] = True
        return marked
