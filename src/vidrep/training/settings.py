"""The settings of pretraining, and their presets."""

from dataclasses import dataclass
from typing import Any, Literal

from vidrep.core.errors import require
from vidrep.core.settings import check_at_least, fill
from vidrep.nn.bottleneck import Codebook
from vidrep.noise.spec import NoiseSpecs

PRESETS: dict[str, dict[str, Any]] = {
    "default": {
        "steps": 3000,
        "batch_size": 128,
        "learning_rate": 0.002,
        "decay": True,
        "patience": 6,
        "features": 128,
        "whiten": True,
        "vq_heads": 16,
        "vq_codes": 32,
        "vq_dimension": 8,
    },
    # Table 2 of the video paper.
    "paper": {
        "epochs": 400,
        "batch_size": 128,
        "learning_rate": 0.001,
        "decay": False,
        "patience": 0,
        "features": 1024,
        "whiten": False,
        "vq_heads": 2,
        "vq_codes": 100,
        "vq_dimension": 32,
    },
}


@dataclass(frozen=True, kw_only=True)
class PretrainSettings:
    preset: Literal["default", "paper"] = "default"
    """Supplies every setting left at None. `paper` gives the published ones."""
    steps: int | None = None
    """How many updates to make (preset default: 3000)."""
    epochs: int | None = None
    """The same budget in passes over the training frames, instead of --steps."""
    batch_size: int | None = None
    learning_rate: float | None = None
    decay: bool | None = None
    """Warm the rate up and lower it along a cosine."""
    patience: int | None = None
    """Stop after this many validations with no better loss; 0 never stops early."""
    validate_every: int = 250
    """Updates between validations."""
    features: int | None = None
    """The length of the encoder's vectors."""
    whiten: bool | None = None
    """Decorrelate the finished encoder's features, on training frames."""
    vq: bool = False
    """Put a vector-quantised bottleneck on the encoder."""
    vq_heads: int | None = None
    vq_codes: int | None = None
    """Codes for each head."""
    vq_dimension: int | None = None
    noise: NoiseSpecs = ()
    """Gaussian noise or masks, drawn for each sample; by default what the dataset recorded."""
    seed: int = 0

    def __post_init__(self) -> None:
        check_at_least(self, 1, "steps", "epochs", "validate_every")
        check_at_least(self, 1, "vq_heads", "vq_dimension")
        check_at_least(self, 2, "batch_size", "features", "vq_codes")
        check_at_least(self, 0, "patience", "seed")
        check_at_least(self, 1e-12, "learning_rate")
        require(not (self.steps and self.epochs), "Both steps and epochs are given. Give one.")
        require(
            self.vq or not (self.vq_heads or self.vq_codes or self.vq_dimension),
            "The codebook's settings need the bottleneck. Add --vq.",
        )

    def resolved(self) -> "PretrainSettings":
        unused = ("steps", "epochs") if self.steps or self.epochs else ()
        preset = {
            name: value
            for name, value in PRESETS[self.preset].items()
            if name not in unused and (self.vq or not name.startswith("vq_"))
        }
        return fill(self, preset)

    def codebook(self) -> Codebook | None:
        if self.vq_heads and self.vq_codes and self.vq_dimension:
            return Codebook(self.vq_heads, self.vq_codes, self.vq_dimension)
        return None
