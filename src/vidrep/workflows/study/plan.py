"""From a study's grids to its cells, and to the stages that fill them."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

from vidrep.agents.settings import RLSettings
from vidrep.core.errors import require, unknown_name
from vidrep.core.folders import read_manifest
from vidrep.core.settings import build, derive_seed, digest
from vidrep.data.geometry import parse_size
from vidrep.envs.registry import family, make_batch_env
from vidrep.evaluation.diagnose import DiagnoseSettings
from vidrep.evaluation.probe import ProbeSettings
from vidrep.evaluation.reconstruct import ReconstructSettings
from vidrep.noise.spec import Noise, parse_noise, sample_noise
from vidrep.objectives.registry import code_hash, find_objective, identify
from vidrep.report.atari import published
from vidrep.report.results import Cell
from vidrep.sources.behaviours import WALKS
from vidrep.sources.collect import CollectSettings
from vidrep.training.presets import ATARI_SHAPE, preset_options
from vidrep.training.settings import PretrainSettings
from vidrep.workflows.study.spec import Grid, Method, Recording, Study
from vidrep.workflows.study.stages import Stage

WITHOUT_ENCODER = ("pixels", "state")
OF_ENCODERS = {
    "probe": ProbeSettings,
    "reconstruct": ReconstructSettings,
    "diagnose": DiagnoseSettings,
}
FILTERS = {
    "env": "source",
    "dataset": "source",
    "noise": "noise",
    "objective": "method",
    "vq": "vq",
    "seed": "seed",
}
Plan = list[tuple[Cell, dict[str, Stage]]]


@dataclass(frozen=True)
class _Source:
    name: str
    data: Stage
    sample_noise: Noise
    env: str | None
    env_noise: Noise
    probing_data: Stage
    shape: Any
    """Of the frames, wherever it could decide the default recipe."""


def plan_study(study: Study) -> Plan:
    """List every cell with its stages. Every name and setting is checked here, before any work."""
    cells: dict[tuple[Any, ...], tuple[Cell, dict[str, Stage]]] = {}
    for grid in study.grids:
        for cell, stages in _cells(study, grid):
            place = (cell.source, cell.noise, cell.method, cell.vq, cell.seed)
            earlier = cells[place][1] if place in cells else {}
            require(
                all(earlier.get(kind, stage).key == stage.key for kind, stage in stages.items()),
                f"Two different cells are both called {cell.title()}. Give them different names.",
            )
            stages = earlier | stages
            keys = {kind: stage.key for kind, stage in stages.items()}
            cells[place] = dataclasses.replace(cell, results=keys), stages
    require(cells, "The study has no cells. `pixels` and `state` need the evaluation `rl`.")
    return list(cells.values())


def select(plan: Plan, only: Sequence[str]) -> Plan:
    """Keep the cells that match, for each field named in `only`, one of its `field=value` items."""
    wanted: dict[str, set[str]] = {}
    for item in only:
        name, _, value = item.partition("=")
        if name not in FILTERS:
            raise unknown_name("filter", name, [f"{each}=..." for each in FILTERS])
        known = dict.fromkeys(_text(getattr(cell, FILTERS[name])) for cell, _ in plan)
        for each in [value] if value in known else value.split(","):
            if each not in known:
                raise unknown_name(name, each, known)
            wanted.setdefault(FILTERS[name], set()).add(each)
    kept = [
        (cell, stages)
        for cell, stages in plan
        if all(_text(getattr(cell, name)) in values for name, values in wanted.items())
    ]
    require(kept, "No cell matches every filter at once. See the cells with --dry-run.")
    return kept


def _text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _cells(study: Study, grid: Grid) -> Iterator[tuple[Cell, dict[str, Stage]]]:
    origins: list[str | Recording] = [*grid.envs, *grid.datasets]
    for seed, origin, (noise, specs) in itertools.product(grid.seeds, origins, grid.noise.items()):
        if isinstance(origin, Recording):
            source = _recorded(study, grid, origin, specs)
        else:
            source = _simulated(study, grid, origin, noise, parse_noise(specs), seed)
        for method, vq in itertools.product(grid.objectives, grid.vq):
            vq = vq and method.objective not in WITHOUT_ENCODER
            name = method.name or method.objective
            if method.published and method.published not in published()["f1"]:
                raise unknown_name("published condition", method.published, published()["f1"])
            cell = Cell(
                source.name,
                noise,
                name,
                vq,
                seed,
                tuple(parse_noise(specs).specs()),
                published=method.published,
            )
            if stages := _stages(study, grid, cell, source, method):
                yield cell, stages


def _recorded(study: Study, grid: Grid, recording: Recording, specs: Sequence[str]) -> _Source:
    path = study.base / Path(recording.path).expanduser()
    manifest = read_manifest(path, "dataset")
    name = recording.name or recording.path
    require(
        manifest["labels"] or "probe" not in grid.evaluations,
        f'{name} has no labels to probe. Write evaluations = ["reconstruct"], or add labels.',
    )
    data = Stage("recording", name, {"dataset": manifest["fingerprint"]}, paths={"data": str(path)})
    drawn = sample_noise(specs, manifest["noise"])
    in_env = parse_noise(manifest["noise"] if recording.env_noise is None else recording.env_noise)
    if specs:
        in_env = dataclasses.replace(in_env, gaussian=drawn.gaussian, mask=drawn.mask)
    return _Source(
        name, data, drawn, recording.env, in_env, data, tuple(manifest["geometry"]["shape"])
    )


def _simulated(
    study: Study, grid: Grid, env: str, noise_name: str, noise: Noise, seed: int
) -> _Source:
    # Only the diamonds change stored frames, so settings that share them share a dataset.
    fixed = {"seed": seed, "noise": Noise(diamonds=noise.diamonds).specs()}
    settings = asdict(_settings(CollectSettings, grid.settings["collect"], "collect", fixed))
    inputs = {}
    if settings["policy"] == "trained":
        values = {"observe": "pixels", **grid.settings["behaviour"]}
        played = asdict(build(RLSettings, values, "behaviour setting").resolved(env))
        inputs["policy"] = Stage("rl", f"{env}, for collecting", {"env": env, "settings": played})
    elif settings["policy"] and (path := study.base / settings["policy"]).is_dir():
        settings["policy"] = digest(read_manifest(path, "agent"))
        inputs["policy"] = Stage("recording", path.name, {}, paths={"data": str(path)})
    elif settings["policy"] not in (
        known := [None, "random", *(WALKS if env == "gridworld" else ())]
    ):
        raise unknown_name("policy", settings["policy"], [*filter(None, known), "trained"])
    title = f"{env}, {noise_name}, seed {seed}"
    data = Stage("collect", title, {"env": env, "settings": settings}, inputs)
    probing = data
    if own := grid.settings["probe_collect"]:
        fixed["seed"] = derive_seed(seed, "probing")
        values = asdict(_settings(CollectSettings, own, "probe_collect", fixed))
        changed = {name: values[name] for name in (*own, "seed")}
        require("policy" not in own, "probe_collect uses the policy of [collect]. Remove its own.")
        config = {"env": env, "settings": settings | changed}
        probing = Stage("collect", f"{title}, for probing", config, inputs)
    shape = _frame_shape(env, settings["size"])
    return _Source(env, data, noise.per_sample(), env, noise, probing, shape)


@cache
def _frame_shape(env: str, size: str | None) -> tuple[int, ...] | None:
    kind = family(env)
    if size:
        return parse_size(size)[::-1]
    if kind == "gym":
        with make_batch_env(env, 1, Noise()) as made:
            return made.frame_shape
    return ATARI_SHAPE if kind == "atari" else None


def _stages(
    study: Study, grid: Grid, cell: Cell, source: _Source, method: Method
) -> dict[str, Stage]:
    stages, title = {}, cell.title()
    fixed = {"seed": cell.seed, "noise": source.sample_noise.specs() or ["none"]}
    observe, run = method.objective, {}
    if observe not in WITHOUT_ENCODER:
        stages["pretrain"] = _pretraining(study, grid, cell, source, method, fixed)
        observe, run = "encoder", {"run": stages["pretrain"]}
        for kind, cls in OF_ENCODERS.items():
            unseen = kind == "reconstruct" and "diagnose" in grid.evaluations
            own = fixed | {"hold_out": True} if unseen else fixed
            settings = asdict(_settings(cls, grid.settings[kind], kind, own))
            if kind in grid.evaluations:
                stages[kind] = Stage(
                    kind,
                    title,
                    {"settings": settings},
                    {"data": source.probing_data if kind == "probe" else source.data, **run},
                )
    if "rl" in grid.evaluations:
        require(
            source.env,
            f"rl needs an environment, and the dataset {source.name} names none. Write it as "
            '{ path = "...", env = "..." }, or leave rl out of the evaluations.',
        )
        fixed |= {"noise": source.env_noise.specs(), "observe": observe}
        played = _settings(RLSettings, grid.settings["rl"], "rl", fixed).resolved(source.env)
        stages["rl"] = Stage("rl", title, {"env": source.env, "settings": asdict(played)}, run)
    return stages


def _pretraining(
    study: Study, grid: Grid, cell: Cell, source: _Source, method: Method, fixed: dict[str, Any]
) -> Stage:
    objective = method.objective
    if ":" in objective:
        objective = str(study.base / objective)
    values = grid.settings["pretrain"] | method.pretrain
    if not cell.vq:
        values = {name: value for name, value in values.items() if not name.startswith("vq_")}
    if "diagnose" in grid.evaluations:
        fixed = fixed | {"hold_out": True}
    if "noise" in values:  # pretraining may differ from evaluation in its masks
        fixed = fixed | {"noise": sample_noise(values.pop("noise"), ()).specs() or ["none"]}
    settings = _settings(PretrainSettings, values, "pretrain", fixed | {"vq": cell.vq})
    settings = settings.resolved(objective, source.shape)
    chosen = preset_options(settings.preset, objective, source.shape) | method.options
    options = build(find_objective(objective).Options, chosen, f"option of {cell.method}")
    config: dict[str, object] = {
        "objective": identify(objective),
        "options": asdict(options),
        "settings": asdict(settings),
    }
    if (code := code_hash(objective)) and study.code.setdefault(identify(objective), code) != code:
        config["code"] = code
    return Stage("pretrain", cell.title(), config, {"data": source.data}, {"objective": objective})


def _settings(cls: type, values: dict[str, Any], section: str, fixed: dict[str, Any]) -> Any:
    for name in fixed:
        require(name not in values, f"{name} comes from the grid. Remove it from [{section}].")
    return build(cls, values | fixed, f"{section} setting")
