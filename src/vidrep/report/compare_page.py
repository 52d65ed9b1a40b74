"""The page of `vidrep compare`: a verdict, and the evidence for it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vidrep.report import plots
from vidrep.report.html import write_page
from vidrep.report.ranking import FLOOR, Ranking
from vidrep.report.results import Metric, Results, group

GROUNDS = {
    "rl": "PPO did best",
    "labels": "the state's labels were read best",
    "actions": "held-out actions were predicted best",
    "rewards": "held-out rewards were predicted best",
    "video": "frames that it finds similar best predicted the next frame",
}
LIMITS = {
    "rl": "",
    "labels": "This shows what the encoders kept of the state that you labelled. Add --env to see "
    "what an agent makes of it.",
    "actions": "This shows what the encoders kept of what the player controlled and looked at. Add "
    "--env to see what an agent makes of it.",
    "rewards": "This shows what the encoders kept of what is rewarded. Without actions, it cannot "
    "show whether they kept what the agent controls.",
    "video": "This is a hint and no more. Without actions, nothing in a video says which moving "
    "things the agent controls: tasks that need different encoders can produce the same videos "
    "(Theorem 2 of “Towards Principled Representation Learning from Videos for Reinforcement "
    "Learning”). Check in the pictures that what matters to you was kept, or "
    "add actions for a few episodes and compare again.",
}
IN_TIME = (
    "There are too few recordings to hold whole ones out, so a distractor that lasts through one "
    "goes unnoticed."
)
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
        Metric("", "Pixels not reconstructed", "reconstruct", ("unexplained",)),
    ],
}


def verdict(ranking: Ranking, split_in_time: bool = False) -> str:
    """Say in plain words what the ranking shows, and what it cannot."""
    best, leaders = next(iter(ranking.scores)), ranking.leaders
    grounds = GROUNDS[ranking.evidence]
    bare = ranking.evidence == "video"
    if bare and max(ranking.scores[best].values) <= 0:
        finding = "No encoder predicted better than the mean frame, so this order says nothing."
    elif ranking.margin is None:
        finding = f"With {best}, {grounds}. One seed cannot tell that from chance."
    elif FLOOR in leaders:
        finding = "No objective was shown to beat an untrained encoder."
    elif len(leaders) > 1:
        finding = f"It is a tie between {_listed(leaders)}: with these, {grounds}."
    else:
        opening = f"Try {best} first" if bare else f"Use {best}"
        finding = f"{opening}: with it, {grounds}."
    # Where distractors fill the frame, ignoring them lowers the score of bare video.
    worse = [name for name in ranking.scores if ranking.beats(FLOOR, name) and not bare]
    warning = f"Avoid {_listed(worse)}, which did worse than no training." if worse else ""
    caveat = IN_TIME if split_in_time and ranking.evidence != "rl" else ""
    return " ".join(filter(None, (finding, warning, LIMITS[ranking.evidence], caveat)))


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
        pictures={
            name: [results.picture(cells[name][0], kind) for kind in ("reconstruct", "diagnose")]
            for name in ranking.scores
        },
    )


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
