import subprocess
import sys

import numpy as np
import pytest

import vidrep
from vidrep.data.geometry import Box, Geometry

WITHOUT_VIDREP = """
import sys
import numpy as np

sys.modules["vidrep"] = sys.modules["vector_quantize_pytorch"] = None
folder, name = sys.argv[1:]
if name.endswith(".onnx"):
    import onnxruntime

    session = onnxruntime.InferenceSession(f"{folder}/{name}", providers=["CPUExecutionProvider"])
    model = lambda frames: session.run(["features"], {"frames": frames})[0]
else:
    import torch

    module = torch.export.load(f"{folder}/{name}").module()
    model = lambda frames: module(torch.from_numpy(frames)).numpy()
np.savez(f"{folder}/out.npz", *map(model, np.load(f"{folder}/in.npz").values()))
try:
    model(np.zeros((2, 31, 40, 3), np.uint8))
except Exception:
    print("refused")
"""


@pytest.mark.parametrize("name", ["model.onnx", "model.pt2"])
@pytest.mark.parametrize(
    ("geometry", "settings"),
    [
        (Geometry((14, 18, 3)), {"inputs": "unmasked", "architecture": "profiles"}),
        (Geometry((12, 16, 1), Box(2, 3, 30, 12), True, ((30, 40, 3),)), {"vq": True}),
    ],
    ids=["unmasking", "imported-vq"],
)
def test_the_model_agrees_in_a_process_without_vidrep(
    geometry, settings, name, static, cli, tmp_path
):
    data = static(60, 60, shape=geometry.shape, geometry=geometry)
    vidrep.pretrain(data, tmp_path / "run", steps=3, batch_size=8, features=16, **settings)
    cli("export", tmp_path / "run", "--out", tmp_path / name)
    rng, shapes = np.random.default_rng(1), [geometry.shape, *geometry.sources]
    inputs = [
        rng.integers(0, 256, (count, *shape), np.uint8) for shape in shapes for count in (1, 7)
    ]
    inputs[1][:3] *= rng.random((3, *geometry.shape[:2], 1)) > 0.4
    np.savez(tmp_path / "in.npz", *inputs)
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_VIDREP, tmp_path, name], capture_output=True, text=True
    )
    assert done.stdout == "refused\n", done.stderr
    encoder = vidrep.load_encoder(tmp_path / "run")
    for frames, vectors in zip(inputs, np.load(tmp_path / "out.npz").values(), strict=True):
        np.testing.assert_allclose(vectors, encoder.encode(frames), atol=1e-3)


def test_a_wrong_ending_and_a_missing_extra_are_explained(run, cli_error, tmp_path, monkeypatch):
    assert ".onnx or .pt2" in cli_error("export", run, "--out", tmp_path / "model.pt")
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    assert "'.[onnx]'" in cli_error("export", run, "--out", tmp_path / "model.onnx")
