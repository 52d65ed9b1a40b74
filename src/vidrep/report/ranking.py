"""Rank a comparison's objectives by the best evidence that it has, and find the ties."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.stats

from vidrep.report.results import METRICS, Estimate, Metric, Results, group

FLOOR = "random"
# From the best evidence to the weakest.
EVIDENCE = {
    "success": "rl",
    "return": "rl",
    "label_score": "labels",
    "action_score": "actions",
    "reward_score": "rewards",
    "video_score": "video",
}
LEAST_MARGIN = 0.01  # of the largest score, or of 1 for scores below that


@dataclass(frozen=True)
class Ranking:
    metric: Metric
    scores: dict[str, Estimate]
    """Best first."""
    margin: float | None
    """A smaller difference is a tie. One seed gives none, and then no order is established."""

    @property
    def evidence(self) -> str:
        return EVIDENCE[self.metric.name]

    @property
    def leaders(self) -> list[str]:
        """The best, and all that tie with it."""
        best = next(iter(self.scores))
        return [name for name in self.scores if not self.beats(best, name)]

    def beats(self, first: str, second: str) -> bool:
        lead = float(np.mean(self.scores[first].values) - np.mean(self.scores[second].values))
        return self.margin is not None and lead > self.margin


def rankings(results: Results) -> dict[str, Ranking]:
    """Rank the objectives that finished, by each kind of evidence, the best kind first."""
    finished = {
        method: cells
        for method, cells in group(results.cells, lambda cell: cell.method).items()
        if all(results.result(cell, kind) for cell in cells for kind in cell.results)
    }
    found: dict[str, Ranking] = {}
    for name, evidence in EVIDENCE.items():
        metric = next(each for each in METRICS if each.name == name)
        estimates = {method: results.estimate(cells, metric) for method, cells in finished.items()}
        scores = {method: each for method, each in estimates.items() if each}
        if scores and len(scores) == len(finished):
            found.setdefault(evidence, rank(metric, scores))
    return found


def rank(metric: Metric, scores: dict[str, Estimate]) -> Ranking:
    """The margin is Fisher's least significant difference at 95%, with seeds as blocks.

    Objectives share each seed's split of the data, so what a seed adds to all of them is no noise.
    """
    ordered = dict(sorted(scores.items(), key=lambda item: -float(np.mean(item[1].values))))
    table = np.array([each.values for each in ordered.values()])
    methods, seeds = table.shape
    if not (freedom := (methods - 1) * (seeds - 1)):
        return Ranking(metric, ordered, None)
    residuals = table - table.mean(axis=0) - table.mean(axis=1, keepdims=True) + table.mean()
    error = math.sqrt(2 * np.square(residuals).sum() / freedom / seeds)
    least = LEAST_MARGIN * max(1, np.abs(table).max())
    return Ranking(metric, ordered, float(max(scipy.stats.t.ppf(0.975, freedom) * error, least)))
