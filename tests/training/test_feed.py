import numpy as np
import pytest
import torch

import vidrep
from vidrep.objectives.registry import BUILT_IN
from vidrep.training import feed, loop
from vidrep.training.pretrain import Job

CUDA = pytest.param(
    "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA")
)
QUICK = {"steps": 3, "batch_size": 8, "features": 8}


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("room", [0, 1e9], ids=["streamed", "resident"])
def test_frames_arrive_the_same_however_they_are_fed(room, device, static, monkeypatch):
    monkeypatch.setattr(feed, "room_on", lambda _: room)
    data = static(9, 9, per_shard=1)
    source = feed.Feed(data, torch.device(device))
    source.settle()
    expected, other = np.array([[3, 17], [3, 0]]), np.array([5])
    source.expect(expected)
    for frames in (other, expected, expected):
        taken = source.take(frames)
        np.testing.assert_array_equal(taken.cpu(), data.frames[frames])
        taken.zero_()


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("name", [name for name, cls in BUILT_IN.items() if cls.trains])
def test_mixed_precision_gives_nearly_the_same_loss(name, device, gridworld, monkeypatch):
    def first_loss(mixed):
        monkeypatch.setattr(loop, "has_mixed_precision", lambda _: mixed)
        job = Job(gridworld, name, {}, QUICK | {"features": 64}, device)
        job.fit_preprocessing()
        return job.trainer(gridworld.path).update()["loss"]

    plain, mixed = first_loss(False), first_loss(True)
    assert mixed != plain
    assert mixed == pytest.approx(plain, rel=0.05)


@pytest.mark.parametrize("device", [CUDA])
@pytest.mark.parametrize("vq", [False, True])
def test_a_compiled_run_trains_like_a_plain_one(vq, device, gridworld, tmp_path):
    plain, compiled = (
        vidrep.pretrain(gridworld, tmp_path / str(on), compiled=on, vq=vq, device=device, **QUICK)
        for on in (False, True)
    )
    assert compiled["validation"]["loss"] == pytest.approx(plain["validation"]["loss"], rel=0.05)
