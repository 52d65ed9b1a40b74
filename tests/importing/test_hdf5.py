import io
import sys

import h5py
import numpy as np
import pytest
from PIL import Image


def save(path, arrays, **options):
    with h5py.File(path, "w") as file:
        for key, values in arrays.items():
            file.create_dataset(key, data=values, **options)
    return path


@pytest.fixture
def demos(tmp_path, clip):
    def write(cameras, joints, turn=lambda frames: frames):
        arrays = {"mask/valid": [b"demo_10"], "mask/train": [b"demo_0", b"demo_2"]}
        for number in (0, 2, 10):
            steps = np.arange(number, number + 4)
            own = {f"obs/{name}": turn(clip(steps + 20 * n)) for n, name in enumerate(cameras)}
            own |= {f"obs/{name}": np.ones((4, 2)) for name in (*joints, "object")}
            own |= {f"next_{key}": values for key, values in own.items()}
            own |= {"actions": steps[:, None] * [1.0, -1], "actions_abs": np.zeros((4, 2))}
            own |= {"rewards": [0, 1, 1, 1], "dones": [0, 1, 0, 1]}
            arrays |= {f"data/demo_{number}/{key}": values for key, values in own.items()}
        return save(tmp_path / "demo.hdf5", arrays, compression="gzip")

    return write


def test_robomimic(demos, imported, shown, refusal):
    path = demos(["agentview_image", "robot0_eye_in_hand_image"], ["robot0_eef_pos"])
    dataset = imported(path)
    assert shown(dataset) == [[0, 1, 2, 3], [2, 3, 4, 5], [10, 11, 12, 13]]
    assert list(dataset.cameras) == ["agentview_image", "robot0_eye_in_hand_image"]
    assert dataset.inputs == {"robot0_eef_pos": 2}
    assert dataset.episodes[2].actions.tolist() == [[10, -10], [11, -11], [12, -12]]
    assert {name[:-2] for name in dataset.labels} == {"object", "actions_abs"}
    assert shown(imported(path, episodes="valid")) == [[10, 11, 12, 13]]
    assert "0 to 10, train, valid" in refusal(path, episodes="test")
    assert not imported(path, action="actions_abs").episodes[0].actions.any()


def test_libero_is_turned_upright_and_its_actions_lead_into_their_rows(demos, imported, shown):
    cameras, joints = ["agentview_rgb", "eye_in_hand_rgb"], ["gripper_states", "joint_states"]
    path = demos(cameras, joints, lambda frames: frames[:, ::-1])
    dataset = imported(path)
    assert (shown(dataset)[0], list(dataset.inputs)) == ([0, 1, 2, 3], joints)
    assert dataset.episodes[0].actions[:, 0].tolist() == [1, 2, 3]
    np.testing.assert_array_equal(imported(path, flip="none").frames[0], dataset.frames[0][::-1])
    assert shown(imported(path, flip="vertical"))[0] == [0, 1, 2, 3]


def test_a_file_without_pictures_says_so(demos, refusal, tmp_path):
    path = demos([], ["robot0_eef_pos"])
    for given in (path, tmp_path):
        assert "robomimic HDF5 with no pictures, only: actions" in refusal(given)
    assert "no pictures" in refusal(save(path, {"weights": np.ones((3, 3))}))


@pytest.mark.parametrize("form", ["raw", "padded", "uneven"])
def test_aloha(tmp_path, clip, imported, shown, form):
    def stored(frames):
        files = [io.BytesIO() for _ in frames]
        for frame, file in zip(frames, files, strict=True):
            Image.fromarray(frame).save(file, "JPEG", quality=95)
        rows = [np.frombuffer(file.getvalue(), np.uint8) for file in files]
        return {
            "raw": frames,
            "padded": np.stack([np.pad(row, (0, 4000 - len(row))) for row in rows]),
            "uneven": np.array(rows, h5py.vlen_dtype(np.uint8)),
        }[form]

    for number in (2, 10):
        steps = np.arange(number, number + 3)
        arrays = {"observations/images/cam_high": stored(clip(steps)), "action": steps[:, None] / 2}
        arrays |= {"observations/images/cam_left_wrist": stored(clip(steps + 20))}
        arrays |= {"observations/qpos": np.ones((3, 14)), "observations/qvel": np.ones((3, 2))}
        save(tmp_path / f"episode_{number}.hdf5", arrays | {"compress_len": np.ones((2, 3))})
    dataset = imported(tmp_path)
    assert shown(dataset, tolerance=16) == [[2, 3, 4], [10, 11, 12]]
    assert (list(dataset.cameras), dataset.inputs) == (["cam_high", "cam_left_wrist"], {"qpos": 14})
    assert dataset.episodes[1].actions.tolist() == [[5], [5.5]]
    assert list(dataset.labels) == ["qvel_0", "qvel_1"]


