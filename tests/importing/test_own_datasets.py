import shutil
from pathlib import Path

import numpy as np
import pytest

import vidrep

STORED = Path(__file__).parents[1] / "formats"


def content(episode):
    arrays = [episode.actions, episode.rewards, episode.times, *episode.cameras.values()]
    named = episode.labels | episode.inputs
    return (
        [None if each is None else each[:].tolist() for each in arrays],
        {name: values.tolist() for name, values in named.items()},
        (episode.sources, episode.terminated, episode.truncated, episode.guessed),
    )


@pytest.mark.parametrize("name", ["1", "2", "gridworld", "robot"])
def test_a_copy_holds_all_that_the_dataset_does(request, imported, name):
    given = STORED / name / "dataset" if name.isdecimal() else request.getfixturevalue(name)
    dataset = vidrep.open_dataset(given)
    copy = imported(given)
    assert list(map(content, copy.episodes)) == list(map(content, dataset.episodes))
    for part in ("cameras", "labels", "types", "noise"):
        assert getattr(copy, part) == getattr(dataset, part)


def test_datasets_are_merged_selected_and_resized(clip, imported, shown, actions, refusal):
    first = imported([{"frames": clip([n, n + 1]), "actions": ["up"]} for n in range(4)])
    second = imported([{"frames": clip([8, 9]), "actions": ["down"]}], size="48x32")
    merged = imported([first, second])
    assert actions(merged) == [["up"]] * 4 + [["down"]]
    chosen = imported(merged, episodes="0,3:", size="48x48", grey=True)
    assert (shown(chosen, colours=False), chosen.frame_shape) == (
        [[0, 1], [3, 4], [8, 9]],
        (48, 48, 1),
    )
    assert "There is no episode 7:9. Choose from 0 to 4" in refusal(merged, episodes="7:9")
    assert "names no episodes" in refusal(merged, episodes="1-3")


def test_a_smaller_copy_still_knows_the_original_crop(tmp_path, write_video, imported, refusal):
    path = write_video(tmp_path / "a.mp4")
    geometry = imported(imported(path, crop="48x48+8+8"), size="32x32").geometry
    assert (geometry.crop.x, geometry.accepted) == (8, [(32, 32, 3), (64, 96, 3)])
    assert "selects from datasets" in refusal(path, episodes="0")


def test_a_part_of_a_vector_stays_all_that_a_policy_may_read(robot, imported):
    copy = imported(robot, camera="wrist", episodes=":2")
    assert (copy.frame_shape, copy.inputs) == ((8, 12, 3), {"state": 2})
    assert "state_2" in copy.labels


def test_a_dataset_of_version_1_can_be_appended_to(tmp_path):
    folder = shutil.copytree(STORED / "1" / "dataset", tmp_path / "data")
    before = list(map(content, vidrep.open_dataset(folder).episodes))
    grown = vidrep.import_data([np.full((3, 16, 16, 3), 7, np.uint8)], folder, append=True)
    assert list(map(content, grown.episodes[:-1])) == before
    np.testing.assert_array_equal(grown.episodes[-1].frames, np.full((3, 8, 8, 3), 7))


def test_datasets_are_joined_by_the_names_of_their_components(clip, imported, actions):
    episode = {"frames": clip(range(2)), "steer": [0.5], "gas": [2.5]}
    first, second = (imported([episode], action=each) for each in ("steer,gas", "gas,steer"))
    merged = imported([first, second])
    assert (merged.action_components, actions(merged)) == (["steer", "gas"], [[[0.5, 2.5]]] * 2)
    grown = vidrep.import_data(first, second.path, append=True)
    assert (grown.action_components, actions(grown)) == (["gas", "steer"], [[[2.5, 0.5]]] * 2)


def test_a_step_s_rate_and_repeat_follow_the_frames_that_are_kept(tmp_path, write_video, imported):
    path = write_video(tmp_path / "a.mp4")
    for dataset in (
        imported(path, stride=2),
        imported(path, fps=5),
        imported(imported(path), stride=2),
    ):
        assert (dataset.rate, dataset.action_repeat) == (5, 2)


def test_rates_that_clash_are_refused_where_there_are_actions(
    tmp_path, write_video, imported, refusal, capsys
):
    paths = [write_video(tmp_path / f"{n}.mkv", times=range(0, 12 * n, n)) for n in (1, 2)]
    imported(paths)
    assert "--fps 5" in capsys.readouterr().err
    paths[0].with_suffix(".csv").write_text("action\n" + "1\n" * 12)
    assert "--fps 5" in refusal(paths)
    assert "--fps 5" in refusal([imported(each) for each in paths])
    assert imported(paths, fps=5).rate == 5


def test_a_key_that_was_left_out_on_purpose_is_not_taken_for_unheld(
    clip, imported, refusal, actions
):
    idle, busy = ({"frames": clip(range(2)), "keys": [x], "y": [5]} for x in ("none", "a+w"))
    both = imported([idle, busy], action="keys,y")
    assert actions(imported([imported([idle], action="keys,y"), both])) == [
        [[0, 0, 5]],
        *actions(both),
    ]
    assert both.action_components == ["keys=a", "keys=w", "y"]
    assert "(keys=w, y) in" in refusal([both, imported([busy], action=["keys=w", "y"])])
