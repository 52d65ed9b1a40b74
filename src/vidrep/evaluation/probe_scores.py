"""A probe's result, and its means over categories."""

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict, cast

import numpy as np


class Scores(TypedDict, total=False):
    """In a mean, each is None where no label has it."""

    f1: float | None
    accuracy: float | None
    r2: float | None
    majority_f1: float | None
    majority_accuracy: float | None
    majority_r2: float | None


class Variable(Scores, total=False):
    kind: str
    categories: list[str]


class ProbeResult(Scores):
    distractor: Scores
    categories: dict[str, Scores]
    variables: dict[str, Variable]
    dropped: dict[str, str]
    """Why each label was left out."""
    frames: dict[str, int]
    protocol: str


def by_category(variables: Iterable[Variable]) -> dict[str, Scores]:
    listed = list(variables)
    names = dict.fromkeys(name for each in listed for name in each["categories"])
    return {name: _means(e for e in listed if name in e["categories"]) for name in names}


def overall(variables: Iterable[Variable], kind: str) -> Scores:
    own = [each for each in variables if each["kind"] == kind]
    return _means(by_category(own).values() or own)


def _means(rows: Iterable[Mapping[str, Any]]) -> Scores:
    listed = list(rows)

    def mean(score: str) -> float | None:
        values = [row[score] for row in listed if row.get(score) is not None]
        return float(np.mean(values)) if values else None

    return cast("Scores", {score: mean(score) for score in Scores.__annotations__})
