"""Write a module for ONNX Runtime or `torch.export.load`, and keep it only if it agrees."""

import io
import json
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from vidrep.core.devices import all_seeded
from vidrep.core.errors import import_extra, require
from vidrep.core.files import check_new_file, write_bytes
from vidrep.core.host import logging_quietly

TOLERANCE = 0.01  # of the largest output; whitening magnifies differences in rounding
DESCRIPTION = "vidrep.json"
Shapes = Sequence[tuple[int, ...]]
Model = Callable[[Sequence[Tensor]], NDArray[Any]]


def check_destination(path: Path, overwrite: bool) -> None:
    check_new_file(path, overwrite, ".onnx", ".pt2")
    for module in ("onnxscript", "onnxruntime") if path.suffix.lower() == ".onnx" else ():
        import_extra(module, "onnx", "Export to ONNX")


def write_model(
    path: Path,
    module: nn.Module,
    inputs: Mapping[str, Shapes],
    output: str,
    description: Mapping[str, object],
) -> None:
    """`inputs` has, for each argument, the shapes that it may have after the batch's axis.

    Those with three axes or more are uint8 frames, and the others float32.
    """
    while output in inputs:  # a user's name keeps its spelling
        output += "_"
    with warnings.catch_warnings(), logging_quietly("torch.onnx"), all_seeded(0):
        warnings.simplefilter("ignore", FutureWarning)  # from PyTorch's own internals
        warnings.filterwarnings("ignore", "# The axis name")
        program, text = _trace(module, list(inputs.values())), json.dumps(description)
        # In memory first, because PyTorch's writer aborts the process when a write fails.
        if path.suffix.lower() == ".onnx":
            data, model = _as_onnx(program, list(inputs), output, text)
        else:
            data, model = _as_program(program, text)
    generator = torch.Generator().manual_seed(0)
    for choice in range(max(map(len, inputs.values()))):
        given = [_random((5, *each[choice % len(each)]), generator) for each in inputs.values()]
        with torch.no_grad():
            expected = module(*given).numpy()
        # The median, because rounding can tip one frame over to another VQ code or action.
        error = np.median(np.abs(model(given) - expected).reshape(5, -1).max(axis=1))
        require(
            error <= TOLERANCE * np.abs(expected).max(),
            f"The exported model differs from the original by {error:.3g}, so it was not kept. "
            "Install the library versions in vidrep's constraints.txt.",
        )
    write_bytes(path, data)


def _random(shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
    if len(shape) < 4:
        return torch.randn(shape, generator=generator)
    return torch.randint(256, shape, generator=generator, dtype=torch.uint8)


def _trace(module: nn.Module, inputs: Iterable[Shapes]) -> torch.export.ExportedProgram:
    batch, examples, dynamic = torch.export.Dim("batch"), [], torch.export.ShapesCollection()
    for number, shapes in enumerate(map(np.array, inputs)):
        varying = np.flatnonzero(np.ptp(shapes, axis=0)).tolist()
        free = {axis + 1: torch.export.Dim(f"side_{number}_{axis}") for axis in varying}
        examples.append(_random((2, *shapes.max(axis=0).tolist()), torch.Generator()))
        dynamic[examples[-1]] = {0: batch, **free}
    return torch.export.export(
        module, tuple(examples), dynamic_shapes=dynamic.dynamic_shapes(module, tuple(examples))
    )


def _as_program(program: torch.export.ExportedProgram, description: str) -> tuple[bytes, Model]:
    program.example_inputs = None  # they would be stored as a pickle
    _without_devices(program.graph)
    program.graph_module.recompile()
    torch.export.save(program, buffer := io.BytesIO(), extra_files={DESCRIPTION: description})
    module = program.module()
    return buffer.getvalue(), lambda given: module(*given).detach().numpy()


def _without_devices(graph: torch.fx.Graph) -> None:
    """A trace names the device that it ran on, so the model could never be moved to another."""
    aten, given = torch.ops.aten, graph.find_nodes(op="placeholder")[-1]
    for node in list(graph.nodes):
        if node.target is aten._assert_tensor_metadata.default:
            graph.erase_node(node)
        elif node.target is aten.to.device:
            node.target, node.args = aten.to.dtype, (node.args[0], *node.args[2:])
        elif "device" not in node.kwargs:
            continue
        elif any(isinstance(each.meta["val"], Tensor) for each in node.all_input_nodes):
            node.kwargs = {name: x for name, x in node.kwargs.items() if name != "device"}
        else:  # made from nothing, so it is made on the CPU and follows the input
            value, users = node.meta["val"], list(node.users)
            with graph.inserting_before(node.next):
                like = graph.call_function(
                    aten.new_empty.default, (given, []), {"dtype": value.dtype}
                )
                moved = graph.call_function(aten.type_as.default, (node, like))
            like.meta, moved.meta = node.meta | {"val": value.new_empty([])}, dict(node.meta)
            for user in users:
                user.replace_input_with(node, moved)


def _as_onnx(
    program: torch.export.ExportedProgram, inputs: list[str], output: str, description: str
) -> tuple[bytes, Model]:
    converted = torch.onnx.export(program, verbose=False)
    assert converted is not None
    converted.model.metadata_props[DESCRIPTION] = description
    data = _renamed(converted.model_proto, [*inputs, output]).SerializeToString()
    runtime = import_extra("onnxruntime", "onnx", "Export to ONNX")
    session = runtime.InferenceSession(data, providers=["CPUExecutionProvider"])

    def run(given: Sequence[Tensor]) -> NDArray[Any]:
        named = {name: each.numpy() for name, each in zip(inputs, given, strict=True)}
        return np.asarray(session.run(None, named)[0])

    return data, run


def _renamed(model: Any, names: list[str]) -> Any:
    """Name the inputs and the output, after moving all other values out of their way."""
    from onnx import compose, helper

    prefix = "_" * max(len(name) - len(name.lstrip("_")) for name in names) + "_"
    graph = (model := compose.add_prefix(model, prefix)).graph
    for value, name in zip(graph.input, names[:-1], strict=True):
        graph.node.insert(0, helper.make_node("Identity", [name], [value.name]))
        value.name = name
    graph.node.append(helper.make_node("Identity", [graph.output[0].name], [names[-1]]))
    graph.output[0].name = names[-1]
    return model
