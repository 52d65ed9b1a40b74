"""A study's result files, gathered over seeds."""

import math
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from vidrep.core import folders
from vidrep.core.files import read_document
from vidrep.core.settings import build

T = TypeVar("T")


@dataclass(frozen=True)
class Cell:
    source: str
    noise: str
    method: str
    vq: bool
    seed: int
    noise_specs: tuple[str, ...]
    results: dict[str, str] = field(default_factory=dict)
    """The key of each planned result, by kind of stage."""
    published: str | None = None
    labelled: int | None = None
    """How many episodes' actions an imitation method was given, if not all."""

    @property
    def row(self) -> str:
        if self.labelled is not None:
            return f"{self.method}, {self.labelled} labelled"
        return f"{self.method} + VQ" if self.vq else self.method

    def title(self) -> str:
        return f"{self.source}, {self.noise}, {self.row}, seed {self.seed}"


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    kind: str
    path: tuple[str, ...]


METRICS = (
    Metric("success", "PPO success rate", "rl", ("success",)),
    Metric("return", "PPO return", "rl", ("return",)),
    Metric("play_success", "Success rate of the imitating agent", "play", ("success",)),
    Metric("play_return", "Return of the imitating agent", "play", ("return",)),
    Metric("action_error", "Error on held-out actions", "imitate", ("action_error",)),
    Metric("state_f1", "Probe F1 of the state", "probe", ("f1",)),
    Metric("state_accuracy", "Probe accuracy of the state", "probe", ("accuracy",)),
    Metric("state_r2", "Probe R² of the state", "probe", ("r2",)),
    Metric("distractor_f1", "Probe F1 of the distractors", "probe", ("distractor", "f1")),
    Metric("distractor_r2", "Probe R² of the distractors", "probe", ("distractor", "r2")),
    Metric(
        "label_score", "State labels read from held-out frames", "diagnose", ("scores", "labels")
    ),
    Metric(
        "action_score", "Held-out actions and rewards predicted", "diagnose", ("scores", "actions")
    ),
    Metric("reward_score", "Held-out rewards predicted", "diagnose", ("scores", "rewards")),
    Metric(
        "video_score", "Next frame predicted from similar frames", "diagnose", ("scores", "video")
    ),
    Metric(
        "codebook_use", "Share of the codebook in use", "pretrain", ("codebook", "codebook_use")
    ),
)


@dataclass(frozen=True)
class Estimate:
    values: tuple[float, ...]
    planned: int
    """How many seeds there should be."""
    published: float | None = None

    @property
    def mean(self) -> float | None:
        return statistics.fmean(self.values) if self.values else None

    @property
    def error(self) -> float | None:
        """The standard error of the mean, which one seed does not give."""
        count = len(self.values)
        return statistics.stdev(self.values) / math.sqrt(count) if count > 1 else None

    def __str__(self) -> str:
        theirs = "" if self.published is None else f" (published {self.published:.2f})"
        if self.mean is None:
            return f"missing{theirs}"
        digits = 3 if abs(self.mean) < 10 else 1
        error = "" if self.error is None else f" ± {self.error:.{digits}f}"
        short = len(self.values) < self.planned
        seeds = f" ({len(self.values)} of {self.planned} seeds)" if short else ""
        return f"{self.mean:.{digits}f}{error}{seeds}{theirs}"


@dataclass(frozen=True)
class Table:
    source: str
    metric: Metric
    columns: list[str]
    rows: dict[str, list[Estimate | None]]
    across: str = "noise"
    """What the columns are."""


def result_path(study: Path, key: str) -> Path:
    return study / "results" / f"{key}.json"


def write_plan(
    study: Path,
    name: str,
    description: str,
    budget: str,
    cells: Sequence[Cell],
    code: Mapping[str, str] | None = None,
) -> None:
    plan = {"name": name, "description": description, "budget": budget, "code": code or {}}
    folders.finish(study, "study", plan | {"cells": [asdict(cell) for cell in cells]})


def group(items: Iterable[T], key: Callable[[T], Any]) -> dict[Any, list[T]]:
    """Group in order of first appearance."""
    groups: dict[Any, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def read_results(study: Path) -> "Results":
    plan = folders.read_manifest(study, "study")
    cells = [build(Cell, cell) for cell in plan["cells"]]
    paths = {key: result_path(study, key) for cell in cells for key in cell.results.values()}
    found = {k: read_document(x, "study")["result"] for k, x in paths.items() if x.exists()}
    return Results(plan["name"], plan["budget"], cells, found, plan["description"], study)


@dataclass(frozen=True)
class Results:
    name: str
    budget: str
    cells: list[Cell]
    found: Mapping[str, dict[str, Any]]
    """The finished results, by key."""
    description: str = ""
    folder: Path | None = None
    """Where the pictures are. A study that was read from its table has none."""

    @property
    def seeds(self) -> list[int]:
        return sorted({cell.seed for cell in self.cells})

    @property
    def missing(self) -> int:
        planned = {key for cell in self.cells for key in cell.results.values()}
        return len(planned - self.found.keys())

    def result(self, cell: Cell, kind: str) -> dict[str, Any] | None:
        return self.found.get(cell.results.get(kind, ""))

    def stage_folder(self, cell: Cell, kind: str) -> Path:
        assert self.folder is not None
        return self.folder / "stages" / cell.results[kind]

    def picture(self, cell: Cell, kind: str = "reconstruct") -> Path | None:
        if self.folder is None:
            return None
        path = result_path(self.folder, cell.results.get(kind, "")).with_suffix(".png")
        return path if path.exists() else None

    def budget_line(self) -> str:
        """Name the budget, the numbers of steps that finished stages took, and the seeds."""
        facts: dict[str, Sequence[object]] = {"Budget": [self.budget]}
        for kind, title in (("pretrain", "Pretraining updates"), ("rl", "PPO steps")):
            found = (self.result(cell, kind) for cell in self.cells)
            facts[title] = sorted({each["steps"] for each in found if each and each.get("steps")})
        facts["Seeds"] = self.seeds
        return " ".join(f"{name}: {', '.join(map(str, x))}." for name, x in facts.items() if x)

    def estimate(self, cells: Sequence[Cell], metric: Metric) -> Estimate | None:
        """Gather `metric` over seeds. None means that it does not apply, not that it is missing."""
        planned = [cell for cell in cells if metric.kind in cell.results]
        if metric.kind == "pretrain":
            planned = [cell for cell in planned if cell.vq]
        values = []
        for cell in planned:
            value: Any = self.result(cell, metric.kind)
            if value is None:
                continue
            for key in metric.path:
                value = (value or {}).get(key)
            if value is None:
                return None
            values.append(float(value))
        return Estimate(tuple(values), len(planned)) if planned else None
