import subprocess
import sys

import numpy as np
import pytest
import torch

import vidrep
from vidrep.nn.bottleneck import Codebook
from vidrep.objectives import Objective
from vidrep.runs.metrics import read_metrics
from vidrep.runs.tensors import load_tensors
from vidrep.training import loop

QUICK = {"batch_size": 8, "features": 8}


def has_trained(checkpoint):
    return checkpoint.exists() and load_tensors(checkpoint)[1]["steps"] >= 30


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(
    launch, wait_until, cli, cli_error, static, tmp_path
):
    data = static(*[10] * 10)
    words = ["pretrain", data.path, "--objective", "contrastive", "--vq", "--noise", "mask"]
    words += [
        "--steps",
        150,
        "--batch-size",
        8,
        "--validate-every",
        20,
        "--patience",
        0,
        "--device",
        "cpu",
    ]
    killed, whole = tmp_path / "killed", tmp_path / "whole"
    often = "from vidrep.training import loop; loop.CHECKPOINT_SECONDS = 0.05"
    process = launch(*words, "--out", killed, setup=often)
    wait_until(lambda: has_trained(killed / "checkpoint.safetensors"))
    process.kill(), process.wait()
    assert "unfinished" in cli_error("info", killed)
    assert 30 <= cli(*words, "--out", killed)["resumed_from"] < 150
    assert cli(*words, "--out", whole)["resumed_from"] == 0
    assert vidrep.load_encoder(killed).fingerprint() == vidrep.load_encoder(whole).fingerprint()
    assert read_metrics(killed) == read_metrics(whole)


def test_the_seed_decides_the_weights(static, tmp_path):
    data = static(*[10] * 5)
    for name, seed in zip("abc", (1, 1, 2), strict=True):
        vidrep.pretrain(data, tmp_path / name, steps=2, seed=seed, device="cpu", **QUICK)
    a, b, c = (vidrep.load_encoder(tmp_path / name).fingerprint() for name in "abc")
    assert a == b != c


def test_overfitting_stops_early_and_the_best_weights_are_kept(static, tmp_path):
    data = static(*[7] * 4)
    settings = {"validate_every": 5, "patience": 3, "decay": False, **QUICK}
    long = vidrep.pretrain(data, tmp_path / "long", steps=2000, device="cpu", **settings)
    assert long["steps"] == long["best_step"] + 15 < 2000
    vidrep.pretrain(data, tmp_path / "short", steps=long["best_step"], device="cpu", **settings)
    kept, best = (vidrep.load_encoder(tmp_path / name).fingerprint() for name in ("long", "short"))
    assert kept == best


class Diverges(Objective):
    calls = 0

    def loss(self, encoder, batch):
        self.calls += 1
        return {"loss": encoder(batch.anchor).std() * (float("nan") if self.calls > 4 else 1)}


