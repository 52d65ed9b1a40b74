"""Train several objectives on one dataset and one budget, and rank them."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from vidrep.agents.viewer import Viewer, drawing_size
from vidrep.core import folders
from vidrep.core.contents import own
from vidrep.core.errors import VidrepError, require
from vidrep.core.files import PathLike
from vidrep.core.limits import Count, Whole
from vidrep.core.settings import Names, Settings, build, field_names
from vidrep.data.columns import ACTION
from vidrep.data.dataset import Dataset, open_dataset
from vidrep.data.geometry import describe
from vidrep.envs.registry import make_batch_env
from vidrep.nn.networks import is_pretrained
from vidrep.noise.spec import Noise, parse_noise
from vidrep.objectives.registry import find_objective
from vidrep.report.compare_page import write_compare_page
from vidrep.report.ranking import FLOOR, Ranking, rankings
from vidrep.report.results import read_results
from vidrep.report.verdict import doubted, verdict
from vidrep.studies.plan import plan_study
from vidrep.studies.run import StudySettings, run_study
from vidrep.studies.spec import Study, parse_study
from vidrep.training.job import Job

SHORTLIST = ("autoencoder", "forward", "foreground", "keypoints", "contrastive")
STEPS, DECODER_STEPS = 1500, 500


@dataclass(frozen=True, kw_only=True)
class CompareSettings:
    objective: Names = ()
    """Compare these instead of autoencoder, forward, foreground, keypoints, contrastive and, given
    actions, acro; and semi-acro where most steps lack them. Repeatable; `random` is always in."""
    baseline: Names = ()
    """A frozen pretrained model to rank too, such as hf:facebook/dinov2-small. Repeatable."""
    steps: int | None = None
    """Updates for each encoder; 1500 by default."""
    minutes: float | None = None
    """Minutes for each encoder, instead of --steps."""
    camera: Names = ()
    """A camera for the encoders to read; by default the first. Repeatable."""
    vector: Names = ()
    """An input for them to read. Repeatable."""
    history: int | None = None
    """How many of the latest steps they read."""
    gap: Count | None = None
    """K, for the objectives that look up to K frames ahead."""
    vq: bool = False
    """Put a vector-quantised bottleneck on every encoder."""
    env: str | None = None
    """Also train PPO here on each encoder, and rank by its score."""
    rl_steps: int | None = None
    noise: Names = ()
    """Masks and Gaussian noise for all frames, and diamonds for --env; by default what the
    dataset recorded. Repeatable."""
    seeds: Count = 2
    """How many seeds, counted from --seed."""
    seed: Whole = 0

    def __post_init__(self) -> None:
        for name in self.baseline:
            require(is_pretrained(name), f"--baseline takes a pretrained model. Write hf:{name}.")
        require(self.env or not self.rl_steps, "rl_steps needs an environment. Add --env.")


class Comparison(TypedDict):
    ranking: list[str]
    leaders: list[str]
    evidence: str
    verdict: str
    episodes: NotRequired[dict[str, int]]
    """How many episodes each objective's score rests on."""
    next: str
    scores: dict[str, dict[str, float | None]]
    failed: dict[str, str]
    report: NotRequired[str]


def compare(
    data: PathLike | Dataset,
    out: PathLike,
    *,
    workers: int | None = None,
    device: str = "auto",
    overwrite: bool = False,
    **settings: Any,
) -> Comparison:
    """Rank objectives on a dataset, and write `out/report.html`. See `CompareSettings`.

    A second call does only what is missing. A script must guard the call as for `study`.
    """
    config, dataset, folder = build(CompareSettings, settings), open_dataset(data), Path(out)
    running = build(StudySettings, {"workers": workers, "device": device})
    defaults = folders.defaults_of(folder, overwrite)
    study = _study(dataset, config, defaults.setdefault("shortlist", SHORTLIST))
    _check(study, dataset, config)
    request = {"dataset": dataset.fingerprint}
    with folders.claim(folder, "comparison", request, overwrite, defaults) as work:
        outcome = run_study(study, own(work, "study"), running)
        results = read_results(work / "study")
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
        cells = sorted(results.cells, key=lambda cell: cell.method != ranking.leaders[0])
        found = list(filter(None, (results.result(cell, "diagnose") for cell in cells)))
        in_time, to_label = any(x["split_in_time"] for x in found), found[0].get("to_label", [])
        summary: Comparison = {
            "ranking": list(ranking.scores),
            "leaders": ranking.leaders,
            "evidence": ranking.evidence,
            "verdict": verdict(ranking, in_time, to_label),
            "episodes": ranking.episodes,
            "next": _next_command(ranking, dataset, folder, config),
            "scores": {
                evidence: {name: score.mean for name, score in each.scores.items()}
                for evidence, each in ranked.items()
            },
            "failed": failures,
        }
        write_compare_page(own(work, "report.html"), results, ranking, summary)
        folders.finish(work, "comparison", summary)
    return {**summary, "report": str(folder / "report.html")}


