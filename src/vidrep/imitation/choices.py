"""The one place where candidates are compared: by cross-validation over the labelled training
episodes. Those that are reported on choose nothing."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from vidrep.core import ranks
from vidrep.core.contents import own
from vidrep.core.files import read_document, write_document
from vidrep.core.progress import say
from vidrep.imitation.demonstrations import Demonstrations
from vidrep.imitation.stages import Stages
from vidrep.runs.results import ActionError, Choice

CHOICES = "choices.json"
Candidate = Callable[[Stages, Demonstrations], ActionError]
"""Learns from a fold, and is scored on what that holds out."""


def choose(
    stages: Stages,
    data: Demonstrations,
    topic: str,
    candidates: Mapping[str, Candidate],
    margin: float | Mapping[str, float] = 0,
    most_folds: int | None = None,
    if_flawless: str | None = None,
) -> str:
    """Return the best, where each must beat those before it by its `margin` of their error.

    `if_flawless` wins whenever it makes no error. The choice is stored, so that a resumed command
    makes the same.
    """
    if len(candidates) == 1:
        return next(iter(candidates))
    if topic in stages.choices:
        return str(stages.choices[topic]["chosen"])
    assert stages.folder is not None
    path = stages.folder / CHOICES
    stored = read_document(path, "agent") if ranks.is_first() and path.exists() else {}
    if earlier := ranks.agreed(stored.get(topic)):
        stages.choices[topic] = earlier
    else:
        trial, folds = replace(stages, folder=None), data.folds(stages.config.seed)[:most_folds]
        errors = {
            name: float(np.mean([each(trial, fold)["action_error"] for fold in folds]))
            for name, each in (candidates.items() if folds else ())
        }
        best = next(iter(candidates))
        for name, error in errors.items():
            needed = margin.get(name, 0) if isinstance(margin, Mapping) else margin
            best = name if error < (1 - needed) * errors[best] else best
        if if_flawless and errors.get(if_flawless) == 0:
            best = if_flawless
        stages.choices[topic] = ranks.agreed(Choice(chosen=best, errors=errors))
        if ranks.is_first():
            write_document(own(stages.folder, CHOICES), "agent", stages.choices)
    choice = stages.choices[topic]
    scores = ", ".join(f"{name} {error:.3g}" for name, error in choice["errors"].items())
    say(
        f"{topic.capitalize()}: {choice['chosen']}. Errors in cross-validation: {scores or 'none'}."
    )
    return str(choice["chosen"])
