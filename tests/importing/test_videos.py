import io
import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

ALL = [list(range(12))]
KINDS = {
    "b_frames.mp4": {"options": {"bf": "3", "b_strategy": "0"}, "muxer": {"movflags": "faststart"}},
    "fragments.mp4": {"gop_size": 3, "muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "index_last.mov": {},
    "ten_bit.mkv": {"pix_fmt": "yuv420p10le", "gop_size": 3},
    "live.webm": {"codec": "libvpx", "options": {"crf": "4"}, "muxer": {"live": "1"}},
    "b_frames.avi": {"options": {"bf": "3", "b_strategy": "0"}},
    "jpeg.avi": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
    "stream.flv": {},
    "camcorder.ts": {},
    "camcorder.m2ts": {},
    "disc.mpg": {},
    "vp8.ogv": {"codec": "libvpx", "options": {"crf": "4"}},
}


@pytest.mark.parametrize("name", KINDS)
def test_every_frame_arrives_once_with_its_file_and_time(
    tmp_path, write_video, imported, shown, name
):
    path = write_video(tmp_path / name, **KINDS[name])
    dataset = imported(path)
    assert shown(dataset) == ALL
    assert dataset.episodes[0].sources == [str(path)] * 12
    assert dataset.episodes[0].times == pytest.approx(np.arange(12) / 10)


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("fault", ["cut", "zeros to the end", "zeros midway"])
def test_a_damaged_video_is_refused(tmp_path, write_video, refusal, name, fault):
    noise = np.random.default_rng(0).integers(0, 256, (12, 32, 32, 3), np.uint8)
    path = write_video(tmp_path / name, noise, **KINDS[name])
    data = path.read_bytes()
    start = len(data) // 2 + 1
    rest = data[start + len(data) // 4 :] if fault == "zeros midway" else b""
    zeros = 0 if fault == "cut" else len(data) - start - len(rest)
    path.write_bytes(data[:start] + bytes(zeros) + rest)
    message = refusal(path)
    assert name in message
    assert "damaged" in message


def test_an_mp4_cut_between_two_frames_is_refused(tmp_path, write_video, refusal):
    path = write_video(tmp_path / "open_ended.mp4", muxer={"movflags": "faststart"})
    with av.open(path) as container:
        cut = container.streams.video[0].index_entries[8].pos
    data = bytearray(path.read_bytes()[:cut])
    struct.pack_into(">I", data, data.rindex(b"mdat") - 4, 0)  # the data runs to the file's end
    path.write_bytes(data)
    assert "cut short" in refusal(path)


def set_display_matrix(path, a, b, c, d):
    data = bytearray(path.read_bytes())
    start = data.rindex(b"tkhd") + 44
    data[start : start + 20] = struct.pack(">5i", *(round(x * 65536) for x in (a, b, 0, c, d)))
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("matrix", "store"),
    [
        ((0, 1, -1, 0), Image.Transpose.ROTATE_90),
        ((-1, 0, 0, -1), Image.Transpose.ROTATE_180),
        ((0, -1, 1, 0), Image.Transpose.ROTATE_270),
        ((-1, 0, 0, 1), Image.Transpose.FLIP_LEFT_RIGHT),
        ((1, 0, 0, -1), Image.Transpose.FLIP_TOP_BOTTOM),
        ((0, 1, 1, 0), Image.Transpose.TRANSPOSE),
        ((0, -1, -1, 0), Image.Transpose.TRANSVERSE),
    ],
)
def test_turned_and_mirrored_videos_come_out_upright(
    tmp_path, clip, write_video, imported, shown, matrix, store
):
    stored = np.stack([Image.fromarray(frame).transpose(store) for frame in clip()])
    path = write_video(tmp_path / "phone.mp4", stored)
    set_display_matrix(path, *matrix)
    for size in ("64x64", "48x24"):  # converted and then resized, and both at once
        dataset = imported(path, size=size)
        assert shown(dataset, tolerance=16) == ALL
        assert dataset.geometry.sources == ((64, 96, 3),)


def test_a_slanted_video_is_refused(tmp_path, write_video, refusal):
    path = write_video(tmp_path / "slanted.mp4")
    set_display_matrix(path, 0.866, 0.5, -0.5, 0.866)
    assert "30 degrees" in refusal(path)


@pytest.mark.parametrize(("matrix", "tag"), [("ITU709", 1), ("ITU601", 6)])
@pytest.mark.parametrize("colour_range", [1, 2])
def test_colours_follow_the_tagged_matrix_and_range(
    tmp_path, write_video, imported, shown, matrix, tag, colour_range
):
    def convert(frame):
        return frame.reformat(format="yuv420p", dst_colorspace=matrix, dst_color_range=colour_range)

    path = write_video(
        tmp_path / "tagged.webm",
        codec="libvpx-vp9",
        options={"lossless": "1", "cpu-used": "8"},
        prepare=lambda _: convert,
        colorspace=tag,
        color_range=colour_range,
    )
    assert shown(imported(path), tolerance=4) == ALL


@pytest.mark.parametrize("transfer", [16, 18], ids=["PQ", "HLG"])
def test_high_dynamic_range_is_shown_in_ordinary_colours(
    tmp_path, clip, write_video, imported, shown, transfer
):
    to_bt2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
    light = 203 * (clip() / 255) ** 2.4 @ np.transpose(to_bt2020) + 1e-9
    if transfer == 16:
        power = (light / 10000) ** 0.1593017578125
        signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    else:
        luma = (light @ [0.2627, 0.6780, 0.0593])[..., None] / 1000
        scene = light / 1000 * luma ** (-0.2 / 1.2)
        bright = 0.17883277 * np.log(np.maximum(12 * scene, 1) - 0.28466892) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    frames = np.rint(signal * 65535).astype(np.uint16)
    path = write_video(tmp_path / "hdr.mkv", frames, "ffv1", pix_fmt="gbrp16le", color_trc=transfer)
    assert shown(imported(path), tolerance=10) == ALL


@pytest.mark.parametrize("name", ["varying.mp4", "stalled.avi"])
def test_a_pause_in_the_recording_repeats_no_frame(tmp_path, write_video, imported, shown, name):
    times = [*range(6), *range(20, 26)]
    dataset = imported(write_video(tmp_path / name, codec="mpeg4", times=times))
    assert shown(dataset) == ALL
    assert dataset.episodes[0].times == pytest.approx(np.array(times) / 10)


def test_frames_that_an_edit_list_hides_are_left_out(tmp_path, write_video, imported, shown):
    dataset = imported(write_video(tmp_path / "trimmed.mp4", times=range(-4, 8)))
    assert shown(dataset) == [list(range(4, 12))]


def test_the_picture_may_change_size_midway(tmp_path, clip, write_video, imported, shown):
    first = write_video(tmp_path / "a.ts", clip(range(6)))
    second = write_video(tmp_path / "b.ts", clip(range(6, 12), (144, 96)))
    with av.open(tmp_path / "both.mkv", "w") as joined:
        for offset, path in enumerate((first, second)):
            with av.open(path) as part:
                if not joined.streams:
                    stream = joined.add_stream_from_template(part.streams.video[0])
                for packet in part.demux():
                    if packet.size:
                        packet.pts += 54000 * offset
                        packet.dts += 54000 * offset
                        packet.stream = stream
                        joined.mux(packet)
    dataset = imported(tmp_path / "both.mkv")
    assert shown(dataset) == ALL
    assert dataset.geometry.sources == ((64, 96, 3), (96, 144, 3))


def test_a_cover_picture_is_not_taken_for_the_film(tmp_path, clip, write_video, imported, shown):
    def add_cover(stream):
        cover = stream.container.add_stream("png")
        cover.width, cover.height, cover.pix_fmt = 192, 128, "rgb24"
        cover.disposition = av.stream.Disposition.attached_pic
        frame = av.VideoFrame.from_ndarray(clip([63], (192, 128))[0], "rgb24")
        stream.container.mux([*cover.encode(frame), *cover.encode()])

    path = write_video(tmp_path / "covered.mp4", prepare=add_cover)
    with av.open(path) as container:
        assert len(container.streams.video) == 2
    assert shown(imported(path)) == ALL


def test_odd_names_tags_and_trailers_do_not_matter(tmp_path, write_video, imported, shown):
    path = write_video(
        tmp_path / "take: 100%d é.MP4",
        prepare=lambda stream: stream.container.metadata.update(title="cafe_title"),
    )
    path.write_bytes(path.read_bytes().replace(b"cafe_title", b"caf\xe9_title") + b"phone's notes")
    assert shown(imported(path)) == ALL


@pytest.mark.parametrize("name", ["loop.gif", "loop.png", "loop.webp"])
def test_an_animation_plays_once_and_whole(tmp_path, clip, imported, refusal, shown, name):
    first, *rest = map(Image.fromarray, clip())
    path, delays = tmp_path / name, [40, 100] * 6
    first.save(path, save_all=True, append_images=rest, duration=delays, loop=0, lossless=True)
    dataset = imported(path)
    assert shown(dataset) == ALL
    assert dataset.episodes[0].times == pytest.approx(np.cumsum([0, *delays[:-1]]) / 1000)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert f"{name} is damaged" in refusal(path)


def test_sound_alone_is_refused(tmp_path, refusal):
    with av.open(tmp_path / "sound.mp4", "w") as container:
        stream = container.add_stream("aac", rate=8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 2048), np.float32), "fltp", "mono")
        frame.sample_rate, frame.pts, frame.time_base = 8000, 0, Fraction(1, 8000)
        container.mux([*stream.encode(frame), *stream.encode()])
    assert "sound.mp4 has no video stream" in refusal(tmp_path / "sound.mp4")


