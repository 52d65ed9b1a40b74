"""From a study's grids to its cells, and to the stages that fill them."""

import dataclasses
import itertools
from collections.abc import Iterator
from dataclasses import asdict

from vidrep.agents.settings import RLSettings
from vidrep.core.errors import check_names, require, unknown_name
from vidrep.core.settings import build
from vidrep.evaluation.play import PlaySettings
from vidrep.imitation.imitate import METHODS
from vidrep.imitation.settings import REPLACED, ImitateSettings
from vidrep.noise.spec import parse_noise, sample_noise
from vidrep.objectives.registry import code_hash, find_objective, identify
from vidrep.report.atari import published
from vidrep.report.results import Cell
from vidrep.studies.kinds import KINDS
from vidrep.studies.sources import Source, recorded, settings_of, simulated, stage
from vidrep.studies.spec import Grid, Imitator, Method, Study, StudyDataset
from vidrep.studies.stages import Stage
from vidrep.training.presets import choose_preset, find_preset
from vidrep.training.settings import PretrainSettings

WITHOUT_ENCODER = ("pixels", "state")
Plan = list[tuple[Cell, dict[str, Stage]]]


def plan_study(study: Study) -> Plan:
    """List every cell with its stages. Every name and setting is checked here, before any work."""
    cells: dict[tuple[object, ...], tuple[Cell, dict[str, Stage]]] = {}
    for grid in study.grids:
        for cell, stages in _cells(study, grid):
            place = (cell.source, cell.noise, cell.method, cell.vq, cell.labelled, cell.seed)
            earlier = cells[place][1] if place in cells else {}
            require(
                all(earlier.get(kind, each).key == each.key for kind, each in stages.items()),
                f"Two different cells are both called {cell.title()}. Give them different names.",
            )
            stages = earlier | stages
            keys = {kind: each.key for kind, each in stages.items()}
            cells[place] = dataclasses.replace(cell, results=keys), stages
    require(cells, "The study has no cells. `pixels` and `state` need the evaluation `rl`.")
    return list(cells.values())


def _cells(study: Study, grid: Grid) -> Iterator[tuple[Cell, dict[str, Stage]]]:
    origins: list[str | StudyDataset] = [*grid.envs, *grid.datasets]
    for seed, origin, (noise, specs) in itertools.product(grid.seeds, origins, grid.noise.items()):
        if isinstance(origin, StudyDataset):
            source = recorded(study, grid, origin, specs)
        else:
            source = simulated(study, grid, origin, noise, parse_noise(specs), seed)
        blank = Cell(source.name, noise, "", False, seed, tuple(parse_noise(specs).specs()))
        for method, vq in itertools.product(grid.objectives, grid.vq):
            if method.published and method.published not in published()["f1"]:
                raise unknown_name("published condition", method.published, published()["f1"])
            cell = dataclasses.replace(
                blank,
                method=method.name or method.objective,
                vq=vq and method.objective not in WITHOUT_ENCODER,
                published=method.published,
            )
            if stages := _of_encoder(study, grid, cell, source, method):
                yield cell, stages
        for imitator, count in itertools.product(grid.imitation, grid.labelled):
            labelled = None if count == "all" else count
            cell = dataclasses.replace(
                blank, method=imitator.name or imitator.method, labelled=labelled
            )
            yield cell, _of_imitator(study, grid, cell, source, imitator)


def _from_grid(cell: Cell, source: Source) -> dict[str, object]:
    return {"seed": cell.seed, "noise": source.sample_noise.specs() or ["none"]}


