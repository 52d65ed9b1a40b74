"""Can held-out actions and rewards be predicted from an encoder's vectors?"""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vidrep.core.devices import seeded
from vidrep.data.columns import ACTION, REWARD, Column
from vidrep.data.dataset import Dataset
from vidrep.data.splits import Spans
from vidrep.evaluation.probe import whitened
from vidrep.evaluation.probe_frames import Frames, some_frames
from vidrep.nn.heads import mlp
from vidrep.nn.whitening import FLOOR
from vidrep.objectives.column_head import ColumnHead

Encode = Callable[[Frames], NDArray[np.float32]]
FEWEST = 20  # transitions in each part
UPDATES, BATCH, CHECK_EVERY = 600, 256, 10


def score_transitions(
    encode: Encode, dataset: Dataset, parts: list[Spans], most: int, seed: int
) -> dict[str, float]:
    """Return the share of the loss of guessing that a small network saves, for each question.

    `action_from_frame` needs what the player looked at to decide. `action_from_pair` and `reward`
    see the next frame too. A question is left out where there is too little to ask it of.
    """
    scores = {}
    with_next = [part - (0, 1) for part in parts]
    for name, questions in (
        (ACTION, {"action_from_frame": 1, "action_from_pair": 2}),
        (REWARD, {"reward": 2}),
    ):
        if name not in dataset.types:
            continue
        column = dataset.column(name)
        frames = some_frames(with_next, column.known, most, seed)
        targets = [column.values[part] for part in frames]
        if min(map(len, frames)) < FEWEST or not all(np.ptp(t, axis=0).any() for t in targets):
            continue
        both = whitened(
            [encode(np.stack([part, part + 1], axis=1).ravel()) for part in frames], FLOOR
        )
        pairs = [torch.from_numpy(part).unflatten(0, (-1, 2)) for part in both]
        values = [torch.from_numpy(t if column.type.discrete else np.float32(t)) for t in targets]
        guessing = _losses([torch.ones(len(part), 1) for part in frames], values, column, seed)
        for question, seen in questions.items():
            inputs = [part[:, :seen].flatten(1) for part in pairs]
            # Guessing is a candidate too, and is chosen where it does better on validation.
            scores[question] = (
                1 - min(_losses(inputs, values, column, seed), guessing)[1] / guessing[1]
            )
    return scores


def _losses(inputs: list[Tensor], targets: list[Tensor], column: Column, seed: int) -> list[float]:
    """Train on the first part, and return the other two's losses where the second's was least."""
    with seeded(seed):
        head = ColumnHead(column, lambda outputs: mlp(inputs[0].shape[1], 128, outputs))
        optimiser = torch.optim.AdamW(head.parameters(), 0.003, weight_decay=0.3, fused=True)
        history = []
        for update in range(UPDATES):
            rows = torch.randint(len(inputs[0]), (BATCH,))
            optimiser.zero_grad()
            head(inputs[0][rows], targets[0][rows])["loss"].backward()
            optimiser.step()
            if update % CHECK_EVERY == 0:
                with torch.no_grad():
                    history.append([head(inputs[n], targets[n])["loss"].item() for n in (1, 2)])
    return min(history)
