import numpy as np
import pytest
import torch

import vidrep
from vidrep import VidrepError
from vidrep.noise.diamonds import DiamondField
from vidrep.noise.pixels import corrupt
from vidrep.noise.spec import Diamonds, parse_noise

ROWS = np.arange(3)


def field(shape=(20, 24, 3), count=3, **options):
    made = DiamondField(Diamonds(**options), shape, count, seed=1)
    made.reset(np.arange(count))
    return made


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("size", [1, 4, 8])
def test_drawing_matches_the_definition_pixel_by_pixel(size, channels):
    diamonds = field((20, 24, channels), size=size)
    frames = np.full((3, 20, 24, channels), 7, np.uint8)
    expected = frames.copy()
    diamonds.draw(frames, ROWS)
    for row, number, y, x in np.ndindex(3, 10, 20, 24):
        dy, dx = np.abs(diamonds.places[row, number] - (y, x))
        if min(dy, 20 - dy) + min(dx, 24 - dx) < size:
            expected[row, y, x] = diamonds.colours[row, number]
    np.testing.assert_array_equal(frames, expected)


def test_diamonds_follow_straight_paths_unless_independent():
    for iid in (False, True):
        diamonds = field(iid=iid)
        start, speed, colours = (
            diamonds.places.copy(),
            diamonds.velocities.copy(),
            diamonds.colours.copy(),
        )
        for _ in range(9):
            diamonds.step()
        assert np.array_equal(diamonds.places, (start + 9 * speed) % (20, 24)) != iid
        assert np.array_equal(diamonds.colours, colours) != iid
        assert np.abs(speed).max() == 3


def test_background_diamonds_hide_nothing_bright():
    frames = np.zeros((3, 20, 24, 3), np.uint8)
    frames[:, :10] = 200
    field(background=True).draw(frames, ROWS)
    assert (frames[:, :10] == 200).all()
    assert frames[:, 10:].any()


def test_labels_say_which_cell_a_diamond_covers():
    diamonds = DiamondField(Diamonds(count=1, size=3), (40, 40, 3), 3, seed=0)
    diamonds.places[0] = (15, 35)
    assert [name for name, each in diamonds.labels(ROWS).items() if each[0]] == ["diamonds_1_3"]


def test_the_reward_score_is_standardised():
    score = field(count=5000).score()
    assert (score.mean(), score.std()) == pytest.approx((0, 1), abs=0.05)


def test_gaussian_noise_survives_below_one_grey_level():
    frames = torch.full((8, 32, 32, 3), 100, dtype=torch.uint8)
    noisy = corrupt(frames, parse_noise("gaussian:std=0.001"), torch.Generator().manual_seed(0))
    assert float((noisy - 100 / 255).std()) == pytest.approx(0.001, rel=0.05)


def test_masks_zero_whole_patches_at_the_stated_ratio():
    noise = parse_noise("mask:ratio=0.4,patch=2")
    masked = corrupt(torch.ones(50, 21, 20, 3), noise, torch.Generator().manual_seed(0))
    assert float(masked.mean()) == pytest.approx(0.6, abs=0.02)
    assert torch.equal(masked[:, 0:20:2, ::2, 0], masked[:, 1:20:2, 1::2, 2])


def test_specs_survive_being_written_out():
    noise = parse_noise(["diamonds: count=3, size=2, iid", "reward", "mask:ratio=0.2"])
    assert noise.diamonds == Diamonds(3, 2, iid=True)
    assert parse_noise(noise.specs()) == noise


@pytest.mark.parametrize(
    ("specs", "message"),
    [
        (["diamond"], "Did you mean 'diamonds'"),
        (["diamonds:cuont=3"], "Did you mean 'count'"),
        (["diamonds:count=many"], "cannot be 'many'"),
        (["diamonds:count"], "cannot be 'true'"),
        (["diamonds:size=0"], "at least 1"),
        (["gaussian:std=nan"], "at least 0"),
        (["reward"], "Add --noise diamonds"),
        (["mask", "mask"], "twice"),
    ],
)
def test_a_bad_spec_names_its_cause(specs, message):
    with pytest.raises(VidrepError, match=message):
        parse_noise(specs)


@pytest.mark.parametrize("same", [False, True])
def test_diamonds_keep_their_colours_between_episodes_only_on_request(same, tmp_path):
    noise = "diamonds:count=1,size=3" + ",same_colours" * same
    data = vidrep.collect("gridworld", tmp_path / "noisy", episodes=6, noise=noise)
    clean = vidrep.collect("gridworld", tmp_path / "clean", episodes=6).frames[:]
    frames = data.frames[:]
    assert len(np.unique(frames[(frames != clean).any(axis=3)], axis=0)) == (1 if same else 6)
