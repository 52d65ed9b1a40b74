"""Write an encoder, preprocessing included, for ONNX Runtime or `torch.export.load`."""

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch

from vidrep.core.errors import import_extra, require
from vidrep.core.files import PathLike, atomic, check_new_file
from vidrep.nn.encoder import Encoder
from vidrep.runs.run import load_encoder

TOLERANCE = 0.01  # of the largest output; whitening magnifies differences in rounding


def export_encoder(run: PathLike, out: PathLike, *, overwrite: bool = False) -> dict[str, Any]:
    """Write `.onnx` or `.pt2`: uint8 `frames` [N, H, W, C] in, float32 `features` [N, D] out.

    The model takes any batch size and every frame shape that the encoder does. It is run once for
    each shape, and kept only if it agrees with the encoder.
    """
    path = Path(out)
    check_new_file(path, overwrite, ".onnx", ".pt2")
    to_onnx = path.suffix.lower() == ".onnx"
    for module in ("onnxscript", "onnxruntime") if to_onnx else ():
        import_extra(module, "onnx", "Export to ONNX")
    encoder = load_encoder(run)
    with atomic(path) as temporary, warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # from PyTorch's own internals
        program = _trace(encoder)
        model = _save_onnx(program, temporary) if to_onnx else _save_program(program, temporary)
        for shape in encoder.preprocess.accepted:
            frames = np.random.default_rng(0).integers(0, 256, (3, *shape), np.uint8)
            expected = encoder.encode(frames)
            # The median, because rounding can tip one frame over to a neighbouring VQ code.
            error = np.median(np.abs(model(frames) - expected).max(axis=1))
            require(
                error <= TOLERANCE * np.abs(expected).max(),
                f"The exported model differs from the encoder by {error:.3g}, so it was not kept. "
                "Install the library versions in vidrep's constraints.txt.",
            )
    shapes = [list(shape) for shape in encoder.preprocess.accepted]
    return {"path": str(path), "frame_shapes": shapes, "features": encoder.features}


def _trace(encoder: Encoder) -> torch.export.ExportedProgram:
    shapes = np.array(encoder.preprocess.accepted)
    free = {0: torch.export.Dim("batch")}
    for axis, name in enumerate(("height", "width", "channels")):
        if np.ptp(shapes[:, axis]):
            free[axis + 1] = torch.export.Dim(name)
    example = torch.zeros((2, *shapes.max(axis=0)), dtype=torch.uint8)
    return torch.export.export(encoder, (example,), dynamic_shapes=(free,))


def _save_program(program: torch.export.ExportedProgram, path: Path) -> Any:
    program.example_inputs = None  # they would be stored as a pickle
    torch.export.save(program, path)
    module = program.module()
    return lambda frames: module(torch.from_numpy(frames)).numpy()


def _save_onnx(program: torch.export.ExportedProgram, path: Path) -> Any:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    names: dict[str, Any] = {"input_names": ["frames"], "output_names": ["features"]}
    torch.onnx.export(program, f=path, external_data=False, verbose=False, **names)
    runtime = import_extra("onnxruntime", "onnx", "Export to ONNX")
    session = runtime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return lambda frames: session.run(None, {"frames": frames})[0]
