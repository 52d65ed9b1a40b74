"""What a known format is taken to hold, where the user names no cameras and inputs."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from vidrep.core.errors import some_names
from vidrep.core.progress import say
from vidrep.data.dataset import Dataset
from vidrep.data.observations import CAMERA
from vidrep.importing.frame_arrays import CHANNELS, LazyArray
from vidrep.importing.names import camera_name, is_about_action, is_action, label_name
from vidrep.importing.recording import Offer, Source
from vidrep.importing.settings import ImportSettings

# What the robot knows of itself. A bare `state` may hold the poses of objects too.
JOINTS = re.compile(
    r"qpos|agent_pos|(joint|gripper)_states|joint_pos(itions)?|robot_(joint|eef_pose)"
    r"|robot\d+_(joint_pos|eef_(pos|quat|rot_axis_angle)|gripper_(qpos|width))"
)
NO_CAMERA = re.compile(r"^next|action|depth|seg|mask|cloud|goal", re.IGNORECASE)
ON_THE_ARM = re.compile(r"wrist|hand|gripper", re.IGNORECASE)


def offer_of_arrays(format_: str, episodes: str, arrays: Mapping[str, LazyArray]) -> Offer:
    """Tell an episode's cameras and joint readings by their shapes and names."""
    cameras = [key for key, array in arrays.items() if _is_camera(key, array)]
    if len(set(map(camera_name, cameras))) < len(cameras):  # as in front/rgb and wrist/rgb
        cameras = list(map(label_name, cameras))
    inputs = [name for name in map(label_name, arrays) if JOINTS.fullmatch(name)]
    actions = tuple(filter(is_action, arrays)) or tuple(filter(is_about_action, arrays))
    return Offer(format_, episodes, main_first(cameras), tuple(inputs), actions)


def _is_camera(key: str, array: LazyArray) -> bool:
    sides = array.shape[1:]
    if len(sides) == 2:
        fits = array.dtype == "uint8" and min(sides) > max(CHANNELS)
    else:
        large = [side for side in sides if side > max(CHANNELS)]
        fits = len(large) >= 2 and len(sides) <= 4 and array.dtype.kind in "uif"
    return fits and not NO_CAMERA.search(key)


def main_first(cameras: Sequence[str]) -> tuple[str, ...]:
    """Put a view of the scene before those from the arm, since most commands read the first."""
    return tuple(sorted(cameras, key=lambda key: bool(ON_THE_ARM.search(camera_name(key)))))


def accept_offers(sources: Sequence[Source], settings: ImportSettings) -> ImportSettings:
    """Name the cameras and inputs that most sources have. The others are refused when read."""
    offers = [source.offer for source in sources if source.offer]
    if not offers:
        return settings
    [(cameras, _)] = Counter(offer.cameras for offer in offers).most_common(1)
    [(inputs, _)] = Counter(offer.inputs for offer in offers).most_common(1)
    named = {tuple(map(camera_name, offer.cameras)) for offer in offers}
    datasets = [offer.dataset for offer in offers if offer.dataset]
    if datasets and not settings.size:
        settings, cameras = _with_sizes_of(datasets[0], settings, cameras)
    if named == {(CAMERA,)} or (len(named) > 1 and all(len(each) == 1 for each in named)):
        cameras = ()  # one camera, with no name or with several
    return replace(
        settings,
        camera=settings.camera or cameras,
        input=tuple(re.sub(r"^observations?\.", "", each) for each in settings.input) or inputs,
    )


def _with_sizes_of(
    dataset: Dataset, settings: ImportSettings, cameras: tuple[str, ...]
) -> tuple[ImportSettings, tuple[str, ...]]:
    sizes = {name: f"{each.shape[1]}x{each.shape[0]}" for name, each in dataset.cameras.items()}
    size = next(iter(sizes.values()))
    given, offered = (
        tuple(name if sizes.get(name, size) == size else f"{name}={sizes[name]}" for name in names)
        for names in (settings.camera, cameras)
    )
    grey = settings.grey or all(each.shape[2] == 1 for each in dataset.cameras.values())
    return replace(settings, size=size, grey=grey, camera=given), offered


def chosen_cameras(offer: Offer, settings: ImportSettings) -> tuple[str, ...]:
    keys = settings.camera_keys()
    unnamed = not keys or (keys == [CAMERA] and CAMERA not in offer.cameras)
    return offer.cameras[:1] if unnamed else tuple(keys)


def say_offers(sources: Sequence[Source], settings: ImportSettings) -> None:
    """Tell the user what was taken for what."""
    firsts = {source.offer.format: source.offer for source in sources[::-1] if source.offer}
    for offer in firsts.values():
        taken = {
            "cameras": chosen_cameras(offer, settings),
            "inputs": settings.input,
            "action": settings.action or offer.actions,
        }
        parts = [f"{role}: {some_names(names) or 'none'}" for role, names in taken.items()]
        say(f"Read as {offer.format}. Episodes: {offer.episodes}; {'; '.join(parts)}.")
