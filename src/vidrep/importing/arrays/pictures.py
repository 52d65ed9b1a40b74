"""Tell which arrays are pictures, and read their frames in any usual layout."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidrep.core.errors import VidrepError, require, some_names
from vidrep.importing.arrays.lazy import Arrays, LazyArray
from vidrep.importing.frames.levels import is_deep
from vidrep.importing.names import camera_name, label_name, plain_name
from vidrep.importing.source import Film, Orientation, Picture, Pictures, check_frame_size
from vidrep.importing.steps.rows import Timeline

CHANNELS = (1, 3, 4)
DRQ_STACK = 9  # three RGB frames, the newest last
SMALLEST_SIDE = 16  # of a picture that nothing else shows to be one
FRAMES = {"frames", "observations", "observation", "obs", "images", "image", "pixels", "video"}
ACTIONS = re.compile(r"(?<![a-z])(?:actions?|acts)(?![a-z])", re.IGNORECASE)
VECTORS = re.compile(r"state|qpos|qvel|joint|pose|reward|point", re.IGNORECASE)
NO_CAMERA = re.compile(r"^next|action|depth|seg|mask|cloud|goal", re.IGNORECASE)
ON_THE_ARM = re.compile(r"wrist|hand|gripper", re.IGNORECASE)
# What the robot knows of itself. A bare `state` may hold the poses of objects too.
JOINTS = re.compile(
    r"qpos|agent_pos|(joint|gripper)_states|joint_pos(itions)?|robot_(joint|eef_pose)"
    r"|robot\d+_(joint_pos|eef_(pos|quat|rot_axis_angle)|gripper_(qpos|width))"
)


def looks_like_pictures(key: str, array: LazyArray) -> bool:
    """Tell frames, in whatever layout, from the actions or states that lie beside a recording."""
    large = sum(side >= SMALLEST_SIDE for side in array.shape[-3:]) >= 2
    eight_bit = array.dtype == np.uint8
    if len(array.shape) > 3:
        plausible = large or eight_bit or plain_name(key) in FRAMES
        return plausible and not re.search("kernel|weight", key)
    if ACTIONS.search(key) or VECTORS.search(key):
        return len(array.shape) == 3 and large and eight_bit
    return len(array.shape) == 3 and (large or eight_bit)


def frames_key(name: str, arrays: Arrays) -> str:
    """Find the one camera of arrays that are in no known format."""
    if "frames" in arrays and len(arrays["frames"].shape) >= 3:
        return "frames"
    fitting = [
        key
        for key, array in arrays.items()
        if _has_two_sides(array) and not key.lower().startswith(("next", "action"))
    ]
    named = [key for key in fitting if plain_name(key.rpartition("/")[2]) in FRAMES]
    found = named or fitting or [key for key in arrays if key == "frames" or len(arrays) == 1]
    found = [key for key in found if len(arrays[key].shape) > 3 or not ACTIONS.search(key)]
    if not found:
        _refuse_single_frames(name, arrays)
        shapes = ", ".join(f"{key} {array.shape}" for key, array in arrays.items()) or "nothing"
        raise VidrepError(f"{name} holds no frames, only: {shapes}. Give it [T, H, W, C].")
    require(
        len(found) == 1,
        f"{name} has several arrays that could be the frames: {', '.join(found)}. "
        "Give --camera for each that you want.",
    )
    return found[0]


def cameras_among(name: object, format_: str, arrays: Arrays) -> tuple[str, ...]:
    """Tell a robot's cameras by their shapes and names."""
    cameras = [
        key
        for key, array in arrays.items()
        if _has_two_sides(array) and len(array.shape) <= 5 and not NO_CAMERA.search(key)
        if array.dtype == np.uint8 or (len(array.shape) > 3 and array.dtype.kind in "uif")
    ]
    if not cameras:
        _refuse_single_frames(name, arrays)
    if len(set(map(camera_name, cameras))) < len(cameras):  # as in front/rgb and wrist/rgb
        cameras = list(map(label_name, cameras))
    return main_first(name, format_, cameras, list(arrays))


