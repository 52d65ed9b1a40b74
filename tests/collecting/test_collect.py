import subprocess

import numpy as np
import pytest

import vidrep
from vidrep.collecting import collect

SMALL_SHARDS = "from vidrep.collecting import collect; collect.SHARD_FRAMES = 300"


def test_noise_changes_no_trajectory(gridworld, tmp_path):
    clean = vidrep.collect("gridworld", tmp_path, frames=1200)
    np.testing.assert_array_equal(clean.starts, gridworld.starts)
    for name in clean.types:
        np.testing.assert_array_equal(clean.column(name).values, gridworld.column(name).values)
    assert 0.8 < (clean.frames[:] == gridworld.frames[:]).mean() < 0.99
    assert {gridworld.labels[name].kind for name in gridworld.labels.keys() - clean.labels} == {
        "distractor"
    }


@pytest.mark.parametrize("share", [0, 0.1])
def test_a_share_of_the_episodes_keeps_actions_and_the_frames_stay(share, gridworld, tmp_path):
    few = vidrep.collect("gridworld", tmp_path, frames=1200, noise=["diamonds"], action_share=share)
    np.testing.assert_array_equal(few.frames[:], gridworld.frames[:])
    kept = [n for n, episode in enumerate(few.episodes) if episode.actions is not None]
    assert len(kept) == np.ceil(share * len(few.episodes))
    assert kept == [n for n, episode in enumerate(few.episodes) if episode.rewards is not None]
    for number in kept:
        assert list(few.episodes[number].actions) == list(gridworld.episodes[number].actions)


def test_each_action_is_the_one_taken_from_its_frame(gridworld):
    for episode in gridworld.episodes[:-1]:
        labels, forward = episode.labels, episode.actions == 2
        moved = forward & (labels["wall_1_ahead"][:-1] == 0)
        np.testing.assert_array_equal(
            labels["wall_1_ahead"][1:][moved], labels["wall_2_ahead"][:-1][moved]
        )
        assert episode.terminated == (episode.rewards[-1] == 1) != episode.truncated


def test_the_mixture_lies_between_random_and_optimal_play(gridworld, tmp_path):
    def success(dataset):
        return np.mean([episode.terminated for episode in dataset.episodes[:-1]])

    random, optimal = (
        vidrep.collect("gridworld", tmp_path / policy, frames=600, policy=policy)
        for policy in ("random", "optimal")
    )
    assert success(random) < 0.1 < success(gridworld) < 0.7 < success(optimal) == 1


def test_a_killed_collection_resumes_to_the_same_dataset(launch, wait_until, tmp_path, monkeypatch):
    out = tmp_path / "killed"
    process = launch("collect", "gridworld", "--out", out, "--frames", 6000, setup=SMALL_SHARDS)
    wait_until((out / "shard-000001.index").exists)
    process.kill(), process.wait()
    with pytest.raises(vidrep.VidrepError, match="unfinished"):
        vidrep.open_dataset(out)
    written = (out / "shard-000000.frames").stat().st_mtime_ns
    monkeypatch.setattr(collect, "SHARD_FRAMES", 300)
    resumed, unbroken = (
        vidrep.collect("gridworld", each, frames=6000) for each in (out, tmp_path / "whole")
    )
    assert resumed.fingerprint == unbroken.fingerprint
    assert (out / "shard-000000.frames").stat().st_mtime_ns == written


def test_a_full_disk_is_explained_and_leaves_nothing_that_opens(launch, cli, cli_error, tmp_path):
    words = ("collect", "gridworld", "--out", tmp_path, "--frames", 500)
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))"
    process = launch(*words, setup=limit, stderr=subprocess.PIPE)
    assert b"Free some disk space" in process.communicate()[1]
    assert process.returncode == 2
    assert "unfinished" in cli_error("info", tmp_path)
    assert cli(*words)["frames"] == 500


@pytest.mark.parametrize("share", [0.002, 0.02, 0.3, 1])
def test_the_nearest_whole_number_of_episodes_keeps_its_actions(
    share, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(collect, "SHARD_FRAMES", 200)
    episodes = vidrep.collect("gridworld", tmp_path, frames=1000, action_share=share).episodes
    kept = sum(episode.actions is not None for episode in episodes)
    assert kept == min(round(share * len(episodes)), sum(len(each) > 1 for each in episodes))
    assert f"Kept the actions of {kept} of {len(episodes)} episodes" in capsys.readouterr().err
