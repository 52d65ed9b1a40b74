"""Do the scores that need no environment put encoders in the order that PPO does?"""

import statistics
from collections.abc import Iterator, Sequence

import scipy.stats

from vidrep.report.results import METRICS, Cell, Estimate, Metric, Results, Table, group

AGREEMENT = Metric("agreement", "Spearman correlation with PPO's return, over encoders", "rl", ())
FEWEST = 3  # encoders


def agreement_tables(results: Results) -> Iterator[Table]:
    """Give a row for each score of `diagnose`, and a column for each noise and for their mean."""
    both = [cell for cell in results.cells if {"diagnose", "rl"} <= set(cell.results)]
    for source, cells in group(both, lambda cell: cell.source).items():
        rows: dict[str, list[Estimate | None]] = {}
        for metric in (each for each in METRICS if each.kind == "diagnose"):
            found = {
                noise: {
                    seed: _correlation(results, same, metric)
                    for seed, same in group(alike, lambda cell: cell.seed).items()
                }
                for noise, alike in group(cells, lambda cell: cell.noise).items()
            }
            columns = [list(by_seed.values()) for by_seed in found.values()]
            if any(value is not None for column in columns for value in column):
                seeds = group(cells, lambda cell: cell.seed)
                means = [_mean([each[s] for each in found.values() if s in each]) for s in seeds]
                rows[metric.title] = [
                    Estimate(tuple(value for value in column if value is not None), len(column))
                    for column in (*columns, means)
                ]
        if rows:
            yield Table(source, AGREEMENT, [*group(cells, lambda cell: cell.noise), "mean"], rows)


def _correlation(results: Results, cells: Sequence[Cell], metric: Metric) -> float | None:
    """None unless every encoder has both figures, and neither is the same for all."""
    scores, returns = [], []
    for cell in cells:
        score, played = results.estimate([cell], metric), results.result(cell, "rl")
        if score is None or score.mean is None or played is None or "return" not in played:
            return None
        scores.append(score.mean)
        returns.append(played["return"])
    if len(cells) < FEWEST or min(len(set(scores)), len(set(returns))) < 2:
        return None
    return float(scipy.stats.spearmanr(scores, returns).statistic)


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if len(known) == len(values) else None
