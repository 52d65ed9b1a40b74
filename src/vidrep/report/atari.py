"""Tables 2 to 5 of Meng et al. (2023): AtariARI scores by game and by category, beside theirs."""

import statistics
import tomllib
from collections.abc import Iterator
from functools import cache
from importlib import resources

from vidrep.report.results import Cell, Estimate, Metric, Results, Table, group

CATEGORIES = ("agent", "small_object", "other_object", "display", "misc")
PREFIX = "atari:"


@cache
def published() -> dict[str, dict[str, dict[str, float]]]:
    """Return the scores by metric, condition, and game or category."""
    return tomllib.loads(
        resources.files("vidrep.report").joinpath("published.toml").read_text("utf-8")
    )


def benchmark_tables(results: Results) -> Iterator[Table]:
    cells = [c for c in results.cells if c.source.startswith(PREFIX) and "probe" in c.results]
    games = [source.removeprefix(PREFIX) for source in group(cells, lambda cell: cell.source)]
    conditions = group(cells, lambda cell: f"{cell.row}, probed {cell.noise}")
    for score, title in (("f1", "F1"), ("accuracy", "accuracy")) if cells else ():
        by_game: dict[str, list[Estimate | None]] = {name: [] for name in (*games, "mean")}
        by_category: dict[str, list[Estimate | None]] = {name: [] for name in CATEGORIES}
        for own in conditions.values():
            theirs = published()[score].get(own[0].published or "", {})
            played = group(own, lambda cell: cell.source.removeprefix(PREFIX))
            for game in games:
                by_game[game].append(
                    _over_games(results, played.get(game, []), (score,), theirs.get(game))
                )
            # The published mean is taken over the same games as ours.
            mean = (
                statistics.fmean(map(theirs.__getitem__, played))
                if played.keys() <= theirs.keys()
                else None
            )
            by_game["mean"].append(_over_games(results, own, (score,), mean))
            complete = played.keys() == theirs.keys() - {"mean", *CATEGORIES}
            for name in CATEGORIES:
                reference = theirs.get(name) if complete else None
                by_category[name].append(
                    _over_games(results, own, ("categories", name, score), reference)
                )
        for by, rows in (("game", by_game), ("category", by_category)):
            metric = Metric(f"{score}_by_{by}", f"Probe {title} by {by}", "probe", ())
            yield Table("AtariARI", metric, list(conditions), rows, across="condition")


def _over_games(
    results: Results, cells: list[Cell], path: tuple[str, ...], reference: float | None
) -> Estimate | None:
    """Average over the games that have the score, for each seed whose games are all done."""
    seeds, means = group(cells, lambda cell: cell.seed), []
    for own in seeds.values():
        estimates = [results.estimate([cell], Metric("", "", "probe", path)) for cell in own]
        scores = [each.values for each in estimates if each]
        if not scores:
            return None
        if all(scores):
            means.append(statistics.fmean(values[0] for values in scores))
    return Estimate(tuple(means), len(seeds), reference) if seeds else None
