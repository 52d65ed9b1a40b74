"""A run: a folder with an encoder, how it was made, and how training went."""

import copy
import platform
from dataclasses import asdict
from importlib import metadata
from pathlib import Path

from torch import nn

from vidrep.core.code_hashes import code_files_hash, file_hashes
from vidrep.core.devices import pick_device, seeded
from vidrep.core.errors import require
from vidrep.core.files import PathLike, kind_of
from vidrep.core.folders import read_manifest, stored_request
from vidrep.core.progress import say
from vidrep.core.settings import build, digest
from vidrep.data.observations import CAMERA
from vidrep.nn.encoder import Encoder, EncoderSpec, FrameEncoder, fingerprint, wrap_module
from vidrep.nn.networks import network_file
from vidrep.runs.tensors import damaged, load_tensors, save_tensors

ENCODER, HEADS = "encoder.safetensors", "heads.safetensors"
LIBRARIES = ("torch", "numpy", "gymnasium", "stable-baselines3", "vector-quantize-pytorch")
EncoderLike = PathLike | nn.Module


def versions() -> dict[str, str]:
    found = {name: metadata.version(name) for name in ("vidrep", *LIBRARIES)}
    return {"python": platform.python_version(), **found}


def save_encoder(folder: Path, encoder: Encoder) -> None:
    notes: dict[str, object] = {"spec": asdict(encoder.spec), "fingerprint": fingerprint(encoder)}
    notes["labels_used"] = dict(encoder.labels_used)
    save_tensors(folder / ENCODER, {"encoder": encoder.state_dict()}, notes)


def rebuilt(spec: EncoderSpec, folder: Path) -> Encoder:
    """Make the encoder that a folder describes, with weights yet to be loaded."""
    file = network_file(spec.architecture)
    require(
        not file or (file.is_absolute() and not file.resolve().is_relative_to(folder.resolve())),
        f"{folder} would run code that came with it, {file}. Keep networks outside their runs.",
    )
    require(
        not (file and file.is_file()) or _is_unedited(spec, file, folder),
        f"{file}, or a file that it imports, has been edited since {folder} was trained, so its "
        "vectors could differ. Undo the edit, or train again with --overwrite.",
    )
    with seeded(0):  # loading must not use up the caller's random numbers
        return Encoder(spec)


def _is_unedited(spec: EncoderSpec, file: Path, folder: Path) -> bool:
    now = file_hashes(file)
    if spec.code:
        return all(now.get(name, each) == each for name, each in spec.code.items())
    request = stored_request(folder, str(kind_of(folder))) or {}
    if code := str(request.get("code") or "").rpartition("+")[2]:  # format 2 has one hash, or none
        return code in (code_files_hash(file), digest([now[""]])[:8])
    say(f"{folder} has no hash of {file}, so an edit to that would go unnoticed.")
    return True


def read_encoder(folder: Path) -> Encoder:
    groups, notes = load_tensors(folder / ENCODER)
    try:
        spec = notes["spec"]
        if "geometry" in spec:  # format 1
            spec["observation"] = {"cameras": {CAMERA: spec.pop("geometry")}}
            spec["scaling"] = spec.pop("inputs", "centred")
        encoder = rebuilt(build(EncoderSpec, spec), folder)
        encoder.load_state_dict(groups["encoder"])
    except (KeyError, RuntimeError) as error:
        raise damaged(folder / ENCODER) from error
    if fingerprint(encoder) != notes["fingerprint"]:
        raise damaged(folder / ENCODER)
    encoder.labels_used = notes.get("labels_used", {})
    return encoder.freeze()


def load_encoder(run: PathLike, device: str = "cpu") -> Encoder:
    """Load a run's encoder, frozen. The objective's code is not needed."""
    read_manifest(Path(run), "run")
    encoder = read_encoder(Path(run))
    encoder.run = Path(run).absolute()
    return encoder.to(pick_device(device))


def as_encoder(encoder: EncoderLike, device: str | None = None) -> FrameEncoder:
    """Accept a run's folder, an encoder, or any module, which is then copied and frozen.

    An encoder that is passed in stays on its own device.
    """
    if isinstance(encoder, FrameEncoder):
        return encoder if encoder.frozen else copy.deepcopy(encoder).freeze()
    if not isinstance(encoder, nn.Module):
        return load_encoder(encoder, device or "cpu")
    wrapped = wrap_module(encoder)
    return wrapped.to(pick_device(device)) if device else wrapped
