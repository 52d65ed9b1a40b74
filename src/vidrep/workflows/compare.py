"""Train several objectives on one dataset and one budget, and rank them."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vidrep.core import folders
from vidrep.core.errors import VidrepError, require
from vidrep.core.files import PathLike
from vidrep.core.limits import check_range
from vidrep.core.settings import build, field_names
from vidrep.data.columns import ACTION
from vidrep.data.dataset import Dataset, open_dataset
from vidrep.data.geometry import describe
from vidrep.envs.registry import make_batch_env
from vidrep.noise.spec import NoiseSpecs, parse_noise
from vidrep.objectives.registry import find_objective
from vidrep.report.compare_page import verdict, write_compare_page
from vidrep.report.ranking import FLOOR, Ranking, rankings
from vidrep.report.results import Results
from vidrep.training.pretrain import Job
from vidrep.workflows.study.plan import plan_study
from vidrep.workflows.study.run import StudySettings, run_study
from vidrep.workflows.study.spec import Study, parse_study

SHORTLIST = ("autoencoder", "forward", "contrastive")
STEPS, DECODER_STEPS = 1500, 500


@dataclass(frozen=True, kw_only=True)
class CompareSettings:
    objective: tuple[str, ...] = ()
    """Compare these instead of autoencoder, forward, contrastive and, given actions, acro; and
    semi-acro where most steps lack them. Repeatable; `random` is always included."""
    steps: int | None = None
    """Updates for each encoder; 1500 by default."""
    minutes: float | None = None
    """Minutes for each encoder, instead of --steps."""
    gap: int | None = None
    """K, for the objectives that look up to K frames ahead."""
    vq: bool = False
    """Put a vector-quantised bottleneck on every encoder."""
    env: str | None = None
    """Also train PPO here on each encoder, and rank by its score."""
    rl_steps: int | None = None
    noise: NoiseSpecs = ()
    """Masks and Gaussian noise for all frames, and diamonds for --env; by default what the
    dataset recorded. Repeatable."""
    seeds: int = 2
    """How many seeds, counted from --seed."""
    seed: int = 0

    def __post_init__(self) -> None:
        check_range(self, 1, "seeds", "gap")
        check_range(self, 0, "seed")
        require(self.env or not self.rl_steps, "rl_steps needs an environment. Add --env.")


def compare(
    data: PathLike | Dataset,
    out: PathLike,
    *,
    workers: int | None = None,
    device: str = "auto",
    overwrite: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Rank objectives on a dataset, and write `out/report.html`. See `CompareSettings`.

    A second call does only what is missing. A script must guard the call as for `study`.
    """
    config, dataset, folder = build(CompareSettings, settings), open_dataset(data), Path(out)
    running = build(StudySettings, {"workers": workers, "device": device})
    study = _study(dataset, config)
    _check(study, dataset, config)
    with folders.claim(folder, "comparison", {"dataset": dataset.fingerprint}, overwrite) as work:
        outcome = run_study(study, work / "study", running)
        results = Results(work / "study")
        errors = {stage["key"]: stage["error"] for stage in outcome["stages"] if stage["error"]}
        failures = {
            cell.method: errors[key]
            for cell in results.cells
            for key in reversed(cell.results.values())
            if key in errors
        }
        ranked = rankings(results)
        ranking = next(iter(ranked.values()), None)
        if ranking is None or FLOOR in failures or len(ranking.scores) < 2:
            reason = next(iter(failures.values()), "The frames do not change. Check the dataset.")
            raise VidrepError(f"There is nothing to rank. {reason}")
        found = filter(None, (results.result(cell, "diagnose") for cell in results.cells))
        summary = {
            "ranking": list(ranking.scores),
            "leaders": ranking.leaders,
            "evidence": ranking.evidence,
            "verdict": verdict(ranking, any(each["split_in_time"] for each in found)),
            "next": _next_command(ranking, dataset, folder, config),
            "scores": {
                evidence: {name: score.mean for name, score in each.scores.items()}
                for evidence, each in ranked.items()
            },
            "failed": failures,
        }
        write_compare_page(work / "report.html", results, ranking, summary)
        folders.finish(work, "comparison", summary)
    return summary | {"report": str(folder / "report.html")}


