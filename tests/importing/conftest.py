"""Recordings whose frames show their own number, which way is up, and their colours."""

from fractions import Fraction
from itertools import count

import av
import numpy as np
import pytest
from PIL import Image

import vidrep

RED, BLUE, GREEN, DARK = (255, 0, 0), (0, 0, 255), (40, 180, 60), (40, 40, 40)


def draw(number, size):
    """A grid of 4x6 cells: a colour in each corner, and the number's bits in the second row."""
    cells = np.full((4, 6, 3), 128, np.uint8)
    cells[0, 0], cells[0, 5], cells[3, 0], cells[3, 5] = RED, BLUE, GREEN, DARK
    cells[1] = 255 * (number >> np.arange(6) & 1)[:, None]
    return np.asarray(Image.fromarray(cells).resize(size, Image.Resampling.NEAREST))


@pytest.fixture
def clip():
    """Return the frames [T, H, W, 3] that show the given numbers."""
    return lambda numbers=range(12), size=(96, 64): np.stack([draw(n, size) for n in numbers])


@pytest.fixture
def shown():
    """Return the numbers that each episode shows, having checked its orientation and colours."""

    def read(frame, colours, tolerance):
        height, width, _ = frame.shape
        cells = frame[height // 8 :: height // 4][
            :, ((np.arange(6) + 0.5) * width // 6).astype(int)
        ]
        if colours:
            corners = cells[[0, 0, 3, 3], [0, 5, 0, 5]].astype(int)
            assert np.abs(corners - [RED, BLUE, GREEN, DARK]).max() <= tolerance
        return int((cells[1].mean(axis=1) > 128) @ (1 << np.arange(6)))

    return lambda dataset, colours=True, tolerance=8: [
        [read(frame, colours, tolerance) for frame in episode.frames[:]]
        for episode in dataset.episodes
    ]


@pytest.fixture
def write_video(clip):
    def write(
        path, frames=None, codec="libx264", *, times=None, prepare=None, muxer=None, **set_up
    ):
        """Encode frames at `times` in tenths of a second. `set_up` are the stream's attributes."""
        frames = clip() if frames is None else frames
        path.parent.mkdir(parents=True, exist_ok=True)
        with av.open(f"file:{path}", "w", options=muxer or {}) as container:
            stream = container.add_stream(codec, rate=10, options=set_up.pop("options", {}))
            stream.height, stream.width = frames.shape[1:3]
            stream.codec_context.thread_count = 1
            stream.codec_context.qmin, stream.codec_context.qmax = 2, 4
            for name, value in {"pix_fmt": "yuv420p", **set_up}.items():
                setattr(stream.codec_context, name, value)
            convert = prepare(stream) if prepare else None
            for time, pixels in zip(times or count(), frames, strict=False):
                form = "rgb24" if pixels.dtype == np.uint8 else "gbrp16le"
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), form)
                frame = convert(frame) if convert else frame
                frame.pts, frame.time_base = time, Fraction(1, 10)
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        return path

    return write


@pytest.fixture
def write_frames(clip):
    def write(folder, names="{}.png", numbers=range(12)):
        """Save a frame for each number. `names` is a pattern, or a name for each."""
        folder.mkdir(parents=True, exist_ok=True)
        names = map(names.format, numbers) if isinstance(names, str) else names
        for name, frame in zip(names, clip(numbers), strict=True):
            Image.fromarray(frame).save(folder / name)
        return folder

    return write


@pytest.fixture
def imported(tmp_path):
    """Import into a new folder."""
    numbers = count()
    return lambda inputs, **settings: vidrep.import_data(
        inputs, tmp_path / f"dataset{next(numbers)}", **settings
    )


@pytest.fixture
def refusal(imported):
    """Return the message of an import that must be refused."""

    def refuse(inputs, **settings):
        with pytest.raises(vidrep.VidrepError) as caught:
            imported(inputs, **settings)
        return str(caught.value)

    return refuse


@pytest.fixture
def actions():
    """Return each episode's actions as a list, with names spelt out and None where one lacks."""

    def spelt(dataset, episode):
        values, names = episode.actions.tolist(), dataset.action_names
        return [x if x is None or not names else names[x] for x in values]

    return lambda dataset: [
        None if each.actions is None else spelt(dataset, each) for each in dataset.episodes
    ]
