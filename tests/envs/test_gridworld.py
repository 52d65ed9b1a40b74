import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import vidrep
from vidrep.envs.gridworld import GREY, YELLOW, GridWorld
from vidrep.envs.maze import FORWARD, LAYOUT, LEFT, RIGHT


@pytest.fixture
def world():
    made = GridWorld(300)
    made.reset(made.rows)
    return made


@pytest.mark.parametrize("noise", [(), ["diamonds", "reward"], ["gaussian", "mask"]])
def test_the_registered_environment_passes_check_env(noise):
    check_env(gymnasium.make("vidrep/GridWorld-v0", noise=noise).unwrapped)


def test_the_maze_is_the_benchmarks(world):
    assert np.array([list(row) for row in LAYOUT]).shape == (12, 12)
    assert 25 <= sum(row[1:-1].count("#") for row in LAYOUT[1:-1]) <= 33
    assert 0 <= world.maze.distances.min() <= world.maze.distances.max() < 100  # connected
    assert set(world.maze.distances[world.poses, world.keys]) == set(range(5, 11))


def test_a_walk_worked_out_by_hand():
    world = GridWorld(1)
    world.poses[:], world.keys[:] = 0, 9  # top left, facing east; the key is one cell south
    actions = (LEFT, FORWARD, RIGHT, RIGHT, FORWARD)  # the first step forward meets a wall
    steps = [world.step(np.array([action])) for action in actions]
    assert [step.rewards[0] for step in steps] == [-0.01] * 4 + [1.0]
    assert [step.terminated[0] for step in steps] == [False] * 4 + [True]


def test_the_view_turns_with_the_agent():
    world = GridWorld(2)
    world.poses[:], world.keys[:] = (0, 1), 2  # facing east and south; the key is two cells east
    labels = world.read_labels(world.rows)
    assert list(zip(labels["key_row"], labels["key_column"], strict=True)) == [(4, 3), (6, 1)]
    assert labels["wall_0_ahead_left"].tolist() == [1, 0]


def test_an_episode_is_cut_off_after_twelve_actions(world):
    cut = [world.step(np.full(world.count, LEFT)).truncated.mean() for _ in range(12)]
    assert cut == [0] * 11 + [1]


def test_labels_and_state_describe_the_pixels(world):
    tiles = world.frames(world.rows).reshape(-1, 7, 8, 7, 8, 3)
    key = (tiles == YELLOW).all(axis=-1).any(axis=(2, 4))
    walls = (tiles == GREY).all(axis=(2, 4, 5))
    labels = world.read_labels(world.rows)
    seen = np.flatnonzero(labels["key_visible"])
    np.testing.assert_array_equal(
        np.argwhere(key), np.c_[seen, labels["key_row"][seen], labels["key_column"][seen]]
    )
    np.testing.assert_array_equal(labels["wall_2_ahead_right"], walls[:, 4, 4])
    np.testing.assert_array_equal(
        world.state(world.rows).reshape(-1, 2, 7, 7), np.stack([walls, key], 1)
    )


def test_reward_noise_is_paid_but_kept_apart_and_ignores_the_agent():
    terms = []
    for action in (LEFT, FORWARD):
        env = vidrep.make_env("gridworld", ["diamonds", "reward"])
        env.reset(seed=3)
        steps = [env.step(action) for _ in range(4)]
        assert {info["true_reward"] for *_, info in steps} == {-0.01}
        terms.append([reward + 0.01 for _, reward, *_ in steps])
    assert terms[0] == terms[1]
    assert len(set(terms[0])) == 4
