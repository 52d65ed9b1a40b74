"""Rank a comparison's objectives by the best evidence that it has, and find the ties."""

import math
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import NamedTuple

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
WORTH = 0.05  # likewise; a smaller difference would not change a user's choice
Blocks = list[dict[str, float]]  # for each seed, the score of each episode or fold


class Lead(NamedTuple):
    size: float
    margin: float
    """Half of the width of its 95% interval."""


@dataclass(frozen=True)
class Ranking:
    metric: Metric
    scores: dict[str, Estimate]
    """Best first."""
    margin: float | None
    """A smaller difference is a tie. One seed gives none, and then no order is established."""
    episodes: dict[str, int] = field(default_factory=dict)
    """How many episodes each objective was tested on."""
    blocks: dict[str, Blocks] = field(default_factory=dict)
    """Where the evidence was cross-validated. Each pair then has a margin of its own."""

    @property
    def evidence(self) -> str:
        return EVIDENCE[self.metric.name]

    @property
    def leaders(self) -> list[str]:
        """The best, and all that tie with it."""
        best = next(iter(self.scores))
        return [name for name in self.scores if not self.beats(best, name)]

    @property
    def scale(self) -> float:
        return max(1, *(abs(x) for each in self.scores.values() for x in each.values))

    def lead(self, first: str, second: str) -> Lead:
        size = float(np.mean(self.scores[first].values) - np.mean(self.scores[second].values))
        if self.margin is None or not self.blocks:
            return Lead(size, math.inf if self.margin is None else self.margin)
        lead = _paired(self.blocks[first], self.blocks[second]) or Lead(size, math.inf)
        return Lead(lead.size, max(lead.margin, LEAST_MARGIN * self.scale))

    def beats(self, first: str, second: str) -> bool:
        lead = self.lead(first, second)
        return lead.size > lead.margin

    def alike(self, first: str, second: str) -> bool:
        """Whether they were shown to differ by too little to matter. A tie does not say that."""
        lead = self.lead(first, second)
        return abs(lead.size) + lead.margin <= WORTH * self.scale


def rankings(results: Results) -> dict[str, Ranking]:
    """Rank the objectives that finished, by each kind of evidence, the best kind first."""
    finished = {
        method: cells
        for method, cells in group(results.cells, lambda cell: cell.method).items()
        if all(results.result(cell, kind) for cell in cells for kind in cell.results)
    }
    diagnoses = {
        method: [results.result(cell, "diagnose") or {} for cell in cells]
        for method, cells in finished.items()
    }
    found: dict[str, Ranking] = {}
    for name, evidence in EVIDENCE.items():
        metric = next(each for each in METRICS if each.name == name)
        estimates = {method: results.estimate(cells, metric) for method, cells in finished.items()}
        scores = {method: each for method, each in estimates.items() if each}
        if scores and len(scores) == len(finished) and evidence not in found:
            counts, blocks = (
                {m: [x.get(key, {}).get(evidence) for x in own] for m, own in diagnoses.items()}
                for key in ("episodes", "blocks")
            )
            crossed = all(map(all, blocks.values())) and FLOOR in blocks
            ranking = rank_blocks(metric, blocks) if crossed else rank(metric, scores)
            episodes = {method: min(own) for method, own in counts.items() if all(own)}
            found[evidence] = replace(ranking, episodes=episodes)
    return found


def rank_blocks(metric: Metric, blocks: dict[str, Blocks]) -> Ranking:
    """Rank by cross-validated scores, of which some objectives have only a few episodes' worth.

    An objective's score is the floor's on all episodes, plus its own lead where it was tested.
    """
    scores = {}
    for name, seeds in blocks.items():
        values = tuple(
            fmean(floor.values()) + fmean(_differences(own, floor).values() or [0])
            for own, floor in zip(seeds, blocks[FLOOR], strict=True)
        )
        scores[name] = Estimate(values, len(values))
    return replace(rank(metric, scores), blocks=blocks)


def _differences(first: dict[str, float], second: dict[str, float]) -> dict[str, float]:
    return {block: score - second[block] for block, score in first.items() if block in second}


def _paired(first: Blocks, second: Blocks) -> Lead | None:
    """A paired t interval over the blocks that both have, widened by the spread between seeds."""
    seeds = [each for each in map(_differences, first, second) if each]
    names = sorted(set().union(*seeds))
    if min(len(names), len(seeds)) < 2:
        return None
    by_block = [fmean(each[name] for each in seeds if name in each) for name in names]
    by_seed = [fmean(each.values()) for each in seeds]
    error = math.hypot(scipy.stats.sem(by_block), scipy.stats.sem(by_seed))
    return Lead(fmean(by_block), float(scipy.stats.t.ppf(0.975, len(names) - 1) * error))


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
