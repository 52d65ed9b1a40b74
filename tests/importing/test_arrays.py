import io
import json
import pickle
import zipfile

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image

ALL = [list(range(12))]


@pytest.fixture
def npz(tmp_path):
    def save(**arrays):
        np.savez_compressed(tmp_path / "data.npz", **arrays)
        return tmp_path / "data.npz"

    return save


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.transpose(0, 3, 1, 2).copy(),
        lambda x: x.astype(np.float16) / 255,
        lambda x: x.astype(">f4"),
        lambda x: x.astype(np.int64),
        lambda x: x.astype(np.uint16) * 257,
        np.asfortranarray,
        lambda x: np.concatenate([x, np.full_like(x[..., :1], 255)], axis=3),
        lambda x: np.concatenate([x[::-1], x[::-1], x], axis=3).transpose(0, 3, 1, 2),
    ],
    ids=["channels first", "0 to 1", "big-endian", "int64", "16 bits", "Fortran", "RGBA", "DrQ"],
)
def test_layouts_and_types_give_the_same_pixels(tmp_path, clip, npz, imported, change):
    np.save(tmp_path / "data.npy", change(clip()))
    for path in (tmp_path / "data.npy", npz(observations=change(clip()))):
        assert np.array_equal(imported(path, size="96x64").frames, clip())


def test_the_range_of_floats_is_judged_by_all_frames(npz, imported):
    frames = np.stack([np.ones((8, 8, 3)), np.full((8, 8, 3), 200.0)])
    assert imported(npz(frames=frames)).frames[:, 0, 0, 0].tolist() == [1, 200]


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        (np.linspace(-1, 1, 384).reshape(2, 8, 8, 3), "from -1 to 1"),
        (np.full((2, 8, 8, 3), np.nan), "NaN"),
        (np.full((2, 4, 8, 8), 90, np.uint8), "stack of grey frames"),
        (np.zeros((2, 8, 8, 8), np.uint8), "no axis is of 1, 3 or 4"),
        (np.zeros((8, 8, 3), np.uint8), "single frame"),
        (np.zeros((0, 8, 8, 3), np.uint8), "no frames"),
        (np.zeros((5, 17)), "shape (5, 17)"),
        (np.zeros((1, 2, 20000, 3), np.uint8), "the limit is 16,384"),
    ],
)
def test_frames_that_cannot_be_read_in_one_way_are_refused(npz, refusal, frames, cause):
    message = refusal(npz(frames=frames))
    assert "data.npz" in message
    assert cause in message


def test_a_batch_is_one_episode_a_row(clip, npz, imported, shown):
    actions = np.arange(12).reshape(3, 4)
    dataset = imported(npz(obs=clip().reshape(3, 4, 64, 96, 3), actions=actions))
    assert shown(dataset) == actions.tolist()
    assert [each.actions.tolist() for each in dataset.episodes] == actions[:, :3].tolist()


def test_flags_divide_a_flat_array_into_episodes(clip, npz, imported, shown):
    steps = np.arange(12)
    path = npz(observations=clip(), actions=steps, terminals=steps == 3, timeouts=steps == 7)
    dataset = imported(path)
    assert shown(dataset) == steps.reshape(3, 4).tolist()
    assert dataset.episodes[1].actions.tolist() == [4, 5, 6]
    endings = [(each.terminated, each.truncated) for each in dataset.episodes]
    assert endings == [(True, False), (False, True), (False, False)]


def test_an_end_midway_is_ambiguous_with_one_more_frame_than_steps(clip, npz, refusal):
    assert "ambiguous" in refusal(npz(observations=clip(), dones=np.arange(11) == 3))


@pytest.mark.parametrize(
    ("others", "first", "moved"),
    [({}, 5, True), ({"height": np.ones(12)}, 0, True), ({"height": np.ones(12)}, 5, False)],
    ids=["DrQ-v2", "V-D4RL", "RLDS"],
)
def test_time_steps_of_dm_env_lead_into_their_frames(clip, npz, imported, others, first, moved):
    steps = np.arange(12.0)[:, None] + first
    path = npz(observation=clip(), action=steps, reward=steps / 2, discount=np.ones(12), **others)
    for settings, incoming in (
        ({}, moved),
        ({"incoming_actions": True}, True),
        ({"outgoing_actions": True}, False),
    ):
        [episode], taken = imported(path, **settings).episodes, steps[incoming:][:11]
        assert episode.actions.tolist() == taken.tolist()
        assert episode.rewards.tolist() == (taken[:, 0] / 2).tolist()


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_the_depth_of_sixteen_bit_frames_is_judged(tmp_path, clip, npz, imported, bits):
    frames = np.rint(clip(range(3)) / 255 * (2**bits - 1)).astype(np.uint16)
    assert np.array_equal(imported(npz(frames=frames), size="96x64").frames, clip(range(3)))
    (tmp_path / "grey").mkdir()
    for number, frame in enumerate(frames):
        Image.fromarray(frame[..., 0]).save(tmp_path / "grey" / f"{number}.png")
    stored = imported(tmp_path / "grey", size="96x64").frames[:]
    assert np.array_equal(stored[..., 0], clip(range(3))[..., 0])


