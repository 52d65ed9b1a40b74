"""Weights and optimiser state as safetensors, with any other values as JSON inside the file."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from vidrep.core.contents import own, own_paths
from vidrep.core.errors import VidrepError
from vidrep.core.files import write_bytes

CHECKPOINT = "checkpoint.safetensors"
CHECKSUM = "sha256"
Groups = Mapping[str, Mapping[str, Tensor]]


def save_tensors(path: Path, groups: Groups, notes: Mapping[str, Any] | None = None) -> None:
    flat = {
        f"{group}/{name}": tensor.detach().to("cpu", copy=True).contiguous()
        for group, tensors in groups.items()
        for name, tensor in tensors.items()
    }
    text = json.dumps(notes or {})
    # One entry, because safetensors writes several in an order that varies.
    checked = json.dumps({**(notes or {}), CHECKSUM: _checksum(flat, text)})
    write_bytes(own(path.parent, path.name), safetensors.torch.save(flat, {"notes": checked}))


def load_tensors(path: Path) -> tuple[dict[str, dict[str, Tensor]], dict[str, Any]]:
    try:
        # One read: safe_open opens the path twice, and would mix a file with its replacement.
        data = path.read_bytes()
        flat = {key: each.clone() for key, each in sorted(safetensors.torch.load(data).items())}
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        notes = json.loads(header["__metadata__"]["notes"])
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise damaged(path) from error
    recorded = notes.pop(CHECKSUM, None)  # format 1 has none
    if recorded != _checksum(flat, json.dumps(notes)) and (recorded or not flat):
        raise damaged(path)
    groups: dict[str, dict[str, Tensor]] = {}
    for key, tensor in flat.items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = tensor
    return groups, notes


def _checksum(tensors: Mapping[str, Tensor], notes: str) -> str:
    summed = hashlib.sha256(notes.encode())
    for name, tensor in sorted(tensors.items()):
        summed.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        summed.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return summed.hexdigest()


def damaged(path: Path) -> VidrepError:
    again = (
        "delete it to train from the start"
        if path.name.startswith("checkpoint")
        else ("train again with --overwrite")
    )
    return VidrepError(f"{path} is damaged or missing. Restore it from a copy, or {again}.")


def remove_checkpoints(folder: Path) -> None:
    for path in own_paths(folder):
        if path.name.startswith("checkpoint"):
            path.unlink()


def optimiser_tensors(optimiser: torch.optim.Optimizer) -> dict[str, Tensor]:
    state = optimiser.state_dict()["state"]
    return {f"{index}.{name}": value for index in state for name, value in state[index].items()}


def restore_optimiser(optimiser: torch.optim.Optimizer, tensors: Mapping[str, Tensor]) -> None:
    state: dict[int, dict[str, Tensor]] = {}
    for key, value in tensors.items():
        index, _, name = key.partition(".")
        state.setdefault(int(index), {})[name] = value
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
