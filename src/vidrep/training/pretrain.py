"""From a dataset and an objective to a run."""

import math
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from vidrep.core import folders
from vidrep.core.contents import REQUEST
from vidrep.core.devices import pick_device, seeded
from vidrep.core.files import PathLike, read_document
from vidrep.core.limits import enough_memory
from vidrep.core.progress import say
from vidrep.core.settings import Settings, build, derive_seed
from vidrep.data.dataset import Dataset, open_dataset
from vidrep.data.reading import Observations, choose
from vidrep.nn.backbones import anchored, network_hash
from vidrep.nn.encoder import Encoder, EncoderSpec
from vidrep.nn.features import encode_frames
from vidrep.noise.spec import sample_noise
from vidrep.objectives.base import Objective
from vidrep.objectives.decoding import PixelObjective
from vidrep.objectives.registry import code_hash, find_objective, identify
from vidrep.runs.metrics import check_tensorboard
from vidrep.runs.results import RunSummary
from vidrep.runs.run import HEADS, read_encoder, save_encoder, versions
from vidrep.runs.tensors import CHECKPOINT, save_tensors
from vidrep.training.batches import Sampling, training_and_validation
from vidrep.training.loop import Schedule, Trainer, TrainingState
from vidrep.training.presets import choose_preset, find_preset
from vidrep.training.settings import PretrainSettings

WHITENING_FRAMES = 10_000


class Job:
    """A pretraining run, checked and built but not begun."""

    def __init__(
        self,
        dataset: Dataset,
        objective: str | type[Objective],
        options: Settings,
        settings: Settings,
        device: str,
        edition: int = folders.NEWEST_EDITION,
    ) -> None:
        cls, self.name = find_objective(objective), identify(objective)
        given = build(PretrainSettings, settings)
        cameras = given.camera or list(dataset.cameras)[:1]
        observation = choose(dataset, cameras, given.vector, given.history or 1)
        self.preset = choose_preset(given.preset, self.name, observation.geometry.shape)
        preset = find_preset(self.preset, edition)
        config: Any = given.resolved(preset)
        options = {**preset.options.get(self.name, {}), **options}
        chosen = build(cls.Options, options, f"option of {self.name}")
        noise = sample_noise(config.noise, dataset.noise)
        self.config, self.noise = config, replace(noise, mask=noise.mask or cls.anchor_mask)
        network = anchored(config.architecture)
        spec = EncoderSpec(observation, config.features, config.codebook(), network, config.inputs)
        with seeded(derive_seed(config.seed, "weights")):
            self.encoder = Encoder(spec)
            self.objective = cls(chosen, self.encoder, dataset)
        sampling = Sampling(
            self.noise,
            mask_anchor_only=cls.anchor_mask is not None,
            validation_share=config.validation_share,
            shortest_episode=config.shortest_episode,
            by_episode=config.sample_by_episode,
            hold_out=bool(config.hold_out),
        )
        self.training, self.validation = training_and_validation(
            Observations(dataset, observation),
            self.objective,
            sampling,
            pick_device(device),
            config.seed,
        )
        if cls.trains:
            self.training.check_size(config.batch_size)
        self.request = {
            "objective": self.name,
            "code": "+".join(filter(None, [code_hash(objective), network_hash(network)])) or None,
            "options": asdict(chosen),
            "settings": asdict(config) | {"noise": self.noise.specs()},
            "dataset": dataset.fingerprint,
        }

    def request_for(self, folder: Path) -> Settings:
        """A run that recorded no hash of its code cannot be held to one."""
        begun = folders.kind_of(folder) == "run" and (folder / REQUEST).exists()
        if self.request["code"] and begun and "code" not in read_document(folder / REQUEST, "run"):
            say(f"{folder} has no record of its objective's helpers, so edits go unnoticed.")
            return self.request | {"code": None}
        return self.request

    def fit_preprocessing(self) -> None:
        self.training.fit(self.encoder.standardisers)
        self.encoder.to(self.training.device)
        if isinstance(self.objective, PixelObjective):
            with seeded(derive_seed(self.config.seed, "foreground")):
                self.objective.fit_targets(self.training.feed.source, self.training.spans)

    def trainer(self, folder: Path, compiled: bool = False) -> Trainer:
        config = self.config
        epoch = math.ceil(len(self.training.sampler) / config.batch_size)
        schedule = Schedule(
            math.ceil(60 * config.minutes)
            if config.minutes
            else config.steps or config.epochs * epoch,
            config.batch_size,
            config.learning_rate,
            config.decay,
            config.validate_every,
            config.patience,
            config.seed,
            config.adam_epsilon,
            timed=bool(config.minutes),
        )
        batches = (self.training, self.validation)
        return Trainer(self.encoder, self.objective, batches, schedule, folder, compiled)


@enough_memory("Lower --batch-size or --features, or import at a smaller --size.")
def pretrain(
    data: PathLike | Dataset,
    out: PathLike,
    *,
    objective: str | type[Objective] = "forward",
    options: Settings | None = None,
    device: str = "auto",
    compiled: bool = False,
    tensorboard: bool = False,
    overwrite: bool = False,
    **settings: Any,
) -> RunSummary:
    """Train an encoder into the folder `out`, or resume there, and return the run's summary.

    `options` are the objective's own; `settings` are the fields of `PretrainSettings`.
    """
    dataset, folder = open_dataset(data), Path(out)
    job = Job(
        dataset, objective, options or {}, settings, device, folders.edition(folder, overwrite)
    )
    if tensorboard:
        check_tensorboard()
    with folders.claim(
        folder, "run", job.request if overwrite else job.request_for(folder), overwrite
    ) as work:
        if folders.is_finished(work):
            read_encoder(work)
            resumed_from = folders.read_manifest(work, "run")["steps"]
        else:
            resumed_from = _train(job, work, compiled, tensorboard)
    summary = folders.summary(folder, "run", RunSummary)
    summary["resumed_from"] = resumed_from
    return summary


def _train(job: Job, folder: Path, compiled: bool, tensorboard: bool) -> int:
    """Finish the run in `folder`, and return the step that it was resumed from."""
    encoder, training, config = job.encoder, job.training, job.config
    job.fit_preprocessing()
    state, resumed_from = TrainingState(), 0
    if job.objective.trains:
        trainer = job.trainer(folder, compiled)
        state = trainer.run(f"Pretraining {job.name}", tensorboard)
        resumed_from = trainer.resumed_from
    frames = training.some_frames(WHITENING_FRAMES)
    features = encode_frames(encoder.eval(), training.dataset, frames, job.noise, config.seed)
    if config.whiten:
        encoder.whitening.fit(torch.from_numpy(features))
    save_encoder(folder, encoder)
    save_tensors(folder / HEADS, {"heads": job.objective.state_dict()})
    kept = job.objective.kept_pixels if isinstance(job.objective, PixelObjective) else {}
    windows = filter(None, (job.objective.window, job.objective.labelled_window))
    outcome = {
        "columns": sorted({name for window in windows for name in window.columns}),
        "left_out": {name: float(each.left_out) for name, each in kept.items()},
        "preset": job.preset,
        "observation": encoder.observation.describe(),
        "steps": state.steps,
        "best_step": state.best_step,
        "validation": state.validation,
        "codebook": None if encoder.quantiser is None else encoder.quantiser.take_usage(),
        "frame_shapes": encoder.preprocess.accepted,
        "device": str(training.device),
        "versions": versions(),
    }
    folders.finish(folder, "run", job.request | outcome)
    (folder / CHECKPOINT).unlink(missing_ok=True)
    return resumed_from
