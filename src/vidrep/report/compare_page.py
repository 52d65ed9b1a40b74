"""The page of `vidrep compare`: a verdict, and the evidence for it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vidrep.report import plots
from vidrep.report.decodings import described
from vidrep.report.html import write_page
from vidrep.report.ranking import Ranking
from vidrep.report.results import Metric, Results, group

SECTIONS = {
    "Agents": [
        Metric("", "PPO success rate", "rl", ("success",)),
        Metric("", "PPO return", "rl", ("return",)),
    ],
    "Labels": [
        Metric("", "State, F1", "diagnose", ("labels", "f1")),
        Metric("", "State, R²", "diagnose", ("labels", "r2")),
        Metric("", "Distractors, F1", "diagnose", ("labels", "distractor", "f1")),
        Metric("", "Distractors, R²", "diagnose", ("labels", "distractor", "r2")),
    ],
    "Actions and rewards": [
        Metric("", "Action, from one frame", "diagnose", ("transitions", "action_from_frame")),
        Metric("", "Action, from two", "diagnose", ("transitions", "action_from_pair")),
        Metric("", "Reward", "diagnose", ("transitions", "reward")),
    ],
    "Video alone": [
        Metric("", "Next frame, R²", "diagnose", ("scores", "video")),
        Metric("", "Episode recognised", "diagnose", ("episode", "accuracy")),
        Metric("", "(by chance)", "diagnose", ("episode", "chance")),
        Metric("", "Effective rank", "diagnose", ("effective_rank",)),
        Metric("", "Codebook in use", "pretrain", ("codebook", "codebook_use")),
        Metric("", "Decoding error (mean frame: 1)", "reconstruct", ("unexplained",)),
    ],
}


def write_compare_page(
    path: Path, results: Results, ranking: Ranking, summary: Mapping[str, Any]
) -> None:
    cells = group(results.cells, lambda cell: cell.method)
    sections = {}
    for title, metrics in SECTIONS.items():
        columns = {
            metric.title: [results.estimate(cells[name], metric) for name in ranking.scores]
            for metric in metrics
        }
        if columns := {name: column for name, column in columns.items() if any(column)}:
            sections[title] = columns
    write_page(
        path,
        "compare",
        study=results,
        ranking=ranking,
        verdict=summary["verdict"],
        command=summary["next"],
        failures=summary["failed"],
        sections=sections,
        curves=plots.curves(results, results.cells, ranking.metric),
        training=plots.training_curves(results, results.cells),
        decodings={
            name: described(found)
            for name in ranking.scores
            if (found := results.result(cells[name][0], "reconstruct"))
        },
        pictures={
            name: [results.picture(cells[name][0], kind) for kind in ("reconstruct", "diagnose")]
            for name in ranking.scores
        },
    )
