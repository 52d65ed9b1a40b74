"""What a known format is taken to hold, where the user names no cameras and inputs."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from vidrep.core.errors import some_names
from vidrep.core.progress import say
from vidrep.data.observations import CAMERA
from vidrep.importing.frame_arrays import CHANNELS, LazyArray
from vidrep.importing.names import camera_name, is_action, label_name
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
    actions = tuple(filter(is_action, arrays))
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
    if len(named) > 1 and all(len(each) == 1 for each in named):
        cameras = ()  # one camera under several names
    return replace(
        settings,
        camera=settings.camera or ((settings.frames_key,) if settings.frames_key else cameras),
        frames_key=None,
        input=tuple(re.sub(r"^observations?\.", "", each) for each in settings.input) or inputs,
    )


def chosen_cameras(offer: Offer, settings: ImportSettings) -> list[str]:
    keys = settings.camera_keys()
    unnamed = keys in ([], [CAMERA]) and CAMERA not in offer.cameras
    return list(offer.cameras[:1]) if unnamed else keys


def say_offers(sources: Sequence[Source], settings: ImportSettings) -> None:
    """Tell the user what was taken for what."""
    firsts = {source.offer.format: source.offer for source in sources[::-1] if source.offer}
    for offer in firsts.values():
        taken = {
            "cameras": chosen_cameras(offer, settings),
            "inputs": settings.input,
            "action": offer.actions,
        }
        parts = [f"{role}: {some_names(names) or 'none'}" for role, names in taken.items()]
        say(f"Read as {offer.format}. Episodes: {offer.episodes}; {'; '.join(parts)}.")
