"""Can held-out actions and rewards be predicted from an encoder's vectors?"""

import numpy as np
import torch
from torch import Tensor

from vidrep.core.devices import seeded
from vidrep.data.columns import ACTION, REWARD, Column
from vidrep.data.dataset import Dataset
from vidrep.data.splits import Spans
from vidrep.evaluation.probe import whitened
from vidrep.evaluation.probe_frames import Encode, Indices, some_frames
from vidrep.evaluation.scarcity import folds
from vidrep.nn.heads import mlp
from vidrep.nn.whitening import FLOOR
from vidrep.objectives.column_head import ColumnHead

FEWEST = 20  # transitions in each part
UPDATES, BATCH, CHECK_EVERY = 600, 256, 10


QUESTIONS = {ACTION: {"action_from_frame": 1, "action_from_pair": 2}, REWARD: {"reward": 2}}


def score_transitions(
    encode: Encode, dataset: Dataset, parts: list[Spans], most: int, seed: int
) -> dict[str, float]:
    """Return the share of the loss of guessing that a small network saves, for each question.

    `action_from_frame` needs what the player looked at to decide. `action_from_pair` and `reward`
    see the next frame too. A question is left out where there is too little to ask it of.
    """
    scores: dict[str, float] = {}
    for name in (name for name in QUESTIONS if dataset.knows(name)):
        column = dataset.column(name)
        frames = some_frames([part - (0, 1) for part in parts], column.known, most, seed)
        if min(map(len, frames)) < FEWEST or not all(_varies(column, part) for part in frames):
            continue
        pairs, values = _examples(encode, column, frames, 1)
        guessing, losses = _answer(name, pairs, values, column, seed)
        scores |= {question: 1 - own[0] / guessing[0] for question, own in losses.items()}
    return scores


def score_each_episode(
    encode: Encode, dataset: Dataset, episodes: Spans, most: int, seed: int
) -> list[float] | None:
    """Cross-validate the questions on actions, and return each episode's mean score."""
    column = dataset.column(ACTION)
    frames = some_frames([each[None] - (0, 1) for each in episodes], column.known, most, seed)
    if min(map(len, frames)) < 1 or not _varies(column, np.concatenate(frames)):
        return None
    examples = _examples(encode, column, frames, len(frames))
    guessed, saved = np.zeros((2, len(episodes)))
    for training, validation, test in folds(len(episodes)):
        pairs, values = (
            [
                *(torch.cat([each[n] for n in part]) for part in (training, validation)),
                *(each[n] for n in test),
            ]
            for each in examples
        )
        guessed[test], losses = _answer(ACTION, pairs, values, column, seed)
        saved[test] = guessed[test] - np.mean(list(losses.values()), axis=0)
    # One denominator for all, since an episode in which little happens is easy to guess.
    return (saved / guessed.mean()).tolist() if guessed.any() else None


def _varies(column: Column, frames: Indices) -> bool:
    return bool(np.ptp(column.values[frames], axis=0).any())


def _examples(
    encode: Encode, column: Column, frames: list[Indices], fitted: int
) -> tuple[list[Tensor], list[Tensor]]:
    """For each part, return the vectors [N, 2, D] of its frames and the next, and their values.

    The vectors are whitened as the first `fitted` parts need.
    """
    both = [encode(np.stack([part, part + 1], axis=1).ravel()) for part in frames]
    pairs = whitened([np.concatenate(both[:fitted]), *both], FLOOR)[1:]
    values = (column.values[part] for part in frames)
    return (
        [torch.from_numpy(part).unflatten(0, (-1, 2)) for part in pairs],
        [torch.from_numpy(x if column.type.discrete else np.float32(x)) for x in values],
    )


def _answer(
    name: str, pairs: list[Tensor], values: list[Tensor], column: Column, seed: int
) -> tuple[list[float], dict[str, list[float]]]:
    """Return the losses of guessing, and of each question, on every part after the first two."""
    guessing = _losses([torch.ones(len(part), 1) for part in pairs], values, column, seed)
    answers = {}
    for question, seen in QUESTIONS[name].items():
        inputs = [part[:, :seen].flatten(1) for part in pairs]
        # Guessing is a candidate too, and is chosen where it does better on validation.
        answers[question] = min(_losses(inputs, values, column, seed), guessing)[1:]
    return guessing[1:], answers


def _losses(inputs: list[Tensor], targets: list[Tensor], column: Column, seed: int) -> list[float]:
    """Train on the first part, and return the others' losses where the second's was least."""
    with seeded(seed):
        head = ColumnHead(column, lambda outputs: mlp(inputs[0].shape[1], 128, outputs))
        optimiser = torch.optim.AdamW(head.parameters(), 0.003, weight_decay=0.3, fused=True)
        history, checked = [], list(zip(inputs[1:], targets[1:], strict=True))
        for update in range(UPDATES):
            rows = torch.randint(len(inputs[0]), (BATCH,))
            optimiser.zero_grad()
            head(inputs[0][rows], targets[0][rows])["loss"].backward()
            optimiser.step()
            if update % CHECK_EVERY == 0:
                with torch.no_grad():
                    history.append([head(*part)["loss"].item() for part in checked])
    return min(history)
