"""From a dataset and an objective to a run."""

import math
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from vidrep.core import folders
from vidrep.core.devices import pick_device, seeded
from vidrep.core.files import PathLike
from vidrep.core.settings import build, derive_seed, field_names
from vidrep.data.dataset import Dataset, open_dataset
from vidrep.nn.encoder import Encoder, EncoderSpec
from vidrep.nn.features import encode_frames
from vidrep.noise.spec import sample_noise
from vidrep.objectives.base import Objective
from vidrep.objectives.registry import find_objective, identify
from vidrep.runs.metrics import check_tensorboard
from vidrep.runs.run import save_encoder, summarise_run, versions
from vidrep.runs.tensors import CHECKPOINT
from vidrep.training.batches import Batches, Sampling, training_and_validation
from vidrep.training.loop import Schedule, Standing, Trainer
from vidrep.training.presets import preset_options
from vidrep.training.settings import PretrainSettings

WHITENING_FRAMES = 10_000


def pretrain(
    data: PathLike | Dataset,
    out: PathLike,
    *,
    objective: str | type[Objective] = "forward",
    options: Mapping[str, Any] | None = None,
    device: str = "auto",
    tensorboard: bool = False,
    overwrite: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Train an encoder into the folder `out`, or resume there, and return the run's summary.

    `options` are the objective's own; `settings` are the fields of `PretrainSettings`.
    """
    cls, name = find_objective(objective), identify(objective)
    dataset, folder = open_dataset(data), Path(out)
    config: Any = build(PretrainSettings, settings).resolved(name, dataset.frame_shape)
    chosen = build(
        cls.Options, {**preset_options(config.preset, name), **(options or {})}, f"option of {name}"
    )
    noise = sample_noise(config.noise, dataset.noise)
    noise = replace(noise, mask=noise.mask or cls.anchor_mask)
    if tensorboard:
        check_tensorboard()
    spec = EncoderSpec(
        dataset.geometry, config.features, config.codebook(), config.architecture, config.inputs
    )
    with seeded(derive_seed(config.seed, "weights")):
        encoder = Encoder(spec)
        loss = cls(chosen, encoder, dataset)
    sampling = Sampling(
        noise,
        mask_anchor_only=cls.anchor_mask is not None,
        validation_share=config.validation_share,
        shortest_episode=config.shortest_episode,
        by_episode=config.sample_by_episode,
    )
    batches = training_and_validation(
        dataset, loss.window, sampling, pick_device(device), config.seed
    )
    request = {
        "objective": name,
        "options": asdict(chosen),
        "settings": asdict(config) | {"noise": noise.specs()},
        "dataset": dataset.fingerprint,
    }
    with folders.claim(folder, "run", request, overwrite):
        if folders.is_finished(folder):
            summary = summarise_run(folder)
            return summary | {"resumed_from": summary["steps"]}
        training = batches[0]
        encoder.preprocess.fit(training.some_pixels())
        encoder.to(training.device)
        standing, resumed_from = Standing(), 0
        if cls.trains:
            trainer = Trainer(encoder, loss, batches, _schedule(config, training), folder)
            standing = trainer.run(f"Pretraining {name}", tensorboard)
            resumed_from = trainer.resumed_from
        frames = training.some_frames(WHITENING_FRAMES)
        features = encode_frames(encoder.eval(), dataset, frames, noise, config.seed)
        if config.whiten:
            encoder.whitening.fit(torch.from_numpy(features))
        save_encoder(folder, encoder)
        outcome = {
            "steps": standing.steps,
            "best_step": standing.best_step,
            "validation": standing.validation,
            "codebook": None if encoder.quantiser is None else encoder.quantiser.take_usage(),
            "frame_shapes": encoder.preprocess.accepted,
            "device": str(training.device),
            "versions": versions(),
        }
        folders.finish(folder, "run", request | outcome)
        (folder / CHECKPOINT).unlink(missing_ok=True)
    return summarise_run(folder) | {"resumed_from": resumed_from}


def _schedule(config: PretrainSettings, training: Batches) -> Schedule:
    values = {name: getattr(config, name) for name in field_names(Schedule)}
    if config.epochs:
        values["steps"] = config.epochs * math.ceil(len(training.sampler) / values["batch_size"])
    return Schedule(**values)
