"""Train an encoder further, through the heads that were fitted on its vectors."""

from dataclasses import replace

from torch import Tensor, nn

from vidrep.agents.cloned_policy import ClonedPolicy
from vidrep.data.columns import ACTION
from vidrep.data.windows import Window
from vidrep.imitation.demonstrations import Demonstrations, Guesser
from vidrep.imitation.encoders import frame_batch
from vidrep.imitation.inverse import InverseModel
from vidrep.imitation.stages import CLONED, Stages
from vidrep.nn.encoder import Encoder
from vidrep.objectives.base import Batch, Objective

TRUE = "true action"
RATE_SHARE = 0.5


class Tuning(Objective):
    """The policy's loss on all actions, and an inverse model's on the true ones."""

    def __init__(self, policy: ClonedPolicy, inverse: InverseModel | None) -> None:
        nn.Module.__init__(self)
        self.policy, self.inverse = policy, inverse and inverse.policy
        self.window = Window(columns=(ACTION, CLONED), chunk=policy.chunk)
        if inverse:
            self.labelled_window = Window(columns=(TRUE,), chunk=1, lead=inverse.lead)

    def loss(self, encoder: nn.Module, batch: Batch) -> dict[str, Tensor]:
        policy = self.policy.loss(batch.named(0), batch.columns[ACTION])
        if not (self.inverse and batch.labelled):
            return {"loss": policy}
        inverse = self.inverse.loss(batch.labelled.named(0), batch.labelled.columns[TRUE])
        return {"loss": policy + inverse, "policy": policy, "inverse": inverse}


def tuned(
    stages: Stages,
    data: Demonstrations,
    encoder: Encoder,
    policy: ClonedPolicy,
    guesser: Guesser | None,
) -> Encoder:
    """`data` has frames in place of vectors, and the guessed actions. The heads learn too."""
    inverse = guesser if isinstance(guesser, InverseModel) else None
    encoder = policy.body.encoder = encoder.for_tuning()
    if inverse:
        inverse.policy.body.encoder = encoder
        data = replace(data, dataset=data.dataset.with_column(TRUE, inverse.actions))
    stages.train(
        "tune",
        data,
        policy.body,
        Tuning(policy, inverse),
        inverse.policy.body if inverse else None,
        batch_size=frame_batch(stages),
        learning_rate=RATE_SHARE * stages.config.learning_rate,
        gradient_limit=1.0,
    )
    return encoder.freeze()
