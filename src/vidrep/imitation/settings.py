"""The settings of `vidrep imitate` and `vidrep label`."""

from dataclasses import dataclass
from typing import Annotated

from vidrep.agents.cloned_policy import Head
from vidrep.core.errors import require
from vidrep.core.limits import Count, Positive, Several, Whole, at_least
from vidrep.core.settings import Names, fill
from vidrep.nn.networks import is_pretrained

PIPELINE = "pipeline"
REPLACED = "focused"  # the default of format 2, which stored agents and studies name
TRAINING = {"batch_size": 128, "learning_rate": 0.002}
BASELINE_STEPS, BASELINE_NETWORK = 6000, {"architecture": "fine", "features": 256}


@dataclass(frozen=True, kw_only=True)
class LabelSettings:
    steps: Count | None = None
    """Updates in all, which are shared out among the stages. Twenty on stored vectors count as
    one."""
    minutes: Annotated[float, at_least(0.001)] | None = None
    """The same budget in time. Such a run resumes, but no two are alike."""
    camera: Names = ()
    """A camera to read; by default all. Repeatable."""
    vector: Names = ()
    """An input to read; by default all, and `none` for none. Repeatable."""
    tune: bool = False
    """Train the --encoder, or hf:MODEL, further, instead of keeping it frozen."""
    foreground: bool | None = None
    """Dim what the recordings do not share. By default cross-validation decides."""
    slow: bool | None = None
    """See through slow features of the pixels, instead of a network."""
    labelled_episodes: Count | None = None
    """Use the actions of only this many episodes, to see what fewer labels would give."""
    shift: Whole | None = None
    """Shift training frames by up to this many pixels; by default 2 where a network learns from
    actions alone, and else 0."""
    batch_size: Several | None = None
    learning_rate: Positive | None = None
    architecture: str | None = None
    """Without --encoder: landmarks, fine, keypoints, small, profiles, nature, hf:MODEL, or
    my_file.py:MyNetwork. By default the first for `pipeline`, and else the second."""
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
    """How many of the latest steps the policy reads. `pipeline` works this and the next three out
    from the data; the other methods take 3, 4, 1 and levels."""
    chunk: Count | None = None
    """How many actions it predicts at once."""
    execute: Count | None = None
    """How many of those the agent takes before it looks again."""
    head: Head | None = None
    """`levels` gives each action's mean or likeliest value, and `regression` fits continuous ones
    directly. `flow` draws whole chunks, for demonstrations that do one thing in several ways."""

    def resolved(self, method: str, pretrained: bool) -> "ImitateSettings":
        """Check the settings, and fill in those that do not depend on the data."""
        hub = is_pretrained(self.architecture) and not pretrained
        brought = ("foreground", "slow", *(() if hub else BASELINE_NETWORK))
        given, pretrained = [name for name in brought if getattr(self, name)], pretrained or hub
        require(
            not (pretrained and given),
            f"{self.architecture if hub else '--encoder'} brings its own network and "
            f"preprocessing. Leave out --{' and --'.join(given)}.",
        )
        require(pretrained or not self.tune, "--tune needs an encoder. Add --encoder RUN.")
        named = self.architecture not in (None, BASELINE_NETWORK["architecture"])
        require(
            not (self.slow and named),
            "--slow True takes the place of a network. Leave out --architecture.",
        )
        require(
            not self.chunk or (self.execute or 1) <= self.chunk,
            "--execute is more than the policy predicts. Raise --chunk.",
        )
        require(
            method != "latent" or self.head in (None, "levels"),
            "`latent` decodes latent actions with a head of its own. Leave out --head.",
        )
        if method == PIPELINE:
            return fill(self, TRAINING | {"shift": 0})
        return fill(
            self,
            TRAINING
            | ({} if self.minutes else {"steps": BASELINE_STEPS})
            | {"history": 3, "chunk": max(4, self.execute or 1), "execute": 1}
            | {"shift": 0 if pretrained and not self.tune else 2}
            | ({"slow": False} if named else {})
            | ({} if pretrained else BASELINE_NETWORK),
        )
