"""Natural video behind a scene, after the Distracting Control Suite (Stone et al., 2021)."""

import hashlib
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vidrep.core.errors import VidrepError, require
from vidrep.noise.spec import Video

SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".gif", ".mpg", ".ogv")
TEST_EVERY = 4
MOST_FRAMES = 1000  # of a clip
CLIPS_IN_MEMORY = 16
LEAST_VIEW = 0.5  # of a clip's shorter side


def find_clips(video: Video) -> list[Path]:
    path = Path(video.path).expanduser()
    found = sorted(path.rglob("*")) if path.is_dir() else [path]
    clips = [
        each
        for each in found
        if each.suffix.lower() in SUFFIXES and each.is_file() and not each.name.startswith(".")
    ]
    require(clips, f"There are no videos at {path}. Give video:path= a folder of clips.")
    return clips


def split_clips(video: Video, testing: bool) -> list[Path]:
    """Return the clips for recording and training, or those for scoring an agent."""
    clips = find_clips(video)
    if video.split == "all" or len(clips) == 1:
        return clips
    test = clips[::-1][::TEST_EVERY][::-1]
    if video.split == "test" or (video.split == "auto" and testing):
        return test
    return [clip for clip in clips if clip not in test]


def clips_hash(video: Video) -> str:
    summed = hashlib.sha256()
    for clip in find_clips(video):
        with clip.open("rb") as file:
            summed.update(hashlib.file_digest(file, "sha256").digest())
    return summed.hexdigest()[:16]


class Backdrop:
    """One episode's background: part of a clip, perhaps mirrored, played to and fro."""

    def __init__(self, clips: list[Path], size: tuple[int, int], rng: np.random.Generator) -> None:
        """`size` is the width and height of the pictures to give."""
        self.clip = int(rng.integers(len(clips)))
        path = clips[self.clip]
        self._frames = _decoded(path, path.stat().st_mtime_ns, round(max(size) / LEAST_VIEW))
        self._size, self._mirrored = size, rng.random() < 0.5
        whole = np.array(self._frames[0].size)
        view = np.array(size) * (whole / size).min() * rng.uniform(LEAST_VIEW, 1)
        corner = rng.uniform(0, whole - view)
        self._box = (*corner.tolist(), *(corner + view).tolist())
        self._period = max(2 * len(self._frames) - 2, 1)
        self._time = int(rng.integers(self._period))

    def step(self) -> None:
        self._time = (self._time + 1) % self._period

    def picture(self) -> NDArray[np.uint8]:
        frame = self._frames[min(self._time, self._period - self._time)]
        pixels = np.asarray(frame.resize(self._size, Image.Resampling.BILINEAR, self._box))
        return pixels[:, ::-1] if self._mirrored else pixels


@lru_cache(CLIPS_IN_MEMORY)
def _decoded(path: Path, changed_at: int, shorter_side: int) -> list[Image.Image]:
    import av

    try:
        with av.open(f"file:{path}", container_options={"protocol_whitelist": "file"}) as video:
            frames: list[Image.Image] = []
            for frame in islice(video.decode(video=0), MOST_FRAMES):
                if not frames:
                    scale = shorter_side / min(frame.width, frame.height)
                    width, height = round(frame.width * scale), round(frame.height * scale)
                small = frame.reformat(width, height, "rgb24", interpolation="AREA")
                frames.append(Image.fromarray(small.to_ndarray()))
    except (av.FFmpegError, IndexError) as error:
        raise VidrepError(f"{path} cannot be read as a video ({error}). Remove it.") from error
    require(frames, f"{path} has no frames. Remove it.")
    return frames
