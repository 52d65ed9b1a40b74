"""Linear features of the pixels that move smoothly, found without actions or updates.

This is slow feature analysis (Wiskott and Sejnowski, 2002) on the second difference: among the
frames' principal components, it finds the directions whose variance is largest beside that of their
acceleration. These follow a body's pose almost linearly, and leave out the flicker of edges and
compression. So a small network can read forces from them, from few labelled steps.
"""

import torch
from torch import Tensor

from vidrep.core.errors import require
from vidrep.data.dataset import Dataset
from vidrep.data.observations import ObservationSpec
from vidrep.data.reading import Observations
from vidrep.nn.encoder import Encoder, as_tensors
from vidrep.nn.networks.linear import Linear
from vidrep.nn.training_data import TrainingData, noisy_batches
from vidrep.objectives.base import Objective

COMPONENTS = 256  # for each camera
FRAMES, VALUES = 4096, 100_000_000  # the most that a fit reads
FLOOR = 0.3  # of the mean acceleration, added to every direction so that none that is still wins


class Slow(Objective):
    trains = False

    def build(self, encoder: Encoder, dataset: Dataset) -> None:
        linear = all(isinstance(network, Linear) for _, network in encoder.branches.values())
        require(
            linear and encoder.observation.history == 1,
            "`slow` gives a linear map of one frame of each camera. Leave out --architecture, "
            "--history and --vector.",
        )

    @torch.no_grad()
    def adapt_to_data(self, encoder: Encoder, data: TrainingData) -> None:
        bases, values, accelerations = [], [], []
        for name in encoder.observation.cameras:
            now, acceleration = _sample(encoder, data.of(name))
            with data.seeded("slow"):
                bases.append(torch.svd_lowrank(now, min(COMPONENTS, *now.shape))[2])
            values.append(now @ bases[-1])
            accelerations.append(acceleration @ bases[-1])
        directions = slowest(torch.cat(values, 1), torch.cat(accelerations, 1), encoder.features)
        parts = directions.split([basis.shape[1] for basis in bases])
        for (_, network), basis, part in zip(encoder.branches.values(), bases, parts, strict=True):
            network.linear.weight.copy_((basis @ part).T)
            network.linear.bias.zero_()
        if encoder.fuse is not None:  # the features are sums over the cameras
            encoder.fuse.weight.copy_(torch.eye(encoder.features).repeat(1, len(bases)))
            encoder.fuse.bias.zero_()


def slowest(values: Tensor, accelerations: Tensor, count: int) -> Tensor:
    """From centred rows [N, D] of each, return `count` directions as columns, slowest first.

    Each is scaled so that its acceleration is 1. The smoother a feature, the larger it then is.
    """
    spread, noise = (x.double().T @ x.double() / len(x) for x in (values, accelerations))
    sizes, axes = torch.linalg.eigh(noise)
    whiten = axes * (sizes.clamp(min=0) + FLOOR * sizes.mean() + 1e-12).rsqrt()
    directions = whiten @ torch.linalg.eigh(whiten.T @ spread @ whiten)[1].flip(1)[:, :count]
    return torch.nn.functional.pad(directions.float(), (0, count - directions.shape[1]))


def _sample(encoder: Encoder, data: TrainingData) -> list[Tensor]:
    """Return the values of some frames, centred, and their second differences."""
    (preprocess, network), device = encoder.branches[data.name], encoder.device
    spec = ObservationSpec({data.name: encoder.observation.cameras[data.name]}, history=3)
    source, width = Observations(data.source.dataset, spec, lead=1), network.linear.in_features
    widest = max(each.linear.in_features for _, each in encoder.branches.values())
    frames = data.some_frames(min(FRAMES, VALUES // widest))
    now, accelerations = torch.empty(2, len(frames), width, device=device)
    done = 0
    for read in noisy_batches(source, frames, data.noise, 0, "Finding slow features"):
        pixels = as_tensors(spec, read, device)[data.name].flatten(0, 1)
        steps = network.values(preprocess(pixels)).unflatten(0, (-1, 3))
        rows = slice(done, done := done + len(steps))
        now[rows], accelerations[rows] = steps[:, 1], steps.diff(n=2, dim=1)[:, 0]
    return [now.sub_(now.mean(dim=0)), accelerations]
