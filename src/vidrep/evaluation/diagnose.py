"""All the evidence on an encoder that a dataset offers, from frames that pretraining held out."""

import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from vidrep.core.devices import seeded
from vidrep.core.folders import read_manifest
from vidrep.core.limits import at_least
from vidrep.core.settings import Names, build
from vidrep.data.columns import ACTION, LABEL, REWARD, Label
from vidrep.data.dataset import Dataset
from vidrep.data.reading import Observations
from vidrep.data.sheets import save_sheet
from vidrep.data.splits import Spans, frames_of, hold_out
from vidrep.evaluation import bare_video
from vidrep.evaluation.bookkeeping import bookkeeping_labels
from vidrep.evaluation.probe import ProbeSettings, score_labels
from vidrep.evaluation.probe_frames import Indices, labelled_frames, some_frames
from vidrep.evaluation.probe_scores import ProbeResult
from vidrep.evaluation.response import lit, response_map
from vidrep.evaluation.scarcity import folds, least_covered, scarce_episodes
from vidrep.evaluation.transitions import score_each_episode, score_transitions
from vidrep.nn.encoder import Encoder
from vidrep.nn.features import encode_frames
from vidrep.nn.foreground.targets import KeptPixels
from vidrep.nn.training_data import TrainingData
from vidrep.noise.spec import sample_noise
from vidrep.runs.run import load_encoder

SHOWN, BACKGROUND_FRAMES, RANK_FRAMES = 8, 64, 2000


@dataclass(frozen=True, kw_only=True)
class DiagnoseSettings:
    frames: Annotated[int, at_least(100)] = 16_000
    """The most frames that one kind of evidence uses."""
    cross_validate: bool | None = None
    """Cross-validate scarce labels; by default so."""
    foreground: bool | None = None
    """Judge bare video on the pixels that recordings share; by default so."""
    noise: Names = ()
    seed: int = 0


class Diagnosis(TypedDict):
    scores: dict[str, float | None]
    labels: dict[str, object]
    """A probe's result, without its single variables."""
    split_in_time: bool
    transitions: dict[str, float]
    effective_rank: float
    episode: dict[str, float] | None
    episodes: dict[str, int]
    """How many episodes each kind of evidence was tested on."""
    blocks: dict[str, dict[str, float]]
    """For evidence that was cross-validated, the score of each episode or fold."""
    to_label: list[str]


def diagnose(run: Path, data: Path, out: Path, *, device: str, **settings: Any) -> Diagnosis:
    """Return the evidence, and draw the response map to `out`.

    The run must have been pretrained with `hold_out` and the same seed. `scores` has one number for
    each kind of evidence, higher being better, or None where the dataset has no such evidence.
    """
    config, dataset = build(DiagnoseSettings, settings), Dataset(data)
    exam = _Exam(run, dataset, config, device)
    encoder, parts, seed = exam.encoder, exam.parts, config.seed
    labels = exam.probe(parts) if exam.labels else None
    transitions = score_transitions(exam.encode, dataset, parts, config.frames, seed)
    unseen = np.random.default_rng(seed).permutation(frames_of(parts[2]))
    # Whitening would make a collapsed encoder look rich.
    whitening = encoder.whitening.matrix.cpu().numpy()
    unwhitened = exam.encode(unseen[:RANK_FRAMES]) @ np.linalg.inv(whitening)
    _draw_response(out, encoder, dataset, unseen)
    scores = {
        "labels": _state_score(labels),
        "actions": statistics.fmean(transitions.values())
        if "action_from_pair" in transitions
        else None,
        "rewards": transitions.get("reward"),
        "video": exam.video_score(),
    }
    known = _known_by_evidence(dataset, exam.labels)
    episodes = {
        kind: len(np.unique(dataset.episode_of(unseen[x[unseen]]))) for kind, x in known.items()
    }
    blocks = {}
    for kind, score_blocks in (
        ("labels", exam.labels_by_fold),
        ("actions", exam.actions_by_episode),
    ):
        wanted = config.cross_validate is not False and kind in known
        scarce = scarce_episodes(dataset, known[kind]) if wanted else None
        if scarce is not None and (found := score_blocks(scarce)):
            blocks[kind], scores[kind] = found, statistics.fmean(found.values())
            episodes[kind] = len(found if kind == "actions" else scarce)
    some = known.get("actions", known.get("labels"))
    return {
        "scores": scores,
        "labels": {key: value for key, value in (labels or {}).items() if key != "variables"},
        "split_in_time": not np.isin(parts[2][:, 0], dataset.starts).any(),
        "transitions": transitions,
        "effective_rank": bare_video.effective_rank(unwhitened),
        "episode": bare_video.episode_accuracy(exam.encode, parts[2], seed),
        "episodes": episodes,
        "blocks": blocks,
        "to_label": [] if some is None else least_covered(exam.encode, dataset, some),
    }


