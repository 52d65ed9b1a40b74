"""Linear probes: can the labels be read from the encoder's vectors?"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from vidrep.core.errors import require
from vidrep.core.files import PathLike
from vidrep.core.progress import progress
from vidrep.core.settings import build, check_at_least
from vidrep.data.columns import LABEL, Label
from vidrep.data.dataset import Dataset, open_dataset
from vidrep.data.splits import episode_spans, frames_of, split, with_values
from vidrep.evaluation.linear import Part, classify, regress
from vidrep.nn.features import encode_frames
from vidrep.nn.whitening import Whitening
from vidrep.noise.spec import NoiseSpecs, sample_noise
from vidrep.runs.run import EncoderLike, as_encoder

SHARES = (0.7, 0.1, 0.2)  # training, validation, test
MOST_CLASSES = 256
MOST_FEATURES = 8192
SCORES = ("f1", "accuracy", "r2", "majority_f1", "majority_accuracy", "majority_r2")


@dataclass(frozen=True, kw_only=True)
class ProbeSettings:
    frames: int = 50_000
    """Use at most this many labelled frames, drawn at random."""
    noise: NoiseSpecs = ()
    """Gaussian noise or masks, drawn once for each frame; by default what the dataset recorded."""
    seed: int = 0

    def __post_init__(self) -> None:
        check_at_least(self, 20, "frames")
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
    frames = _choose_frames(dataset, config)
    features = _whitened(
        [
            encode_frames(encoder, dataset, part, noise, config.seed + n)
            for n, part in enumerate(frames)
        ]
    )
    variables: dict[str, dict[str, Any]] = {}
    dropped = {}
    candidates = list(_variables(dataset))
    with progress("Probing", len(candidates)) as advance:
        for name, label, values, known in candidates:
            parts = [
                Part(x[known[rows]], values[rows][known[rows]])
                for x, rows in zip(features, frames, strict=True)
            ]
            discrete = values.dtype.kind == "i"
            if reason := _why_not(parts, discrete):
                dropped[name] = reason
            else:
                scores = classify(*parts) if discrete else regress(*parts)
                variables[name] = {
                    "kind": label.kind,
                    "categories": list(label.categories),
                    **scores,
                }
            advance()
    reasons = "; ".join(f"{name}: {reason}" for name, reason in list(dropped.items())[:3])
    require(variables, f"No label of {dataset.path} can be probed ({reasons}). Add more data.")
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
        "frames": dict(zip(("training", "validation", "test"), map(len, frames), strict=True)),
    }


def _choose_frames(dataset: Dataset, config: ProbeSettings) -> list[NDArray[np.int64]]:
    def labelled(kinds: tuple[str, ...]) -> list[NDArray[np.bool_]]:
        names = [name for name, label in dataset.labels.items() if label.kind in kinds]
        return [dataset.column(LABEL + name).known for name in names]

    # Diamonds label every episode, which must not crowd out the few that have state labels.
    known = np.any(labelled(("state",)) or labelled(("distractor",)), axis=0)
    parts = [
        frames_of(part)
        for part in split(with_values(episode_spans(dataset), known), SHARES, config.seed)
    ]
    rng = np.random.default_rng(config.seed)
    frames = [
        np.sort(rng.permutation(part[known[part]])[: round(share * config.frames)])
        for part, share in zip(parts, SHARES, strict=True)
    ]
    require(
        min(map(len, frames)) > 0,
        f"The labelled frames of {dataset.path} are too few to split in three. Label more, "
        "spread over the recording.",
    )
    return frames


def _whitened(features: list[NDArray[np.float32]]) -> list[NDArray[np.float32]]:
    """Whiten by the training part. The probe stays linear, and is blind to scale."""
    require(
        all(np.isfinite(part).all() for part in features),
        "The encoder gives values that are not finite. Check its weights.",
    )
    whitening = Whitening(features[0].shape[1])
    whitening.fit(torch.from_numpy(features[0]), floor=1e-6)
    return [whitening(torch.from_numpy(part)).numpy() for part in features]


def _variables(dataset: Dataset) -> Iterator[tuple[str, Label, NDArray[Any], NDArray[np.bool_]]]:
    for name, label in dataset.labels.items():
        column = dataset.column(LABEL + name)
        for index in np.ndindex(column.type.shape):
            yield f"{name}{list(index) or ''}", label, column.values[:, *index], column.known


def _why_not(parts: list[Part], discrete: bool) -> str | None:
    if min(len(part.targets) for part in parts) < 2:
        return "too few frames have it"
    count = len(np.unique(parts[0].targets))
    if count < 2 or (not discrete and np.ptp(parts[2].targets) == 0):
        return "it does not vary"
    if discrete and count > MOST_CLASSES:
        return f"it has {count} classes; import it as continuous"
    return None


def _overall(variables: dict[str, dict[str, Any]], kind: str) -> dict[str, float | None]:
    own = [each for each in variables.values() if each["kind"] == kind]
    names = dict.fromkeys(category for each in own for category in each["categories"])
    return _means([_means(e for e in own if name in e["categories"]) for name in names] or own)


def _means(rows: Iterable[dict[str, Any]]) -> dict[str, float | None]:
    listed = list(rows)
    present = {s: [row[s] for row in listed if row.get(s) is not None] for s in SCORES}
    return {score: float(np.mean(values)) if values else None for score, values in present.items()}
