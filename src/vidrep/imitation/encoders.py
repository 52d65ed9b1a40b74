"""Get the encoder that a method sees through: pretrained by an objective, or a new network."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from vidrep.core import ranks
from vidrep.core.contents import record
from vidrep.core.settings import derive_seed
from vidrep.data.dataset import Dataset
from vidrep.data.reading import Observations
from vidrep.data.splits import frames_of
from vidrep.imitation.choices import choose
from vidrep.imitation.clone import held_out_error
from vidrep.imitation.demonstrations import Demonstrations, Rows
from vidrep.imitation.inverse import AFTER, BEFORE, InverseModel
from vidrep.imitation.settings import BASELINE_NETWORK
from vidrep.imitation.stages import Stages
from vidrep.imitation.vectors import with_vectors
from vidrep.nn.encoder import Encoder
from vidrep.nn.foreground.colours import SharedColours
from vidrep.nn.networks import is_pretrained
from vidrep.nn.training_data import TrainingData
from vidrep.runs.results import ActionError
from vidrep.runs.run import load_encoder
from vidrep.training.job import Job
from vidrep.training.pretrain import finish_job

RUN, PRETRAIN = "encoder", "pretrain"  # its folder, and its stage
PIXELS = "pixels"  # the candidate that has a network of its own
FRAME_SHARE = 8  # a batch of frames is this many times smaller than one of vectors
LEAST_DIMMED = 0.05  # of the pixels; below this there is nothing to gain
DIMMING_MARGIN = 0.1


def job_for(stages: Stages, data: Demonstrations, objective: str, **settings: Any) -> Job:
    """Return a pretraining that sees no held-out frame."""
    config = stages.config
    usual = {
        "camera": list(stages.observation.cameras),
        "noise": stages.noise.specs() or ["none"],
        "seed": config.seed,
        "validation_share": 0.02,
    }
    if objective != "slow":
        usual |= {"architecture": config.architecture, "features": config.features}
    return Job(data.dataset, objective, {}, usual | settings, str(stages.device), within=data.spans)


def pretraining(stages: Stages, data: Demonstrations, dim: str | None) -> Job:
    config, budget = stages.config, stages.budget
    if config.slow or is_pretrained(config.architecture):
        return job_for(stages, data, "slow" if config.slow else "random", dim=dim)
    settings = {
        "steps": budget.updates(PRETRAIN),
        "minutes": config.minutes and max(0.001, config.minutes * budget.share(PRETRAIN)),
        "batch_size": frame_batch(stages),
        "learning_rate": config.learning_rate,
    }
    return job_for(stages, data, "keypoints", preset="keypoints", dim=dim, **settings)


def pretrained(stages: Stages, data: Demonstrations, dim: str | None) -> Encoder:
    """Make the run that is kept beside the result, and return its frozen encoder."""
    assert stages.folder is not None
    job, folder = pretraining(stages, data, dim), stages.folder / RUN
    record(stages.folder, RUN)
    earlier, done = finish_job(job, folder)
    if job.objective.trains:
        stages.budget.spend(PRETRAIN, done, earlier)
    return load_encoder(folder, str(stages.device))


def untrained(
    stages: Stages,
    data: Demonstrations,
    purpose: str,
    history: int,
    like: Encoder | None = None,
    **changes: Any,
) -> Encoder:
    """Return a new network that reads `history` steps at once, and dims them as `like` does.

    `changes` are to its settings.
    """
    config = stages.config
    settings = {name: getattr(config, name) or each for name, each in BASELINE_NETWORK.items()}
    settings |= {"history": history, "seed": derive_seed(config.seed, "weights", purpose)}
    settings |= {"dim": like.spec.dimming if like else "colours" if config.foreground else None}
    job = job_for(stages, data, "random", preset="general", **settings | changes)
    job.adapt()
    return job.encoder


def for_stage(
    stages: Stages, data: Demonstrations, encoder: Encoder | None, purpose: str, history: int
) -> Encoder:
    """Return the encoder that is given, a copy of it to tune, or else a new network."""
    if encoder is None:
        return untrained(stages, data, purpose, history)
    return encoder.for_tuning() if stages.config.tune else encoder


def seen_by(
    stages: Stages, data: Demonstrations, encoder: Encoder | None, frames: Rows | None = None
) -> Demonstrations:
    """Store the vectors of `frames`, by default of all."""
    assert encoder is not None
    frames = np.arange(len(data.dataset.frames)) if frames is None else frames
    return replace(data, dataset=with_vectors(data.dataset, encoder, frames, stages.noise))


def frame_batch(stages: Stages) -> int:
    return max(2 * ranks.count(), int(stages.config.batch_size) // FRAME_SHARE)


def pixel_batch(stages: Stages) -> int:
    """Of a new network, which reads a whole history in one pass."""
    return 2 * frame_batch(stages)


def best_dimming(stages: Stages, data: Demonstrations) -> str | None:
    """Try each way by what an inverse model can read from slow features, which cost seconds."""
    wanted = stages.config.foreground
    if wanted is False or is_pretrained(stages.config.architecture):
        return None
    if not wanted and _unshared(stages, data) < LEAST_DIMMED:
        return None
    few = data.some_labelled(stages.config.seed)
    near = np.unique(
        frames_of(np.clip(few.spans + np.array([-BEFORE, AFTER]), 0, len(data.actions.known)))
    )

    @cache
    def seen(dim: str | None) -> tuple[Encoder, Dataset]:
        job = job_for(stages, data, "slow", dim=dim)
        job.adapt()
        encoder = job.encoder.freeze()
        return encoder, seen_by(stages, data, encoder, near).dataset

    def error(dim: str | None, trial: Stages, fold: Demonstrations) -> ActionError:
        encoder, dataset = seen(dim)
        fold = replace(fold, dataset=dataset)
        trial = replace(trial, observation=replace(stages.observation, inputs={}))
        return held_out_error(fold, InverseModel(trial, "dimming", fold, encoder))

    ways = {"none": None, "mask": "mask", "colours": "colours"}
    candidates = {name: partial(error, dim) for name, dim in ways.items() if dim or not wanted}
    return ways[choose(stages, few, "dimming", candidates, DIMMING_MARGIN)]


def _unshared(stages: Stages, data: Demonstrations) -> float:
    """Return the share of the pixels whose colours differ between recordings, at most."""
    training = TrainingData(Observations(data.dataset, stages.observation), data.spans)
    shares = []
    for name, geometry in stages.observation.cameras.items():
        colours = SharedColours(geometry.shape)
        colours.adapt_to_data(training.of(name))
        shares.append(colours.left_out)
    return max(shares)
