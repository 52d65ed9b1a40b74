"""Point out steps that may not be what the user takes them for."""

import unicodedata
from collections.abc import Mapping

import numpy as np

from vidrep.core.errors import some_names
from vidrep.data.columns import ACTION, REWARD, is_text
from vidrep.importing.settings import ImportSettings
from vidrep.importing.steps.roles import Steps
from vidrep.importing.steps.rows import Numbers, Rows, known_rows
from vidrep.importing.tables.tables import Values


def lost_rewards(columns: Mapping[str, Values], starts: Numbers) -> list[str]:
    """An episode's last row leads to no frame, and so is not stored."""
    paid = np.nan_to_num(columns[REWARD].filled(0)) != 0 if REWARD in columns else None
    if paid is None or not (paid[starts[1:] - 1] & (np.add.reduceat(paid, starts[:-1]) == 1)).any():
        return []
    return [
        "An episode's only reward is for its last row, which leads to no frame, and so is not "
        "stored. If each row's action and reward lead into its frame, pass --incoming-actions."
    ]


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
