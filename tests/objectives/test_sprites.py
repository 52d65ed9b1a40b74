import numpy as np
import pytest
import torch

import vidrep
from vidrep.noise.pixels import masked
from vidrep.noise.spec import Mask
from vidrep.pixel_art.reduced_rank import RIDGE, Regression
from vidrep.pixel_art.shades import SHADES, Shades


def game(count, seed):
    """A tiny ball, and large black and white blocks whose places are not asked for."""
    rng, frames = np.random.default_rng(seed), np.full((count, 31, 41, 1), 90, np.uint8)
    places = rng.integers(2, (14, 14), (count, 3, 2))
    for frame, (black, white, ball) in zip(frames, places, strict=True):
        for (y, x), level, side in (
            (black, 0, 12),
            (white + np.array([0, 12]), 255, 12),
            (ball, 91, 2),
        ):
            frame[y : y + side, x : x + side] = level
    return {"frames": frames, "labels": {"y": places[:, 2, 0], "x": places[:, 2, 1]}}


@pytest.fixture(scope="module")
def games(store):
    return store([game(200, seed) for seed in range(20)])


@pytest.fixture
def fitted():
    frames, shades = torch.from_numpy(game(300, 0)["frames"]), Shades(31, 41)
    shades.fit(frames)
    return frames, shades


def test_tallies_count_each_shade_where_it_differs_from_the_background(fitted):
    frames, shades = fitted
    rows, columns, sketch = shades(frames[:5] / 255)
    for level in (0, 90, 91, 255):
        drawn = ((frames[:5] == level) & (shades.background != level))[..., 0]
        torch.testing.assert_close(rows[:, shades.slots[level]], drawn.sum(2).sqrt())
        torch.testing.assert_close(columns[:, shades.slots[level]], drawn.sum(1).sqrt())
    change = (frames[:5].float() - shades.background)[:, :30, :40, 0] / 255
    blocks = change.reshape(5, 15, 2, 20, 2).sum(dim=(2, 4))
    torch.testing.assert_close(sketch.view(5, 16, 21)[:, :15, :20], blocks)


def test_a_frame_reads_the_same_beside_masked_and_unmasked_ones(fitted):
    frames, shades = fitted
    mixed = torch.cat([frames[:1], masked(frames[1:2], Mask(0.4), torch.Generator())])
    for together, *alone in zip(shades(mixed), shades(mixed[:1]), shades(mixed[1:]), strict=True):
        torch.testing.assert_close(together, torch.cat(alone))


def test_a_small_object_that_is_always_there_gets_a_shade_before_large_rare_ones():
    frames, shades = torch.full((200, 16, 16, 1), 1, dtype=torch.uint8), Shades(16, 16)
    for number, frame in enumerate(frames):
        frame[8:] = 100 + number if number < 2 * SHADES else 1
        frame[0, number % 16] = 250
    shades.fit(frames)
    assert shades.slots[250] == 0


def test_the_regression_agrees_with_its_equations():
    rng = np.random.default_rng(0)
    inputs = rng.normal(100, 1, (500, 6))
    targets = inputs @ rng.normal(size=(6, 4)) + rng.normal(size=(500, 4))
    regression = Regression()
    for part in np.array_split(np.arange(500), 3):
        regression.add(torch.tensor(inputs[part]).float(), torch.tensor(targets[part]).float())
    own, cross = np.split(np.cov(inputs.T, targets.T, bias=True)[:6], [6], axis=1)
    weights = np.linalg.solve(own + RIDGE * own.diagonal().mean() * np.eye(6), cross)
    values, axes = np.linalg.eigh(cross.T @ weights)
    expected = (weights @ axes[:, :-3:-1]).T / values[-2:].mean() ** 0.5
    np.testing.assert_allclose(abs(regression.directions(2)), abs(expected), atol=1e-3)


def test_it_finds_a_faint_ball_under_masks_better_than_untrained_weights(games, tmp_path):
    scores, noise = {}, "mask:ratio=0.2"
    for name in ("sprites", "random"):
        settings = {"objective": name, "preset": "sprites", "features": 48, "noise": noise}
        vidrep.pretrain(games, tmp_path / name, **settings)
        scores[name] = vidrep.probe(tmp_path / name, games, noise=noise)["f1"]
    assert scores["sprites"] > 0.85
    assert scores["sprites"] > scores["random"] + 0.03


def test_the_same_seed_gives_the_same_weights(games, tmp_path):
    for name in "ab":
        vidrep.pretrain(games, tmp_path / name, objective="sprites", noise="mask", features=8)
    assert len({vidrep.load_encoder(tmp_path / name).fingerprint() for name in "ab"}) == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--objective", "sprites", "--history", 2], "one raw frame"),
        (["--objective", "sprites", "--vq"], "no bottleneck"),
        (["--objective", "sprites", "--architecture", "small"], "tallies network"),
        (["--architecture", "tallies"], "--preset sprites"),
    ],
)
def test_settings_that_it_cannot_use_are_refused(words, message, games, cli_error, tmp_path):
    assert message in cli_error("pretrain", games.path, "--out", tmp_path / "run", *words)


def test_still_frames_are_refused(store, tmp_path):
    still = store([{"frames": np.full((20, 8, 8, 1), 9, np.uint8)}] * 3)
    with pytest.raises(vidrep.VidrepError, match="Nothing moves"):
        vidrep.pretrain(still, tmp_path, objective="sprites")


def test_it_says_when_frames_are_not_pixel_art(static, tmp_path, capsys):
    vidrep.pretrain(static(30, 30), tmp_path, objective="sprites")
    assert "too many shades" in capsys.readouterr().err
