"""MST-DIM and its probe, written the obvious way, as baselines."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from vidrep.training.job import Job


def mask(frames: Tensor) -> Tensor:
    """Zero 40% of each frame's pixels, chosen by a permutation."""
    frames = frames.clone()
    for frame in frames.view(len(frames), -1):
        frame[torch.randperm(len(frame))[: round(0.4 * len(frame))]] = 0
    return frames


def read(job: Job, frames: np.ndarray) -> Tensor:
    """Return floats [N, 1, H, W], in PyTorch's usual layout."""
    return torch.stack([torch.from_numpy(job.training.dataset.frames[n][..., 0]) for n in frames])[
        :, None
    ].div(255)


def encode(job: Job, frames: Tensor) -> tuple[Tensor, Tensor]:
    network = job.encoder.network
    local = network.trunk(frames)
    return network.linear(network.last(local).permute(0, 2, 3, 1).flatten(1)), local


def loss(job: Job, anchors: Tensor, futures: Tensor) -> Tensor:
    (vector, local), (_, following) = encode(job, anchors), encode(job, futures)
    heads, targets, total = job.objective, torch.arange(len(anchors)), 0
    for y, x in np.ndindex(*local.shape[2:]):
        keys = following[:, :, y, x].T
        total = total + cross_entropy(heads.from_global(vector) @ keys, targets)
        total = total + cross_entropy(heads.from_local(local[:, :, y, x]) @ keys, targets)
    return total / (local.shape[2] * local.shape[3])


def update(job: Job, optimiser: torch.optim.Optimizer, rng: np.random.Generator) -> None:
    anchors, futures = job.training.sampler.sample(64, rng)[0]
    optimiser.zero_grad()
    loss(job, mask(read(job, anchors)), read(job, futures)).backward()
    optimiser.step()


def probe_updates(job: Job, count: int, rng: np.random.Generator) -> None:
    """Fit one variable's classifier for `count` batches, encoding each batch afresh."""
    classifier = nn.Linear(256, 256)
    optimiser = torch.optim.Adam(classifier.parameters(), 3e-4, eps=1e-5)
    labels = job.training.dataset.column("label/ball_y").values
    for frames in rng.integers(len(labels), size=(count, 64)):
        with torch.no_grad():
            vectors = encode(job, mask(read(job, frames)))[0]
        optimiser.zero_grad()
        cross_entropy(classifier(vectors), torch.from_numpy(labels[frames])).backward()
        optimiser.step()
