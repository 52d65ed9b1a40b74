"""Say how many updates each stage will have, and time a few to tell how long they will take."""

import time
from collections.abc import Callable

import numpy as np
import torch

from vidrep.core.devices import has_mixed_precision, mixed_precision, seeded
from vidrep.core.progress import say
from vidrep.data.reading import Observations
from vidrep.imitation.budget import STORED_UPDATES
from vidrep.imitation.demonstrations import FOLDS, Demonstrations
from vidrep.imitation.encoders import PRETRAIN, frame_batch, pixel_batch
from vidrep.imitation.inverse import inverse_history
from vidrep.imitation.stages import Stages
from vidrep.nn.encoder import Encoder, as_tensors
from vidrep.nn.heads import mlp

TIMED = 16  # observations
# What each costs, beside what is timed. These were measured on CPUs.
DECODING, ENCODING = 2.0, 0.4
HEADS = {"flow": 6.0, "levels": 2.0, "regression": 2.0, None: 2.0}


def forecast(stages: Stages, data: Demonstrations, encoder: Encoder | None) -> None:
    budget, config = stages.budget, stages.config
    if config.minutes:
        shares = ", ".join(f"{name} {budget.share(name):.0%}" for name in budget.stages)
        say(f"Shares of the {config.minutes:g} minutes: {shares}.")
        return
    assert encoder is not None
    with seeded(0, stages.device):
        frame, head = _seconds(stages, data, encoder)
    history = stages.observation.history - encoder.observation.history + 1
    passes = {
        PRETRAIN: DECODING * frame_batch(stages),
        "tune": frame_batch(stages)
        * (history + bool(len(data.missing)) * inverse_history(data) / 2),
    }
    encodings = stages.stores + ("tune" in budget.stages)
    seconds, parts = encodings * ENCODING * frame * len(data.dataset.frames), []
    for name, stage in budget.stages.items():
        updates = budget.updates(name) or 0
        frames = 0 if stage.stored else passes.get(name, config.batch_size * history)
        seconds += updates * (frames * frame + head * HEADS[None if stage.guesses else config.head])
        parts.append(f"{name} {updates:,}{' on stored vectors' * stage.stored}")
    if PRETRAIN in budget.stages:  # most of the choosing is the trial of a policy on pixels
        seconds += FOLDS * budget.trial_updates * pixel_batch(stages) * frame
    length = f"{seconds / 60:.0f} minutes" if seconds > 90 else f"{max(seconds, 1):.0f} seconds"
    stored = any(stage.stored for stage in budget.stages.values())
    rule = f" Of those on stored vectors, {STORED_UPDATES} count as one step." * stored
    say(f"Updates: {', '.join(parts)}.{rule} That should take about {length}.")


def _seconds(stages: Stages, data: Demonstrations, encoder: Encoder) -> tuple[float, float]:
    """Return the time to learn from one observation, and that of a small head's batch."""
    device, network = stages.device, encoder.for_tuning().to(stages.device)
    source = Observations(data.dataset, encoder.observation)
    rows = np.resize(data.learnt, TIMED)
    head = mlp(3 * encoder.features, 256, 1, depth=2).to(device)
    vectors = torch.zeros(stages.config.batch_size, 3 * encoder.features, device=device)

    def timed(forward: Callable[[], torch.Tensor]) -> float:
        taken = []
        for _ in range(3):
            began = time.perf_counter()
            with mixed_precision(device, has_mixed_precision(device)):
                loss = forward().float().sum()
            torch.autograd.backward(loss)
            loss.item()
            taken.append(time.perf_counter() - began)
        return min(taken)

    frames = timed(lambda: network.train()(as_tensors(source.spec, source[rows], device)))
    return frames / TIMED, timed(lambda: head(vectors))
