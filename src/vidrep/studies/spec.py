"""Read a study's TOML file. `docs/studies.md` describes it."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from vidrep.core.errors import VidrepError, check_names, require, unknown_name
from vidrep.core.files import PathLike
from vidrep.core.folders import Defaults
from vidrep.core.settings import Names, build
from vidrep.core.text import read_text
from vidrep.studies.kinds import KINDS

BUILT_IN = Path(__file__).with_name("builtin")
FILE_VERSION = 1
SECTIONS = (*KINDS, "probe_collect", "behaviour")
INHERITED = ("seeds", "evaluations", *SECTIONS)
OUTERMOST = ("version", "name", "description", "grid", "budget", "budgets")
AXES = ("envs", "datasets", "noise", "objectives", "vq", "imitation", "labelled", "budgets")
Table = dict[str, Any]  # of a TOML file, before its values are checked


@dataclass(frozen=True)
class StudyDataset:
    """A dataset that exists already."""

    path: str
    name: str | None = None
    env: str | None = None
    """Where PPO is trained, and agents play."""
    env_noise: Names | None = None
    """That environment's noise; by default what the dataset recorded."""


@dataclass(frozen=True)
class Method:
    objective: str
    name: str | None = None
    options: Table = field(default_factory=dict)
    pretrain: Table = field(default_factory=dict)
    published: str | None = None
    """The column of Meng et al.'s Atari tables to show beside this method."""


@dataclass(frozen=True)
class Imitator:
    method: str
    name: str | None = None
    encoder: str | None = None
    """An objective to pretrain the policy's encoder with."""
    imitate: Table = field(default_factory=dict)


@dataclass(frozen=True)
class Grid:
    objectives: tuple[Method, ...] = ()
    imitation: tuple[Imitator, ...] = ()
    labelled: tuple[int | Literal["all"], ...] = ("all",)
    """How many episodes' actions imitation may use."""
    envs: tuple[str, ...] = ()
    datasets: tuple[StudyDataset, ...] = ()
    noise: dict[str, Names] = field(default_factory=lambda: {"none": ()})
    vq: tuple[bool, ...] = (False,)
    seeds: tuple[int, ...] = (0,)
    evaluations: tuple[str, ...] = ("probe",)
    budgets: tuple[str, ...] = ()
    """The budgets under which this grid runs; by default all."""
    settings: dict[str, Table] = field(default_factory=dict)
    """For each of SECTIONS: the study's, then the budget's, then the grid's own."""


@dataclass(frozen=True)
class Study:
    name: str
    description: str
    budget: str
    grids: tuple[Grid, ...]
    base: Path
    """What paths in the file are relative to."""
    code: dict[str, str] = field(default_factory=dict)
    """For each objective of the user's, the hash of its helpers when the study first ran it."""
    defaults: Defaults = field(default_factory=dict)


def read_study(study: PathLike, budget: str | None) -> Study:
    names = sorted(path.stem for path in BUILT_IN.glob("*.toml"))
    path = BUILT_IN / f"{study}.toml" if study in names else Path(study)
    if not path.is_file():
        require(not path.suffix, f"There is no study file {path}. Check the path.")
        raise unknown_name("study", str(study), [*names, "FILE.toml"])
    try:
        document = tomllib.loads(read_text(path)[0])
    except tomllib.TOMLDecodeError as error:
        raise VidrepError(f"{path} is not valid TOML: {error}. Correct that place.") from None
    try:
        return parse_study({"name": path.stem, **document}, budget, path.parent)
    except VidrepError as error:
        raise VidrepError(f"In {path}: {error}") from None


def parse_study(document: Table, budget: str | None, base: Path) -> Study:
    version = document.get("version", 1)
    require(isinstance(version, int), f"The version is {version!r}. Write it as version = 1.")
    require(
        version <= FILE_VERSION,
        f"The version is {version!r}, and this vidrep reads up to {FILE_VERSION}. Upgrade it.",
    )
    check_names("key", (*OUTERMOST, *INHERITED), *document)
    budgets = _table(document, "budgets")
    budget = budget or document.get("budget") or next(iter(budgets), "default")
    if not isinstance(budget, str) or budget not in (budgets or ["default"]):
        raise unknown_name("budget", str(budget), budgets)
    chosen = _table(budgets, budget)
    check_names("key", INHERITED, *chosen)
    grids = [_grid(document, chosen, table) for table in _listed(document.get("grid", []))]
    check_names("budget", budgets, *(name for grid in grids for name in grid.budgets))
    running = tuple(grid for grid in grids if not grid.budgets or budget in grid.budgets)
    require(running, "There is nothing to run. Add a [grid] with envs or datasets, and objectives.")
    description = str(document.get("description", ""))
    return Study(str(document["name"]), description, budget, running, base.absolute())


def _grid(document: Table, budget: Table, table: Any) -> Grid:
    require(isinstance(table, dict), "grid must be a table. Begin it with [grid].")
    check_names("key", (*AXES, *INHERITED), *table)
    given = {key: x for key, x in (document | budget).items() if key in INHERITED} | table
    require(
        isinstance(seeds := given.get("seeds", []), list),
        f"seeds = {seeds!r} could be one seed or a count. List them, as in seeds = [0, 1, 2].",
    )
    values = {k: x if k == "noise" else _listed(x) for k, x in given.items() if k not in SECTIONS}
    values["settings"] = {
        name: _table(document, name) | _table(budget, name) | _table(table, name)
        for name in SECTIONS
    }
    for key, cls, first in (
        ("objectives", Method, "objective"),
        ("datasets", StudyDataset, "path"),
        ("imitation", Imitator, "method"),
    ):
        if key in values:
            tables = (each if isinstance(each, dict) else {first: each} for each in values[key])
            values[key] = [build(cls, each, f"key in {key}") for each in tables]
    if not isinstance(values.get("noise", {}), dict):
        specs = map(_listed, _listed(values["noise"]))
        values["noise"] = {" + ".join(map(str, each)) or "none": each for each in specs}
    grid = build(Grid, values, "grid key")
    require(grid.envs or grid.datasets, "A grid has no envs or datasets. Give it one of them.")
    require(
        grid.objectives or grid.imitation,
        "A grid's objectives is empty, or missing. Give it objectives or imitation.",
    )
    known = [name for name, kind in KINDS.items() if kind.evaluation]
    check_names("evaluation", known, *grid.evaluations)
    for key in ("labelled", "noise", "vq", "seeds", "evaluations"):
        require(getattr(grid, key), f"A grid's {key} is empty. Give it at least one.")
    return grid


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _table(document: Table, key: str) -> Table:
    table: Table = document.get(key, {})
    require(isinstance(table, dict), f"{key} must be a table. Begin it with [{key}].")
    return table
