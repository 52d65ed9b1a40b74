"""The settings of pretraining."""

from dataclasses import dataclass
from typing import Annotated

from vidrep.core.errors import require
from vidrep.core.limits import Count, Positive, Several, Whole, at_least
from vidrep.core.settings import Names, fill
from vidrep.nn.bottleneck import Codebook
from vidrep.nn.foreground import Dimming
from vidrep.nn.networks import is_pretrained
from vidrep.nn.preprocess import Scaling
from vidrep.training.presets import Preset, PresetName

BUDGETS = ("steps", "epochs", "minutes")
PRETRAINED = {"inputs": "raw", "features": 512, "batch_size": 32, "learning_rate": 0.0005}


@dataclass(frozen=True, kw_only=True)
class PretrainSettings:
    preset: PresetName = "default"
    """Supplies every setting left at None. `default` is their own for `sprites`, `keypoints` and
    `slow`, `atari` on 210x160 frames and otherwise `general`; `paper` is that of the objective's
    paper."""
    camera: Names = ()
    """A camera to read; by default the first. Repeatable."""
    vector: Names = ()
    """An input to read, such as joint readings; by default none. Repeatable."""
    history: Count | None = None
    """How many of the latest steps to read; by default one."""
    steps: Count | None = None
    """How many updates to make (by default 3000, or 1500 on Atari frames). Raise it to extend a
    finished run."""
    epochs: Count | None = None
    """The same budget in passes over the training frames, instead of --steps."""
    minutes: Annotated[float, at_least(0.001)] | None = None
    """The same budget in time. Such a run resumes, but no two are alike."""
    batch_size: Several | None = None
    learning_rate: Positive | None = None
    adam_epsilon: Positive | None = None
    gradient_limit: Positive | None = None
    """Shorten any gradient that is longer than this."""
    decay: bool | None = None
    """Warm the rate up and lower it along a cosine."""
    patience: Whole | None = None
    """Stop after this many validations with no better loss; 0 never stops early."""
    validate_every: Count | None = None
    """Updates between validations."""
    validation_share: Positive | None = None
    hold_out: bool | None = None
    """Leave unseen the 30% of the data on which `vidrep compare` judges an encoder."""
    shortest_episode: Count | None = None
    """Leave out episodes with fewer frames."""
    sample_by_episode: bool | None = None
    """Draw every episode as often, instead of every frame."""
    inputs: Scaling | None = None
    """Give the network pixels from 0 to 1, their difference from the background, or that with
    masked pixels filled in."""
    dim: Dimming | None = None
    """Darken what the recordings do not share before the network sees it: by colour alone, or by
    the mask of `foreground`."""
    architecture: str | None = None
    """small, fine, keypoints, landmarks, profiles, tallies, nature, my_file.py:MyNetwork, or
    hf:MODEL for a pretrained model from the Hugging Face hub or a folder."""
    features: Several | None = None
    """The length of the encoder's vectors."""
    whiten: bool | None = None
    """Decorrelate the finished encoder's features, on training frames."""
    vq: bool = False
    """Put a vector-quantised bottleneck on the encoder."""
    vq_heads: Count | None = None
    vq_codes: Several | None = None
    """Codes for each head."""
    vq_dimension: Count | None = None
    noise: Names = ()
    """Gaussian noise or masks, drawn for each sample; by default what the dataset recorded."""
    seed: Whole = 0

    def __post_init__(self) -> None:
        require(
            (self.validation_share or 0) <= 0.5, "validation_share is too large. Give at most 0.5."
        )
        budgets = [name for name in BUDGETS if getattr(self, name)]
        require(len(budgets) <= 1, f"The budget is given in {' and '.join(budgets)}. Give one.")
        require(
            self.vq or not (self.vq_heads or self.vq_codes or self.vq_dimension),
            "The codebook's settings need the bottleneck. Add --vq.",
        )

    def resolved(self, preset: Preset) -> "PretrainSettings":
        unused = BUDGETS if any(getattr(self, name) for name in BUDGETS) else ()
        own = PRETRAINED if is_pretrained(self.architecture) else {}
        require(
            not own or self.inputs in (None, "raw"),
            f"{self.architecture} has its own normalisation. Leave out --inputs.",
        )
        defaults = {
            name: value
            for name, value in {**preset.settings, **own}.items()
            if name not in unused and (self.vq or not name.startswith("vq_"))
        }
        return fill(self, defaults)

    def codebook(self) -> Codebook | None:
        if self.vq_heads and self.vq_codes and self.vq_dimension:
            return Codebook(self.vq_heads, self.vq_codes, self.vq_dimension)
        return None
