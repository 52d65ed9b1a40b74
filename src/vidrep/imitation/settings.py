"""The settings of `vidrep imitate` and `vidrep label`."""

from dataclasses import dataclass
from typing import Annotated, Literal

from vidrep.core.errors import require
from vidrep.core.limits import Count, Positive, Several, Whole, at_least
from vidrep.core.settings import Names, fill
from vidrep.nn.networks import is_pretrained

STEPS, SHIFT = 6000, 2
DEFAULTS = {"batch_size": 128, "learning_rate": 0.002, "history": 3}
NETWORK = {"architecture": "fine", "features": 256}


@dataclass(frozen=True, kw_only=True)
class LabelSettings:
    steps: Count | None = None
    """Updates in all, which a method shares out among its stages. Twenty on stored vectors
    count as one."""
    minutes: Annotated[float, at_least(0.001)] | None = None
    """The same budget in time. Such a run resumes, but no two are alike."""
    camera: Names = ()
    """A camera to read; by default all. Repeatable."""
    vector: Names = ()
    """An input to read; by default all, and `none` for none. Repeatable."""
    tune: bool = False
    """Train the --encoder, or hf:MODEL, further, instead of keeping it frozen."""
    foreground: bool | None = None
    """Dim the colours that the recordings do not share. By default `focused` and `label` try both,
    and keep what guesses held-out actions better."""
    slow: bool | None = None
    """See through slow features of the pixels, instead of a network. By default `focused` and
    `label` try both for continuous actions, unless --architecture names another network."""
    labelled_episodes: Count | None = None
    """Use the actions of only this many episodes, to see what fewer labels would give."""
    shift: Whole | None = None
    """Shift training frames by up to this many pixels; 2 by default, and 0 for a frozen encoder."""
    batch_size: Several | None = None
    learning_rate: Positive | None = None
    architecture: str | None = None
    """Without --encoder: fine (the default), keypoints, small, profiles, nature, hf:MODEL, or
    my_file.py:MyNetwork."""
    features: Several | None = None
    noise: Names = ()
    """Gaussian noise or masks, drawn for each sample; by default what the dataset recorded."""
    seed: Whole = 0

    def __post_init__(self) -> None:
        require(
            not (self.steps and self.minutes), "The budget is given in steps and minutes. Give one."
        )


@dataclass(frozen=True, kw_only=True)
class ImitateSettings(LabelSettings):
    history: Count | None = None
    """How many of the latest steps the policy reads; 3 by default."""
    chunk: Count | None = None
    """How many actions it predicts at once; 4 by default."""
    execute: Count | None = None
    """How many of those the agent takes before it looks again; 1 by default."""
    head: Literal["levels", "flow"] | None = None
    """`levels`, the default, gives each action's mean or likeliest value. `flow` draws whole chunks
    of continuous actions, for demonstrations that do one thing in several ways."""

    def resolved(self, pretrained: bool, steps: int = STEPS) -> "ImitateSettings":
        hub = is_pretrained(self.architecture) and not pretrained
        brought, pretrained = ("foreground", "slow", *(() if hub else NETWORK)), pretrained or hub
        given = [name for name in brought if getattr(self, name)]
        require(
            not (pretrained and given),
            f"{self.architecture if hub else '--encoder'} brings its own network and "
            "preprocessing. Leave out "
            f"--{' and --'.join(given)}.",
        )
        require(pretrained or not self.tune, "--tune needs an encoder. Add --encoder RUN.")
        require(
            not (self.slow and self.architecture not in (None, NETWORK["architecture"])),
            "--slow True takes the place of a network. Leave out --architecture.",
        )
        chunk = max(4, self.execute or 1)
        require(
            (self.execute or 1) <= (self.chunk or chunk),
            "--execute is more than the policy predicts. Raise --chunk.",
        )
        budget = {} if self.minutes else {"steps": steps}
        return fill(
            self,
            DEFAULTS
            | budget
            | {"chunk": chunk, "execute": 1, "shift": 0 if pretrained and not self.tune else SHIFT}
            | ({"slow": False} if self.architecture not in (None, NETWORK["architecture"]) else {})
            | ({} if pretrained else NETWORK),
        )
