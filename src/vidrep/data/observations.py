"""What an encoder or an agent reads: named cameras, named inputs, and how many steps of them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from numpy.typing import NDArray

from vidrep.core.errors import VidrepError, require, some_names
from vidrep.data.geometry import Geometry, Shape, describe

CAMERA = "camera"  # the name of a camera that was given none
Arrays = dict[str, NDArray[Any]]
T = TypeVar("T")


@dataclass(frozen=True)
class ObservationSpec:
    cameras: dict[str, Geometry]
    inputs: dict[str, int] = field(default_factory=dict)
    """The length of each vector that is available when acting, such as joint readings."""
    history: int = 1
    """How many of the latest steps are read, oldest first. At an episode's start, the first is
    repeated."""

    def sized(self, shape: Shape) -> "ObservationSpec":
        """Give `ANY_FRAME` a shape. Any other description has its own."""
        return ObservationSpec({CAMERA: Geometry(shape)}) if self == ANY_FRAME else self

    @property
    def camera(self) -> str:
        """The first camera."""
        return self.names[0]

    @property
    def geometry(self) -> Geometry:
        return self.cameras[self.camera]

    @property
    def names(self) -> list[str]:
        return [*self.cameras, *self.inputs]

    @property
    def is_one_frame(self) -> bool:
        return len(self.names) == self.history == 1

    def describe(self) -> str:
        cameras = [f"{name} ({describe(each.shape)})" for name, each in self.cameras.items()]
        inputs = [f"{name} ({size})" for name, size in self.inputs.items()]
        return ", ".join(cameras + inputs) + f"; {self.history} steps" * (self.history > 1)

    def named(self, observation: Mapping[str, T] | T) -> dict[str, T]:
        """Pick what is read from a mapping. A bare array means the only camera."""
        if not isinstance(observation, Mapping):
            if len(self.names) != 1:
                raise VidrepError(
                    f"One array was given, where {self.describe()} are read. Give a mapping with "
                    "these names."
                )
            return {self.camera: observation}
        if self.names == [CAMERA] and len(observation) == 1:
            return {CAMERA: next(iter(observation.values()))}
        for name in self.names:
            if name not in observation:
                raise VidrepError(
                    f"The observation has {some_names(list(observation))}, and no {name!r}. "
                    f"Give it {self.describe()}."
                )
        return {name: observation[name] for name in self.names}

    def matched(self, cameras: Sequence[str], inputs: Collection[str], where: object) -> list[str]:
        """Return, for each of `names`, what a dataset or an environment calls it.

        Names must agree, except that a lone camera is also found if either side has no choice.
        """
        found = self.names
        lone = len(self.cameras) == 1 and self.camera not in cameras
        if lone and cameras and (len(cameras) == 1 or CAMERA in (self.camera, cameras[0])):
            found[0] = cameras[0]
        for own, name in zip(self.names, found, strict=True):
            kind, offered = ("camera", cameras) if own in self.cameras else ("input", inputs)
            require(
                name in offered,
                f"The {kind} {own!r} is needed, and {where} has "
                f"{some_names(list(offered)) or 'none'}. Give it one of that name, or train "
                "without it: --camera and --vector choose what is read.",
            )
        return found


ANY_FRAME = ObservationSpec({CAMERA: Geometry((0, 0, 0))})  # single frames, of no fixed size