def test_a_non_finite_loss_stops_the_run_and_keeps_the_checkpoint(static, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(vidrep.VidrepError, match=r"step 5: the loss became nan.*checkpoint"):
        vidrep.pretrain(static(5, 5), tmp_path, objective=Diverges, steps=10, **QUICK)
    groups, notes = load_tensors(tmp_path / "checkpoint.safetensors")
    assert notes["steps"] == 4
    assert all(each.isfinite().all() for each in groups["model"].values())


def test_a_finished_run_is_returned_or_refused_but_not_replaced(static, cli, cli_error, tmp_path):
    words = ("pretrain", static(60).path, "--out", tmp_path, "--batch-size", 4, "--steps")
    first = cli(*words, 3)
    assert cli(*words, 3) == first | {"resumed_from": 3}
    assert "steps was 3 and is now 2" in cli_error(*words, 2)
    assert cli(*words, 4, "--overwrite")["steps"] == 4


def test_the_paper_preset_is_table_2(static, tmp_path):
    summary = vidrep.pretrain(static(9, 9), tmp_path, objective="random", preset="paper", vq=True)
    settings, spec = summary["settings"], vidrep.load_encoder(tmp_path).spec
    assert (settings["batch_size"], settings["learning_rate"], settings["epochs"]) == (
        128,
        0.001,
        400,
    )
    assert (spec.features, spec.codebook) == (1024, Codebook(heads=2, size=100, dimension=32))


def test_an_epoch_is_one_pass_over_the_training_frames(static, tmp_path):
    summary = vidrep.pretrain(
        static(*[8] * 10), tmp_path, objective="autoencoder", epochs=2, **QUICK
    )
    assert summary["steps"] == 2 * 72 // 8


def test_tensorboard_gets_the_validation_curve(static, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    summary = vidrep.pretrain(static(9, 9), tmp_path, steps=2, tensorboard=True, **QUICK)
    (event,) = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("validation/loss")
    assert event.value == pytest.approx(summary["validation"]["loss"])


@pytest.mark.parametrize(
    ("lengths", "words", "message"),
    [
        ((3, 3, 3), [], "too short: 7 frames are needed, and the longest has 3"),
        ((12,), [], "Too little data to split"),
        ((9, 9), ["--objective", "acro"], "acro needs actions"),
        ((9, 9), ["--objective", "froward"], "Did you mean 'forward'"),
        ((9, 9), ["--set", "gaps=2"], "Did you mean 'gap'"),
        ((9, 9), ["--noise", "diamonds"], "vidrep collect"),
        ((9, 9), ["--steps", "0"], "at least 1"),
        ((9, 9), ["--device", "cuda:99"], "--device cpu"),
        ((9, 9), ["--tensorboard"], "pip install 'vidrep[tensorboard]'"),
    ],
)
def test_a_mistake_is_explained_before_anything_is_written(
    lengths, words, message, static, cli_error, tmp_path, monkeypatch
):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    assert message in cli_error(
        "pretrain", static(*lengths).path, "--out", tmp_path / "run", *words
    )
    assert not (tmp_path / "run").exists()


def test_damaged_weights_are_named(static, tmp_path):
    vidrep.pretrain(static(9, 9), tmp_path, objective="random")
    path = tmp_path / "encoder.safetensors"
    data = bytearray(path.read_bytes())
    data[-100] ^= 0xFF
    path.write_bytes(data)
    with pytest.raises(vidrep.VidrepError, match=r"encoder\.safetensors is damaged"):
        vidrep.load_encoder(tmp_path)


@pytest.mark.skipif(
    sys.platform != "linux", reason="RLIMIT_DATA caps all allocations on Linux only"
)
def test_raw_frames_may_be_larger_than_the_memory_cap(store, launch, tmp_path):
    cap, frame = 1_500_000_000, np.zeros((128, 128, 3), np.uint8)
    data = store([{"frames": np.broadcast_to(frame, (4000, *frame.shape))}] * 10)
    assert len(data.frames) * frame.nbytes > 1.25 * cap
    setup = f"import resource; resource.setrlimit(resource.RLIMIT_DATA, ({cap}, {cap}))"
    setup += "\nfrom vidrep.training import pretrain; pretrain.WHITENING_FRAMES = 200"
    words = ("--steps", 3, "--batch-size", 8, "--device", "cpu")
    process = launch(
        "pretrain", data.path, "--out", tmp_path, *words, setup=setup, stderr=subprocess.PIPE
    )
    errors = process.communicate()[1]
    assert process.returncode == 0, errors


@pytest.mark.parametrize(
    "device",
    [
        pytest.param(
            "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA")
        ),
        pytest.param(
            "mps", marks=pytest.mark.skipif(not torch.backends.mps.is_available(), reason="no MPS")
        ),
    ],
)
def test_an_encoder_trained_on_an_accelerator_agrees_with_the_cpu(device, gridworld, tmp_path):
    vidrep.pretrain(gridworld, tmp_path, objective="acro", steps=20, noise="mask", device=device)
    there, here = (
        vidrep.load_encoder(tmp_path, each).encode(gridworld.frames[:8]) for each in (device, "cpu")
    )
    np.testing.assert_allclose(there, here, atol=0.1)


def test_a_full_disk_keeps_the_last_checkpoint(static, launch, cli, cli_error, tmp_path):
    words = ("pretrain", static(20, 20).path, "--out", tmp_path, "--steps", 3, "--batch-size", 4)
    # The first checkpoint holds the weights alone; later ones are four times as large.
    setup = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (800_000, 800_000))"
    process = launch(*words, setup=setup, stderr=subprocess.PIPE, text=True)
    assert "Free some disk space" in process.communicate()[1]
    assert load_tensors(tmp_path / "checkpoint.safetensors")[1]["steps"] == 0
    assert "unfinished" in cli_error("info", tmp_path)
    assert cli(*words)["steps"] == 3


def test_a_budget_in_minutes_ends_the_run(static, tmp_path):
    summary = vidrep.pretrain(static(20, 20), tmp_path, minutes=0.01, patience=0, **QUICK)
    assert summary["steps"] == read_metrics(tmp_path)[-1]["step"] >= 1
    assert summary["settings"]["steps"] is None


def test_a_damaged_checkpoint_is_never_resumed(static, tmp_path):
    data, path = static(5, 5), tmp_path / "checkpoint.safetensors"
    with pytest.raises(vidrep.VidrepError, match="not finite"):
        vidrep.pretrain(data, tmp_path, objective=Diverges, steps=10, **QUICK)
    path.write_bytes(path.read_bytes()[:-20_000] + bytes(4096) + path.read_bytes()[-15_904:])
    with pytest.raises(vidrep.VidrepError, match=r"checkpoint\.safetensors is damaged"):
        vidrep.pretrain(data, tmp_path, objective=Diverges, steps=10, **QUICK)


def test_a_run_without_its_encoder_is_no_success(static, tmp_path):
    data = static(9, 9)
    vidrep.pretrain(data, tmp_path, objective="random")
    (tmp_path / "encoder.safetensors").unlink()
    for call in (
        lambda: vidrep.pretrain(data, tmp_path, objective="random"),
        lambda: vidrep.info(tmp_path),
    ):
        with pytest.raises(vidrep.VidrepError, match="missing"):
            call()