def _shortlist(dataset: Dataset) -> tuple[str, ...]:
    if ACTION not in dataset.types:
        return SHORTLIST
    steps = len(dataset.frames) - len(dataset.episodes)
    few = dataset.column(ACTION).known.sum() <= steps / 2
    return (*SHORTLIST, "acro", "semi-acro") if few else (*SHORTLIST, "acro")


def _study(dataset: Dataset, config: CompareSettings) -> Study:
    objectives = list(dict.fromkeys([*(config.objective or _shortlist(dataset)), FLOOR]))
    require(len(objectives) > 1, "There is nothing to compare random with. Add an --objective.")
    recording: dict[str, Any] = {"path": str(dataset.path), "env": config.env}
    specs = config.noise
    if config.env and specs and (parse_noise(specs).diamonds or not parse_noise(specs).specs()):
        recording["env_noise"], specs = specs, _per_sample(specs)
    steps = config.steps if config.steps is not None or config.minutes else STEPS
    document = {
        "name": "compare",
        "seeds": list(range(config.seed, config.seed + config.seeds)),
        "evaluations": ["diagnose", "reconstruct", *(["rl"] if config.env else [])],
        "pretrain": {"steps": steps, "minutes": config.minutes},
        "reconstruct": {"steps": min(steps or DECODER_STEPS, DECODER_STEPS)},
        "rl": {"steps": config.rl_steps},
        "grid": {
            "datasets": recording,
            "noise": {" + ".join(config.noise) or "as recorded": specs},
            "objectives": [
                {"objective": name, "options": _options(name, config)} for name in objectives
            ],
            "vq": config.vq,
        },
    }
    return parse_study(document, None, Path())


def _options(objective: str, config: CompareSettings) -> dict[str, int]:
    has_gap = "gap" in field_names(find_objective(objective).Options)
    return {"gap": config.gap} if has_gap and config.gap else {}


def _per_sample(specs: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(parse_noise(specs).per_sample().specs() or ["none"])


def _check(study: Study, dataset: Dataset, config: CompareSettings) -> None:
    """Find what would stop a stage before any of them has begun."""
    for cell, stages in plan_study(study):
        if cell.seed == config.seed:
            stage = stages["pretrain"]
            Job(
                dataset,
                stage.paths["objective"],
                stage.config["options"],
                stage.config["settings"],
                "cpu",
            )
    if config.env:
        with make_batch_env(config.env, 1, parse_noise(config.noise)) as env:
            require(
                env.frame_shape in (dataset.frame_shape, *dataset.geometry.sources),
                f"{config.env} gives {describe(env.frame_shape)} frames, and those of "
                f"{dataset.path} are {describe(dataset.frame_shape)}. Leave out --env, or use "
                "recordings of it.",
            )


def _next_command(ranking: Ranking, dataset: Dataset, out: Path, config: CompareSettings) -> str:
    flags = ["--vq"] if config.vq else []
    if ranking.margin is not None and FLOOR not in ranking.leaders:
        for spec in _per_sample(config.noise) if config.noise else ():
            flags += ["--noise", spec]
        for name, value in _options(ranking.leaders[0], config).items():
            flags += ["--set", f"{name}={value}"]
        chosen = ("--objective", ranking.leaders[0], "--out", f"{out}-run")
        return shlex.join(["vidrep", "pretrain", str(dataset.path), *chosen, *flags])
    values = {**vars(config), "seeds": config.seeds + 1, "seed": config.seed or None, "vq": None}
    if ranking.margin is not None and config.minutes:
        values["minutes"] = 2 * config.minutes
    elif ranking.margin is not None:
        values["steps"] = 2 * (config.steps or STEPS)
    for name, value in values.items():
        for each in value if isinstance(value, tuple) else filter(None, [value]):
            flags += [f"--{name.replace('_', '-')}", str(each)]
    return shlex.join(["vidrep", "compare", str(dataset.path), "--out", str(out), *flags])
