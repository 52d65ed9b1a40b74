import numpy as np
import pytest
import torch
from PIL import Image

import vidrep
from vidrep.data.reading import Observations
from vidrep.data.splits import episode_spans
from vidrep.nn.foreground.counts import shared_chances
from vidrep.nn.foreground.targets import KeptPixels
from vidrep.nn.training_data import TrainingData

QUICK = {"steps": 150, "batch_size": 32, "features": 2, "whiten": False}


def recordings(count=60, busy=True, tint=0):
    """A bar steps along the top. Below it drift stripes, in colours of the episode's own."""
    rng, episodes = np.random.default_rng(0), []
    for _ in range(count):
        place = (rng.integers(8) + np.arange(16)) % 8
        stripes = rng.integers(0, 256, (32, 3)) * busy
        frames = np.zeros((16, 16, 16, 3), np.uint8)
        colour = np.array([220, 120, 40]) + rng.integers(-tint, tint + 1, 3)
        for time, frame in enumerate(frames):
            frame[4:] = stripes[(time + np.arange(16)) // 8]
            frame[:4, 2 * place[time] : 2 * place[time] + 2] = colour
        episodes.append({"frames": frames, "labels": {"place": place}})
    return episodes


@pytest.mark.parametrize("tint", [0, 12])
def test_the_agent_is_kept_and_the_background_is_not(tint, store):
    data = store(recordings(tint=tint))
    kept, frames = KeptPixels(data.geometry), torch.from_numpy(data.frames[-64:])
    torch.manual_seed(0)
    assert kept.adapt_to_data(TrainingData(Observations(data), episode_spans(data)[:-4])) is None
    weights = kept.foreground(frames)[..., 0]
    assert weights[:, :4][frames[:, :4].any(dim=3).bool()].mean() > 0.8
    assert weights[:, 4:].mean() < 0.1


def test_a_colour_is_shared_as_far_as_the_rare_episodes_have_it():
    """Grey is 1 pixel in 64 of every episode but the last, which is all grey."""
    episodes = [torch.full((1, 8, 8, 1), 255, dtype=torch.uint8) for _ in range(4)]
    for number, frames in enumerate(episodes):
        frames[0, 0, number] = 64
    episodes[-1].fill_(64)
    chances = shared_chances(episodes)
    assert chances[0][0, 0, 0] == 1
    assert chances[-1][0, 7, 7] == pytest.approx(3 / 64)


def test_a_thing_that_a_quarter_of_the_episodes_have_is_kept_but_not_their_background():
    episodes = [torch.from_numpy(each["frames"]) for each in recordings(64)]
    for frames in episodes[::4]:
        frames[:, 8:11, 8:11] = torch.tensor([255, 0, 255], dtype=torch.uint8)
    for frames in episodes[1::4]:
        frames[:] = episodes[1]
    chances = torch.stack(shared_chances(episodes))
    assert chances[::4, :, 8:11, 8:11].min() == 4
    assert chances[1::4, :, 4:].mean() < 0.1
    assert chances[::4, :, 12:].mean() < 0.1


def test_foreground_keeps_the_state_where_forward_keeps_the_background(store, cli, tmp_path):
    data, scores = store(recordings()), {}
    for objective in ("forward", "foreground"):
        summary = vidrep.pretrain(
            data, tmp_path / objective, objective=objective, **QUICK | {"features": 4, "steps": 300}
        )
        scores[objective] = vidrep.probe(tmp_path / objective, data)["f1"]
    assert scores["foreground"] > max(0.9, scores["forward"] + 0.2)
    assert summary["left_out"]["camera"] == pytest.approx(0.75, abs=0.06)
    drawn = cli(
        "reconstruct", summary["path"], data.path, "--out", tmp_path / "a.png", "--steps", 2
    )
    assert drawn["shows_foreground"]
    first, marked, _ = np.array_split(np.asarray(Image.open(tmp_path / "a.png"), int), 3)
    assert np.abs(first - marked)[4:22].mean() < 10 < 30 < np.abs(first - marked)[40:100].mean()


@pytest.mark.parametrize(
    ("episodes", "reason"),
    [
        ([{"frames": np.concatenate([x["frames"] for x in recordings(8)])}], "3 recordings"),
        (recordings(12, busy=False), "all look alike"),
        ([{"frames": x["frames"][:, 4:]} for x in recordings()], "nothing that moves"),
    ],
)
def test_without_its_assumption_it_says_so_and_is_forward(
    episodes, reason, store, tmp_path, capsys
):
    data = store(episodes)
    for objective in ("forward", "foreground"):
        vidrep.pretrain(data, tmp_path / objective, objective=objective, **QUICK | {"steps": 3})
    assert reason in capsys.readouterr().err
    plain, own = (vidrep.load_encoder(tmp_path / name) for name in ("forward", "foreground"))
    assert plain.fingerprint() == own.fingerprint()


@pytest.mark.parametrize(("objective", "history"), [("autoencoder", 2), ("vae", 1)])
def test_other_pixel_losses_take_the_same_weights(objective, history, store, tmp_path):
    data, settings = store(recordings(30)), QUICK | {"steps": 2, "history": history}
    summary = vidrep.pretrain(
        data, tmp_path, objective=objective, options={"foreground": True}, **settings
    )
    assert summary["left_out"]["camera"] > 0.6
    assert vidrep.load_objective(tmp_path, data)[1].kept_pixels["camera"].used
