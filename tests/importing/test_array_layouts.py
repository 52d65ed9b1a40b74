import numpy as np
import pytest

STEPS = np.arange(12)
THREE = STEPS.reshape(3, 4).tolist()


@pytest.mark.parametrize(
    "division",
    [
        {"episode_index": STEPS // 4},
        {"episode_ends": [4, 8, 12]},
        {"episode_ends": [3, 7, 11]},
        {"episode_ends": STEPS % 4 == 3},
        {"dones": STEPS % 4 > 1},
        {"episode_index": STEPS // 4, "dones": STEPS % 2},
    ],
)
def test_episodes_are_divided_as_the_arrays_say(clip, imported, shown, division):
    assert shown(imported([{"frames": clip(), **division}])) == THREE


def test_episode_ends_must_reach_the_end(clip, refusal):
    assert "episode_ends end with [4, 8]" in refusal([{"frames": clip(), "episode_ends": [4, 8]}])


def test_the_action_may_have_other_names(clip, imported, actions):
    frames = clip(range(3))
    [episode] = imported([{"obs": frames, "acts": [4, 5], "rews": [1, 2]}]).episodes
    assert (episode.actions.tolist(), episode.rewards.tolist()) == ([4, 5], [1, 2])
    parts = {"frames": frames, "action_grip": [1, 0], "action_arm": [[2, 3], [4, 5]]}
    assert actions(imported([parts | {"action_space": 7}])) == [[[1, 2, 3], [0, 4, 5]]]
    named = {"frames": frames, "turn": [1, 2, 3], "gas": [4, 5]}
    assert actions(imported([named], action=["gas", "turn"])) == [[[4, 1], [5, 2]]]


@pytest.mark.parametrize("envs", [1, 2])
def test_a_buffer_of_stable_baselines3_is_read_along_time(tmp_path, clip, imported, shown, envs):
    from gymnasium import spaces
    from stable_baselines3.common.buffers import ReplayBuffer

    pictures = spaces.Box(0, 255, (3, 64, 96), np.uint8)
    buffer = ReplayBuffer(9 * envs, pictures, spaces.Discrete(64), "cpu", envs)
    for step in range(7):
        numbers = step + 20 * np.arange(envs)
        frames, done = clip(numbers).transpose(0, 3, 1, 2), numbers == 2
        buffer.add(frames, frames, numbers, np.ones(envs), done, [{}] * envs)
    kept = ("observations", "next_observations", "actions", "rewards", "dones", "pos", "full")
    np.savez(tmp_path / "buffer.npz", **{name: getattr(buffer, name) for name in kept})
    dataset = imported(tmp_path / "buffer.npz")
    expected = [[0, 1, 2], [3, 4, 5, 6], list(range(20, 27))][: envs + 1]
    assert shown(dataset) == expected
    assert [each.actions.tolist() for each in dataset.episodes] == [own[:-1] for own in expected]


def test_the_user_may_say_which_axis_is_time(clip, imported, shown):
    episode = {"frames": clip().reshape(3, 4, 64, 96, 3)}
    assert shown(imported([episode], first_axis="time")) == np.transpose(THREE).tolist()
    ended = episode | {"dones": np.reshape(STEPS % 4 == 3, (3, 4))}
    assert shown(imported([ended])) == THREE


@pytest.mark.parametrize(
    ("arrange", "cause"),
    [
        (lambda x: x, "--stacked 4"),
        (lambda x: x[..., 0], "--stacked 4"),
        (lambda x: x[..., 0].transpose(0, 2, 3, 1), "--stacked 4"),
        (lambda x: x.transpose(0, 1, 4, 2, 3).reshape(6, 12, 64, 96), "--stacked"),
    ],
    ids=["colour", "grey first", "grey last", "colours side by side"],
)
def test_a_stack_is_refused_until_it_is_named(clip, imported, refusal, shown, arrange, cause):
    stacks = arrange(np.stack([clip(range(step, step + 4)) for step in range(6)]))
    assert cause in refusal([{"frames": stacks}])
    dataset = imported([{"frames": stacks, "actions": np.arange(5)}], stacked=4)
    assert shown(dataset, colours=False) == [list(range(3, 9))]


@pytest.mark.parametrize(
    ("stored", "settings"),
    [
        (np.s_[..., ::-1], {"bgr": True}),
        (np.s_[:, ::-1], {"flip": "vertical"}),
        (np.s_[:, :, ::-1], {"flip": "horizontal"}),
        (np.s_[:, ::-1, ::-1, ::-1], {"flip": "both", "bgr": True}),
    ],
)
def test_options_undo_what_no_file_reveals(
    tmp_path, clip, write_video, imported, shown, stored, settings
):
    frames = clip(range(3))[stored]
    for given in ([frames], write_video(tmp_path / "a.mp4", frames)):
        assert shown(imported(given, size="48x32", **settings), tolerance=24) == [[0, 1, 2]]


def test_actions_that_begin_with_zeros_are_pointed_out(tmp_path, clip, imported, capsys):
    for first, said in (([0, 0], True), ([1, 0], False)):
        np.savez(tmp_path / "a.npz", image=clip(range(3)), action=[first, [0, 1], [1, 0]])
        imported(tmp_path / "a.npz")
        assert ("--incoming-actions" in capsys.readouterr().err) == said


def test_actions_are_never_pictures(tmp_path, refusal):
    np.savez(tmp_path / "a.npz", robot_actions=np.linspace(0, 1, 2 * 12 * 8).reshape(2, 12, 8))
    np.save(tmp_path / "a_action.npy", np.linspace(0, 1, 2 * 12 * 8).reshape(2, 12, 8))
    for name in ("a.npz", "a_action.npy"):
        assert "holds no frames" in refusal(tmp_path / name)


def test_a_buffer_of_grey_stacks_keeps_each_environment_s_newest(clip, imported, shown):
    stacks = np.array([[clip(range(n, n + 4))[..., 0] for n in (t, t + 20)] for t in range(5)])
    buffer = {"observations": stacks, "actions": np.ones((5, 2, 1)), "dones": np.zeros((5, 2))}
    assert shown(imported([buffer], stacked=4), colours=False) == [
        [3, 4, 5, 6, 7],
        [23, 24, 25, 26, 27],
    ]


def test_a_file_for_each_step_is_called_a_single_frame(tmp_path, clip, refusal):
    np.savez(tmp_path / "step.npz", rgb_static=clip()[0], actions=np.zeros(7))
    assert "single frame" in refusal(tmp_path)