def _of_encoder(
    study: Study, grid: Grid, cell: Cell, source: Source, method: Method
) -> dict[str, Stage]:
    stages, title, fixed = {}, cell.title(), _from_grid(cell, source)
    observe, run = method.objective, {}
    if observe not in WITHOUT_ENCODER:
        stages["pretrain"] = _pretraining(study, grid, cell, source, method)
        observe, run = "encoder", {"run": stages["pretrain"]}
        for name in (name for name, kind in KINDS.items() if kind.on_dataset):
            unseen = name == "reconstruct" and "diagnose" in grid.evaluations
            own = fixed | {"hold_out": True} if unseen else fixed
            values = study.defaults.get(name, {}) | grid.settings[name]
            settings = settings_of(KINDS[name].settings, values, name, own)
            if name in grid.evaluations:
                data = source.probing_data if name == "probe" else source.data
                planned = stage(study, name, title, settings, {"data": data, **run})
                spelling = study.defaults.get(f"{name} key", {})
                stages[name] = dataclasses.replace(planned, spelling=spelling)
    if "rl" in grid.evaluations:
        require(
            source.env,
            f"rl needs an environment, and the dataset {source.name} names none. Write it as "
            '{ path = "...", env = "..." }, or leave rl out of the evaluations.',
        )
        fixed |= {"noise": source.env_noise.specs(), "observe": observe}
        played = settings_of(RLSettings, grid.settings["rl"], "rl", fixed).resolved(
            source.env, study.defaults
        )
        stages["rl"] = stage(study, "rl", title, played, run, env=source.env)
    return stages


def _of_imitator(
    study: Study, grid: Grid, cell: Cell, source: Source, imitator: Imitator
) -> dict[str, Stage]:
    if imitator.method != REPLACED:  # a stored study finds its results by that name
        check_names("imitation method", METHODS, imitator.method)
    stages, inputs, title = {}, {"data": source.data}, cell.title()
    if imitator.encoder:
        inputs["run"] = stages["pretrain"] = _pretraining(
            study, grid, cell, source, Method(imitator.encoder)
        )
    fixed = _from_grid(cell, source) | {"labelled_episodes": cell.labelled}
    settings = settings_of(
        ImitateSettings, grid.settings["imitate"] | imitator.imitate, "imitate", fixed
    )
    settings = settings.resolved(imitator.method, pretrained=bool(imitator.encoder))
    stages["imitate"] = stage(study, "imitate", title, settings, inputs, method=imitator.method)
    if source.env:
        fixed = {"seed": cell.seed, "noise": source.env_noise.specs()}
        settings = settings_of(PlaySettings, grid.settings["play"], "play", fixed)
        stages["play"] = stage(
            study, "play", title, settings, {"agent": stages["imitate"]}, env=source.env
        )
    return stages


def _pretraining(study: Study, grid: Grid, cell: Cell, source: Source, method: Method) -> Stage:
    objective, fixed = method.objective, _from_grid(cell, source)
    if ":" in objective:
        objective = str(study.base / objective)
    values = grid.settings["pretrain"] | method.pretrain
    if not cell.vq:
        values = {name: value for name, value in values.items() if not name.startswith("vq_")}
    if "diagnose" in grid.evaluations:
        fixed["hold_out"] = True
    if "noise" in values:  # pretraining may differ from evaluation in its masks
        fixed["noise"] = sample_noise(values.pop("noise"), ()).specs() or ["none"]
    settings = settings_of(PretrainSettings, values, "pretrain", fixed | {"vq": cell.vq})
    shape = source.shapes.get((*settings.camera, "")[0], next(iter(source.shapes.values())))
    preset = find_preset(choose_preset(settings.preset, objective, shape), study.defaults)
    chosen = {**preset.options.get(objective, {}), **method.options}
    options = asdict(build(find_objective(objective).Options, chosen, f"option of {cell.method}"))
    config = {"objective": identify(objective), "options": options}
    if (code := code_hash(objective)) and study.code.setdefault(identify(objective), code) != code:
        config["code"] = code
    planned = stage(
        study, "pretrain", cell.title(), settings.resolved(preset), {"data": source.data}, **config
    )
    return dataclasses.replace(planned, paths=planned.paths | {"objective": objective})
