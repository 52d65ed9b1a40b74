"""What goes into an exported encoder or agent, and what comes out."""

import copy
from dataclasses import asdict
from pathlib import Path
from typing import NotRequired, TypedDict

from torch import Tensor, nn

from vidrep.agents.storage import load_agent
from vidrep.core.errors import VidrepError
from vidrep.core.files import PathLike
from vidrep.data.geometry import Shape
from vidrep.data.observations import CAMERA, ObservationSpec
from vidrep.export.models import Shapes, check_destination, write_model
from vidrep.runs.run import EncoderLike, as_encoder

USUAL_SHAPE = (64, 64, 3)


class Exported(TypedDict):
    path: str
    inputs: dict[str, list[list[int]]]
    """For each argument in order, the shapes that it may have after the batch's axis."""
    history: int
    frame_shapes: list[list[int]]
    features: NotRequired[int]
    chunk: NotRequired[int]
    execute: NotRequired[int]
    action: NotRequired[dict[str, object]]
    readings: NotRequired[dict[str, dict[str, object]]]
    """For each input, its components' names and their ranges in training."""


class _ByPosition(nn.Module):
    def __init__(self, module: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.module, self.names = module, names

    def forward(self, *given: Tensor) -> Tensor:
        output: Tensor = self.module(dict(zip(self.names, given, strict=True)))
        return output


def export_encoder(
    run: EncoderLike, out: PathLike, *, frame_shape: Shape | None = None, overwrite: bool = False
) -> Exported:
    """Write `.onnx` or `.pt2`: uint8 `frames` [N, H, W, C] in, float32 `features` [N, D] out.

    An encoder that reads more than one frame takes [N, history, ...] for each camera and input. A
    module of your own takes frames of `frame_shape`, by default (64, 64, 3).
    """
    path = Path(out)
    check_destination(path, overwrite)
    encoder = copy.deepcopy(as_encoder(run)).cpu()
    spec = encoder.observation.sized(frame_shape or USUAL_SHAPE)
    try:
        features = encoder.features_for(spec.geometry.shape)
    except VidrepError as error:
        raise VidrepError(
            f"{error} If it takes another size, pass frame_shape=(H, W, C)."
        ) from error
    inputs: dict[str, Shapes] = (
        {"frames": spec.geometry.accepted} if spec.is_one_frame else _inputs(spec)
    )
    result = _described(path, spec, inputs)
    result["features"] = features
    write_model(path, _ByPosition(encoder, spec.names).eval(), inputs, "features", _carried(result))
    return result


def export_agent(agent: PathLike, out: PathLike, *, overwrite: bool = False) -> Exported:
    """Write `.onnx` or `.pt2`: [N, history, ...] for each name in, [N, chunk, ...] out."""
    path = Path(out)
    check_destination(path, overwrite)
    policy = load_agent(agent).policy
    spec = policy.observation
    result = _described(path, spec, inputs := _inputs(spec))
    result["chunk"], result["execute"] = policy.chunk, policy.execute
    result["action"] = asdict(policy.actions)
    result["readings"] = {name: asdict(each) for name, each in policy.readings.items()}
    write_model(path, _ByPosition(policy, spec.names).eval(), inputs, "actions", _carried(result))
    return result


def _inputs(spec: ObservationSpec) -> dict[str, Shapes]:
    shapes = {n: x.accepted for n, x in spec.cameras.items()} | {
        n: [(x,)] for n, x in spec.inputs.items()
    }
    return {
        "frames" if name == CAMERA and "frames" not in shapes else name: [
            (spec.history, *shape) for shape in own
        ]
        for name, own in shapes.items()
    }


def _described(path: Path, spec: ObservationSpec, inputs: dict[str, Shapes]) -> Exported:
    return {
        "path": str(path),
        "inputs": {name: [list(shape) for shape in shapes] for name, shapes in inputs.items()},
        "history": spec.history,
        "frame_shapes": [list(shape) for shape in spec.geometry.accepted] if spec.cameras else [],
    }


def _carried(result: Exported) -> dict[str, object]:
    return {"format": "vidrep.model", "version": 1} | {
        k: x for k, x in result.items() if k != "path"
    }
