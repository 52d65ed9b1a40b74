"""The parts of a pretraining run: its encoder, objective, batches and schedule."""

import math
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from vidrep.core import folders
from vidrep.core.code_hashes import source_file
from vidrep.core.devices import pick_device, seeded
from vidrep.core.files import REQUEST, read_document
from vidrep.core.migrations import DEFAULTS
from vidrep.core.plugins import has_user_code
from vidrep.core.progress import say
from vidrep.core.settings import Settings, build, derive_seed, digest
from vidrep.data.columns import INPUT, LABEL
from vidrep.data.dataset import Dataset
from vidrep.data.label_use import labels_used
from vidrep.data.reading import Observations, choose
from vidrep.data.splits import Spans
from vidrep.data.strays import without_strays
from vidrep.nn.encoder import Encoder, EncoderSpec, weights_hash
from vidrep.nn.hub import fetch
from vidrep.nn.networks import anchored, is_pretrained, network_files, network_hash
from vidrep.noise.spec import sample_noise
from vidrep.objectives.base import Objective
from vidrep.objectives.registry import BUILT_IN, code_hash, find_objective, identify
from vidrep.training.batches import Sampling, training_and_validation
from vidrep.training.continuing import Start
from vidrep.training.loop import Schedule, Trainer
from vidrep.training.presets import choose_preset, find_preset
from vidrep.training.settings import PretrainSettings


class Job:
    """A pretraining run, checked and built but not begun."""

    def __init__(
        self,
        dataset: Dataset,
        objective: str | type[Objective],
        options: Settings,
        settings: Settings,
        device: str,
        defaults: folders.Defaults | None = None,
        start: Start | None = None,
        within: Spans | None = None,
    ) -> None:
        self.start, settings = start, start.settings(settings, dataset) if start else settings
        dataset = without_strays(dataset)
        cls, self.name = find_objective(objective), identify(objective)
        given = build(PretrainSettings, settings)
        cameras = given.camera or list(dataset.cameras)[:1]
        observation = choose(dataset, cameras, given.vector, given.history or 1)
        self.preset = choose_preset(given.preset, self.name, observation.geometry.shape)
        self.defaults = dict(defaults or {})
        preset = find_preset(self.preset, self.defaults)
        config: Any = given.resolved(preset)
        options = {**preset.options.get(self.name, {}), **options}
        chosen = build(cls.Options, options, f"option of {self.name}")
        noise = sample_noise(config.noise, dataset.noise)
        self.config, self.noise = config, replace(noise, mask=noise.mask or cls.anchor_mask)
        network = anchored(config.architecture)
        code = network_hash(network)
        shape = (observation, config.features, config.codebook(), network, config.inputs)
        read = [
            INPUT + name for name in observation.inputs if self.defaults.setdefault("angles", True)
        ]
        spec = EncoderSpec(
            *shape,
            foreground=bool(config.dim),
            learnt_mask=config.dim == "mask",
            code=network_files(network),
            components={name: dataset.components[name] for name in read},
        )
        with seeded(derive_seed(config.seed, "weights")):
            if start:
                start.check(observation)
                own = start.encoder.spec
                spec = replace(spec, pretrained=own.pretrained, components=own.components)
                self.encoder = Encoder(spec)
            elif is_pretrained(network):
                model, weights = fetch(network)
                self.encoder, code = Encoder(replace(spec, pretrained=model)), weights_hash(weights)
                for name in observation.cameras:
                    self.encoder.branches[name][1].model.load_state_dict(weights)
            else:
                self.encoder = Encoder(spec)
            self.objective = cls(chosen, self.encoder, dataset)
        sampling = Sampling(
            self.noise,
            mask_anchor_only=cls.anchor_mask is not None,
            validation_share=config.validation_share,
            shortest_episode=config.shortest_episode,
            by_episode=config.sample_by_episode,
            hold_out=bool(config.hold_out),
            keep_uint8=not has_user_code(self.objective),
            within=within,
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
        self.request: dict[str, Any] = {
            "objective": self.name,
            "code": "+".join(filter(None, [code_hash(objective), code])) or None,
            "options": asdict(chosen),
            "settings": asdict(config) | {"noise": self.noise.specs()},
            "dataset": dataset.fingerprint,
        } | ({"init": start.encoder.fingerprint()} if start else {})
        if within is not None:
            self.request["episodes"] = digest(within.tolist())

    def request_for(self, folder: Path) -> Settings:
        """Format 1 has no hash of the user's code, and format 2 hashed a class's bytecode."""
        if not self.request["code"] or not folders.stored_request(folder, "run"):
            return self.request
        stored = read_document(folder / REQUEST, "run")
        name = self.name.partition("@")[0]
        by_bytecode = DEFAULTS not in stored and ":" not in name and name not in BUILT_IN
        if (
            by_bytecode
            and stored["objective"].partition("@")[0] == name
            and source_file(type(self.objective))
        ):
            earlier = {"objective": stored["objective"], "code": stored.get("code")}
        elif "code" not in stored:
            earlier = {"code": None}
        else:
            return self.request
        say(f"{folder} has no hash of its objective's files, so edits go unnoticed.")
        return self.request | earlier

    def adapt(self) -> None:
        """Fit all that comes before the first update, unless it comes from an earlier run."""
        encoder, data = self.encoder, self.training.data(self.config.seed)
        adapted = self.start and self.start.load(encoder, self.objective, self.name)
        if not self.start:
            encoder.adapt_to_data(data)
        used = dict(self.start.encoder.labels_used) if self.start else {}
        for each in filter(None, (self.training, self.training.labelled)):
            if any(name.startswith(LABEL) for name in each.sampler.window.columns):
                used |= labels_used(each.dataset, each.spans)
        encoder.labels_used = used
        encoder.to(data.device)
        if not adapted:
            self.objective.adapt_to_data(encoder, data)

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
            start=self.start.steps if self.start else 0,
            gradient_limit=config.gradient_limit,
        )
        batches = (self.training, self.validation)
        return Trainer(self.encoder, self.objective, batches, schedule, folder, compiled)
