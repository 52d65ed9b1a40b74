import numpy as np
import pytest
from PIL import Image

from vidrep.noise.diamonds import COVER_LABELS


def bilinear(frame, size):
    return np.asarray(Image.fromarray(frame).resize(size, Image.Resampling.BILINEAR)).astype(int)


@pytest.mark.parametrize(("pix_fmt", "mean_error"), [("bgr0", 0.5), ("yuv420p", 1.0)])
def test_a_video_is_resized_as_pillow_would(tmp_path, write_video, imported, pix_fmt, mean_error):
    cells = np.random.default_rng(0).integers(0, 2, (1, 18, 32, 3), np.uint8) * np.uint8(255)
    frames = cells.repeat(21, axis=1).repeat(21, axis=2)
    dataset = imported(write_video(tmp_path / "a.mkv", frames, "ffv1", pix_fmt=pix_fmt))
    assert np.abs(dataset.frames[0] - bilinear(frames[0], (64, 64))).mean() < mean_error


def test_crop_pad_and_grey_do_what_the_geometry_records(tmp_path, write_video, imported):
    frames = np.random.default_rng(0).integers(0, 256, (2, 48, 80, 3), np.uint8)
    expected = np.zeros((16, 16))
    expected[4:12] = bilinear(frames[0, 6:26, 10:50], (16, 8)) @ [0.299, 0.587, 0.114]
    for given in ([frames], write_video(tmp_path / "a.mkv", frames, "ffv1", pix_fmt="bgr0")):
        dataset = imported(given, size="16x16", crop="40x20+10+6", pad=True, grey=True)
        assert np.abs(dataset.frames[0][..., 0] - expected).max() <= 0.51
        geometry = dataset.geometry
        assert (geometry.shape, geometry.sources) == ((16, 16, 1), ((48, 80, 3),))
        assert (geometry.crop.x, geometry.crop.height, geometry.pad) == (10, 20, True)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"crop": "90x64+10+0"}, "reaches to 100x64"),
        ({"crop": "48x32+0+0", "size": "96x64"}, "could not tell"),
        ({"crop": "10,10,5,5"}, "WxH+X+Y"),
        ({"size": "64"}, "WxH"),
        ({"size": "0x64"}, "at least 1"),
        ({"size": "9000x64"}, "the limit is 4096"),
        ({"stride": 0}, "at least 1"),
        ({"stride": 2, "fps": 5}, "one of them"),
        ({"fps": 5}, "no timestamps"),
        ({"noise": "diamond"}, "Did you mean 'diamonds'"),
        ({"noise": "diamonds:size=99"}, "smaller size"),
        ({"gray": True}, "Did you mean 'grey'"),
    ],
)
def test_unusable_settings_are_refused_before_any_writing(tmp_path, clip, refusal, settings, cause):
    assert cause in refusal([clip()], **settings)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("incoming", [False, True])
def test_striding_keeps_actions_rewards_and_labels_aligned(clip, imported, shown, incoming):
    steps = np.arange(11)
    episode = {
        "frames": clip(steps),
        "actions": steps,
        "rewards": 2.0**steps,
        "labels": {"t": steps},
    }
    dataset = imported([episode], stride=3, incoming_actions=incoming)
    [stored] = dataset.episodes
    assert shown(dataset) == [stored.labels["t"].tolist()] == [[0, 3, 6, 9]]
    assert stored.actions.tolist() == ([1, 4, 7] if incoming else [0, 3, 6])
    assert stored.rewards.tolist() == ([14, 112, 896] if incoming else [7, 56, 448])


def test_incoming_actions_need_a_row_for_the_first_frame(clip, refusal):
    episode = {"frames": clip(range(3)), "actions": [0, 1]}
    assert "Leave the flag out" in refusal([episode], incoming_actions=True)


def test_a_sum_with_a_missing_reward_is_missing(clip, imported):
    episode = {"frames": clip(range(5)), "rewards": [1, None, 3, 4]}
    assert imported([episode], stride=2).episodes[0].rewards.tolist() == [None, 7]


