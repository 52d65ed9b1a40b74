"""Choose what an agent is judged on, and take every measurement."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np

from vidrep.agents.storage import load_agent
from vidrep.core import folders
from vidrep.core.errors import require
from vidrep.data.columns import ACTION
from vidrep.data.dataset import Dataset
from vidrep.data.splits import episode_spans, frames_of
from vidrep.data.strays import without_strays
from vidrep.evaluation.scarcity import least_covered
from vidrep.evidence.accuracy import ComponentEvidence, accuracy
from vidrep.evidence.findings import Evidence, Finding, findings_of, verdict_of
from vidrep.evidence.recordings import Curves, EpisodeEvidence, Recordings
from vidrep.evidence.smoothness import Smoothness, smoothness
from vidrep.evidence.trial import Rows, Trial, Values
from vidrep.imitation.demonstrations import Demonstrations
from vidrep.importing.names import parse_episodes

MOST_SCORED, MOST_FITTED, STRETCH = 3000, 30_000, 100
FEWEST_COMPARED = 60  # steps with actions


class Evaluation(TypedDict):
    """Errors are mean absolute errors in the data's units, or the share that is wrong."""

    path: str | None
    """Of the page."""
    episodes: list[int]
    steps: int
    verdict: str
    score: float
    """For ranking agents on the same steps. 1 is perfect, and 0 is as good as the mean action."""
    components: dict[str, ComponentEvidence]
    smoothness: dict[str, Smoothness]
    findings: dict[str, Finding]
    ranking: list[EpisodeEvidence]
    """The labelled episodes of the whole dataset, with those that agree least first."""
    learning_curves: Curves | None
    to_label: list[str]


class Gathered(NamedTuple):
    """An evaluation, with what its page is drawn from."""

    evaluation: Evaluation
    trial: Trial
    evidence: Evidence
    scored: Rows
    compared: Rows
    explained: Values
    """For each of `compared`."""


def gather(agent: Path, dataset: Dataset, episodes: Sequence[str | int], device: str) -> Gathered:
    policy, manifest = load_agent(agent, device).policy, folders.read_manifest(agent, "agent")
    require(
        ACTION in dataset.types and dataset.column(ACTION).known.any(),
        f"{dataset.path} has no true actions to compare the agent's with. Give a dataset that has.",
    )
    require(policy.observation.cameras, f"{agent} reads no camera. Use `vidrep play` to score it.")
    dataset = without_strays(dataset)
    known, unseen = _known_and_unseen(dataset, manifest)
    chosen = _chosen(dataset, episodes) if episodes else unseen
    known[chosen] = dataset.column(ACTION).known[chosen]
    chosen = chosen[known[chosen]]
    require(len(chosen), f"Those episodes of {dataset.path} have no true actions. Choose others.")
    trial, scored = Trial(policy, dataset, known), _some_stretches(chosen, MOST_SCORED)
    fitted = _some_stretches(np.setdiff1d(np.flatnonzero(known), chosen), MOST_FITTED)
    measured = accuracy(trial, scored, fitted)
    labelled = np.unique(dataset.episode_of(np.flatnonzero(known)))
    evidence = Evidence(
        measured,
        smoothness(trial, scored, measured.plans),
        {},
        {},
        [],
        None,
        len(dataset.episodes) - len(labelled),
    )
    compared, explained = scored[:0], measured.plans[:0, 0]
    if known.sum() >= FEWEST_COMPARED:
        recordings = Recordings(trial)
        (ranking, curves, explained), compared = recordings.agreement(), recordings.rows
        evidence = evidence._replace(
            shown=recordings.shown_actions(),
            offsets=recordings.by_offset(),
            episodes=ranking,
            curves=curves,
        )
    findings = findings_of(trial, evidence)
    note = ""
    if not np.isin(chosen, unseen).all():
        note = " It was trained on some of these episodes, so its errors here flatter it."
    evaluation: Evaluation = {
        "path": None,
        "episodes": np.unique(dataset.episode_of(chosen)).tolist(),
        "steps": len(scored),
        "verdict": verdict_of(findings) + note,
        "score": measured.score,
        "components": measured.components,
        "smoothness": evidence.smoothness,
        "findings": findings,
        "ranking": evidence.episodes,
        "learning_curves": evidence.curves,
        "to_label": least_covered(lambda rows: trial.vectors(rows).numpy(), dataset, known),
    }
    return Gathered(evaluation, trial, evidence, scored, compared, explained)


def _known_and_unseen(dataset: Dataset, manifest: dict[str, Any]) -> tuple[Any, Rows]:
    """Return which actions the agent had, or else all, and the steps that it was not trained on."""
    known, every = dataset.column(ACTION).known.copy(), np.arange(len(dataset.frames))
    if manifest.get("dataset") == dataset.fingerprint and "method" in manifest:
        settings = manifest["settings"]
        data = Demonstrations.of(dataset, settings.get("labelled_episodes"), settings["seed"])
        return known & data.actions.known, data.scored
    for before in (each["before"] for each in dataset.origin.get("appended", ())):
        if before["fingerprint"] == manifest.get("dataset"):
            episodes = dataset.episode_of(every)
            new = np.isin(episodes, manifest.get("held_out", ())) | (episodes >= before["episodes"])
            return known, every[new]
    return known, every


def _chosen(dataset: Dataset, episodes: Sequence[str | int]) -> Rows:
    numbers, count = set[int](), len(dataset.episodes)
    for item in (each for text in episodes for each in parse_episodes(str(text))):
        own = item
        if isinstance(own, str):
            own = range(int(own), int(own) + 1) if own.isdecimal() else range(0)
        require(
            own and own.start < count,
            f"{dataset.path} has the episodes 0 to {count - 1}. Write --episodes like 3,10:20.",
        )
        numbers.update(range(own.start, min(own.stop, count)))
    return frames_of(episode_spans(dataset)[sorted(numbers)])


def _some_stretches(rows: Rows, most: int) -> Rows:
    """Keep runs of consecutive steps from all over, since jumps are measured between neighbours."""
    stretches = np.arange(len(rows)) // STRETCH
    return np.compress(stretches % max(1, -(-len(rows) // most)) == 0, rows)
