import subprocess
import sys

import numpy as np
import pytest
import torch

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
        (Geometry((13, 17, 1), Box(2, 3, 30, 12), True, ((30, 40, 3),)), {"objective": "sprites"}),
        (Geometry((14, 18, 3)), {"objective": "sprites", "noise": "mask"}),
    ],
    ids=["unmasking", "imported-vq", "imported-sprites", "masked-sprites"],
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
    assert "'vidrep[onnx]'" in cli_error("export", run, "--out", tmp_path / "model.onnx")


CUDA = pytest.param(
    "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA")
)


@pytest.mark.parametrize("device", ["meta", CUDA])
@pytest.mark.parametrize("settings", [{"vq": True}, {"inputs": "unmasked", "history": 2}])
def test_a_program_can_be_moved_to_another_device(device, settings, static, tmp_path):
    data = static(30, 30, geometry=Geometry((8, 8, 3), sources=((20, 30, 3),)))
    vidrep.pretrain(data, tmp_path / "run", steps=1, batch_size=4, features=8, **settings)
    vidrep.export_encoder(tmp_path / "run", tmp_path / "model.pt2")
    program = torch.export.load(tmp_path / "model.pt2")
    assert "device" not in program.graph_module.code
    frames = torch.randint(256, (3, *[2] * ("history" in settings), 20, 30, 3), dtype=torch.uint8)
    moved = program.module().to(device)(frames.to(device))
    assert (moved.shape, moved.device.type) == ((3, 8), device)
    if device != "meta":
        expected = vidrep.load_encoder(tmp_path / "run").encode(frames)
        np.testing.assert_allclose(moved.cpu(), expected, atol=0.05)


@pytest.mark.parametrize("name", ["model.onnx", "model.pt2"])
def test_a_module_of_ones_own_is_exported(name, tmp_path):
    module = torch.nn.Sequential(
        torch.nn.Conv2d(3, 2, 8, 8), torch.nn.Flatten(), torch.nn.Linear(8, 5)
    )
    with pytest.raises(vidrep.VidrepError, match="frame_shape="):
        vidrep.export_encoder(module, tmp_path / name)
    assert vidrep.export_encoder(module, tmp_path / name, frame_shape=(16, 16, 3))["features"] == 5
    assert vidrep.export_encoder(module[0], tmp_path / name, overwrite=True)["features"] == 128


def test_a_failed_write_is_explained_and_leaves_nothing(run, launch, tmp_path):
    setup = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))"
    words = ("export", run, "--out", tmp_path / "model.pt2")
    process = launch(*words, setup=setup, stderr=subprocess.PIPE, text=True)
    assert "Free some disk space" in process.communicate()[1]
    assert (process.returncode, list(tmp_path.iterdir())) == (2, [])
