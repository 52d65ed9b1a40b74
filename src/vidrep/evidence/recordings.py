"""Judge the recordings, by small models on the policy's vectors.

Each episode is judged by models that never saw it. The policy would not do, since it was trained on
the faulty episodes too.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np
import torch
from torch import Tensor

from vidrep.data.splits import episode_spans, frames_of, with_values
from vidrep.evidence.readout import folds_of, held_out, main_directions, motion, with_random_units
from vidrep.evidence.trial import Rows, Trial, Values

MOST_FRAMES, SHORTEST, MOST_EPISODES = 40_000, 32, 4000
FEW_FRAMES = 8000  # for the questions about all episodes together
PAST, AROUND = range(-2, 1), range(-1, 3)  # what a policy reads, and what an inverse model does
LONGEST_SHIFT = 12
OFFSETS = sorted([1, *range(-10, 13, 2)])  # three frames show two actions, so none is passed over
CLEARLY = 0.6  # of a squared error
MENDED = 3.0  # times the usual episode's error, which a shift must bring an episode within


class EpisodeEvidence(TypedDict):
    episode: int
    source: str | None
    oddness: float
    """How far its worse error lies above the usual episode's, in robust standard deviations."""
    unexpected: float
    """The error of predicting its actions from the past, over the median episode's."""
    unexplained: float
    """The same from the past and the future, which shows what the actions did."""
    shift: int
    """By how many steps its log seems to be late, or 0."""


class Curves(TypedDict):
    """Squared errors, as shares of the actions' variance, from half the episodes and from all."""

    policy: list[float]
    inverse: list[float]


class Agreement(NamedTuple):
    episodes: list[EpisodeEvidence]
    """The worst first."""
    curves: Curves
    explained: Values
    """For each of `Recordings.rows`, the action that the frames around it suggest."""


