"""Linear probes: can the labels be read from the encoder's vectors?"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
import scipy.stats
import torch
from numpy.typing import NDArray

from vidrep.core.errors import require
from vidrep.core.files import PathLike
from vidrep.core.limits import Count, Whole, at_least, enough_memory
from vidrep.core.progress import progress
from vidrep.core.settings import Names, build
from vidrep.data.columns import LABEL, Label
from vidrep.data.dataset import Dataset, open_dataset
from vidrep.evaluation.bookkeeping import bookkeeping_labels
from vidrep.evaluation.linear import Part, classify, regress
from vidrep.evaluation.probe_frames import choose_frames, episode_weights, labels_learnt
from vidrep.evaluation.probe_scores import ProbeResult, Variable, by_category, overall
from vidrep.nn.encoder import FrameEncoder
from vidrep.nn.features import encode_frames, features_on
from vidrep.nn.whitening import Whitening
from vidrep.noise.spec import Noise, sample_noise
from vidrep.runs.run import EncoderLike, as_encoder

LEAST_ENTROPY = 0.6  # nats, under the paper's protocol
MOST_CLASSES = 256
MOST_FEATURES = 8192


@dataclass(frozen=True, kw_only=True)
class ProbeSettings:
    protocol: Literal["converged", "paper"] = "converged"
    """`converged` whitens the vectors and fits the classifier fully. `paper` is AtariARI's."""
    frames: Annotated[int, at_least(20)] = 50_000
    """Use at most this many labelled frames, drawn at random."""
    noise: Names = ()
    """Gaussian noise or masks, by default what the dataset recorded."""
    draws: Count = 2
    """Under noise, how often each training frame is drawn and encoded. Others are drawn once."""
    seed: Whole = 0


@enough_memory("Lower --frames or --draws.")
def probe(
    run: EncoderLike, data: PathLike | Dataset, *, device: str = "auto", **settings: Any
) -> ProbeResult:
    """Score a linear probe for each label on held-out episodes. See `ProbeSettings`.

    The scores at the top are those of the state's labels; `distractor` holds the same for the
    distractors'. Each is a mean over categories of the mean over their variables. A log's
    clock and counters are scored as the kind `bookkeeping`, unless there is no other state.
    """
    config, dataset = build(ProbeSettings, settings), open_dataset(data)
    noise, encoder = sample_noise(config.noise, dataset.noise), as_encoder(run, device)
    require(
        dataset.labels,
        f"{dataset.path} has no labels to probe. Add a CSV beside each video and import again, "
        "or look at `vidrep reconstruct`.",
    )
    size = features_on(encoder, dataset)
    require(
        size <= MOST_FEATURES,
        f"{size} features are too many to probe. Pool them to {MOST_FEATURES}.",
    )
    used = labels_learnt(encoder, dataset)
    frames = choose_frames(dataset, config.frames, config.protocol == "paper", config.seed, used)
    result = score_labels(encoder, dataset, dataset.labels, frames, noise, config)
    reasons = "; ".join(f"{name}: {reason}" for name, reason in list(result["dropped"].items())[:3])
    require(
        result["variables"], f"No label of {dataset.path} can be probed ({reasons}). Add more data."
    )
    return result


def score_labels(
    encoder: FrameEncoder,
    dataset: Dataset,
    labels: Mapping[str, Label],
    frames: list[NDArray[np.int64]],
    noise: Noise,
    config: ProbeSettings,
) -> ProbeResult:
    """Probe these labels, given the training, validation and test frames."""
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
    candidates = list(_variables(dataset, labels, frames))
    dropped = {each.name: why for each in candidates if (why := _why_not(each, as_published))}
    kept = [each for each in candidates if each.name not in dropped]
    variables = _described(kept, bookkeeping_labels(dataset))
    with progress("Probing", len(kept), "labels") as advance:
        for alike in _side_by_side(kept, as_published):
            known = alike[0].known
            training, validation, test = (
                Part(x[known[n]], np.stack([each.targets[n] for each in alike], axis=1))
                for n, x in enumerate(features)
            )
            weights = episode_weights(dataset, frames[0][known[0]])
            training = replace(training, weights=weights, draws=draws)
            scores = (
                classify(training, validation, test, config.protocol, config.seed)
                if alike[0].discrete
                else [regress(training, validation, test)]
            )
            for each, own in zip(alike, scores, strict=True):
                variables[each.name].update(own)
            advance(len(alike))
    return {
        **overall(variables.values(), "state"),
        "distractor": overall(variables.values(), "distractor"),
        "categories": by_category(variables.values()),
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


@dataclass(frozen=True)
class _Variable:
    name: str
    label: Label
    known: list[NDArray[np.bool_]]
    """Which frames have it, in training, validation and test."""
    targets: list[NDArray[Any]]
    """Its values in those frames."""
    is_text: bool

    @property
    def discrete(self) -> bool:
        return self.targets[0].dtype.kind == "i"


def _variables(
    dataset: Dataset, labels: Mapping[str, Label], frames: list[NDArray[np.int64]]
) -> Iterator[_Variable]:
    for name, label in labels.items():
        column = dataset.column(LABEL + name)
        known = [column.known[rows] for rows in frames]
        values = [column.values[rows[column.known[rows]]] for rows in frames]
        for index in np.ndindex(column.type.shape):
            targets = [part[:, *index] for part in values]
            yield _Variable(
                f"{name}{list(index) or ''}", label, known, targets, column.type.names is not None
            )


def _described(variables: list[_Variable], aside: set[str]) -> dict[str, Variable]:
    if all(each.name in aside for each in variables if each.label.kind == "state"):
        aside = set()
    return {
        each.name: {
            "kind": "bookkeeping" if each.name in aside else each.label.kind,
            "categories": list(each.label.categories),
        }
        for each in variables
    }


def _side_by_side(variables: list[_Variable], as_published: bool) -> Iterator[list[_Variable]]:
    """Group the variables that can be fitted at once, in no more memory than the largest needs."""
    groups: dict[tuple[int, bytes], list[_Variable]] = {}
    for each in variables:
        if as_published or not each.discrete:
            yield [each]
        else:
            key = len(np.unique(each.targets[0])), np.concatenate(each.known).tobytes()
            groups.setdefault(key, []).append(each)
    for (classes, _), alike in groups.items():
        most = MOST_CLASSES // classes
        yield from (alike[start : start + most] for start in range(0, len(alike), most))


def _why_not(variable: _Variable, as_published: bool) -> str | None:
    (training, _, test), discrete = variable.targets, variable.discrete
    if min(map(len, variable.targets)) < 2:
        return "too few frames have it"
    counts = np.unique(training, return_counts=True)[1]
    count, entropy = len(counts), scipy.stats.entropy(counts)
    if count < 2 or (not discrete and np.ptp(test) == 0):
        return "it does not vary"
    if discrete and count > MOST_CLASSES:
        remedy = "group its names" if variable.is_text else "import it as continuous"
        return f"it has {count:,} classes, and the limit is {MOST_CLASSES}; {remedy}"
    if discrete and as_published and entropy < LEAST_ENTROPY:
        return f"its entropy, {entropy:.2f} nats, is under {LEAST_ENTROPY}"
    return None
