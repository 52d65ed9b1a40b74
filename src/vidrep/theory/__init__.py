"""The video paper's theory on tabular models, computed exactly. See docs/theory.md."""

from vidrep.theory.curves import learning_curves
from vidrep.theory.decoders import learn_decoder
from vidrep.theory.distributions import bayes_classifier, coverage, occupancies, pair_distribution
from vidrep.theory.lower_bound import hard_family
from vidrep.theory.model import BlockMDP
from vidrep.theory.model_file import load_model, save_model
from vidrep.theory.noise_preference import noise_bits
from vidrep.theory.separation import margins
from vidrep.theory.shared_looks import shared_looks
from vidrep.theory.values import optimal_value
from vidrep.theory.videos import sample_videos

__all__ = [
    "BlockMDP",
    "bayes_classifier",
    "coverage",
    "hard_family",
    "learn_decoder",
    "learning_curves",
    "load_model",
    "margins",
    "noise_bits",
    "occupancies",
    "optimal_value",
    "pair_distribution",
    "sample_videos",
    "save_model",
    "shared_looks",
]