def test_the_frame_on_which_a_task_ends_is_kept_with_its_reward(clip, imported, shown, capsys):
    episodes = [{"frames": clip(range(n)), "rewards": [0] * (n - 2) + [1]} for n in (5, 6)]
    dataset = imported([each | {"terminated": True} for each in episodes], stride=2)
    assert shown(dataset) == [[0, 2, 4], [0, 2, 4, 5]]
    assert [(x.terminated, x.rewards.sum()) for x in dataset.episodes] == [(True, 1)] * 2
    assert "only reward" not in capsys.readouterr().err
    assert shown(imported(episodes, stride=2)) == [[0, 2, 4]] * 2
    assert "Flag the task's end" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("fps", "kept"), [(5, [0, 2, 4, 6, 7, 9, 11]), (3, [0, 4, 6, 9]), (30, list(range(12)))]
)
def test_fps_keeps_the_first_frame_of_each_period(
    tmp_path, write_video, imported, shown, fps, kept
):
    path = write_video(tmp_path / "a.mkv", times=[*range(6), *range(21, 27)])
    path.with_suffix(".csv").write_text("action\n" + "\n".join(map(str, range(12))))
    dataset = imported(path, fps=fps)
    assert shown(dataset) == [kept]
    assert dataset.episodes[0].actions.tolist() == kept[:-1]


def test_scenes_are_cut_at_a_change_of_picture_and_not_at_fast_motion(imported):
    wave = 100 + 100 * np.sin(np.arange(64) / 4)
    panning = [np.tile(np.roll(wave, 2 * step), (64, 1)) for step in range(9)]
    frames = np.array([*panning, *np.full((7, 64, 64), 250)], np.uint8)
    assert np.abs(np.diff(panning, axis=0)).mean() > 25
    episode = {"frames": frames, "actions": np.arange(15)}
    assert len(imported([episode]).episodes) == 1
    cut = imported([episode], cut_scenes=True, stride=2)
    assert [each.actions.tolist() for each in cut.episodes] == [[0, 2, 4, 6], [9, 11, 13]]


def test_diamonds_are_drawn_after_resizing_and_labelled_as_distractors(imported):
    black = np.zeros((2, 6, 128, 128, 3), np.uint8)
    dataset = imported(black, noise=["diamonds:count=1,size=4"])
    covered = dataset.frames[:].any(axis=-1)
    assert covered.sum(axis=(1, 2)).tolist() == [25] * 12
    assert not np.array_equal(covered[:6], covered[6:])
    assert {label.kind for label in dataset.labels.values()} == {"distractor"}
    labels = np.stack([dataset.column(f"label/{name}").values for name in COVER_LABELS], axis=1)
    cells = covered.reshape(12, 4, 16, 4, 16).sum(axis=(2, 4)).reshape(12, 16)
    assert np.array_equal(labels, cells > 25 / 16)
    other = imported(black, noise=["diamonds:count=1,size=4"], seed=1)
    assert not np.array_equal(other.frames, dataset.frames)


def test_noise_without_state_is_recorded_and_not_drawn(clip, imported):
    dataset = imported([clip()], noise=["gaussian:std=0.5", "mask"])
    assert dataset.noise == ["gaussian:std=0.5", "mask:ratio=0.4,patch=1"]
    assert np.array_equal(dataset.frames, imported([clip()]).frames)


def test_a_cut_is_found_amid_fast_motion(imported):
    wave = 50 * np.sin(np.arange(64) / 4)
    frames = [np.tile(np.roll(wave, 5 * n) + 100 + 60 * (n > 7), (64, 1)) for n in range(14)]
    changes = np.abs(np.diff(frames, axis=0)).mean(axis=(1, 2))
    assert changes[7] < 2 * changes[6]
    assert imported([np.array(frames, np.uint8)], cut_scenes=True).starts.tolist() == [0, 8, 14]
