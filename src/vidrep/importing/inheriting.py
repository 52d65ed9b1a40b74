"""How a dataset's recordings were read, which its copies inherit, so that more can be appended."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from vidrep.core.errors import require
from vidrep.core.files import kind_of
from vidrep.core.folders import is_finished
from vidrep.core.migrations import import_settings
from vidrep.core.settings import build
from vidrep.data.columns import ACTION, SOURCE
from vidrep.data.dataset import Dataset
from vidrep.data.observations import CAMERA
from vidrep.data.shards import merged_types
from vidrep.importing.settings import FOR_ONE_COMMAND, NOTHING, ImportSettings

FLIPS = ("none", "vertical", "horizontal", "both")  # so that two flips combine as bits do
RIVALS = ({"stride", "fps"}, {"incoming_actions", "outgoing_actions"})


class Recordings(TypedDict):
    """Stored in a dataset's `origin`."""

    options: dict[str, Any]
    paths: list[str]
    lost: NotRequired[bool]
    """Whether there may have been more options. `label` of format 2 kept none."""


def recordings_of(dataset: Dataset) -> Recordings:
    """Formats 1 and 2 stored none, but an import's request tells, and a shard's names may."""
    origin = dataset.origin
    if "recordings" in origin:
        stored: Recordings = origin["recordings"]
        return stored
    if origin.get("command") != "import":
        action = merged_types(dataset._shards).get(ACTION)
        named = {"action": action.components} if action and action.components else {}
        lost = origin.get("command") == "label" and SOURCE in dataset.types
        return {
            "options": named | {"relative": [NOTHING]} if lost else {},
            "paths": [],
            "lost": lost,
        }
    paths = [path for each in (origin, *origin.get("appended", ())) for path in each["inputs"]]
    copied = [Path(x) for x in origin["inputs"] if kind_of(Path(x)) and is_finished(Path(x))]
    settings = build(ImportSettings, import_settings(origin["settings"]))
    # Those formats summed no movements, and moved no actions unless they were told to.
    settings = replace(
        settings, relative=(NOTHING,), outgoing_actions=not settings.incoming_actions
    )
    return composed(settings, paths, [Dataset(x) for x in copied if x != dataset.path] or [None])


def composed(
    settings: ImportSettings, paths: Sequence[str], parents: Sequence[Dataset | None]
) -> Recordings:
    """A copy's options come on top of those that all its `parents` were read with."""
    own = {name: x for name, x in settings.given().items() if name not in FOR_ONE_COMMAND}
    first, *others = [recordings_of(each)["options"] if each else {} for each in parents]
    shared = {
        n: x for n, x in first.items() if n != "camera" and all(y.get(n) == x for y in others)
    }
    before, options = build(ImportSettings, shared), shared | own
    if before.input and not any("[" in each for each in settings.input):
        kept = {each.name for each in settings.inputs()}
        pairs = zip(before.input, before.inputs(), strict=True)
        options["input"] = [text for text, each in pairs if each.name in kept]
    if settings.fps or before.fps:
        options |= {"stride": 1, "fps": settings.fps or (before.fps or 0) / settings.stride}
    else:
        options["stride"] = before.stride * settings.stride
    if before.flip and settings.flip:
        options["flip"] = FLIPS[FLIPS.index(before.flip) ^ FLIPS.index(settings.flip)]
    if options.get("incoming_actions"):
        options["outgoing_actions"] = False
    options["bgr"] = before.bgr != settings.bgr
    return {"options": build(ImportSettings, options).given(), "paths": list(paths)}


def with_given(options: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """An option also takes the place of the one that it contradicts."""
    replaced = {name for pair in RIVALS if given.keys() & pair for name in pair}
    return {name: x for name, x in options.items() if name not in replaced} | dict(given)


def frames_of(dataset: Dataset) -> ImportSettings:
    """Return the settings that give frames and inputs like a dataset's."""
    (height, width, channels), crop = dataset.frame_shape, dataset.geometry.crop
    cameras = (f"{name}={x.shape[1]}x{x.shape[0]}" for name, x in dataset.cameras.items())
    sized = tuple(each.removesuffix(f"={width}x{height}") for each in cameras)
    return ImportSettings(
        camera=() if sized == (CAMERA,) else sized,
        input=tuple(dataset.inputs),
        size=f"{width}x{height}",
        crop=f"{crop.width}x{crop.height}+{crop.x}+{crop.y}" if crop else None,
        pad=dataset.geometry.pad,
        grey=channels == 1,
    )


def settings_for_more(
    dataset: Dataset, asked: ImportSettings, inherits: bool = True
) -> ImportSettings:
    """Return the dataset's settings, with those that the user gave in their place."""
    require(
        asked.action_share is None,
        "--action-share is for a whole dataset. Append first, and then import the result with it.",
    )
    plain = frames_of(dataset)
    options = recordings_of(dataset)["options"] if inherits else {}
    fixed = {name: getattr(plain, name) for name in ("size", "crop", "pad", "grey")}
    earlier = build(ImportSettings, plain.given() | options | fixed)
    settings = build(ImportSettings, with_given(earlier.given(), asked.given()))
    require(
        list(settings.cameras().items()) == list(earlier.cameras().items())
        and {each.name for each in settings.inputs()} == dataset.inputs.keys()
        and (settings.noise == earlier.noise or not inherits),
        f"{dataset.path} has other frames, inputs or noise than these options give. Leave out "
        "--size, --crop, --pad, --grey, --camera, --input and --noise: --append takes the "
        "dataset's own.",
    )
    return settings
