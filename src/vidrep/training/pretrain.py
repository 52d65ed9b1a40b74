"""From a dataset and an objective to a run."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from vidrep.collecting.practice import Practice, PracticeRequest, steps_in
from vidrep.core import folders, ranks
from vidrep.core.contents import own
from vidrep.core.errors import require
from vidrep.core.files import PathLike
from vidrep.core.limits import enough_memory
from vidrep.core.progress import say
from vidrep.core.settings import Settings, build
from vidrep.data.columns import ACTION
from vidrep.data.dataset import Dataset, open_dataset
from vidrep.data.reading import choose
from vidrep.nn.features import encode_frames
from vidrep.nn.pretrained import COMPONENT_FRAMES
from vidrep.objectives.base import Objective
from vidrep.runs.metrics import METRICS, check_tensorboard
from vidrep.runs.results import RunSummary
from vidrep.runs.run import HEADS, read_encoder, save_encoder, versions
from vidrep.runs.tensors import CHECKPOINT, save_tensors
from vidrep.training.continuing import EXTENDED, Start, extension
from vidrep.training.job import Job
from vidrep.training.launch import on_devices
from vidrep.training.loop import TrainingState
from vidrep.training.settings import PretrainSettings

WHITENING_FRAMES = 10_000


@on_devices
@enough_memory("Lower --batch-size or --features, or import at a smaller --size.")
def pretrain(
    data: PathLike | Dataset,
    out: PathLike,
    *,
    objective: str | type[Objective] = "forward",
    options: Settings | None = None,
    init: PathLike | None = None,
    env: str | None = None,
    practice: int | None = None,
    env_noise: str | Sequence[str] = (),
    device: str = "auto",
    devices: int | None = None,
    compiled: bool = False,
    tensorboard: bool = False,
    overwrite: bool = False,
    **settings: Any,
) -> RunSummary:
    """Train an encoder into the folder `out`, or resume there, and return the run's summary.

    `options` are the objective's own; `settings` are the fields of `PretrainSettings`. `init` is a
    run to start from. An agent first acts at random for `practice` steps in `env`, if those are
    given. With `devices`, a script must guard the call as for `study`.
    """
    if tensorboard:
        check_tensorboard()
    folder = Path(out)
    dataset, start = open_dataset(data), None if init is None else Start.of(Path(init))
    defaults = folders.defaults_of(folder, overwrite)

    def job_on(dataset: Dataset) -> Job:
        return Job(dataset, objective, options or {}, settings, device, defaults, start)

    practising = None
    if asked := PracticeRequest.of(env, practice, env_noise):
        given = build(PretrainSettings, start.settings(settings, dataset) if start else settings)
        reads = choose(dataset, given.camera or list(dataset.cameras)[:1], given.vector, 1)
        practising = Practice(asked, dataset, reads, given.seed)
    job = job_on(practising.rehearsal() if practising else dataset)
    if asked:
        require(
            ACTION in _columns(job),
            f"{job.name} uses no actions, so practice has nothing to teach it. Leave that out, or "
            "choose an objective such as acro.",
        )
        job.request["practice"] = asked.recorded()
    request, extending = job.request if overwrite else job.request_for(folder), False
    if not overwrite:
        former, extending = ranks.agreed(
            extension(folder, request) if ranks.is_first() else (None, False)
        )
        if former:
            job.request, request = ({**x, EXTENDED: former} for x in (job.request, request))
        if former and extending:
            job.start, request = Start.of(folder, former), job.request
            if job.start.heads is None:
                say(f"{folder} kept no heads, so its encoder goes on with new ones, as by --init.")
    replacing = overwrite or extending
    with ranks.claim(folder, "run", request, replacing, job.defaults) as (work, finished):
        if finished:
            read_encoder(work)
            resumed_from = folders.read_manifest(work, "run")["steps"]
        else:
            if extending and ranks.is_first():
                _inherit_curves(folder, work)
            if practising:
                planned = job
                job = job_on(practising.round(work, 0, practising.asked.steps))
                job.request, job.start = planned.request, planned.start
            resumed_from = _train(job, work, compiled, tensorboard)
    summary = folders.summary(folder, "run", RunSummary)
    summary["resumed_from"] = resumed_from
    return summary


def finish_job(job: Job, folder: Path) -> tuple[int, int]:
    """Do a run that is a step of another result. Return its updates before, and now."""
    with ranks.claim(folder, "run", job.request, False, job.defaults) as (work, finished):
        earlier = None if finished else _train(job, work)
    done = folders.read_manifest(folder, "run")["steps"]
    return done if earlier is None else earlier, done


def _inherit_curves(folder: Path, work: Path) -> None:
    if (folder / METRICS).exists() and not (work / METRICS).exists():
        shutil.copyfile(folder / METRICS, own(work, METRICS))


def _train(job: Job, folder: Path, compiled: bool = False, tensorboard: bool = False) -> int:
    """Finish the run in `folder`, and return the step that it was resumed from."""
    job.adapt()
    state, resumed_from = TrainingState(), 0
    if job.objective.trains:
        trainer = job.trainer(folder, compiled)
        state = trainer.run(f"Pretraining {job.name}", tensorboard)
        resumed_from = trainer.resumed_from
    if ranks.is_first():
        _whiten(job)
        _save(job, folder, state)
    return resumed_from


def _whiten(job: Job) -> None:
    """This also counts the codes in use."""
    encoder, training, config = job.encoder.eval(), job.training, job.config
    count = COMPONENT_FRAMES if encoder.spec.pretrained else WHITENING_FRAMES
    if encoder.spec.pretrained and not (job.objective.trains or job.start or encoder.quantiser):
        return  # its principal components are white already
    frames = training.data().some_frames(max(count, 2 * encoder.features))
    features = encode_frames(encoder, training.dataset, frames, job.noise, config.seed)
    if config.whiten:
        encoder.whitening.fit(torch.from_numpy(features))


def _columns(job: Job) -> list[str]:
    windows = filter(None, (job.objective.window, job.objective.labelled_window))
    return sorted({name for window in windows for name in window.columns})


def _save(job: Job, folder: Path, state: TrainingState) -> None:
    encoder = job.encoder
    save_encoder(folder, encoder)
    save_tensors(folder / HEADS, {"heads": job.objective.state_dict()})
    outcome = {
        "columns": _columns(job),
        "practice_steps": steps_in(job.request),
        "left_out": job.objective.pixels_left_out(),
        "preset": job.preset,
        "observation": encoder.observation.describe(),
        "steps": state.steps,
        "best_step": state.best_step,
        "validation": state.validation,
        "codebook": None if encoder.quantiser is None else encoder.quantiser.take_usage(),
        "frame_shapes": encoder.preprocess.accepted,
        "device": str(job.training.device),
        "versions": versions(),
    }
    folders.finish(folder, "run", job.request | outcome)
    (folder / CHECKPOINT).unlink(missing_ok=True)
