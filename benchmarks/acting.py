"""An exported policy, and the demo from end to end."""

import time
from collections.abc import Iterator
from pathlib import Path

import onnxruntime

import vidrep
from benchmarks.timing import Row, alternate, one_core


def action(folder: Path) -> Iterator[Row]:
    data = vidrep.collect("gridworld", folder / "acted", frames=500, size="64x64")
    vidrep.imitate(data, folder / "agent", steps=2)
    vidrep.export_agent(folder / "agent", folder / "agent.onnx")
    options, agent = onnxruntime.SessionOptions(), vidrep.load_agent(folder / "agent")
    options.intra_op_num_threads = 1
    session, frames = onnxruntime.InferenceSession(folder / "agent.onnx", options), data.frames[:3]
    with one_core():
        (exported,) = alternate(lambda: session.run(None, {"frames": frames[None]}), rounds=200)
    (loaded,) = alternate(lambda: agent.act(frames[0]), rounds=200)
    work, taken = "One action of an exported policy at 64x64, one core", f"{1000 * exported:.2f} ms"
    yield work, taken, f"`agent.act`: {1000 * loaded:.2f} ms", taken, "2 ms"


def demo(folder: Path) -> Iterator[Row]:
    began = time.perf_counter()
    result = vidrep.demo(folder / "demo")
    minutes = f"{(time.perf_counter() - began) / 60:.1f} minutes"
    scores = {**result["success"], "imitation": result["imitation_success"]}
    success = ", ".join(f"{name} {score:.2f}" for name, score in scores.items())
    yield "`vidrep demo`", minutes, "", f"Success: {success}", "2 minutes"
