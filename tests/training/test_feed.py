from functools import partial

import numpy as np
import pytest
import torch

import vidrep
from vidrep.data.reading import Observations
from vidrep.objectives.registry import BUILT_IN, find_objective
from vidrep.training import feed, loop
from vidrep.training.job import Job

CUDA = pytest.param(
    "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA")
)
QUICK = {"steps": 3, "batch_size": 8, "features": 8}


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("room", [0, 1e9], ids=["streamed", "resident"])
def test_frames_arrive_the_same_however_they_are_fed(room, device, static, monkeypatch):
    monkeypatch.setattr(feed, "room_on", lambda _: room)
    data = static(9, 9, per_shard=1)
    source = feed.Feed(Observations(data), torch.device(device))
    source.preload()
    expected, other = np.array([[3, 17], [3, 0]]), np.array([5])
    source.expect(expected)
    for frames in (other, expected, expected):
        taken = source.take(frames)["camera"]
        np.testing.assert_array_equal(taken.cpu(), data.frames[frames])
        taken.zero_()


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("name", [name for name in BUILT_IN if find_objective(name).trains])
def test_mixed_precision_gives_nearly_the_same_loss(name, device, gridworld, monkeypatch):
    def first_loss(mixed):
        monkeypatch.setattr(loop, "has_mixed_precision", lambda _: mixed)
        job = Job(gridworld, name, {}, QUICK | {"features": 64}, device)
        job.adapt()
        return job.trainer(gridworld.path).update()["loss"]

    plain, mixed = first_loss(False), first_loss(True)
    assert mixed != plain
    assert mixed == pytest.approx(plain, rel=0.05)


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("vq", [False, True])
def test_a_compiled_run_trains_like_a_plain_one(vq, device, gridworld, tmp_path, monkeypatch):
    if device == "cpu":  # traces and differentiates the same graphs, without minutes of C++
        monkeypatch.setattr(torch, "compile", partial(_compile, torch.compile))
    plain, compiled = (
        vidrep.pretrain(gridworld, tmp_path / str(on), compiled=on, vq=vq, device=device, **QUICK)
        for on in (False, True)
    )
    assert compiled["validation"]["loss"] == pytest.approx(plain["validation"]["loss"], rel=0.05)


def _compile(real, model, mode):
    return real(model, backend="aot_eager")


@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_the_gru_and_a_frozen_encoder_stay_in_float32(
    device, gridworld, run, tmp_path, monkeypatch
):
    monkeypatch.setattr(loop, "has_mixed_precision", lambda _: True)
    job, seen = Job(gridworld, "cpc", {}, QUICK, device), []
    job.objective.gru.register_forward_hook(lambda _, given, out: seen.append(out[0].dtype))
    job.trainer(tmp_path).update()
    encoder = vidrep.load_encoder(run, device)
    encoder.register_forward_hook(lambda _, given, out: seen.append(out.dtype))
    vidrep.reconstruct(encoder, gridworld, tmp_path / "kept.png", steps=2)
    assert set(seen) == {torch.float32}
