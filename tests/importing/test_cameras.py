import numpy as np
import pytest

BOTH = {"camera": ["top", "wrist=48x32"]}


def numbers(dataset, shown, camera):
    class View:
        episodes = tuple(
            type("", (), {"frames": each.cameras[camera]}) for each in dataset.episodes
        )

    return shown(View, tolerance=40)


@pytest.mark.parametrize(
    ("video", "table"),
    [
        ("ep{n}/{camera}.mp4", "ep{n}/actions.csv"),
        ("ep{n}/{camera}.mp4", "ep{n}.csv"),
        ("ep{n}_{camera}.mp4", "ep{n}.csv"),
        ("{camera}-ep{n}.mkv", "ep{n}.csv"),
        ("ep{n}.{camera}.mp4", "ep{n}.wrist.csv"),
        ("{camera}/ep{n}.mp4", "ep{n}.csv"),
    ],
)
def test_videos_side_by_side_are_one_episode(
    tmp_path, clip, write_video, imported, shown, video, table
):
    for n in (1, 2):
        for first, camera in ((10 * n, "top"), (10 * n + 5, "wrist")):
            write_video(
                tmp_path / "in" / video.format(n=n, camera=camera), clip(range(first, first + 3))
            )
        (tmp_path / "in" / table.format(n=n)).write_text(f"action,q_0,q_1\n{n},0,1\n7,2,3\n8,4,5\n")
    dataset = imported(tmp_path / "in", input="q", **BOTH)
    assert numbers(dataset, shown, "top") == [[10, 11, 12], [20, 21, 22]]
    assert numbers(dataset, shown, "wrist") == [[15, 16, 17], [25, 26, 27]]
    second = dataset.episodes[1]
    assert (second.actions.tolist(), second.labels) == ([2, 7], {})
    assert second.inputs["q"].tolist() == [[0, 1], [2, 3], [4, 5]]
    assert second.cameras["wrist"].shape == (3, 32, 48, 3)


def test_cameras_that_do_not_match_are_refused(tmp_path, clip, write_video, refusal):
    write_video(tmp_path / "in" / "a_top.mp4", clip(range(4)))
    assert "no partner from the camera wrist" in refusal(tmp_path / "in", **BOTH)
    write_video(tmp_path / "in" / "a_wrist.mp4", clip(range(3)))
    assert "ends after 3 frames" in refusal(tmp_path / "in", **BOTH)
    write_video(tmp_path / "in" / "a_wrist.mp4", clip(range(4)), times=[0, 4, 8, 12])
    assert "one frame rate" in refusal(tmp_path / "in", **BOTH)
    assert "No recording has left or right" in refusal(tmp_path / "in", camera=["left", "right"])


def test_arrays_give_cameras_and_inputs_and_the_rest_stays_labels(robot, cli, tmp_path):
    episode = robot.episodes[0]
    assert episode.labels.keys() == {"before", "reach", "state_2"}
    assert (episode.inputs["state"].shape, episode.inputs["state"].dtype) == ((21, 2), np.float32)
    np.testing.assert_allclose(episode.inputs["state"][:, 0], episode.labels["reach"], rtol=1e-6)
    np.testing.assert_array_equal(episode.frames, episode.cameras["top"])
    summary = cli("info", robot.path, "--preview", tmp_path / "sheet.png")
    assert summary["cameras"] == {"top": [16, 16, 3], "wrist": [8, 12, 3]}
    assert summary["inputs"] == {"state": 2}


@pytest.mark.parametrize(
    ("state", "selection", "cause"),
    [
        (np.zeros((3, 2)), "state[:3]", "2 column(s)"),
        (np.zeros((3, 2)), "joints", "its columns are: state_0, state_1"),
        (np.zeros((2, 2)), "state", "for frame 2"),
        (np.array([0, np.nan, 1]), "state", "for frame 1"),
        (np.array(["a", "b", "c"]), "state", "text in the input"),
    ],
)
def test_an_input_must_be_numbers_for_every_frame(clip, refusal, state, selection, cause):
    assert cause in refusal([{"frames": clip(range(3)), "state": state}], input=selection)


def test_import_can_keep_a_share_of_the_actions(clip, imported):
    episodes = [{"frames": clip(range(3), (12, 8)), "actions": [0, 1]}] * 20
    kept = [each.actions is not None for each in imported(episodes, action_share=0.12).episodes]
    assert np.flatnonzero(kept).tolist() == [0, 10]


def test_the_three_resizers_agree(tmp_path, write_video, imported):
    """Pillow's defines the result; swscale's is for speed, and the encoder's for export."""
    import av
    import torch

    from vidrep.data.pictures import fitted
    from vidrep.nn.preprocess import Preprocess

    y, x = np.mgrid[:240, :320]
    frame = np.stack([128 + 100 * np.sin(x / 9), 128 + 100 * np.cos(y / 7), (x + y) / 2.2], 2)
    path = write_video(tmp_path / "a.mp4", frame.astype(np.uint8)[None].repeat(2, 0))
    with av.open(path) as video:
        source = next(video.decode()).to_ndarray(format="rgb24")
    for settings in ({}, {"pad": True, "grey": True}, {"crop": "200x100+7+31"}):
        dataset = imported(path, size="48x40", **settings)
        defined = fitted(source, dataset.geometry).astype(int)
        exported = Preprocess(dataset.geometry)(torch.from_numpy(source[None]))[0].numpy() * 255
        assert np.abs(exported - defined).max() <= 1.5
        assert np.abs(dataset.frames[0] - defined).mean() <= 2


def test_an_input_takes_no_neighbour_and_keeps_one_order(clip, imported):
    frames, joints = clip(range(2)), np.ones((2, 2))
    [episode] = imported(
        [{"frames": frames, "q": joints, "q_goal": 2 * joints}], input="q"
    ).episodes
    assert (episode.inputs["q"].tolist(), list(episode.labels)) == (
        [[1, 1]] * 2,
        ["q_goal_0", "q_goal_1"],
    )
    swapped = [
        {"frames": frames, a: [0, 1], b: [2, 3]}
        for a, b in (("q_hip", "q_knee"), ("q_knee", "q_hip"))
    ]
    inputs = [each.inputs["q"].tolist() for each in imported(swapped, input="q_*").episodes]
    assert inputs == [[[0, 2], [1, 3]], [[2, 0], [3, 1]]]
