"""How an imitating agent's score grows with the labelled episodes, and whether more would help."""

import math
from collections.abc import Sequence
from itertools import pairwise

import scipy.stats

from vidrep.report.results import METRICS, Cell, Estimate, Metric, Results, group

Curve = list[tuple[int, Estimate]]
LEAST_GAIN = 0.05  # of the larger score; a smaller gain is not worth labelling for


def label_metric(results: Results, cells: Sequence[Cell]) -> Metric | None:
    """Prefer success to return, where the task defines it."""
    for metric in (each for each in METRICS if each.kind == "play"):
        if (found := results.estimate(cells, metric)) and found.values:
            return metric
    return None


def label_curves(
    results: Results, cells: Sequence[Cell], metric: Metric
) -> dict[str, dict[str, Curve]]:
    """Return, for each noise and method, the score at each number of labelled episodes."""
    curves: dict[str, dict[str, Curve]] = {}
    for (noise, method, _), own in group(cells, lambda c: (c.noise, c.method, c.labelled)).items():
        taught = (results.result(cell, "imitate") or {} for cell in own)
        counts = [each["labelled_episodes"] for each in taught if "labelled_episodes" in each]
        if counts and (estimate := results.estimate(own, metric)) and estimate.values:
            curve = curves.setdefault(noise, {}).setdefault(method, [])
            curve[:] = sorted(
                [*curve, (round(sum(counts) / len(counts)), estimate)], key=lambda x: x[0]
            )
    return curves


def advice(method: str, curve: Curve) -> list[str]:
    """Say, for each number of labelled episodes but the last, what the next number gained."""
    if len(curve) < 2:
        return [
            f"{method} was run with one number of labelled episodes. List more in `labelled` to "
            "see whether they help."
        ]
    lines = []
    for (fewer, low), (more, high) in pairwise(curve):
        assert low.mean is not None
        assert high.mean is not None
        gain, worthwhile = high.mean - low.mean, LEAST_GAIN * max(abs(low.mean), abs(high.mean))
        if low.error is None or high.error is None:
            verdict = "One seed cannot tell whether more labels help"
        else:
            freedom = len(low.values) + len(high.values) - 2
            doubt = float(scipy.stats.t.ppf(0.975, freedom)) * math.hypot(low.error, high.error)
            if gain + doubt <= worthwhile:
                verdict = "More labels do not help"
            else:
                verdict = (
                    "More labels help"
                    if gain > doubt
                    else "It takes more seeds to tell whether more labels help"
                )
        lines.append(
            f"{verdict} {method} past {fewer:,}: it has {low} there, and {high} with {more:,}."
        )
    return lines
