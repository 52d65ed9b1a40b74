"""Linear probes: can the labels be read from the encoder's vectors?"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import scipy.stats
import torch
from numpy.typing import NDArray

from vidrep.core.errors import require
from vidrep.core.files import PathLike
from vidrep.core.progress import progress
from vidrep.core.settings import build, check_at_least
from vidrep.data.columns import LABEL, Label
from vidrep.data.dataset import Dataset, open_dataset
from vidrep.evaluation.linear import Part, classify, regress
from vidrep.evaluation.probe_frames import choose_frames, episode_weights
from vidrep.nn.encoder import FrameEncoder
from vidrep.nn.features import encode_frames
from vidrep.nn.whitening import Whitening
from vidrep.noise.spec import Noise, NoiseSpecs, sample_noise
from vidrep.runs.run import EncoderLike, as_encoder

LEAST_ENTROPY = 0.6  # nats, under the paper's protocol
MOST_CLASSES = 256
MOST_FEATURES = 8192
SCORES = ("f1", "accuracy", "r2", "majority_f1", "majority_accuracy", "majority_r2")


@dataclass(frozen=True, kw_only=True)
class ProbeSettings:
    protocol: Literal["converged", "paper"] = "converged"
    """`converged` whitens the vectors and fits the classifier fully. `paper` is AtariARI's."""
    frames: int = 50_000
    """Use at most this many labelled frames, drawn at random."""
    noise: NoiseSpecs = ()
    """Gaussian noise or masks, by default what the dataset recorded."""
    draws: int = 2
    """Under noise, how often each training frame is drawn and encoded. Others are drawn once."""
    seed: int = 0

    def __post_init__(self) -> None:
        check_at_least(self, 20, "frames")
        check_at_least(self, 1, "draws")
        check_at_least(self, 0, "seed")


def probe(
    run: EncoderLike, data: PathLike | Dataset, *, device: str = "auto", **settings: Any
) -> dict[str, Any]:
    """Score a linear probe for each label on held-out episodes. See `ProbeSettings`.

    The scores at the top are those of the state's labels; `distractor` holds the same for the
    distractors'. Each is a mean over categories of the mean over their variables.
    """
    config, dataset = build(ProbeSettings, settings), open_dataset(data)
    noise, encoder = sample_noise(config.noise, dataset.noise), as_encoder(run, device)
    require(
        dataset.labels,
        f"{dataset.path} has no labels to probe. Add a CSV beside each video and import again, "
        "or look at `vidrep reconstruct`.",
    )
    size = encoder.features_for(dataset.frame_shape)
    require(
        size <= MOST_FEATURES,
        f"{size} features are too many to probe. Pool them to {MOST_FEATURES}.",
    )
    frames = choose_frames(dataset, config.frames, config.protocol == "paper", config.seed)
    result = score_labels(encoder, dataset, frames, noise, config)
    reasons = "; ".join(f"{name}: {reason}" for name, reason in list(result["dropped"].items())[:3])
    require(
        result["variables"], f"No label of {dataset.path} can be probed ({reasons}). Add more data."
    )
    return result


def score_labels(
    encoder: FrameEncoder,
    dataset: Dataset,
    frames: list[NDArray[np.int64]],
    noise: Noise,
    config: ProbeSettings,
) -> dict[str, Any]:
    """Probe every label, given the training, validation and test frames."""
    as_published = config.protocol == "paper"
    sizes = dict(zip(("training", "validation", "test"), map(len, frames), strict=True))
    draws = 1 if noise == Noise() else config.draws
    frames = [np.tile(frames[0], draws), *frames[1:]]
    features = [
        encode_frames(encoder, dataset, part, noise, config.seed + n)
        for n, part in enumerate(frames)
    ]
    require(
        all(np.isfinite(part).all() for part in features),
        "The encoder gives values that are not finite. Check its weights.",
    )
    features = features if as_published else whitened(features)
    variables: dict[str, dict[str, Any]] = {}
    dropped = {}
    candidates = list(_variables(dataset))
    with progress("Probing", len(candidates)) as advance:
        for name, label, values, known in candidates:
            training, *held_out = parts = [
                Part(x[known[rows]], values[rows][known[rows]])
                for x, rows in zip(features, frames, strict=True)
            ]
            discrete = values.dtype.kind == "i"
            if reason := _why_not(parts, discrete, as_published):
                dropped[name] = reason
            else:
                weights = episode_weights(dataset, frames[0][known[frames[0]]])
                training = replace(training, weights=weights, draws=draws)
                scores = (
                    classify(training, held_out[0], held_out[1], config.protocol, config.seed)
                    if discrete
                    else regress(*parts)
                )
                variables[name] = {
                    "kind": label.kind,
                    "categories": list(label.categories),
                    **scores,
                }
            advance()
    categories = {
        category: _means(each for each in variables.values() if category in each["categories"])
        for category in dict.fromkeys(c for each in variables.values() for c in each["categories"])
    }
    return {
        **_overall(variables, "state"),
        "distractor": _overall(variables, "distractor"),
        "categories": categories,
        "variables": variables,
        "dropped": dropped,
        "frames": sizes,
        "protocol": config.protocol,
    }


def whitened(features: list[NDArray[np.float32]], floor: float = 1e-6) -> list[NDArray[np.float32]]:
    """Whiten by the training part. The probe stays linear, and is blind to scale."""
    whitening = Whitening(features[0].shape[1])
    # What never varies in training may in new episodes, and scaled up it would drown the rest.
    whitening.fit(torch.from_numpy(features[0]), floor, least=1e-9)
    return [whitening(torch.from_numpy(part)).numpy() for part in features]


def _variables(dataset: Dataset) -> Iterator[tuple[str, Label, NDArray[Any], NDArray[np.bool_]]]:
    for name, label in dataset.labels.items():
        column = dataset.column(LABEL + name)
        for index in np.ndindex(column.type.shape):
            yield f"{name}{list(index) or ''}", label, column.values[:, *index], column.known


def _why_not(parts: list[Part], discrete: bool, as_published: bool) -> str | None:
    if min(len(part.targets) for part in parts) < 2:
        return "too few frames have it"
    counts = np.unique(parts[0].targets, return_counts=True)[1]
    count, entropy = len(counts), scipy.stats.entropy(counts)
    if count < 2 or (not discrete and np.ptp(parts[2].targets) == 0):
        return "it does not vary"
    if discrete and count > MOST_CLASSES:
        return f"it has {count} classes; import it as continuous"
    if discrete and as_published and entropy < LEAST_ENTROPY:
        return f"its entropy, {entropy:.2f} nats, is under {LEAST_ENTROPY}"
    return None


def _overall(variables: dict[str, dict[str, Any]], kind: str) -> dict[str, float | None]:
    own = [each for each in variables.values() if each["kind"] == kind]
    names = dict.fromkeys(category for each in own for category in each["categories"])
    return _means([_means(e for e in own if name in e["categories"]) for name in names] or own)


def _means(rows: Iterable[dict[str, Any]]) -> dict[str, float | None]:
    listed = list(rows)
    present = {s: [row[s] for row in listed if row.get(s) is not None] for s in SCORES}
    return {score: float(np.mean(values)) if values else None for score, values in present.items()}
