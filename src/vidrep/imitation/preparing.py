"""Check a command's settings against its data, and plan its stages, before anything is written."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vidrep.collecting.practice import Practice, PracticeRequest
from vidrep.core import folders, ranks
from vidrep.core.devices import pick_device
from vidrep.core.errors import require
from vidrep.core.files import REQUEST, PathLike, read_document
from vidrep.core.migrations import DEFAULTS
from vidrep.core.progress import say
from vidrep.core.settings import Settings, fill
from vidrep.data.columns import ACTION
from vidrep.data.dataset import Dataset
from vidrep.data.observations import ObservationSpec
from vidrep.data.reading import Observations, choose
from vidrep.data.strays import without_strays
from vidrep.imitation.budget import Budget, Stage
from vidrep.imitation.demonstrations import Demonstrations
from vidrep.imitation.encoders import PRETRAIN, best_dimming, job_for, pretrained, pretraining
from vidrep.imitation.forecast import forecast
from vidrep.imitation.rounds import in_rounds, round_ends
from vidrep.imitation.settings import PIPELINE, REPLACED, ImitateSettings
from vidrep.imitation.stages import Stages
from vidrep.imitation.timing import timing
from vidrep.nn.encoder import Encoder
from vidrep.nn.networks import is_pretrained
from vidrep.noise.spec import Noise, sample_noise
from vidrep.runs.run import as_encoder
from vidrep.training.job import Job

PRETRAINING = {PRETRAIN: Stage(4000)}
OUT_OF_MEMORY = "Lower --batch-size or --history, or import at a smaller --size."


@dataclass(frozen=True)
class Prepared:
    method: str
    stages: Stages
    data: Demonstrations
    given: Encoder | None
    job: Job | None
    """Without a given encoder: what would build one."""
    request: Settings
    practising: Callable[[Path], "Begun"] | None = None

    def as_format_2(self, asked: ImitateSettings) -> Settings:
        """Return the request as format 2 wrote it, when all methods had the same defaults."""
        settings = asdict(asked.resolved(REPLACED, self.given is not None))
        return {**self.request, "settings": settings | {"noise": self.stages.noise.specs()}}

    def request_in(
        self, folder: Path, kind: str, request: Settings, earlier: Settings, overwrite: bool
    ) -> Settings:
        """Return the request to claim `folder` with. Format 2 wrote this one as `earlier`.

        That format's checkpoints do not fit today's stages, so unfinished work is removed.
        """
        run = self.given and self.given.run
        require(
            not (run and run.resolve().is_relative_to(folder.resolve())),
            f"The encoder {run} lies in --out, and would be replaced. Choose another --out.",
        )
        for each in (folder / folders.REPLACEMENT, folder) if ranks.is_first() else ():
            same = folders.stored_request(each, kind) and not folders.changes(each, kind, earlier)
            if same and DEFAULTS not in read_document(each / REQUEST, kind):
                if folders.is_finished(each):
                    request = request if overwrite else earlier
                else:
                    say(f"{folder} was begun by an earlier version of vidrep, and starts again.")
                    folders.remove(each)
        return ranks.agreed(request)

    def begin(self, folder: Path) -> "Begun":
        """Say what is planned, and do any pretraining and practice."""
        if self.practising:
            return self.practising(folder)
        stages, config, data = replace(self.stages, folder=folder), self.stages.config, self.data
        forecast(stages, data, self.job.encoder if self.job else self.given)
        encoder = None
        if self.given is not None:
            encoder = copy.deepcopy(self.given).to(stages.device)
        elif self.method == PIPELINE:
            encoder = pretrained(stages, data, best_dimming(stages, data))
        elif config.slow or is_pretrained(config.architecture):
            encoder = pretrained(stages, data, "colours" if config.foreground else None)
        return Begun(stages, data, encoder)


class Begun(NamedTuple):
    stages: Stages
    data: Demonstrations
    encoder: Encoder | None
    """If the stages share one."""


def prepare(
    dataset: Dataset,
    method: str,
    plan: Callable[[bool], Mapping[str, Stage]],
    encoder: PathLike | Encoder | None,
    asked: ImitateSettings,
    device: str,
    practice: PracticeRequest | None = None,
) -> Prepared:
    """`plan` gives the stages that follow any pretraining, for an encoder that is tuned or not."""
    config, given = asked.resolved(method, encoder is not None), _given(encoder)
    if practice:
        require(method == PIPELINE, f"Only `{PIPELINE}` practises. Leave out --method.")
        again = partial(
            prepare, method=method, plan=plan, encoder=given, asked=asked, device=device
        )
        reads = _observation(dataset, config, given)
        return _with_practice(Practice(practice, dataset, reads, config.seed), again, asked)
    noise = sample_noise(config.noise, dataset.noise)
    recorded = asdict(config) | {"noise": noise.specs()}
    data = Demonstrations.of(without_strays(dataset), config.labelled_episodes, config.seed)
    require(
        config.head in (None, "levels") or not data.actions.type.discrete,
        f"--head {config.head} is for continuous actions, and those of {dataset.path} are "
        "discrete. Leave it out, or import with --continuous action.",
    )
    fitted = given is not None or config.slow or is_pretrained(config.architecture)
    if method == PIPELINE:
        config, stores = fill(config, timing(data, config)), True
        steps = {**({} if fitted else PRETRAINING), **plan(config.tune or not fitted)}
    else:
        augmented = config.tune or config.shift or noise != Noise()
        stores = bool(config.slow or (fitted and not augmented))
        steps = {name: each._replace(stored=stores) for name, each in plan(config.tune).items()}
    steps = {name: each for name, each in steps.items() if len(data.unknown) or not each.guesses}
    if not config.minutes:
        config = fill(config, {"steps": round(sum(each.share for each in steps.values()))})
    budget, reads = (
        Budget(steps, config.steps, config.minutes),
        _observation(dataset, config, given),
    )
    stages, job = Stages(config, reads, noise, pick_device(device), budget, stores), None
    if given is None and (fitted or method == PIPELINE):
        job = pretraining(stages, data, None)
    elif given is None:
        job = job_for(stages, data, "random", preset="general", history=reads.history)
        job.training.check_size(stages.config.batch_size)
    request = {
        "dataset": dataset.fingerprint,
        "encoder": None if given is None else given.fingerprint(),
        "code": job and job.request["code"],
        "settings": recorded,
    }
    return Prepared(method, stages, data, given, job, request)


def _with_practice(
    practice: Practice, again: Callable[[Dataset], Prepared], asked: ImitateSettings
) -> Prepared:
    """The settings are checked on made-up actions, and the work is planned once there are real."""

    def divided(dataset: Dataset) -> Demonstrations:
        return Demonstrations.of(without_strays(dataset), asked.labelled_episodes, asked.seed)

    def practising(folder: Path) -> Begun:
        stages, data, encoder = again(practice.round(folder, 0, round_ends(practice)[0])).begin(
            folder
        )
        assert encoder is not None
        return Begun(*in_rounds(practice, stages, data, encoder, asked, divided), encoder)

    dataset = practice.dataset
    known = dataset.actions_and_guesses.known if ACTION in dataset.types else np.zeros(0, bool)
    require(
        not (known.any() or asked.labelled_episodes) or len(divided(dataset).missing),
        f"{dataset.path} lacks no action, so practice has nothing to teach. Leave it out.",
    )
    work = again(practice.rehearsal())
    request = {**work.request, "practice": practice.asked.recorded()}
    return replace(work, request=request, practising=practising)


def _given(encoder: PathLike | Encoder | None) -> Encoder | None:
    found = None if encoder is None else as_encoder(encoder, "cpu")
    require(
        found is None or isinstance(found, Encoder),
        "The encoder is saved with the agent, so it must be a run of `vidrep pretrain`. To train a "
        "network of your own, give --architecture my_file.py:MyNetwork.",
    )
    return found if isinstance(found, Encoder) else None


def _observation(
    dataset: Dataset, config: ImitateSettings, given: Encoder | None
) -> ObservationSpec:
    inputs = [
        name for name in config.vector or dataset.inputs if name != "none" or name in dataset.inputs
    ]
    chosen = choose(dataset, config.camera or list(dataset.cameras), inputs, config.history or 1)
    if given is None:
        return chosen
    own = given.observation
    sources = Observations(dataset, own).sources
    given.features_for(dataset.cameras[sources[own.camera]].shape)
    if unread := [name for name in chosen.cameras if name not in sources.values()]:
        require(
            not config.camera,
            f"The encoder does not read {unread[0]}. Pretrain with --camera {unread[0]}.",
        )
        say(f"The encoder does not read {', '.join(unread)}, so neither will the policy.")
    return ObservationSpec(
        own.cameras, own.inputs | chosen.inputs, max(own.history, chosen.history)
    )