def test_a_playlist_under_a_videos_name_opens_no_other_file(tmp_path, write_video, refusal):
    write_video(tmp_path / "other.mp4")
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    assert "list.mp4 cannot be read as a video" in refusal(tmp_path / "list.mp4")


def test_a_frame_above_the_limit_is_refused(tmp_path, refusal):
    buffer = io.BytesIO()
    Image.new("P", (20000, 2)).save(buffer, "GIF")
    (tmp_path / "wide.gif").write_bytes(buffer.getvalue())
    assert "the limit is 16,384" in refusal(tmp_path / "wide.gif")


@pytest.mark.parametrize("name", ["cut.mp4", "cut.mkv"])
@pytest.mark.parametrize("length", [8, 12, 16])
def test_an_open_group_of_pictures_may_be_cut_without_encoding(
    tmp_path, clip, write_video, imported, shown, name, length
):
    x264 = f"open-gop=1:keyint={length}:min-keyint={length}:bframes=3:b-adapt=0:scenecut=0"
    frames = clip(range(40), (480, 320))
    whole = write_video(tmp_path / "whole.mp4", frames, options={"x264-params": x264})
    with av.open(whole) as source, av.open(tmp_path / name, "w") as cut:
        stream = cut.add_stream_from_template(source.streams.video[0])
        packets = [packet for packet in source.demux() if packet.size]
        key = [number for number, packet in enumerate(packets) if packet.is_keyframe][1]
        assert packets[key + 1].pts < packets[key].pts
        for packet in packets[key:]:
            packet.stream = stream
            cut.mux(packet)
    assert shown(imported(tmp_path / name, workers=4)) == [list(range(length, 40))]


@pytest.mark.parametrize("name", ["ten_bit.mkv", "live.webm", "vp8.ogv"])
def test_pyav_alone_takes_these_for_whole_when_cut(tmp_path, write_video, name):
    """If this fails, PyAV has learnt to tell, and the container's walker can go."""
    noise = np.random.default_rng(0).integers(0, 256, (12, 32, 32, 3), np.uint8)
    path = write_video(tmp_path / name, noise, **KINDS[name])
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with av.open(path) as video:
        assert len(list(video.decode())) < 12
