"""Point out steps that may not be what the user takes them for."""

import unicodedata

import numpy as np

from vidrep.core.errors import some_names
from vidrep.data.columns import ACTION, is_text
from vidrep.importing.logs.steps import Steps
from vidrep.importing.settings import ImportSettings


def hints(steps: Steps, settings: ImportSettings) -> list[str]:
    if ACTION not in steps.columns:
        if not steps.labels():
            return []
        return [
            f"It has no actions, only the labels {some_names(steps.labels())}. If some of them "
            "are the action, name them with --action."
        ]
    if alike := _spelt_two_ways(steps):
        return [
            f"Its actions {alike[0]!r} and {alike[1]!r} count as two. If they are one, correct it."
        ]
    if not settings.incoming_actions and _begins_without_action(steps):
        return [
            "Every action is one-hot but the first, which is all zeros. So each row's action "
            "seems to lead into its frame, which needs --incoming-actions."
        ]
    return []


def _spelt_two_ways(steps: Steps) -> tuple[str, str] | None:
    actions, seen = steps.columns[ACTION], dict[str, str]()
    for name in sorted(set(actions.compressed().tolist())) if is_text(actions) else ():
        plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".") or name
        if seen.setdefault(plain, name) != name:
            return seen[plain], name
    return None


def _begins_without_action(steps: Steps) -> bool:
    actions = steps.columns[ACTION]
    if actions.ndim != 2 or min(actions.shape) < 2 or is_text(actions):
        return False
    values = actions.filled(0)
    if values[0].any() or not np.isin(values, (0, 1)).all():
        return False
    firsts = np.isin(np.arange(len(values)) - 1, [-1, *steps.endings])
    return bool((values.sum(axis=1) == ~firsts).all())