@pytest.mark.parametrize(
    ("values", "settings", "discrete"),
    [
        (1000 + 13 * np.arange(40), {}, False),
        (1000 + 13 * np.arange(40), {"discrete": "action"}, True),
        (np.arange(2000) % 300, {}, False),
        (np.arange(2000) % 64, {}, True),
    ],
)
def test_whole_numbers_that_are_no_few_classes_are_quantities(imported, values, settings, discrete):
    parts = [
        {"frames": np.zeros((len(own), 5, 5, 3), np.uint8), "actions": own}
        for own in np.split(values, 4)
    ]
    dataset = imported(parts, size="5x5", **settings)
    assert (
        dataset.types["action"].discrete == discrete == imported(dataset).types["action"].discrete
    )
    assert dataset.episodes[0].actions.tolist() == parts[0]["actions"][:-1].tolist()


def test_other_arrays_become_labels(clip, npz, imported, capsys):
    place = np.arange(24.0).reshape(12, 2)
    [episode] = imported(npz(frames=clip(), Lives=np.arange(12), place=place, seed=7)).episodes
    assert episode.labels.keys() == {"lives", "place_0", "place_1"}
    assert episode.labels["place_1"].tolist() == place[:, 1].tolist()
    assert "seed is not imported" in capsys.readouterr().err


def test_the_user_chooses_between_two_cameras(clip, npz, imported, refusal, shown):
    path = npz(front=clip()[::-1], wrist=clip())
    assert "--camera" in refusal(path)
    assert "Did you mean 'wrist'" in refusal(path, camera="wirst")
    assert shown(imported(path, camera="wrist")) == ALL


def test_actions_of_another_length_are_refused(clip, npz, refusal):
    assert "9 rows of action for 12 frames" in refusal(npz(frames=clip(), actions=np.arange(9)))


