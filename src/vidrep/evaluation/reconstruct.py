"""Decode frames from a frozen encoder's vectors, as in Figure 3 of the video paper."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import interpolate, mse_loss

from vidrep.core import folders
from vidrep.core.devices import full_precision, pick_device, seeded
from vidrep.core.files import PathLike, check_new_file
from vidrep.core.limits import Count, Whole, enough_memory
from vidrep.core.settings import Names, build, derive_seed
from vidrep.data.dataset import Dataset, open_dataset
from vidrep.data.geometry import Geometry
from vidrep.data.reading import Observations
from vidrep.data.sheets import save_sheet
from vidrep.data.splits import hold_out
from vidrep.nn.encoder import Encoder, FrameEncoder
from vidrep.nn.features import features_on
from vidrep.nn.foreground.targets import stored_kept_pixels
from vidrep.nn.heads import Decoder
from vidrep.nn.preprocess import Preprocess
from vidrep.noise.spec import sample_noise
from vidrep.objectives.base import Batch, Objective, latest
from vidrep.runs.run import HEADS, EncoderLike, as_encoder
from vidrep.runs.tensors import load_tensors
from vidrep.training.batches import Batches, Sampling, training_and_validation
from vidrep.training.loop import Schedule, Trainer

BATCH = 64


@dataclass(frozen=True, kw_only=True)
class ReconstructSettings:
    steps: Count = 1000
    """Updates of the decoder."""
    count: Count = 8
    """Frames to show."""
    noise: Names = ()
    """Gaussian noise or masks; by default what the dataset recorded."""
    hold_out: bool | None = None
    """Show frames that `pretrain --hold-out` left unseen, given the same seed."""
    seed: Whole = 0


class Reconstruction(TypedDict):
    path: str
    unexplained: float
    shows_foreground: bool
    """Whether a middle row marks the pixels that the run's objective left out."""
    shows_points: bool
    """Whether the top row marks the encoder's keypoints."""


class _Decoding(Objective):
    def build(self, encoder: FrameEncoder, dataset: Dataset) -> None:
        _, height, width, channels = Observations(dataset, encoder.observation).frames.shape
        self.pixels = Preprocess(Geometry((height, width, channels)))
        self.decoder = Decoder(features_on(encoder, dataset), self.pixels.shape)

    def loss(self, encoder: FrameEncoder, batch: Batch) -> dict[str, Tensor]:
        # The decoder must learn from the vectors that it is later given, which are float32.
        with full_precision(batch.gap.device):
            vectors = encoder(batch.anchor)
        return {"loss": mse_loss(self.decoder(vectors), self.pixels(latest(batch.frames[0])))}


@enough_memory("Lower --count, or import at a smaller --size.")
def reconstruct(
    run: EncoderLike,
    data: PathLike | Dataset,
    out: PathLike,
    *,
    device: str = "auto",
    overwrite: bool = False,
    **settings: Any,
) -> Reconstruction:
    """Write a PNG of the first camera's held-out frames above their decodings.

    `settings` are the fields of `ReconstructSettings`.

    `unexplained` in the result is the decoder's squared error, where the mean frame's is about 1.
    """
    config, dataset, path = build(ReconstructSettings, settings), open_dataset(data), Path(out)
    check_new_file(path, overwrite, ".png")
    noise, encoder = sample_noise(config.noise, dataset.noise), as_encoder(run, device)
    with seeded(derive_seed(config.seed, "decoder")):
        decoding = _Decoding(None, encoder, dataset)  # type: ignore[arg-type]
    place = pick_device(str(encoder.device))
    training, validation = training_and_validation(
        Observations(dataset, encoder.observation),
        decoding,
        Sampling(noise, hold_out=bool(config.hold_out)),
        place,
        config.seed,
    )
    if config.hold_out:
        unseen = hold_out(dataset, config.seed)[2]
        validation = Batches(training.feed, unseen, decoding.window, training.sampling)
    training.check_size(BATCH)
    decoding.pixels.adapt_to_data(training.data())
    schedule = Schedule(config.steps, BATCH, 0.002, True, 250, 0, config.seed)
    request = {"encoder": encoder.fingerprint(), "dataset": dataset.fingerprint, **asdict(config)}
    unfinished = path.with_name(f".{path.name}.unfinished")
    with folders.claim(unfinished, "run", request, overwrite) as work:
        state = Trainer(encoder, decoding, (training, validation), schedule, work).run("Decoding")
        batch = validation.draw(config.count, config.seed)
        frames = latest(batch.frames[0])
        with torch.no_grad():
            decoded = decoding.pixels.restore(decoding.decoder(encoder(batch.anchor)))
        marked = _marked(run, encoder, frames)
        shown = (row for row in (frames, marked, decoded) if row is not None)
        rows = [row.clamp(0, 1).mul(255).round().byte().cpu().numpy() for row in shown]
        save_sheet(path, rows, points := _points(encoder, batch))
    folders.remove(unfinished)
    return {
        "path": str(path),
        "unexplained": state.validation["loss"],
        "shows_foreground": marked is not None,
        "shows_points": points is not None and points.size > 0,
    }


@torch.no_grad()
def _points(encoder: FrameEncoder, batch: Batch) -> NDArray[np.float32] | None:
    if not isinstance(encoder, Encoder):
        return None
    return np.asarray(encoder.network.points_in_frame(encoder.preprocess(batch.anchor)).cpu())


def _marked(run: EncoderLike, encoder: FrameEncoder, frames: Tensor) -> Tensor | None:
    """Mark in frames the pixels that the run left out of its targets, if it left any out."""
    if isinstance(run, nn.Module) or not isinstance(encoder, Encoder):
        return None
    heads = load_tensors(path)[0].get("heads", {}) if (path := Path(run, HEADS)).exists() else {}
    with seeded(0):
        kept = stored_kept_pixels(heads, encoder.observation.geometry)
    if kept is None:
        return None
    marked = kept.shown(encoder.preprocess.at_stored_size(frames).cpu()).permute(0, 3, 1, 2)
    return interpolate(marked, frames.shape[1:3]).permute(0, 2, 3, 1)
