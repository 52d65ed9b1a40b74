"""Compare the jumps and the range of an agent's actions with those of the recordings."""

from typing import TypedDict

import numpy as np

from vidrep.evidence.trial import Rows, Trial, Values, mean_of

SLACK = 0.02  # of the recordings' range


class Smoothness(TypedDict):
    """Mean absolute changes from one step to the next. For classes, the share that change."""

    recorded: float | None
    within_chunks: float | None
    between_chunks: float | None
    """From the last action that it takes of one plan to the first of the next."""
    outside_range: float
    """The share of its actions."""


def smoothness(trial: Trial, scored: Rows, plans: Values) -> dict[str, Smoothness]:
    execute, trained = trial.policy.execute, np.transpose(trial.policy.actions.ranges)
    recorded = trial.actions[trial.known]
    if trial.taught:  # a few other recordings need not reach as far
        recorded = np.concatenate([recorded, trained])
    taken = plans[:, :execute]
    steps = trial.errors(trial.taken(scored, 1), trial.taken(scored))
    within = trial.errors(*(x.reshape(-1, x.shape[2]) for x in (taken[:, 1:], taken[:, :-1])))
    later = trial.shifted(scored, execute)
    followed = (later == scored + execute) & np.isin(later, scored)
    between = trial.errors(plans[np.searchsorted(scored, later[followed]), 0], taken[followed, -1])
    slack = SLACK * np.ptp(recorded, axis=0) + 1e-6 * np.abs(recorded).max(axis=0)
    outside = (taken < recorded.min(axis=0) - slack) | (taken > recorded.max(axis=0) + slack)
    return {
        name: {
            "recorded": mean_of(steps[:, n]),
            "within_chunks": mean_of(within[:, n]),
            "between_chunks": mean_of(between[:, n]),
            "outside_range": float(outside[..., n].mean()),
        }
        for n, name in enumerate(trial.names)
    }
