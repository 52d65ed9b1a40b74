"""Weights and optimiser state as safetensors, with any other values as JSON inside the file."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from vidrep.core.errors import VidrepError
from vidrep.core.files import write_bytes

CHECKPOINT = "checkpoint.safetensors"
Groups = Mapping[str, Mapping[str, Tensor]]


def save_tensors(path: Path, groups: Groups, notes: Mapping[str, Any] | None = None) -> None:
    flat = {
        f"{group}/{name}": tensor.detach().to("cpu", copy=True).contiguous()
        for group, tensors in groups.items()
        for name, tensor in tensors.items()
    }
    write_bytes(path, safetensors.torch.save(flat, {"notes": json.dumps(notes or {})}))


def load_tensors(path: Path) -> tuple[dict[str, dict[str, Tensor]], dict[str, Any]]:
    groups: dict[str, dict[str, Tensor]] = {}
    try:
        with safetensors.safe_open(path, "pt") as file:
            for key in file.keys():  # noqa: SIM118
                group, _, name = key.partition("/")
                groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
            return groups, json.loads(file.metadata()["notes"])
    except (safetensors.SafetensorError, FileNotFoundError, KeyError, TypeError) as error:
        raise damaged(path) from error


def damaged(path: Path) -> VidrepError:
    return VidrepError(
        f"{path} is damaged or missing. Restore it from a copy, or train again with --overwrite."
    )


def optimiser_tensors(optimiser: torch.optim.Optimizer) -> dict[str, Tensor]:
    state = optimiser.state_dict()["state"]
    return {f"{index}.{name}": value for index in state for name, value in state[index].items()}


def restore_optimiser(optimiser: torch.optim.Optimizer, tensors: Mapping[str, Tensor]) -> None:
    state: dict[int, dict[str, Tensor]] = {}
    for key, value in tensors.items():
        index, _, name = key.partition(".")
        state.setdefault(int(index), {})[name] = value
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