class Trap:
    """Makes a folder when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.mkdir, ()


def test_pickles_are_refused_unopened(tmp_path, clip, npz, refusal):
    trap = Trap(tmp_path / "unpickled")
    np.save(tmp_path / "objects.npy", np.array([trap]))
    (tmp_path / "plain.npy").write_bytes(pickle.dumps(trap))
    for path in (tmp_path / "objects.npy", tmp_path / "plain.npy", npz(frames=clip(), info=trap)):
        assert f"{path} holds pickled objects" in refusal(path)
    assert not trap.path.exists()


@pytest.mark.parametrize(("count", "cause"), [(10**9, "the limit is 256 GiB"), (10**5, "damaged")])
def test_a_declared_size_is_checked_before_it_is_believed(tmp_path, refusal, count, cause):
    header = io.BytesIO()
    declared = {"descr": "|u1", "fortran_order": False, "shape": (count, 64, 64, 3)}
    np.lib.format.write_array_header_1_0(header, declared)
    (tmp_path / "large.npy").write_bytes(header.getvalue())
    with zipfile.ZipFile(tmp_path / "large.npz", "w") as archive:
        archive.writestr("frames.npy", header.getvalue())
    assert cause in refusal(tmp_path / "large.npy")
    assert cause in refusal(tmp_path / "large.npz")


@pytest.mark.parametrize("shape", [(12,), (3, 4)])
def test_a_changed_byte_in_an_archive_is_noticed(tmp_path, clip, refusal, shape):
    path = tmp_path / "data.npz"
    np.savez(path, frames=clip().reshape(*shape, 64, 96, 3))
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    assert "data.npz is damaged" in refusal(path)


def test_arrays_saved_one_after_another_are_not_read_in_part(tmp_path, clip, refusal):
    with (tmp_path / "data.npy").open("wb") as file:
        np.save(file, clip())
        np.save(file, clip())
    assert "bytes after its array" in refusal(tmp_path / "data.npy")


def test_python_episodes_may_be_arrays_or_mappings_with_gaps(clip, imported, shown):
    def reusing_one_buffer():
        buffer = clip([0])[0]
        for frame in clip([7, 8]):
            buffer[:] = frame
            yield buffer

    labelled = {
        "frames": list(clip([4, 5, 6])),
        "actions": ["UP", None],
        "rewards": [1, 2],
        "labels": {"done": [0, 0, 1], "x": [0.5, np.nan, 1.5]},
        "terminated": True,
    }
    dataset = imported(iter([clip(range(4)), labelled, reusing_one_buffer()]))
    assert shown(dataset) == [[0, 1, 2, 3], [4, 5, 6], [7, 8]]
    bare, full, _ = dataset.episodes
    assert (bare.actions, bare.labels, bare.terminated) == (None, {}, False)
    assert (dataset.action_names, full.actions.tolist()) == (("UP",), [0, None])
    assert (full.rewards.tolist(), full.terminated) == ([1, 2], True)
    assert {name: values.tolist() for name, values in full.labels.items()} == {
        "done": [0, 0, 1],
        "x": [0.5, None, 1.5],
    }


def test_a_bad_python_episode_is_named_or_skipped(clip, imported, refusal, shown):
    episodes = [clip(), [np.zeros((8, 8, 3)), np.zeros((9, 8, 3))]]
    assert "episode 1" in refusal(episodes)
    assert shown(imported(episodes, skip_bad=True)) == ALL


@pytest.fixture
def minari_folder(tmp_path, monkeypatch, clip):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    buffers = [
        minari.data_collector.EpisodeBuffer(
            id=number,
            observations={"pixels": clip(steps), "speed": np.array(steps, np.float32)[:, None]},
            actions=list(steps[:-1]),
            rewards=[0.5] * 3,
            terminations=[False, False, number == 0],
            truncations=[False, False, number == 1],
        )
        for number, steps in enumerate([range(4), range(4, 8)])
    ]
    spaces = {
        "pixels": gym.spaces.Box(0, 255, (64, 96, 3), np.uint8),
        "speed": gym.spaces.Box(0, 9, (1,)),
    }
    with pytest.warns(UserWarning, match="None"):
        minari.create_dataset_from_buffers(
            "marks/walk-v0",
            buffers,
            observation_space=gym.spaces.Dict(spaces),
            action_space=gym.spaces.Discrete(8),
        )
    return tmp_path / "minari" / "marks" / "walk-v0"


def test_a_minari_dataset_is_read_from_its_folder_or_its_object(minari_folder, imported, shown):
    import minari

    for given in (minari_folder, minari.MinariDataset(minari_folder / "data")):
        dataset = imported(given)
        assert shown(dataset, tolerance=24) == [[0, 1, 2, 3], [4, 5, 6, 7]]  # Minari stores JPEG
        first, second = dataset.episodes
        assert (first.terminated, second.truncated) == (True, True)
        assert (second.actions.tolist(), second.rewards.tolist()) == ([4, 5, 6], [0.5] * 3)
        assert second.labels["speed"].tolist() == [4, 5, 6, 7]


def test_a_truncated_minari_dataset_is_refused(minari_folder, refusal):
    path = minari_folder / "data" / "main_data.hdf5"
    path.write_bytes(path.read_bytes()[:5000])
    assert f"{path.parent} (episode 0) is damaged" in refusal(minari_folder)


def test_minari_pictures_from_before_jpeg_are_read(tmp_path, monkeypatch, clip, imported):
    import minari

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    steps = {"rewards": [0.0], "terminations": [True], "truncations": [False], "actions": [1]}
    buffer = minari.data_collector.EpisodeBuffer(id=0, observations=clip(range(2)), **steps)
    spaces = gym.spaces.Box(0, 255, (64, 96, 3), np.uint8), gym.spaces.Discrete(2)
    with pytest.warns(UserWarning, match="None"):
        minari.create_dataset_from_buffers(
            "old-v0",
            [buffer],
            observation_space=spaces[0],
            action_space=spaces[1],
            jpeg_encoding=False,
        )
    path = tmp_path / "old-v0" / "data" / "metadata.json"
    metadata = json.loads(path.read_text()) | {"minari_version": "0.5.2"}
    del metadata["jpeg_encoding"]
    path.write_text(json.dumps(metadata))
    np.testing.assert_array_equal(
        imported(tmp_path / "old-v0", size="96x64").frames, clip(range(2))
    )


@pytest.mark.parametrize(
    ("dtype", "levels", "white", "stored"),
    [(np.uint16, (200, 300), 1023, [50, 75]), (np.float32, (1, 200), 255, [1, 200])],
)
def test_episodes_are_never_scaled_apart(imported, refusal, dtype, levels, white, stored):
    episodes = [np.full((2, 8, 8, 3), level, dtype) for level in levels]
    assert "--white" in refusal(episodes)
    assert [each.frames[:].max() for each in imported(episodes, white=white).episodes] == stored
