"""All the evidence on an encoder that a dataset offers, from frames that pretraining held out."""

import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from vidrep.core.limits import check_range
from vidrep.core.settings import Names, build
from vidrep.data.dataset import Dataset
from vidrep.data.reading import Observations
from vidrep.data.sheets import save_sheet
from vidrep.data.splits import frames_of, hold_out
from vidrep.evaluation import bare_video
from vidrep.evaluation.probe import ProbeSettings, score_labels
from vidrep.evaluation.probe_frames import Frames, labelled_frames, some_frames
from vidrep.evaluation.probe_scores import ProbeResult
from vidrep.evaluation.response import lit, response_map
from vidrep.evaluation.transitions import score_transitions
from vidrep.nn.features import encode_frames
from vidrep.noise.spec import sample_noise
from vidrep.runs.run import load_encoder

SHOWN, BACKGROUND_FRAMES, RANK_FRAMES = 8, 64, 2000


@dataclass(frozen=True, kw_only=True)
class DiagnoseSettings:
    frames: int = 16_000
    """The most frames that one kind of evidence uses."""
    noise: Names = ()
    seed: int = 0

    def __post_init__(self) -> None:
        check_range(self, 100, "frames")


class Diagnosis(TypedDict):
    scores: dict[str, float | None]
    labels: dict[str, object]
    """A probe's result, without its single variables."""
    split_in_time: bool
    transitions: dict[str, float]
    effective_rank: float
    episode: dict[str, float] | None


def diagnose(run: Path, data: Path, out: Path, *, device: str, **settings: Any) -> Diagnosis:
    """Return the evidence, and draw the response map to `out`.

    The run must have been pretrained with `hold_out` and the same seed. `scores` has one number for
    each kind of evidence, higher being better, or None where the dataset has no such evidence.
    """
    config, dataset = build(DiagnoseSettings, settings), Dataset(data)
    encoder, noise = load_encoder(run, device), sample_noise(config.noise, dataset.noise)
    parts, seed = hold_out(dataset, config.seed), config.seed

    def encode(frames: Frames) -> NDArray[np.float32]:
        return encode_frames(encoder, dataset, frames, noise, seed + int(frames.sum()))

    labels: ProbeResult | None = None
    if dataset.labels:
        frames = some_frames(parts, labelled_frames(dataset), config.frames, seed)
        if all(map(len, frames)):
            labels = score_labels(encoder, dataset, frames, noise, ProbeSettings(seed=seed))
    transitions = score_transitions(encode, dataset, parts, config.frames, seed)
    unseen = np.random.default_rng(seed).permutation(frames_of(parts[2]))
    # Whitening would make a collapsed encoder look rich.
    unwhitened = encode(unseen[:RANK_FRAMES]) @ np.linalg.inv(
        encoder.whitening.matrix.cpu().numpy()
    )
    source = Observations(dataset, encoder.observation)
    shown = source.frames[unseen[:SHOWN]]
    background = np.median(source.frames[unseen[-BACKGROUND_FRAMES:]], axis=0).astype(np.uint8)
    maps = np.stack([response_map(encoder, source[n], background) for n in unseen[:SHOWN, None]])
    save_sheet(out, [shown, lit(shown, maps)])
    state = [x for x in (labels["f1"], labels["r2"]) if x is not None] if labels else []
    return {
        "scores": {
            "labels": statistics.fmean(state) if state else None,
            "actions": statistics.fmean(transitions.values())
            if "action_from_pair" in transitions
            else None,
            "rewards": transitions.get("reward"),
            "video": bare_video.next_frame_transfer(
                encode, dataset, parts, config.frames // 2, seed
            ),
        },
        "labels": {key: value for key, value in (labels or {}).items() if key != "variables"},
        "split_in_time": not np.isin(parts[2][:, 0], dataset.starts).any(),
        "transitions": transitions,
        "effective_rank": bare_video.effective_rank(unwhitened),
        "episode": bare_video.episode_accuracy(encode, parts[2], seed),
    }
