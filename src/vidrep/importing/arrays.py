"""Make recordings of named arrays, whether they came from a file, from Minari or from Python."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from vidrep.core.errors import VidrepError, require, unknown_name
from vidrep.importing.array_columns import steps_of_arrays
from vidrep.importing.batches import each_environment, is_time_first
from vidrep.importing.frame_arrays import CHANNELS, LazyArray, newest_of_stack, read_pictures
from vidrep.importing.names import camera_name, label_name, plain_name
from vidrep.importing.recording import Recording, Recordings
from vidrep.importing.settings import ImportSettings

FRAMES = {"frames", "observations", "observation", "obs", "images", "image", "pixels", "video"}
ACTIONS = re.compile(r"(?<![a-z])(?:actions?|acts)(?![a-z])", re.IGNORECASE)
VECTORS = re.compile(r"state|qpos|qvel|joint|pose|reward|point", re.IGNORECASE)
SMALLEST_SIDE = 16  # of a picture that nothing else shows to be one


def flatten(name: str, episode: Mapping[Any, Any], prefix: str = "") -> dict[str, LazyArray]:
    """Name the arrays of nested mappings by their paths, such as `observations/pixels`."""
    arrays: dict[str, LazyArray] = {}
    for key, value in episode.items():
        if isinstance(value, Mapping):
            arrays |= flatten(name, value, f"{prefix}{key}/")
        elif value is not None:
            try:
                arrays[f"{prefix}{key}"] = LazyArray.of(_as_array(value))
            except (ValueError, TypeError, RuntimeError) as error:
                raise VidrepError(
                    f"{key} of {name} is not an array ({error}). Give it rows of one shape."
                ) from error
    return arrays


def _as_array(value: Any) -> Any:
    if hasattr(value, "shape"):
        return value
    if isinstance(value, Iterator):
        value = [np.array(row) for row in value]  # copies, as a simulator may reuse its buffer
    if isinstance(value, list | tuple) and {str} == set(map(type, value)) - {type(None)}:
        texts = [row or "" for row in value]  # as objects, which take only their own room
        return np.ma.array(texts, object, mask=[row is None for row in value])
    if isinstance(value, list | tuple) and any(row is None for row in value):
        filler = np.asarray(next((row for row in value if row is not None), 0))
        rows = np.ma.array([filler if row is None else row for row in value])
        rows[[row is None for row in value]] = np.ma.masked
        return rows
    return np.asarray(value)


def read_arrays(
    name: str, arrays: Mapping[str, LazyArray], settings: ImportSettings, file: str | None
) -> Recordings:
    keys = [_find(name, arrays, each) for each in settings.camera_keys()]
    keys = keys or [_frames_key(name, arrays)]
    arrays = _unstacked(name, arrays, keys, settings)
    frames = arrays[keys[0]]
    if len(frames.shape) != 5 or not is_time_first(name, frames, arrays, settings):
        yield from _recordings(name, arrays, keys, settings, file)
        return
    remark = "Its arrays are read as [T, envs, ...]. If they are not, pass --first-axis episodes."
    for own in each_environment(arrays, *frames.shape[:2]):
        for recording in _recordings(name, own, keys, settings, file):
            yield recording.remarking(remark)


def read_episode(
    name: str, arrays: Mapping[str, LazyArray], cameras: Sequence[str], settings: ImportSettings
) -> Recording:
    """Read arrays that are known to be one episode, whatever their flags say."""
    keys = [_find(name, arrays, each) for each in cameras]
    arrays = _unstacked(name, arrays, keys, settings)
    for key in keys:
        require(
            len(arrays[key].shape) < 5,
            f"{name} has {key} of shape {arrays[key].shape}, which is a stack of frames at each "
            "step. Give their number with --stacked.",
        )
    [recording] = _recordings(name, arrays, keys, settings, name, whole=True)
    return recording


def _unstacked(
    name: str, arrays: Mapping[str, LazyArray], keys: list[str], settings: ImportSettings
) -> dict[str, LazyArray]:
    depth = settings.stacked
    return {**arrays, **{key: newest_of_stack(name, arrays[key], depth) for key in keys if depth}}


def _recordings(
    name: str,
    arrays: Mapping[str, LazyArray],
    keys: list[str],
    settings: ImportSettings,
    file: str | None,
    whole: bool = False,
) -> Recordings:
    read = [read_pictures(name, arrays[key], file, settings.white) for key in keys]
    ranges = tuple(each for _, each in read if each)
    frames = arrays[keys[0]]
    lead = frames.shape[: 2 if len(frames.shape) == 5 else 1]
    for key in keys:
        require(
            arrays[key].shape[: len(lead)] == lead,
            f"{name} has {keys[0]} of shape {frames.shape} and {key} of shape {arrays[key].shape}. "
            "Give every camera a frame for each step.",
        )
    remarks: tuple[str, ...] = ()
    if any(each.white > 255 for each in ranges):
        remarks = ("Its frames are read as 16-bit. If they come out dark, pass --white.",)
    others = {key: array for key, array in arrays.items() if key not in keys}
    for number, steps in enumerate(steps_of_arrays(name, others, lead, settings, whole), 1):
        steps.check(lead[-1], settings.incoming_actions)
        # The last recording reads to the end, where a file's checksum is compared.
        last = len(lead) == 1 or number == lead[0]
        first, *rest = (pictures if last else islice(pictures, lead[-1]) for pictures, _ in read)
        yield Recording(first, steps, remarks, ranges, tuple(rest))


def looks_like_pictures(key: str, array: LazyArray) -> bool:
    """Tell frames, in whatever layout, from the actions or states that lie beside a recording."""
    large = sum(side >= SMALLEST_SIDE for side in array.shape[-3:]) >= 2
    if len(array.shape) > 3:
        plausible = large or array.dtype == np.uint8 or plain_name(key) in FRAMES
        return plausible and not re.search("kernel|weight", key)
    eight_bit = array.dtype == np.uint8
    if ACTIONS.search(key) or VECTORS.search(key):
        return len(array.shape) == 3 and large and eight_bit
    return len(array.shape) == 3 and (large or eight_bit)


def _find(name: str, arrays: Mapping[str, LazyArray], chosen: str) -> str:
    for spelling in (str, camera_name, label_name):
        if found := [key for key in arrays if key and spelling(key) == chosen]:
            return found[0]
    raise VidrepError(f"{name}: {unknown_name('array', chosen, arrays)}")


def _frames_key(name: str, arrays: Mapping[str, LazyArray]) -> str:
    if "frames" in arrays and len(arrays["frames"].shape) >= 3:
        return "frames"
    fitting = [key for key, array in arrays.items() if _could_be_frames(key, array.shape)]
    named = [key for key in fitting if plain_name(key.rpartition("/")[2]) in FRAMES]
    found = named or fitting or [key for key in arrays if key == "frames" or len(arrays) == 1]
    found = [key for key in found if len(arrays[key].shape) > 3 or not ACTIONS.search(key)]
    # Reading one of these says that it is a single frame.
    found = found or [key for key, array in arrays.items() if _is_one_frame(array)][:1]
    shapes = ", ".join(f"{key} {array.shape}" for key, array in arrays.items())
    require(found, f"{name} holds no frames, only: {shapes or 'nothing'}. Give it [T, H, W, C].")
    require(
        len(found) == 1,
        f"{name} has several arrays that could be the frames: {', '.join(found)}. "
        "Give --camera for each that you want.",
    )
    return found[0]


def _is_one_frame(array: LazyArray) -> bool:
    shape = array.shape
    return len(shape) == 3 and shape[2] in CHANNELS and min(shape[:2]) >= SMALLEST_SIDE


def _could_be_frames(key: str, shape: tuple[int, ...]) -> bool:
    sides = [side for side in shape[1:] if side > max(CHANNELS)]
    return len(sides) >= 2 and not key.lower().startswith(("next", "action"))
