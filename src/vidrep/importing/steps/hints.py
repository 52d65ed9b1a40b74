"""Point out steps that may not be what the user takes them for."""

import unicodedata

import numpy as np

from vidrep.core.errors import some_names
from vidrep.data.columns import ACTION, REWARD, is_text
from vidrep.importing.settings import ImportSettings
from vidrep.importing.steps.matching import Placement
from vidrep.importing.steps.roles import Steps
from vidrep.importing.steps.rows import Numbers, Rows, known_rows, rows_at


def lost_rewards(
    steps: Steps, placed: Placement, last_kept: Numbers, lasts: Numbers, incoming: bool
) -> list[str]:
    """What follows an episode's last kept frame leads to no frame, and so is not stored."""
    if REWARD not in steps.columns:
        return []
    paid = np.abs(rows_at(steps.columns[REWARD], placed.rows).filled(0)) > 0
    frames = placed.owners[paid] - incoming
    episodes, firsts = np.unique(np.searchsorted(lasts, frames), return_index=True)
    late = frames[firsts][frames[firsts] >= last_kept[episodes]]
    if not len(late):
        return []
    remedy = (
        "If each row's action and reward lead into its frame, pass --incoming-actions."
        if np.isin(late, lasts).all()
        else "Flag the task's end as `terminated`, or keep every frame."
    )
    return [f"An episode's only reward follows its last stored frame, and is left out. {remedy}"]


def hints(rows: Rows, steps: Steps, settings: ImportSettings) -> list[str]:
    if ACTION not in steps.columns:
        labels = some_names(steps.roles.get("labels", []))
        hint = "If some of them are the action, name them with --action."
        return [f"It has no actions, only the labels {labels}. {hint}"] if labels else []
    actions, seen = steps.columns[ACTION], dict[str, str]()
    if not (rows.table or rows.guessed is not None or known_rows(actions).all()):
        return [
            "Some of its steps have no action: none was recorded, or its chunk was not written."
        ]
    for name in sorted(set(actions.compressed().tolist())) if is_text(actions) else ():
        plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".") or name
        if (other := seen.setdefault(plain, name)) != name:
            return [
                f"Its actions {other!r} and {name!r} count as two. If they are one, correct it."
            ]
    if settings.incoming_actions or settings.outgoing_actions:
        return []
    if rows.incoming:
        return [
            "In this format each row's action and reward lead into its frame, so they were moved "
            "to the frame before. --outgoing-actions leaves them where they are."
        ]
    if actions.ndim == 2 and min(actions.shape) > 1 and not is_text(actions):
        values, firsts = (
            actions.filled(0),
            np.isin(np.arange(len(actions)) - 1, [-1, *rows.endings]),
        )
        if np.isin(values, (0, 1)).all() and (values.sum(axis=1) == ~firsts).all():
            return [
                "Every action is one-hot but the first, which is all zeros. So each row's action "
                "seems to lead into its frame, which needs --incoming-actions."
            ]
    return []
