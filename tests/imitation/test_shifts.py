import numpy as np
import pytest
import scipy.ndimage

import vidrep


def panning(rng, smooth):
    """A camera pans over a scene that no other episode shows, behind a square that drifts."""
    scene = scipy.ndimage.gaussian_filter(rng.uniform(0, 255, (24, 400, 1)), 1).astype(np.uint8)
    moves = rng.integers(-3, 4, 40) if smooth else 3 * rng.integers(-1, 2, 40)
    places = 190 + np.cumsum([0, *moves])
    frames = np.stack([scene[:, place : place + 24] for place in places])
    for step, frame in enumerate(frames):
        frame[8:14, step % 18 : step % 18 + 6] = 255
    return {"frames": frames, "actions": moves / 3 if smooth else moves // 3 + 1}


@pytest.mark.parametrize("smooth", [False, True])
def test_a_camera_s_turns_are_guessed_in_scenes_that_no_label_showed(smooth, store, tmp_path):
    rng = np.random.default_rng(0)
    data = store([panning(rng, smooth) for _ in range(12)])
    quick = {"slow": True, "foreground": False, "steps": 200}
    found = vidrep.label(data, tmp_path / "guessed", labelled_episodes=5, **quick)
    assert found["held_out_steps"] == 7 * 40
    assert found["score"] > 0.95


def test_a_thing_that_enters_a_blank_sky_does_not_upset_the_guesses(store, tmp_path):
    rng = np.random.default_rng(0)
    episodes = [panning(rng, True) for _ in range(12)]
    for each in episodes:
        each["frames"][:, :7] = rng.integers(199, 202, each["frames"][:, :7].shape)
    for step, frame in enumerate(episodes[0]["frames"]):
        frame[:5, step % 19 : step % 19 + 5] = 0
    true = episodes[0].pop("actions")
    quick = {"slow": True, "foreground": False, "steps": 200}
    vidrep.label(store(episodes), tmp_path / "guessed", **quick)
    guesses = vidrep.open_dataset(tmp_path / "guessed").episodes[0].actions
    assert np.abs(guesses - true).mean() < 0.15
    assert np.abs(guesses).max() <= 1
