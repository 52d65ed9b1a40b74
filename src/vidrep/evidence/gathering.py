"""Choose what an agent is judged on, and take every measurement."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np

from vidrep.agents.policy import Policy
from vidrep.agents.refined_policy import taught_part
from vidrep.agents.storage import GUESSES, load_agent
from vidrep.core import folders
from vidrep.core.errors import require
from vidrep.data.columns import ACTION, Column, ColumnType
from vidrep.data.dataset import Dataset
from vidrep.data.meaning import same_rate
from vidrep.data.reading import Observations
from vidrep.data.splits import episode_spans, frames_of
from vidrep.data.strays import without_strays
from vidrep.data.trained_steps import untrained_steps
from vidrep.evaluation.scarcity import least_covered
from vidrep.evidence.accuracy import ComponentEvidence, accuracy
from vidrep.evidence.findings import Evidence, Finding, findings_of, verdict_of
from vidrep.evidence.recordings import Curves, EpisodeEvidence, Recordings
from vidrep.evidence.smoothness import Smoothness, smoothness
from vidrep.evidence.trial import Rows, Trial, Values
from vidrep.imitation.demonstrations import Demonstrations
from vidrep.importing.names import parse_episodes
from vidrep.runs.tensors import load_tensors

MOST_SCORED, MOST_FITTED, STRETCH = 3000, 30_000, 100
FEWEST_COMPARED = 60  # steps with actions
AGAINST_GUESSES = (
    " No recording has true actions, so this shows only how well it copies its own guesses, and "
    "not whether those are right."
)
FROM_OTHER_DATA = (
    " It kept no record of its training episodes. If any of them are here, its errors flatter it."
)


class Evaluation(TypedDict):
    """Errors are mean absolute errors in the data's units, or the share that is wrong."""

    path: str | None
    """Of the page."""
    episodes: list[int]
    steps: int
    verdict: str
    score: float
    """For ranking agents on the same steps. 1 is perfect, and 0 is no better than being blind."""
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
    manifest = manifest.get("teaching", manifest)
    guessed = not dataset.knows(ACTION)
    require(
        not guessed
        or (manifest.get("dataset") == dataset.fingerprint and (agent / GUESSES).exists()),
        f"{dataset.path} has no true actions to compare the agent's with. Give a dataset that has.",
    )
    require(policy.observation.cameras, f"{agent} reads no camera. Use `vidrep play` to score it.")
    dataset = without_strays(dataset, tell=lambda _: None)  # training has named them
    if guessed:
        dataset = _with_its_guesses(dataset, agent, policy)
        known = dataset.column(ACTION).known.copy()
        unseen = frames_of(Demonstrations.of(dataset, None, manifest["settings"]["seed"]).held_out)
    else:
        known, unseen = _known_and_unseen(dataset, policy, manifest)
    by_default = unseen if known[unseen].any() else np.flatnonzero(known)
    chosen = _chosen(dataset, episodes) if episodes else by_default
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
        manifest.get("inverse") if guessed else None,
    )
    compared, explained = scored[:0], measured.plans[:0, 0]
    if known.sum() >= FEWEST_COMPARED and not guessed:
        recordings = Recordings(trial)
        (ranking, curves, explained), compared = recordings.agreement(), recordings.rows
        evidence = evidence._replace(
            shown=recordings.shown_actions(),
            offsets=recordings.by_offset(),
            episodes=ranking,
            curves=curves,
        )
    findings = findings_of(trial, evidence)
    note = AGAINST_GUESSES * guessed
    if not np.isin(chosen, unseen).all():
        note += " It was trained on some of these episodes, so its errors here flatter it."
    elif "method" in manifest and "trained_steps" not in manifest:  # format 2
        note += FROM_OTHER_DATA * (manifest.get("dataset") != dataset.fingerprint)
    note += _unlike_its_training(policy, trial.source)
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


def _with_its_guesses(dataset: Dataset, agent: Path, policy: Policy) -> Dataset:
    taught = taught_part(policy)
    assert taught is not None
    stored, kind = load_tensors(agent / GUESSES)[0]["actions"], policy.actions
    values, known = stored["values"].numpy(), stored["known"].numpy()
    column = Column(ColumnType(kind.discrete, kind.shape, kind.names), values, known)
    return dataset.with_column(ACTION, column, taught.spec.components[ACTION])


def _known_and_unseen(
    dataset: Dataset, policy: Policy, manifest: dict[str, Any]
) -> tuple[Any, Rows]:
    """Return which actions the agent had, or else all, and the steps that it was not trained on."""
    known = dataset.column(ACTION).known.copy()
    if manifest.get("dataset") == dataset.fingerprint and "method" in manifest:
        settings = manifest["settings"]
        data = Demonstrations.of(dataset, settings.get("labelled_episodes"), settings["seed"])
        return known & data.actions.known, data.scored
    return known, untrained_steps(dataset, policy.observation, manifest.get("trained_steps", {}))


def _unlike_its_training(policy: Policy, source: Observations) -> str:
    """Name the ways of importing that change what the agent sees, though it can read the data."""
    own, dataset, note = policy.actions, source.dataset, ""
    speed = (
        dataset.rate / own.rate if dataset.rate and own.rate else own.repeat / dataset.action_repeat
    )
    if not same_rate(speed, 1):
        note += f" These recordings have {speed:.2g} times the agent's rate. Import them at that."
    cameras = source.spec.cameras.items()
    if any(x.frames_otherwise(dataset.cameras[source.sources[name]]) for name, x in cameras):
        note += (
            " These recordings have another --crop or --pad than the agent's. Import them alike."
        )
    return note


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
    drawn = np.random.default_rng(0).permutation(-(-len(rows) // STRETCH))[: most // STRETCH]
    return np.compress(np.isin(np.arange(len(rows)) // STRETCH, drawn), rows)
