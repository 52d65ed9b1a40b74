import numpy as np
import pytest

import vidrep

QUICK = {"steps": 200, "batch_size": 32, "features": 16}


def scene(place, lamp=False):
    frame = np.zeros((8, 32, 3), np.uint8)
    frame[4:, :, 0] = 255 * np.clip(2 - np.abs(np.arange(32) - place), 0, 1)
    frame[0, 0, 1] = 255 * lamp
    return frame


def record(folder, speeds, cued=False, noise=0, count=20):
    """A block waits for 25 to 45 steps, and then goes right. With `cued`, a lamp tells it when."""
    rng, episodes = np.random.default_rng(0), []
    for _ in range(count):
        wait = rng.integers(25, 46)
        actions = np.r_[np.zeros(wait, speeds.dtype), speeds]
        places = 2 + np.r_[0, np.cumsum(actions)]
        frames = np.stack([scene(x, cued and t >= wait) for t, x in enumerate(places)])
        frames = (frames + rng.normal(0, noise, frames.shape)).clip(0, 255).astype(np.uint8)
        episodes.append({"frames": frames, "actions": actions})
    return vidrep.import_data(episodes, folder, size="32x8")


def place_after(agent, steps, lamp=False):
    place = 2
    for _ in range(steps):
        place = min(place + agent.act(scene(place, lamp)), 29)
    return place


@pytest.mark.parametrize(
    ("speeds", "noise", "method"),
    [
        (np.ones(24), 0, "pipeline"),
        (np.linspace(0.1, 1.5, 30), 2, "pipeline"),
        (np.ones(24, int), 0, "pipeline"),
        (np.ones(24, int), 2, "clone"),
    ],
)
def test_an_agent_sets_off_where_the_demonstrator_hesitated(speeds, noise, method, tmp_path):
    data = record(tmp_path / "data", speeds, noise=noise)
    vidrep.imitate(data, tmp_path / "agent", method=method, **QUICK)
    assert place_after(vidrep.load_agent(tmp_path / "agent"), 30) > 15


def test_a_pause_may_fill_a_whole_fold(tmp_path):
    data = record(tmp_path / "data", np.ones(12), count=2)
    assert vidrep.imitate(data, tmp_path / "a", **QUICK | {"steps": 4})["labelled_episodes"] == 2


def test_an_agent_waits_where_the_demonstrator_waited_for_a_sign(tmp_path, capsys):
    vidrep.imitate(record(tmp_path / "data", np.ones(24, int), cued=True), tmp_path / "a", **QUICK)
    assert "pauses" not in capsys.readouterr().err
    assert place_after(vidrep.load_agent(tmp_path / "a"), 30) == 2
