"""Linear features of the pixels that move smoothly, found without actions.

This is slow feature analysis (Wiskott and Sejnowski, 2002) on the second difference: among the
frames' principal components, it finds the directions whose variance is largest beside that of their
acceleration. These follow a body's pose almost linearly, and leave out the flicker of edges and
compression. So a small network can read forces from them, from few labelled steps.
"""

import numpy as np
import torch
from torch import Tensor

from vidrep.core import ranks
from vidrep.data.observations import ObservationSpec
from vidrep.data.reading import Observations
from vidrep.data.splits import some_frames_of
from vidrep.imitation.lesson import Lesson
from vidrep.imitation.sight import Sight, StoredVectors
from vidrep.nn.encoder import Encoder, EncoderSpec, as_tensors
from vidrep.nn.foreground import Dimming
from vidrep.nn.networks.linear import Linear
from vidrep.nn.training_data import noisy_batches

COMPONENTS = 256  # for each camera
FRAMES, VALUES = 8192, 100_000_000  # the most that a fit reads
FLOOR = 0.3  # of the mean acceleration, added to every direction so that none that is still wins
JITTERS = {4: 0.0, 16: 0.1, 64: 0.2}  # by width; more features need more noise not to overfit


def given_sight(lesson: Lesson) -> Sight:
    """Return the sight that the settings ask for, to a method that makes no trials."""
    if lesson.pretrained is not None:
        return lesson.pretrained_sight()
    dimming: Dimming = "foreground" if lesson.config.foreground else "plain"
    return slow_sights(lesson, dimming)[-1] if lesson.config.slow else Sight(dimming)


def slow_sights(lesson: Lesson, dimming: Dimming) -> list[Sight]:
    """Return sights of the few slowest features, and of more and more of them."""
    observation = ObservationSpec(lesson.observation.cameras)

    def blank(width: int) -> Encoder:
        spec = EncoderSpec(observation, width, architecture="linear")
        return lesson.new_encoder(spec, dimming, "slow").freeze()

    encoders = [blank(width) for width in JITTERS]
    with lesson.seeded("slow"), torch.no_grad():
        weights = _fit(lesson, encoders[-1])
    for encoder in encoders:
        _load(encoder, weights)
        ranks.copy_first(encoder)
    stored = StoredVectors(encoders[-1].to(lesson.device), lesson.data.dataset, lesson.noise)
    return [
        Sight(dimming, each, stored, JITTERS[each.features], f"-slow{each.features}")
        for each in encoders
    ]


def slowest(values: Tensor, accelerations: Tensor, count: int) -> Tensor:
    """From centred rows [N, D] of each, return `count` directions as columns, slowest first.

    Each is scaled so that its acceleration is 1. The smoother a feature, the larger it then is.
    """
    spread, noise = (x.double().T @ x.double() / len(x) for x in (values, accelerations))
    sizes, axes = torch.linalg.eigh(noise)
    whiten = axes * (sizes.clamp(min=0) + FLOOR * sizes.mean() + 1e-12).rsqrt()
    directions = whiten @ torch.linalg.eigh(whiten.T @ spread @ whiten)[1].flip(1)[:, :count]
    return torch.nn.functional.pad(directions.float(), (0, count - directions.shape[1]))


def _networks(encoder: Encoder) -> list[Linear]:
    return [each for each in encoder.modules() if isinstance(each, Linear)]


def _fit(lesson: Lesson, encoder: Encoder) -> list[Tensor]:
    """Return each camera's weights, [values, features]."""
    bases, values, accelerations = [], [], []
    for name, network in zip(encoder.observation.cameras, _networks(encoder), strict=True):
        now, acceleration = _sample(lesson, encoder, name, network)
        basis = torch.svd_lowrank(now, min(COMPONENTS, *now.shape))[2]
        bases.append(basis)
        values.append(now @ basis)
        accelerations.append(acceleration @ basis)
    directions = slowest(torch.cat(values, 1), torch.cat(accelerations, 1), encoder.features)
    parts = directions.split([basis.shape[1] for basis in bases])
    return [basis @ part for basis, part in zip(bases, parts, strict=True)]


def _sample(lesson: Lesson, encoder: Encoder, camera: str, network: Linear) -> list[Tensor]:
    """Return the values of some frames, centred, and their second differences."""
    spec = ObservationSpec({camera: encoder.observation.cameras[camera]}, history=3)
    source = Observations(lesson.data.dataset, spec, lead=1)
    count = min(FRAMES, VALUES // max(each.linear.in_features for each in _networks(encoder)))
    frames = some_frames_of(lesson.data.spans, count, np.random.default_rng(lesson.config.seed))
    now, accelerations = torch.empty(2, len(frames), network.linear.in_features).to(encoder.device)
    done = 0
    for read in noisy_batches(source, frames, lesson.noise, 0, "Finding slow features"):
        pixels = as_tensors(spec, read, encoder.device)[camera].flatten(0, 1)
        steps = network.values(encoder.branches[camera][0](pixels)).unflatten(0, (-1, 3))
        rows = slice(done, done := done + len(steps))
        now[rows], accelerations[rows] = steps[:, 1], steps.diff(n=2, dim=1)[:, 0]
    return [now.sub_(now.mean(dim=0)), accelerations]


def _load(encoder: Encoder, weights: list[Tensor]) -> None:
    for network, weight in zip(_networks(encoder), weights, strict=True):
        network.linear.weight.copy_(weight.T[: encoder.features])
        network.linear.bias.zero_()
    if encoder.fuse is not None:  # the features are sums over the cameras
        encoder.fuse.weight.copy_(torch.eye(encoder.features).repeat(1, len(weights)))
        encoder.fuse.bias.zero_()
