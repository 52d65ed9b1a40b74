"""Try a device from end to end, in under ten minutes: `make gpu-check`.

    python -m benchmarks.device_check [DEVICE [FILE]]

Every part runs, whatever became of those before it. FILE gets what each measured or raised.
"""

import json
import platform
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnxruntime
import torch

import vidrep
from benchmarks import updates
from vidrep.core.devices import pick_device
from vidrep.core.host import own_process
from vidrep.runs.run import versions

NOISE, STEPS = "diamonds:count=10,size=4", 1500
LEAST_SUCCESS, LEAST_AGREEMENT = 0.5, 0.99


def tests(folder: Path, device: torch.device) -> dict:
    """Those that have the device as a parameter."""
    report = folder / "tests.xml"
    command = [sys.executable, "-m", "pytest", "-q", "-k", device.type, f"--junit-xml={report}"]
    status = subprocess.run(command, check=False).returncode
    cases = list(ElementTree.parse(report).iter("testcase"))
    ran = [case for case in cases if case.find("skipped") is None]
    faults = {
        case.get("name"): fault.text
        for case in ran
        for fault in case
        if fault.tag in ("failure", "error")
    }
    return {"passed": bool(ran) and not status, "ran": len(ran), "faults": faults}


def speed(folder: Path, device: torch.device) -> dict:
    keys = ("work", "time", "arithmetic", "ratio")
    rows = [dict(zip(keys, row, strict=False)) for row in updates.defaults(folder, device)]
    return {"updates": rows}


def imitation(folder: Path, device: torch.device) -> dict:
    shown = {"noise": NOISE, "policy": "optimal", "frames": 20_000, "action_share": 0.2}
    data, agent = vidrep.collect("gridworld", folder / "data", **shown), folder / "agent"
    trained = vidrep.imitate(data, agent, steps=STEPS, device=str(device))
    success = vidrep.play(agent, "gridworld", noise=NOISE, episodes=200)["success"]
    return {"passed": success > LEAST_SUCCESS, "training": trained["seconds"], "success": success}


def export(folder: Path, device: torch.device) -> dict:
    """Both files must choose the actions that the agent chooses on the device."""
    agent = vidrep.load_agent(folder / "agent", str(device))
    frames, expected = vidrep.open_dataset(folder / "data").frames[:200], []
    for frame in frames:
        agent.reset()
        expected.append(agent.act(frame))
    stacks = frames[:, None].repeat(agent.observation.history, axis=1)
    for suffix in ("onnx", "pt2"):
        vidrep.export_agent(folder / "agent", folder / f"policy.{suffix}")
    program = torch.export.load(folder / "policy.pt2").module().to(device)
    found = {
        "onnx": onnxruntime.InferenceSession(folder / "policy.onnx").run(None, {"frames": stacks}),
        "pt2": [program(torch.from_numpy(stacks).to(device)).cpu().numpy()],
    }
    agreement = {name: float(np.mean(x[0][:, 0] == expected)) for name, x in found.items()}
    return {"passed": min(agreement.values()) >= LEAST_AGREEMENT, **agreement}


def main(name: str = "cuda", out: str = "build/gpu-check.json") -> None:
    try:
        device = pick_device(name)
    except vidrep.VidrepError:
        sys.exit(f"PyTorch finds no device {name!r}. Install its CUDA build, or give DEVICE=cpu.")
    own_process()
    model = torch.cuda.get_device_name(device) if device.type == "cuda" else platform.machine()
    parts, path = {}, Path(out)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        for part in (tests, speed, imitation, export):
            began = time.monotonic()
            try:
                found = {"passed": True, **part(Path(folder), device)}
            except Exception:
                found = {"passed": False, "error": traceback.format_exc()}
            parts[part.__name__] = found | {"seconds": round(time.monotonic() - began)}
            results = {"device": str(device), "model": model, "versions": versions(), **parts}
            path.write_text(json.dumps(results, indent=1) + "\n")
    failed = [name for name, found in parts.items() if not found["passed"]]
    print(f"Failed: {', '.join(failed)}." if failed else "All passed.", f"See {path}.")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main(*sys.argv[1:])
