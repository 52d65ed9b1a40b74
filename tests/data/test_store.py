import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vidrep
from vidrep import VidrepError
from vidrep.data import frame_store


@given(
    lengths=st.lists(st.integers(1, 9), min_size=1, max_size=6),
    shape=st.tuples(st.integers(1, 9), st.integers(1, 9), st.sampled_from([1, 3])),
    per_shard=st.integers(1, 4),
    seed=st.integers(0, 1000),
)
def test_episodes_come_back_as_they_were_stored(store, lengths, shape, per_shard, seed):
    rng = np.random.default_rng(seed)
    episodes = [
        {
            "frames": rng.integers(0, 256, (length, *shape), np.uint8),
            "actions": rng.normal(size=(length - 1, 2))
            if length > 1 and rng.random() < 0.7
            else None,
            "labels": {"place": rng.integers(-5, 5, length)},
            "sources": [f"{rng.integers(3)}.png" for _ in range(length)],
            "ending": int(rng.integers(3)),
        }
        for length in lengths
    ]
    for given_, read in zip(episodes, store(episodes, per_shard).episodes, strict=True):
        np.testing.assert_array_equal(read.frames, given_["frames"], strict=True)
        np.testing.assert_array_equal(read.actions, given_["actions"], strict=True)
        np.testing.assert_array_equal(read.labels["place"], given_["labels"]["place"], strict=True)
        assert read.sources == given_["sources"]
        assert (read.terminated, read.truncated) == (given_["ending"] == 1, given_["ending"] == 2)


@pytest.mark.parametrize(
    "key",
    [
        0,
        -1,
        np.int64(2),
        slice(None, None, -2),
        slice(9, 12),
        [4, 0, -2],
        (1, 2, 3),
        (slice(3), 0),
        (..., 0),
    ],
    ids=str,
)
def test_frames_index_as_an_array_does(static, key):
    frames = static(3, 5).episodes[1].frames
    np.testing.assert_array_equal(frames[key], np.asarray(frames)[key], strict=True)


def test_an_index_past_the_episode_does_not_reach_the_next(static):
    with pytest.raises(IndexError):
        static(3, 5).episodes[0].frames[3]


def test_missing_values_are_masked_and_names_agree_across_shards(store):
    frames = np.zeros((3, 2, 2, 1), np.uint8)
    dataset = store(
        [
            {"frames": frames, "actions": ["UP", "LEFT"], "labels": {"x": [1.0, np.nan, 3.0]}},
            {"frames": frames, "actions": ["DOWN", "UP"]},
        ],
        per_shard=1,
    )
    first, second = dataset.episodes
    names = [[dataset.action_names[code] for code in each.actions] for each in (first, second)]
    assert names == [["UP", "LEFT"], ["DOWN", "UP"]]
    assert first.labels["x"].tolist() == [1.0, None, 3.0]
    assert second.labels == {}


def test_more_shards_than_may_be_open_are_all_readable(static, monkeypatch):
    expected = static(2, 2, 2, 2, 2).frames[:]
    monkeypatch.setattr(frame_store, "OPEN_SHARDS", 2)
    np.testing.assert_array_equal(static(2, 2, 2, 2, 2, per_shard=1).frames[::-1], expected[::-1])


@pytest.mark.parametrize("name", ["shard-000001.frames", "shard-000001.index"])
@pytest.mark.parametrize("harm", ["flip", "cut", "delete"])
def test_a_damaged_shard_is_named(static, name, harm):
    path = static(4, 4, per_shard=1).path / name
    data = bytearray(path.read_bytes())
    data[len(data) // 3] ^= 0xFF
    path.unlink()
    if harm != "delete":
        path.write_bytes(data if harm == "flip" else data[:20])
    with pytest.raises(VidrepError, match=f"{name} is (damaged|missing)"):
        vidrep.open_dataset(path.parent).frames[:]


def test_a_newer_format_is_named_as_such(static):
    path = static(4).path / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 99}))
    with pytest.raises(VidrepError, match="format 99, from a newer vidrep"):
        vidrep.open_dataset(path.parent)


@pytest.mark.parametrize(
    ("key", "count"),
    [((np.int64(3), 0), 1), (([3, -1, 3], [0, 1, 2]), 2), ((np.array([2]), slice(None), 1), 1)],
)
def test_indexing_pixels_reads_only_the_frames_named(static, monkeypatch, key, count):
    data, read = static(9), []
    whole, real = data.frames[:], data._read
    monkeypatch.setattr(
        data, "_read", lambda rows, *more: read.append(rows.size) or real(rows, *more)
    )
    np.testing.assert_array_equal(data.frames[key], whole[key])
    assert read == [count]


@pytest.mark.parametrize("side", [2, 12, 160])  # sizes of one, two and four bytes
def test_pictures_of_any_size_are_found_in_any_order(store, side):
    rng = np.random.default_rng(0)
    frames = rng.integers(256, size=(300, side, side, 3), dtype=np.uint8)
    frames[rng.random(300) < 0.5] = 0
    data = store([{"frames": part} for part in np.split(frames, [1, 64, 129, 257])], per_shard=2)
    order = rng.permutation(300)
    np.testing.assert_array_equal(data.frames[order], frames[order])
