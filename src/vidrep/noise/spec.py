"""Which noise to add, read from specs such as `diamonds:count=10,size=4`."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from vidrep.core.errors import require, unknown_name
from vidrep.core.limits import Amount, Count, Share
from vidrep.core.settings import build, parse_pairs

MOST_DIAMOND_AREA = 2**24
Specs = str | Iterable[str]
UNSPELT = (("same_colours", False),)  # stored results go by specs that lack these defaults


@dataclass(frozen=True)
class Diamonds:
    count: Count = 10
    size: Count = 4
    """A diamond covers the pixels with |dx| + |dy| < size."""
    iid: bool = False
    """Draw colours and places anew at each step, instead of following paths."""
    background: bool = False
    """Cover only dark pixels, so that nothing is hidden."""
    same_colours: bool = False
    """Give every episode the same colours."""

    def __post_init__(self) -> None:
        require(
            self.count * self.size**2 <= MOST_DIAMOND_AREA,
            f"{self.count} diamonds of size {self.size} are too many: the limit of count times "
            f"size squared is {MOST_DIAMOND_AREA:,}. Give fewer or smaller ones.",
        )


@dataclass(frozen=True)
class Reward:
    std: Amount = 0.1
    """Standard deviation of the term, which depends on the diamonds alone."""


@dataclass(frozen=True)
class Gaussian:
    std: Amount = 0.001
    """Standard deviation, for pixels from 0 to 1."""


@dataclass(frozen=True)
class Mask:
    ratio: float = 0.4
    """The chance that a pixel or patch is set to zero."""
    patch: Count = 1
    """Side of the squares that are masked together."""

    def __post_init__(self) -> None:
        require(0 <= self.ratio < 1, f"ratio is {self.ratio}. Give a number from 0 to below 1.")


@dataclass(frozen=True)
class Video:
    path: str
    """A folder of clips to play behind the scene, or one clip."""
    split: Literal["auto", "train", "test", "all"] = "auto"
    """Every fourth clip is a test clip. `auto` scores agents on those, and records the others."""


@dataclass(frozen=True)
class Shift:
    scale: Share = 0.1
    """How far the camera or the colours may stray, as in the Distracting Control Suite."""


KINDS: dict[str, type] = {
    "diamonds": Diamonds,
    "reward": Reward,
    "gaussian": Gaussian,
    "mask": Mask,
    "video": Video,
    "camera": Shift,
    "colour": Shift,
}


@dataclass(frozen=True)
class Noise:
    diamonds: Diamonds | None = None
    reward: Reward | None = None
    gaussian: Gaussian | None = None
    mask: Mask | None = None
    video: Video | None = None
    camera: Shift | None = None
    colour: Shift | None = None

    def specs(self) -> list[str]:
        """Return specs that parse to this noise, with every value spelled out."""
        return [
            f"{kind}:{','.join(_spelt(*each) for each in values.items() if each not in UNSPELT)}"
            for kind, values in dataclasses.asdict(self).items()
            if values is not None
        ]

    def per_sample(self) -> "Noise":
        """Return the part that has no state, and so is drawn afresh for each sample."""
        return Noise(gaussian=self.gaussian, mask=self.mask)

    def in_frames(self) -> "Noise":
        """Return the part that is drawn into a dataset's frames when it is made."""
        return dataclasses.replace(self, reward=None, gaussian=None, mask=None)

    def in_scene(self) -> list[str]:
        """Name the kinds that change a simulated scene, and so need a `dmc:` environment."""
        return [kind for kind in ("video", "camera", "colour") if getattr(self, kind)]


def _spelt(name: str, value: object) -> str:
    return f"{name}={str(value).lower() if isinstance(value, bool) else value}"


def as_list(specs: Specs) -> list[str]:
    return [specs] if isinstance(specs, str) else list(specs)


def parse_noise(specs: Specs) -> Noise:
    parts: dict[str, Any] = {}
    for spec in as_list(specs):
        kind, _, options = (part.strip() for part in spec.partition(":"))
        kind = {"color": "colour"}.get(kind, kind)
        if kind == "none":
            continue
        if kind not in KINDS:
            raise unknown_name("noise", kind, [*KINDS, "none"])
        require(kind not in parts, f"The noise {kind!r} is given twice. Give it once.")
        parts[kind] = build(KINDS[kind], parse_pairs(options.split(",")), f"{kind} option")
    require(
        "diamonds" in parts or "reward" not in parts,
        "Reward noise is computed from the diamonds. Add --noise diamonds.",
    )
    return Noise(**parts)


def sample_noise(specs: Specs, recorded: Specs) -> Noise:
    """Return the noise for a dataset's samples: `specs` if any, else what the dataset recorded."""
    specs = as_list(specs)
    if not specs:
        return parse_noise(recorded).per_sample()
    noise = parse_noise(specs)
    require(
        noise.in_frames() == Noise(),
        "Distractors have state, so they are drawn when a dataset is made. Give them to "
        "`vidrep collect` or `vidrep import`; here only gaussian and mask apply.",
    )
    return noise
