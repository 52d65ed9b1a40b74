import json
import shutil

import numpy as np
import pytest
import zarr
from imagecodecs.numcodecs import Jpegxl, register_codecs

EPISODES = [[0, 1, 2, 3], [4, 5, 6], [7, 8, 9, 10, 11]]


@pytest.fixture
def buffer(tmp_path, clip, monkeypatch):
    monkeypatch.setattr("vidrep.importing.arrays.lazy.BLOCK_BYTES", 0)

    def write(version=2, chunk=5, ends=(4, 7, 12), codec="auto", **changed):
        root = zarr.open_group(tmp_path / "push.zarr", mode="w", zarr_format=version)
        steps = np.arange(12.0)[:, None]
        arrays = {"img": clip().astype(np.float32), "action": steps * [1, -1]}
        for key, values in (arrays | {"state": steps + np.arange(3)} | changed).items():
            compressor = codec if values.ndim == 4 else "auto"
            chunks = (chunk, *values.shape[1:])
            root.create_array(f"data/{key}", data=values, chunks=chunks, compressors=compressor)
        root.create_array("meta/episode_ends", data=np.array(ends))
        return tmp_path / "push.zarr"

    return write


@pytest.mark.parametrize("packing", ["folder", "format 3", "zip of contents", "zip of folder"])
def test_a_buffer_is_read_however_it_is_packed(buffer, imported, shown, packing):
    path = buffer(3 if packing == "format 3" else 2)
    if "zip" in packing:
        place = (path,) if "contents" in packing else (path.parent, path.name)
        path = shutil.make_archive(str(path.with_name("push")), "zip", *place)
    dataset = imported(path)
    assert (shown(dataset), list(dataset.cameras)) == (EPISODES, ["img"])
    assert dataset.episodes[1].actions.tolist() == [[4, -4], [5, -5]]
    assert (dataset.inputs, list(dataset.labels)) == ({}, ["state_0", "state_1", "state_2"])


def test_only_the_named_part_of_the_state_is_an_input(buffer, imported):
    [_, episode, _] = imported(buffer(), input="state[:2]").episodes
    assert episode.inputs["state"].tolist() == [[4, 5], [5, 6], [6, 7]]
    assert list(episode.labels) == ["state_2"]


def test_umi_has_jpeg_xl_frames_and_readings_of_its_gripper(buffer, clip, imported, shown):
    register_codecs(verbose=False)
    path = buffer(chunk=1, codec=Jpegxl(level=99), img=clip(), robot0_eef_pos=np.ones((12, 3)))
    dataset = imported(path)
    assert (shown(dataset), dataset.inputs) == (EPISODES, {"robot0_eef_pos": 3})


@pytest.mark.parametrize("content", [None, b"broken"])
def test_a_lost_chunk_is_not_read_as_black(buffer, imported, refusal, shown, content):
    chunk = buffer() / "data" / "img" / "2.0.0.0"
    chunk.write_bytes(content) if content else chunk.unlink()
    assert "(episode 2)" in refusal(chunk.parents[2])
    assert shown(imported(chunk.parents[2], skip_bad=True)) == EPISODES[:2]


def test_a_buffer_that_does_not_add_up_is_refused(buffer, refusal):
    assert "its last episode ends at 14" in refusal(buffer(ends=(4, 14)))
    assert "rising whole numbers" in refusal(buffer(ends=(7, 4, 12)))
    assert "no pictures" in refusal(buffer(img=np.ones((12, 2))))
    assert "Unpack it" in refusal(shutil.make_archive(str(buffer()), "tar", buffer()))
    shutil.rmtree((path := buffer()) / "meta")
    assert "no replay buffer" in refusal(path)


def test_a_codec_that_unpickles_is_refused(buffer, refusal):
    path = buffer() / "data" / "state" / ".zarray"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"compressor": {"id": "pickle"}}))
    assert "pickle" in refusal(path.parents[2])


def test_a_lost_chunk_of_actions_is_not_read_as_zeros(buffer, imported):
    ((path := buffer()) / "data" / "action" / "1.0").unlink()
    assert imported(path).episodes[1].actions.tolist() == [[4, -4], [None, None]]


def test_umi_s_pose_is_both_input_and_action(buffer, imported):
    poses = {
        "robot0_eef_pos": np.arange(24.0).reshape(12, 2),
        "robot0_gripper_width": np.ones((12, 1)),
    }
    shutil.rmtree((path := buffer(**poses)) / "data" / "action")
    following, named = (imported(path, action=each).episodes[1] for each in ((), "robot0_eef_pos"))
    assert following.actions.tolist() == [[10, 11, 1], [12, 13, 1]]
    assert (
        named.actions.tolist() == named.inputs["robot0_eef_pos"][:-1].tolist() == [[8, 9], [10, 11]]
    )


def test_diffusion_policy_s_videos_lie_beside_the_buffer(
    tmp_path, buffer, clip, write_video, imported, refusal, shown
):
    """The robot is commanded at a third of the cameras' rate, and one of those stops early."""
    path = buffer(timestamp=1.7e9 + 0.3 * np.arange(12), robot_eef_pose=np.ones((12, 6)))
    shutil.rmtree(path / "data" / "img")
    path = path.rename(tmp_path / "replay_buffer.zarr")
    for episode, length in enumerate((12, 9, 12)):
        for camera in (0, 1):
            frames = clip(20 * camera + np.arange(length))
            write_video(tmp_path / "videos" / str(episode) / f"{camera}.mp4", frames)
    dataset = imported(path)
    assert shown(dataset) == [[0, 3, 6, 9], [0, 3, 6], [0, 3, 6, 9]]
    assert (list(dataset.cameras), dataset.inputs) == (
        ["camera_0", "camera_1"],
        {"robot_eef_pose": 6},
    )
    assert (dataset.rate, dataset.episodes[2].actions[:, 0].tolist()) == (3.333, [7, 8, 9])
    assert shown(imported(path, camera="camera_1", episodes="1")) == [[20, 23, 26]]
    write_video(tmp_path / "videos" / "2" / "0.mp4", clip(range(2)))
    assert "has frames for 1" in refusal(path)


def test_classes_may_be_zero_for_a_whole_chunk(buffer, imported):
    dataset = imported(buffer(action=np.repeat([1, 0, 2], 5)[:12]))
    assert dataset.episodes[1].actions.tolist() == [1, 0]
