import ctypes.util
import sys

import av
import numpy as np
import pytest

import vidrep
from vidrep.data.films import save_mp4
from vidrep.envs.dmc import load_suite
from vidrep.envs.registry import make_batch_env
from vidrep.noise.spec import parse_noise

pytestmark = pytest.mark.skipif(
    sys.platform == "linux" and not any(map(ctypes.util.find_library, ("EGL", "OSMesa"))),
    reason="dm_control needs the system packages in docs/installing.md",
)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """Four plain green clips, each of its own brightness."""
    folder = tmp_path_factory.mktemp("Clips")
    for number in range(4):
        save_mp4(
            folder / f"{number}.mp4",
            np.full((3, 20, 30, 3), (0, 50 * number + 50, 0), np.uint8),
            10,
        )
    return f"video:path={folder}"


def first_frames(noise, count=1, testing=False):
    with make_batch_env("dmc:cheetah-run", 1, parse_noise(noise)) as env:
        env.testing(testing)
        frames = []
        for _ in range(count):
            env.reset(env.rows)
            frames.append(env.frames(env.rows)[0].astype(int))
        return np.array(frames), env.read_labels(env.rows)["position_3"]


def test_scoring_uses_clips_that_recording_never_does(clips):
    def played(testing):
        return set(np.rint(first_frames(clips, 12, testing)[0][:, 0, 0, 1] / 50) - 1)

    assert (played(False), played(True)) == ({0, 1, 2}, {3})


@pytest.mark.parametrize("noise", ["video", "camera:scale=0.1", "colour:scale=0.1"])
def test_a_distractor_changes_the_picture_and_not_the_task(noise, clips):
    (clean, state), (distracted, same) = (
        first_frames(x) for x in ((), clips if noise == "video" else noise)
    )
    changed, drawn = np.abs(clean - distracted).max(axis=3) > 2, clean.max(axis=3) > 0
    assert state == same
    assert changed.sum() > 20
    assert noise != "video" or changed[clean[..., 0] > 210].mean() < 0.2 < changed[~drawn].mean()
    assert not noise.startswith("colour") or not changed[~drawn].any()


def test_a_demonstrator_is_recorded_and_its_agent_keeps_the_action_repeat(clips, cli, tmp_path):
    (tmp_path / "mine.py").write_text(
        "def act(observation):\n    return [9 * observation['velocity'][0]]"
    )
    words = (
        "--policy",
        f"{tmp_path}/mine.py:act",
        "--episodes",
        2,
        "--action-repeat",
        20,
        "--noise",
        clips,
    )
    cli(
        "collect",
        "dmc:cartpole-balance",
        "--out",
        tmp_path / "data",
        "--size",
        "32x24",
        "--workers",
        1,
        *words,
    )
    data = vidrep.open_dataset(tmp_path / "data")
    assert (len(data.frames), data.frame_shape, data.labels["clip"].kind) == (
        102,
        (24, 32, 3),
        "distractor",
    )
    for episode in data.episodes:
        expected = np.clip(9 * episode.labels["velocity_0"][:-1], -1, 1)
        np.testing.assert_allclose(episode.actions[:, 0], expected, atol=1e-6)
    vidrep.imitate(data, tmp_path / "agent", steps=2, batch_size=4)
    result = cli(
        "play",
        tmp_path / "agent",
        "--env",
        "dmc:cartpole-balance",
        "--episodes",
        2,
        "--noise",
        clips,
    )
    assert result["interval"][0] < result["return"] < result["interval"][1]
    with av.open(result["video"]) as video:
        assert video.streams.video[0].frames == 50


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["dmc:cheetah-ran"], "Did you mean 'cheetah-run'"),
        (["dmc:cheetah-run", "--noise", "video:path=nowhere"], "no videos at nowhere"),
        (["gridworld", "--noise", "camera"], "is for dmc:"),
        (["gridworld", "--action-repeat", "2"], "cannot repeat"),
    ],
)
def test_a_mistake_is_explained(words, message, cli_error, tmp_path):
    assert message in cli_error("collect", *words, "--out", tmp_path)


def test_a_video_shows_in_every_domain(tmp_path):
    save_mp4(tmp_path / "magenta.mp4", np.full((3, 64, 64, 3), (255, 0, 255), np.uint8), 5)
    noise = parse_noise([f"video:path={tmp_path}"])
    for name in map("-".join, dict(load_suite("cheetah-run")[0].ALL_TASKS[::-1]).items()):
        with make_batch_env(f"dmc:{name}", 1, noise) as env:
            env.reset(env.rows)
            shown = np.abs(env.frames(env.rows) - np.array([255, 0, 255])).max(axis=3) < 40
        assert shown.mean() > 0.25, name
    with pytest.raises(vidrep.VidrepError, match="terrain"):
        make_batch_env("dmc:quadruped-escape", 1, noise)
