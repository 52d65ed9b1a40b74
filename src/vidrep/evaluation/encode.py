"""One vector for each frame of a dataset."""

from pathlib import Path
from typing import TypedDict

import numpy as np

from vidrep.core.errors import VidrepError
from vidrep.core.files import PathLike, atomic, check_new_file, read_document, write_document
from vidrep.core.limits import check_number, enough_memory
from vidrep.data.dataset import Dataset, open_dataset
from vidrep.nn.features import feature_batches, features_on
from vidrep.noise.spec import Specs, sample_noise
from vidrep.runs.run import EncoderLike, as_encoder


class Encoded(TypedDict):
    path: str
    index: str
    frames: int
    features: int


@enough_memory("Import at a smaller --size.")
def encode(
    run: EncoderLike,
    data: PathLike | Dataset,
    out: PathLike,
    *,
    noise: Specs = (),
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
) -> Encoded:
    """Write float32 [frames, D] to `NAME.npy`, and each episode's rows to `NAME.episodes.json`."""
    check_number("seed", seed, 0)
    dataset, path = open_dataset(data), Path(out)
    check_new_file(path, overwrite, ".npy")
    index = path.with_suffix(".episodes.json")
    check_new_file(index, overwrite or _is_index(index))  # a stopped call leaves one behind
    encoder, drawn = as_encoder(run, device), sample_noise(noise, dataset.noise)
    shape = (len(dataset.frames), features_on(encoder, dataset))
    episodes = [
        {
            "start": int(start),
            "stop": int(start) + len(episode),
            "source": next(iter(episode.sources or ()), None),
        }
        for start, episode in zip(dataset.starts, dataset.episodes, strict=False)
    ]
    with atomic(path) as temporary, temporary.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for vectors in feature_batches(encoder, dataset, np.arange(shape[0]), drawn, seed):
            file.write(vectors.astype("<f4").tobytes())
        made_from = {"dataset": dataset.fingerprint, "encoder": encoder.fingerprint()}
        write_document(index, "index", {**made_from, "episodes": episodes})
    return {"path": str(path), "index": str(index), "frames": shape[0], "features": shape[1]}


def _is_index(path: Path) -> bool:
    try:
        read_document(path, "index")
    except (OSError, VidrepError):
        return False
    return True