class _Exam:
    def __init__(self, run: Path, dataset: Dataset, config: DiagnoseSettings, device: str) -> None:
        self.encoder, self.parts = load_encoder(run, device), hold_out(dataset, config.seed)
        self._dataset, self._config = dataset, config
        # An encoder is no better for being able to tell the time.
        aside = bookkeeping_labels(dataset)
        self.labels = {name: each for name, each in dataset.labels.items() if name not in aside}
        self._noise = sample_noise(config.noise, dataset.noise)
        self._learnt_from = read_manifest(run, "run").get("columns", [ACTION, LABEL])

    def encode(self, frames: Indices) -> NDArray[np.float32]:
        seed = self._config.seed + int(frames.sum())
        return encode_frames(self.encoder, self._dataset, frames, self._noise, seed)

    def probe(self, parts: list[Spans]) -> ProbeResult | None:
        dataset, seed = self._dataset, self._config.seed
        frames = some_frames(
            parts, labelled_frames(dataset, self.labels), self._config.frames, seed
        )
        if not all(map(len, frames)):
            return None
        return score_labels(
            self.encoder, dataset, self.labels, frames, self._noise, ProbeSettings(seed=seed)
        )

    def video_score(self) -> float | None:
        dataset, config, kept = self._dataset, self._config, None
        if config.foreground is not False:
            with seeded(config.seed):
                kept = KeptPixels(dataset.geometry)
                kept.adapt_to_data(TrainingData(Observations(dataset), self.parts[0]))
        most = config.frames // 2
        return bare_video.next_frame_transfer(
            self.encode, dataset, self.parts, most, config.seed, kept
        )

    def labels_by_fold(self, episodes: Spans) -> dict[str, float]:
        if any(name.startswith(LABEL) for name in self._learnt_from):
            return {}
        probed = (self.probe([episodes[part] for part in fold]) for fold in folds(len(episodes)))
        return {str(n): x for n, x in enumerate(map(_state_score, probed)) if x is not None}

    def actions_by_episode(self, episodes: Spans) -> dict[str, float]:
        """An encoder that learnt from actions is tested only where it was given none."""
        config, tested = self._config, np.ones(len(episodes), bool)
        scores = score_each_episode(
            self.encode, self._dataset, episodes, config.frames, config.seed
        )
        if ACTION in self._learnt_from:
            trained = self._dataset.episode_of(self.parts[0][:, 0])
            tested = ~np.isin(self._dataset.episode_of(episodes[:, 0]), trained)
        return {str(n): score for n, score in enumerate(scores or ()) if tested[n]}


def _known_by_evidence(dataset: Dataset, labels: dict[str, Label]) -> dict[str, NDArray[np.bool_]]:
    known = {"video": np.ones(len(dataset.frames), bool)}
    if labels:
        known["labels"] = labelled_frames(dataset, labels)
    columns = {"actions": ACTION, "rewards": REWARD}
    return known | {k: dataset.column(x).known for k, x in columns.items() if dataset.knows(x)}


def _state_score(labels: ProbeResult | None) -> float | None:
    state = [x for x in (labels["f1"], labels["r2"]) if x is not None] if labels else []
    return statistics.fmean(state) if state else None


def _draw_response(out: Path, encoder: Encoder, dataset: Dataset, unseen: Indices) -> None:
    source = Observations(dataset, encoder.observation)
    shown = source.frames[unseen[:SHOWN]]
    background = np.median(source.frames[unseen[-BACKGROUND_FRAMES:]], axis=0).astype(np.uint8)
    maps = np.stack(
        [response_map(encoder.encode, source[n], background) for n in unseen[:SHOWN, None]]
    )
    save_sheet(out, [shown, lit(shown, maps)])
