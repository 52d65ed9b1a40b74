"""`clone` copies the episodes that have actions, and `inverse` first guesses those of the others.

Each stage trains a network of its own from pixels, unless an encoder is given.
"""

from vidrep.imitation.budget import Stage
from vidrep.imitation.clone import Cloned, cloned, held_out_error
from vidrep.imitation.demonstrations import Demonstrations
from vidrep.imitation.encoders import for_stage, seen_by
from vidrep.imitation.inverse import InverseModel, inverse_history
from vidrep.imitation.pauses import without_pauses
from vidrep.imitation.stages import Stages
from vidrep.nn.encoder import Encoder

CLONE = {"clone": Stage(1)}
INVERSE = {"inverse": Stage(0.3, guesses=True), "clone": Stage(0.7)}


def clone(stages: Stages, data: Demonstrations, encoder: Encoder | None) -> Cloned:
    data = seen_by(stages, data, encoder, data.with_actions) if stages.stores else data
    return _clone(stages, data, encoder)


def inverse(stages: Stages, data: Demonstrations, encoder: Encoder | None) -> Cloned:
    data = seen_by(stages, data, encoder) if stages.stores else data
    if not len(data.missing):
        return _clone(stages, data, encoder)
    own = for_stage(stages, data, encoder, "inverse", inverse_history(data))
    model = InverseModel(stages, "inverse", data, own)
    result = _clone(stages, data.with_guesses(model(data.missing)), encoder)
    return result._replace(inverse=held_out_error(data, model))


def _clone(stages: Stages, data: Demonstrations, encoder: Encoder | None) -> Cloned:
    own = for_stage(stages, data, encoder, "policy", stages.observation.history)
    return Cloned(cloned(stages, "clone", without_pauses(stages, data, own), own), data)