def _shortlist(dataset: Dataset, bare: Sequence[str] = SHORTLIST) -> Sequence[str]:
    if not dataset.knows(ACTION):
        return bare
    steps = len(dataset.frames) - len(dataset.episodes)
    few = dataset.column(ACTION).known.sum() <= steps / 2
    return (*bare, "acro", "semi-acro") if few else (*bare, "acro")


def _study(dataset: Dataset, config: CompareSettings, bare: Sequence[str]) -> Study:
    objectives = list(dict.fromkeys([*(config.objective or _shortlist(dataset, bare)), FLOOR]))
    require(
        len(objectives) > 1 or config.baseline,
        "There is nothing to compare random with. Add an --objective.",
    )
    recording: dict[str, object] = {"path": str(dataset.path), "env": config.env}
    specs = config.noise
    if (
        config.env
        and specs
        and (parse_noise(specs).in_frames().specs() or not parse_noise(specs).specs())
    ):
        recording["env_noise"], specs = specs, _per_sample(specs)
    steps = config.steps if config.steps is not None or config.minutes else STEPS
    document = {
        "name": "compare",
        "seeds": list(range(config.seed, config.seed + config.seeds)),
        "evaluations": ["diagnose", "reconstruct", *(["rl"] if config.env else [])],
        "pretrain": {"steps": steps, "minutes": config.minutes, **_reads(config)},
        "reconstruct": {"steps": min(steps or DECODER_STEPS, DECODER_STEPS)},
        "rl": {"steps": config.rl_steps},
        "grid": {
            "datasets": recording,
            "noise": {" + ".join(config.noise) or "as recorded": specs},
            "objectives": [
                {"objective": name, "options": _options(name, config)} for name in objectives
            ]
            + [
                {"objective": FLOOR, "name": name, "pretrain": {"architecture": name}}
                for name in dict.fromkeys(config.baseline)
            ],
            "vq": config.vq,
        },
    }
    return parse_study(document, None, Path())


def _reads(config: CompareSettings) -> dict[str, object]:
    return {"camera": config.camera, "vector": config.vector, "history": config.history}


def _flags(values: Settings) -> list[str]:
    flags = []
    for name, value in values.items():
        for each in value if isinstance(value, tuple) else filter(None, [value]):
            flags += [f"--{name.replace('_', '-')}", str(each)]
    return flags


def _options(objective: str, config: CompareSettings) -> dict[str, int]:
    has_gap = "gap" in field_names(find_objective(objective).Options)
    return {"gap": config.gap} if has_gap and config.gap else {}


def _per_sample(specs: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(parse_noise(specs).per_sample().specs() or ["none"])


def _check(study: Study, dataset: Dataset, config: CompareSettings) -> None:
    """Find what would stop a stage before any of them has begun."""
    for stage in (
        stages["pretrain"] for cell, stages in plan_study(study) if cell.seed == config.seed
    ):
        objective, options = stage.paths["objective"], stage.config["options"]
        encoder = Job(dataset, objective, options, stage.config["settings"], "cpu").encoder
    if config.env:
        spec = encoder.observation
        with make_batch_env(config.env, 1, parse_noise(config.noise), drawing_size(spec)) as env:
            env.reset(env.rows)
            seen = Viewer(env, spec, Noise(), 0)(env.rows)
        for name, geometry in spec.cameras.items():
            require(
                seen[name].shape[1:] in geometry.accepted,
                f"{config.env} gives {describe(seen[name].shape[1:])} frames, and those of "
                f"{dataset.path} are {describe(geometry.shape)}. Leave out --env, or use "
                "recordings of it.",
            )


def _next_command(ranking: Ranking, dataset: Dataset, out: Path, config: CompareSettings) -> str:
    flags = ["--vq"] if config.vq else []
    if ranking.margin is not None and FLOOR not in ranking.leaders:
        for spec in _per_sample(config.noise) if config.noise else ():
            flags += ["--noise", spec]
        objective = ranking.leaders[0]
        if objective in config.baseline:
            objective, flags = FLOOR, [*flags, "--architecture", objective]
        for name, value in _options(objective, config).items():
            flags += ["--set", f"{name}={value}"]
        chosen = ("--objective", objective, "--out", f"{out}-run")
        return shlex.join(
            ["vidrep", "pretrain", str(dataset.path), *chosen, *flags, *_flags(_reads(config))]
        )
    values = {**vars(config), "seeds": config.seeds + 1, "seed": config.seed or None, "vq": None}
    longer = ranking.margin is not None and not doubted(ranking)  # more seeds alone may settle it
    if longer and config.minutes:
        values["minutes"] = 2 * config.minutes
    elif longer:
        values["steps"] = 2 * (config.steps or STEPS)
    return shlex.join(
        ["vidrep", "compare", str(dataset.path), "--out", str(out), *flags, *_flags(values)]
    )