class Recordings:
    def __init__(self, trial: Trial) -> None:
        spans = with_values(episode_spans(trial.dataset), trial.known, 2)
        spans = spans[np.sort(np.random.default_rng(0).permutation(len(spans))[:MOST_EPISODES])]
        lengths = np.diff(spans)[:, 0].clip(max=max(SHORTEST, MOST_FRAMES // len(spans)))
        known = np.flatnonzero(trial.known)  # a long episode is cut around its middle action
        middles = known[np.searchsorted(known, spans).sum(axis=1) // 2]
        firsts = np.clip(middles - lengths // 2, spans[:, 0], spans[:, 1] - lengths)
        self._spans = np.stack([firsts, firsts + lengths], axis=1)
        self._trial, self._frames = trial, frames_of(self._spans)
        self._vectors = main_directions(trial.vectors(self._frames))
        self.rows = self._frames[trial.known[self._frames]]
        coded = trial.coded(trial.actions[self.rows], self.rows)
        # Numbers count alike whatever their units. A rare class is no louder for being rare.
        self._scale = coded.std(dim=0, correction=0).clamp(min=1e-9)
        if trial.discrete:
            self._scale = self._scale.square().mean().sqrt().expand_as(self._scale)
        self._moves = coded.std(dim=0, correction=0) > 1e-9

    def agreement(self) -> Agreement:
        trial, rows = self._trial, self.rows
        numbers, episodes = np.unique(trial.dataset.episode_of(rows), return_inverse=True)
        wanted, folds = self._wanted(rows), folds_of(episodes)
        half = torch.from_numpy(
            episodes // 5 % 2 == 0 if len(numbers) >= 10 else rows // 16 % 2 == 0
        )

        def by_episode(errors: Tensor) -> Values:
            known = ~errors.isnan().numpy()
            totals = np.bincount(episodes[known], errors[known], len(numbers))
            return np.asarray(totals / np.bincount(episodes[known], minlength=len(numbers)).clip(1))

        found, curves = [], []
        for steps in (PAST, AROUND):
            x = self._features(rows, steps)
            found.append(predicted := held_out(x, wanted, folds))
            fewer = held_out(x, wanted, folds, half)
            curves.append([float(self._error(each, wanted).mean()) for each in (fewer, predicted)])
        errors = np.stack([by_episode(self._error(each, wanted)) for each in found]) + 1e-6
        ratios = errors / np.median(errors, axis=1, keepdims=True)
        spreads = 1.4826 * np.median(np.abs(np.log(ratios)), axis=1, keepdims=True)
        oddness = (np.log(ratios) / spreads.clip(min=0.05)).max(axis=0)
        shifts = np.arange(-LONGEST_SHIFT, LONGEST_SHIFT + 1)
        moved = np.stack(
            [by_episode(self._error(found[1], self._wanted(rows, int(n)))) for n in shifts]
        )
        lengths = np.bincount(episodes)
        moved[3 * np.abs(shifts)[:, None] > lengths] = np.inf
        enough = np.minimum(CLEARLY * errors[1], MENDED * np.median(errors[1]))
        late = np.where(moved.min(axis=0) < enough, shifts[moved.argmin(axis=0)], 0)
        ranked: list[EpisodeEvidence] = [
            {
                "episode": int(numbers[n]),
                "source": (trial.dataset.episodes[numbers[n]].sources or [None])[0],
                "oddness": float(oddness[n]),
                "unexpected": float(ratios[0, n]),
                "unexplained": float(ratios[1, n]),
                "shift": int(late[n]) if lengths[n] >= SHORTEST // 2 and ratios[1, n] > 1 else 0,
            }
            for n in np.argsort(-oddness)
        ]
        explained = trial.restored(found[1] * self._scale, rows)
        return Agreement(ranked, {"policy": curves[0], "inverse": curves[1]}, explained)

    def by_offset(self) -> dict[int, float]:
        """Return the error of telling an action from three frames that end so many steps later."""
        rows, folds = self._few()
        found = {}
        for offset in OFFSETS:
            wanted = self._wanted(rows, read=offset - 1)
            predicted = held_out(self._features(rows, range(offset - 2, offset + 1)), wanted, folds)
            found[offset] = float(self._error(predicted, wanted).mean())
        return found

    def shown_actions(self) -> dict[str, list[float]]:
        """Return how ill one frame tells each component: two steps back, one back, and now."""
        (rows, folds), trial = self._few(), self._trial
        taken = [trial.taken(rows, step) for step in (-2, -1, 0)]
        whole = ~np.isnan(np.hstack(taken)).any(axis=1)
        if whole.sum() < SHORTEST:
            return {}
        rows, taken, folds = (
            rows[whole],
            [each[whole] for each in taken],
            folds[torch.as_tensor(whole)],
        )
        x = with_random_units(self._vectors[np.searchsorted(self._frames, rows)])
        usual, errors = trial.usual_action(rows), []
        for true in taken:
            predicted = held_out(x, trial.coded(true, rows) / self._scale, folds) * self._scale
            own, guessing = (
                trial.errors(each, true) for each in (trial.restored(predicted, rows), usual)
            )
            errors.append(np.square(own).mean(axis=0) / (np.square(guessing).mean(axis=0) + 1e-12))
        return dict(zip(trial.names, np.transpose(errors).tolist(), strict=True))

    def _few(self) -> tuple[Rows, Tensor]:
        rows = self.rows[:: -(-len(self.rows) // FEW_FRAMES)]
        return rows, folds_of(self._trial.dataset.episode_of(rows))

    def _features(self, rows: Rows, steps: Sequence[int]) -> Tensor:
        spans = self._spans[np.searchsorted(self._spans[:, 0], rows, side="right") - 1]
        frames = np.clip(rows[:, None] + steps, spans[:, :1], spans[:, 1:] - 1)
        seen = motion(self._vectors[np.searchsorted(self._frames, frames)])
        read = self._trial.readings(rows, steps)
        # Inputs are few and exact, so together they weigh as much as the vectors.
        weight = (seen.shape[1] / max(read.shape[1], 1)) ** 0.5
        return with_random_units(torch.cat([seen, weight * read], dim=1))

    def _wanted(self, rows: Rows, shift: int = 0, read: int = 0) -> Tensor:
        """Code the actions `shift` steps on. Targets count from the readings `read` steps on."""
        taken, origins = self._trial.taken(rows, shift), self._trial.shifted(rows, read)
        coded = self._trial.coded(taken, origins) / self._scale * self._moves
        return coded.masked_fill(torch.from_numpy(np.isnan(taken).any(axis=1))[:, None], torch.nan)

    def _error(self, predicted: Tensor, wanted: Tensor) -> Tensor:
        return (predicted - wanted).square().sum(dim=1) / self._moves.sum().clamp(min=1)
