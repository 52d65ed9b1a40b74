import numpy as np
import pytest
from PIL import Image

ALL = [list(range(12))]


@pytest.mark.parametrize(
    "names",
    [
        "frame{}.png",
        "IMG_{:04}.PNG",
        "shot ({}).bmp",
        "cam2_take1_{}.png",
        [f"{n * 0.25}.png" for n in range(12)],
        [f"{n}_{['LEFT', 'UP'][n % 2]}.png" for n in range(12)],
        [f"{n}_action{n % 3}.png" for n in range(12)],
        [f"{['Frame', 'frame'][n % 2]}{n}.{['png', 'tif'][n % 2]}" for n in range(12)],
        [f"2024-01-31_9-{(55 + n) // 60}-{(55 + n) % 60}.png" for n in range(12)],
    ],
)
def test_frames_are_ordered_by_the_numbers_in_their_names(
    tmp_path, write_frames, imported, shown, names
):
    assert shown(imported(write_frames(tmp_path / "frames", names))) == ALL


def test_each_frame_records_its_own_file(tmp_path, write_frames, imported):
    folder = write_frames(tmp_path / "frames")
    [episode] = imported(sorted(folder.iterdir()), stride=5).episodes
    assert episode.sources == [str(folder / f"{n}.png") for n in (0, 5, 10)]


def test_litter_and_covers_are_not_frames(tmp_path, write_frames, imported, shown, capsys):
    folder = write_frames(tmp_path / "frames")
    write_frames(folder, "cover.png", [40])
    for hidden in (".thumbnails", "__MACOSX"):
        write_frames(folder / hidden)
    for name in ("._3.png", ".DS_Store", "Thumbs.db", "notes.txt"):
        (folder / name).write_bytes(b"\0litter")
    assert shown(imported(folder)) == ALL
    assert "cover.png" in capsys.readouterr().err


@pytest.mark.parametrize("pattern", ["run{0}/{1}.png", "ep{0}_{2}.png", "cam{0}_{1}.png"])
def test_episodes_are_told_apart(tmp_path, write_frames, imported, shown, pattern):
    for episode, first in ((1, 0), (2, 4), (10, 8)):
        for step in range(4):
            path = tmp_path / "all" / pattern.format(episode, step, first + step)
            write_frames(path.parent, [path.name], [first + step])
    assert shown(imported(tmp_path / "all")) == np.arange(12).reshape(3, 4).tolist()


@pytest.mark.parametrize("other", ["depth{}.png", "rgb{}.bmp", "rgb{}_mask.png"])
def test_two_series_in_one_folder_are_refused(tmp_path, write_frames, refusal, other):
    write_frames(tmp_path / "frames", "rgb{}.png")
    assert "more than one series" in refusal(write_frames(tmp_path / "frames", other))


def test_a_gap_in_the_numbers_is_pointed_out(tmp_path, write_frames, imported, capsys):
    imported(write_frames(tmp_path / "even", numbers=[0, 5, 10, 15]))
    assert capsys.readouterr().err == ""
    imported(write_frames(tmp_path / "gap", numbers=[0, 1, 2, 4, 5]))
    assert "skip after 2.png" in capsys.readouterr().err


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_every_exif_orientation_comes_out_upright(tmp_path, clip, imported, shown, suffix):
    turn = Image.Transpose
    stored = [turn.FLIP_LEFT_RIGHT, turn.ROTATE_180, turn.FLIP_TOP_BOTTOM, turn.TRANSPOSE]
    stored += [turn.ROTATE_90, turn.TRANSVERSE, turn.ROTATE_270]
    for tag, (frame, method) in enumerate(zip(clip(range(7)), stored, strict=True), 2):
        exif = Image.Exif()
        exif[0x0112] = tag
        Image.fromarray(frame).transpose(method).save(tmp_path / f"{tag}.{suffix}", exif=exif)
    assert shown(imported(tmp_path)) == [list(range(7))]


def test_palettes_alpha_and_cmyk_give_the_same_colours(tmp_path, clip, imported, shown):
    images = [Image.fromarray(frame) for frame in clip(range(3))]
    images[0].quantize(16).save(tmp_path / "0.png")
    images[1].convert("RGBA").save(tmp_path / "1.png")
    images[2].convert("CMYK").save(tmp_path / "2.jpg", quality=95)
    assert shown(imported(tmp_path)) == [[0, 1, 2]]


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_sixteen_bits_are_scaled_not_clipped(tmp_path, imported, suffix):
    levels = np.arange(256, dtype=np.uint16).reshape(16, 16)
    Image.fromarray(levels * 257).save(tmp_path / f"0.{suffix}")
    assert (imported(tmp_path, size="16x16").frames[0] == levels[..., None]).all()


@pytest.mark.parametrize("suffix", ["png", "jpg", "bmp", "webp"])
def test_one_truncated_frame_refuses_the_episode(tmp_path, write_frames, refusal, suffix):
    path = write_frames(tmp_path / "frames", "{}." + suffix) / f"7.{suffix}"
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    assert f"{path} is damaged" in refusal(path.parent)


def test_an_image_above_the_limit_is_refused(tmp_path, refusal):
    (tmp_path / "0.pgm").write_bytes(b"P5 60000 60000 255 ")
    assert "limit of 67,108,864 pixels" in refusal(tmp_path)


def test_thumbnails_yield_to_a_video_and_frames_do_not(
    tmp_path, write_video, write_frames, imported, refusal, shown
):
    folder = write_video(tmp_path / "clips" / "clip1.mp4").parent
    write_frames(folder, "clip1.jpg", [40])
    assert shown(imported(folder)) == ALL
    assert "both frames and clip1.mp4" in refusal(write_frames(folder))


def test_nanoseconds_without_padding_are_in_order(tmp_path, write_frames, imported, shown):
    names = [f"camera_1700000000.{9_100_000 + 33_300_000 * n}.png" for n in range(12)]
    assert shown(imported(write_frames(tmp_path / "frames", names))) == ALL


@pytest.mark.parametrize(
    "name",
    [
        lambda step, view: f"img_0_{3 * view}_{10**18 + 5 * 10**7 * step + view}.png",
        lambda step, view: f"cam{view}_{1_700_000_000_000 + 50 * step + view}.png",
        lambda step, view: f"{1_700_000_000_000 + 50 * step + view}_cam{view}.png",
        lambda step, view: f"frame_{step}_{view}.png",
        lambda step, view: f"{1_700_000_000_000 + 50 * step + view}_{'lr'[view]}.png",
    ],
)
def test_numbered_cameras_are_never_one_series(tmp_path, write_frames, refusal, name):
    names = [name(step, view) for step in range(6) for view in range(2)]
    assert "more than one series" in refusal(write_frames(tmp_path / "frames", names))


def test_a_thumbnail_is_never_the_recording(
    tmp_path, write_video, write_frames, imported, refusal, shown
):
    folder = write_frames(tmp_path / "segment", "preview.png", [40])
    assert "holds no videos" in refusal(folder)
    (folder / "video.raw").write_bytes(bytes(10_000))
    assert "video.raw" in refusal(folder)
    (folder / "video.raw").unlink()
    write_video(folder / "video.h264")
    write_video(folder / "video_preview.mp4")
    write_frames(folder / "Thumbnails", numbers=[1, 2, 3])
    assert shown(imported(folder)) == ALL