def main_first(
    name: object, format_: str, cameras: Sequence[str], held: list[str]
) -> tuple[str, ...]:
    """Put a view of the scene before those from the arm, since most commands read the first."""
    require(
        cameras,
        f"{name} is {format_} with no pictures, only: {some_names(held) or 'nothing'}. vidrep "
        "learns from images, so use a version of it that has them, or render them.",
    )
    return tuple(sorted(cameras, key=lambda key: bool(ON_THE_ARM.search(camera_name(key)))))


def joints_among(arrays: Arrays) -> tuple[str, ...]:
    return tuple(filter(JOINTS.fullmatch, map(label_name, arrays)))


def _has_two_sides(array: LazyArray) -> bool:
    return sum(side > max(CHANNELS) for side in array.shape[1:]) >= 2


def _refuse_single_frames(name: object, arrays: Arrays) -> None:
    for key, shape in ((key, array.shape) for key, array in arrays.items()):
        require(
            len(shape) != 3 or shape[2] not in CHANNELS or min(shape[:2]) < SMALLEST_SIDE,
            f"{name} has {key} of shape {shape}, which is a single frame. Stack each episode's "
            "frames into one array: [T, H, W, C].",
        )


def newest_of_stack(name: str, array: LazyArray, depth: int) -> LazyArray:
    """Keep the last of each step's `depth` frames, which have an axis or lie side by side."""
    sides = array.shape[1:]
    index: tuple[Any, ...]
    if len(sides) > 3 and sides[-4] == depth and {1, 3} & {sides[-3], sides[-1]}:
        index = np.s_[..., -1, :, :, :]
    else:
        axes = [axis for axis in (-3, -1) if len(sides) >= 3 and sides[axis] in (depth, 3 * depth)]
        require(
            axes,
            f"{name} has frames of shape {array.shape}, with no stack of {depth}. Correct "
            "--stacked.",
        )
        axis = min(axes, key=sides.__getitem__)
        newest = slice(-sides[axis] // depth, None)
        index = np.s_[..., newest] if axis == -1 else np.s_[..., newest, :, :]
    shape = (array.shape[0], *np.broadcast_to(0, sides)[index].shape)
    return LazyArray.of_blocks(
        shape, array.dtype, lambda: (step[index][None] for step in array.pieces(len(sides)))
    )


def film_of(name: str, array: LazyArray, file: str | None, upright: Orientation) -> Film:
    """Read the frames of [T, H, W], [T, H, W, C], [T, C, H, W], or N such colour episodes."""
    shape = array.shape
    require(
        3 <= len(shape) <= 5 and array.dtype.kind in "biuf",
        f"{name} has frames of shape {shape} and type {array.dtype}. "
        "Give numbers of shape [T, H, W, C].",
    )
    require(math.prod(shape), f"{name} has no frames (its shape is {shape}). Leave it out.")
    rank, arrange = min(len(shape) - 1, 3), _layout(name, shape)
    height, width, _ = arrange(np.broadcast_to(0, shape[-rank:])).shape
    check_frame_size(name, width, height)

    def pictures() -> Pictures:
        frames: Iterator[NDArray[Any]] = map(arrange, array.pieces(rank))
        yield from (Picture(each, file, orientation=upright) for each in frames)

    return Film(pictures, lambda: Timeline(math.prod(shape[:-rank]), deep=is_deep(array.dtype)))


def _layout(name: str, shape: tuple[int, ...]) -> Callable[[NDArray[Any]], NDArray[Any]]:
    """Return the function that makes a frame [H, W, C]."""
    if len(shape) == 3:
        require(
            shape[-1] not in CHANNELS,
            f"{name} has shape {shape}, which is a single frame. Give an episode: [T, H, W, C].",
        )
        return lambda frame: frame[..., None]
    if shape[-1] in CHANNELS:
        return lambda frame: frame
    if shape[-3] in CHANNELS:
        return lambda frame: frame.transpose(1, 2, 0)
    if shape[-3] == DRQ_STACK:
        return lambda frame: frame[-3:].transpose(1, 2, 0)
    raise VidrepError(
        f"{name} has frames of shape {shape}, in which no axis is of 1, 3 or 4 channels. "
        "Give [T, H, W, C] or [T, C, H, W], or pass --stacked for a stack of frames."
    )