def test_flat_arrays_are_divided_as_in_an_archive(tmp_path, clip, imported, shown):
    arrays = {"data/img": clip(range(5)), "meta/episode_ends": [2, 5], "task": "push"}
    dataset = imported(save(tmp_path / "flat.h5", arrays | {"room": ["a", "b", "c", "d", "é"]}))
    assert shown(dataset) == [[0, 1], [2, 3, 4]]
    assert dataset.types["label/room"].names[-1] == "é"


def test_damage_is_not_taken_for_a_video(demos, refusal):
    path = demos(["agentview_image"], [])
    path.write_bytes(path.read_bytes()[:3000])
    assert "is damaged, or not HDF5" in refusal(path)


def test_weights_beside_a_video_are_no_recording(tmp_path, write_video, imported, monkeypatch):
    path = save(tmp_path / "model.h5", {"conv/kernel:0": np.ones((3, 3, 32, 32))})
    write_video(tmp_path / "a.mp4")
    assert imported(tmp_path).origin["unused"] == [str(path)]
    monkeypatch.setitem(sys.modules, "h5py", None)  # as without the extra
    assert imported(tmp_path).origin["unused"] == [str(path)]


def test_nothing_outside_the_file_is_read(tmp_path, clip, imported, refusal):
    other, path = save(tmp_path / "other.h5", {"x": np.ones(3)}), tmp_path / "a.h5"
    with h5py.File(save(path, {"image": clip(range(3))}), "a") as file:
        file["x"] = h5py.ExternalLink(other, "x")
    assert imported(path).labels == {}
    with h5py.File(path, "a") as file:
        file.create_dataset("y", (3,), np.uint8, external=[(other, 0, 3)])
    assert "stored in other files" in refusal(path)


def test_numbered_groups_of_any_name_are_episodes_unless_they_are_cameras(tmp_path, clip, imported):
    for word, episodes, cameras in (("Trial", 2, 1), ("camera", 1, 2)):
        dataset = imported(save(tmp_path / "a.h5", {f"{word}{n}/rgb": clip() for n in range(2)}))
        assert (len(dataset.episodes), len(dataset.cameras)) == (episodes, cameras)


def test_mobile_aloha_s_wheels_are_part_of_the_action(tmp_path, clip, imported):
    arrays = {"observations/images/cam_high": clip(range(2)), "action": np.ones((2, 2))}
    dataset = imported(save(tmp_path / "a.hdf5", arrays | {"base_action": np.full((2, 1), 2.0)}))
    assert dataset.episodes[0].actions.tolist() == [[1, 1, 2]]


def test_an_array_for_each_frame_is_called_a_single_frame(tmp_path, clip, refusal):
    frames = {f"frame_{n}_x": frame for n, frame in enumerate(clip())}
    assert "single frame" in refusal(save(tmp_path / "a.h5", frames))


def test_chunks_that_were_never_written_are_neither_black_nor_zero(
    tmp_path, clip, imported, refusal
):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.create_dataset("image", (6, 64, 96, 3), np.uint8, chunks=(2, 32, 96, 3))[:4] = clip(
            range(4)
        )
        file.create_dataset("action", (6, 1), float, chunks=(2, 1))[:2] = [[0], [1]]
    assert "never written" in refusal(path)
    with h5py.File(path, "a") as file:
        file["image"][4:] = 0
    assert imported(path).episodes[0].actions.tolist() == [[0], [1], [None], [None], [None]]


def test_episodes_of_one_file_are_never_scaled_apart(tmp_path, refusal):
    demos = {f"data/demo_{n}/image": np.full((2, 8, 8, 3), x) for n, x in enumerate((200.0, 0.9))}
    assert "--white" in refusal(save(tmp_path / "a.h5", demos))
