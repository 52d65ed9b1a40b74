import numpy as np
import pytest
import torch

import vidrep
from vidrep.data.splits import episode_spans, hold_out
from vidrep.evaluation import bare_video
from vidrep.evaluation.response import response_map
from vidrep.evaluation.scarcity import folds
from vidrep.evaluation.transitions import score_each_episode, score_transitions


@pytest.fixture(scope="module")
def world(store):
    """Pixel 0 is a counter that the action moves, and pixel 1 names the episode."""
    rng, episodes = np.random.default_rng(0), []
    for number in range(100):
        actions = rng.integers(2, size=19)
        count = (rng.integers(4) + np.cumsum([0, *actions])) % 4
        frames = np.uint8([80 * count, np.full(20, number // 2)]).T.reshape(20, 1, 2, 1)
        episodes.append({"frames": frames, "actions": actions, "rewards": count[1:] * 0.5})
    data = store(episodes)
    state, distractor = (
        lambda frames, x=x: np.float32(data.frames[frames][:, 0, x]) for x in (0, 1)
    )
    return data, hold_out(data, 0), state, distractor


def test_actions_and_rewards_are_predicted_from_the_state_alone(world):
    data, parts, state, distractor = world
    good, bad = (score_transitions(each, data, parts, 2000, 0) for each in (state, distractor))
    assert min(good["action_from_pair"], good["reward"]) > 0.8
    assert max(good["action_from_frame"], *bad.values()) < 0.05


def test_bare_video_tells_what_recurs_from_what_names_an_episode(world):
    data, parts, state, distractor = world
    transfer = [
        bare_video.next_frame_transfer(e, data, parts, 2000, 0) for e in (state, distractor)
    ]
    assert transfer[0] > transfer[1] + 0.1
    named = [bare_video.episode_accuracy(e, parts[2], 0)["accuracy"] for e in (state, distractor)]
    assert named[0] < 0.2 < 0.8 < named[1]


def test_effective_rank_counts_equal_directions():
    assert bare_video.effective_rank(np.vstack([np.eye(8)[:3], -np.eye(8)[:3]])) == pytest.approx(3)
    assert bare_video.effective_rank(np.ones((5, 8))) == 0


def test_the_response_map_marks_the_pixels_that_are_read():
    corner = torch.nn.Sequential(torch.nn.ZeroPad2d((0, -20, 0, -20)), torch.nn.Flatten())
    frame = np.full((24, 24, 1), 255, np.uint8)
    found = response_map(vidrep.wrap_module(corner).encode, {"camera": frame[None]}, frame * 0)
    assert found[:4, :4].min() > 0
    assert found[5:].max() == found[:, 5:].max() == 0


@pytest.mark.parametrize("count", [4, 5, 11, 50])
def test_every_episode_is_tested_once_and_never_trained_on_meanwhile(count):
    dealt = list(folds(count))
    assert sorted(np.concatenate([test for _, _, test in dealt])) == list(range(count))
    for fold in dealt:
        assert all(map(len, fold))
        assert sorted(np.concatenate(fold)) == list(range(count))


def test_each_of_a_few_episodes_gets_a_score(world, monkeypatch):
    monkeypatch.setattr("vidrep.evaluation.transitions.UPDATES", 150)
    data, _, state, distractor = world
    few = episode_spans(data)[:8]
    good, bad = (score_each_episode(each, data, few, 2000, 0) for each in (state, distractor))
    assert len(good) == 8
    assert np.mean(good) > 0.2 > 0.05 > np.mean(bad)
