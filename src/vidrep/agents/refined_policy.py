"""An imitating policy that stays as it was taught, and a correction that PPO learns from zero."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from vidrep.agents.cloned_policy import ClonedPolicy
from vidrep.agents.policy import Policy
from vidrep.nn.action_head import choose

SPREAD = 0.1  # of half an action's range: the unit of a correction, and its first deviation
LEAST_LOGIT = -8.0  # so that no choice is ruled out for ever


class Correction(nn.Module):
    """From `RefinedPolicy.read` to the logits of a plan's first classes, or to an offset."""

    barred: Tensor

    def __init__(self, taught: ClonedPolicy, hidden: int) -> None:
        super().__init__()
        self._logits = taught.head.levels.numel() * taught.actions.discrete
        self.features = taught.body.features + (self._logits or len(taught.actions.ranges))
        self.layers = nn.Sequential(
            *(nn.Linear(self.features, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU()),
            last := nn.Linear(hidden, self._logits or len(taught.actions.ranges)),
        )
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.register_buffer("barred", torch.zeros(self._logits))  # what the environment lacks

    def forward(self, read: Tensor) -> Tensor:
        found: Tensor = self.layers(read)
        return found + read[:, -self._logits :] - 1e4 * self.barred if self._logits else found


class RefinedPolicy(Policy):
    ends: Tensor

    def __init__(self, taught: ClonedPolicy, hidden: int) -> None:
        super().__init__()
        self.taught, self.correction = (
            taught.requires_grad_(False).eval(),
            Correction(taught, hidden),
        )
        self.observation, self.actions = taught.observation, taught.actions
        self.readings = taught.readings
        self.chunk, self.execute = taught.chunk, taught.execute
        self.log_std = nn.Parameter(torch.zeros(len(self.actions.ranges)))
        self.register_buffer("ends", torch.tensor(self.actions.ranges).T.float(), persistent=False)

    def forward(
        self,
        observation: Mapping[str, Tensor],
        generator: torch.Generator | None = None,
        ages: Tensor | None = None,
    ) -> Tensor:
        read, plan = self.read(observation)
        found = self.correction(read)
        if self.actions.discrete:
            found = choose(found.unflatten(1, self.taught.head.levels.shape), generator)
        elif generator is not None:
            noise = torch.randn(found.shape, generator=generator).to(found.device)
            found = found + noise * self.log_std.exp()
        return self.corrected(plan, found)

    def read(self, observation: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Return what the taught policy sees with what it would do first, and its whole plan."""
        taught = self.taught
        logits = taught.head(taught.neck(features := taught.body(observation)))
        plan = taught.restored(taught.head.decode(logits), observation)
        plan = plan.reshape(-1, taught.chunk, len(self.actions.ranges))
        if self.actions.discrete:
            first = logits[:, 0].log_softmax(dim=-1).clamp(min=LEAST_LOGIT).flatten(1)
        else:
            first = (plan[:, 0] - self.ends.mean(dim=0)) / self._reach().clamp(min=1e-9)
        return torch.cat([features.float(), first], dim=1), plan

    def corrected(self, plan: Tensor, chosen: Tensor) -> Tensor:
        """Return the actions for PPO's choices [N, components]."""
        if self.actions.discrete:
            first = self.taught.head.levels.T.gather(0, chosen)
            actions = torch.cat([first[:, None], plan[:, 1:]], dim=1)
        else:
            actions = plan + (SPREAD * self._reach() * chosen)[:, None]
            actions = (
                self.taught.coding.coordinates.wrap(actions) if self.taught.coding else actions
            )
            actions = actions.maximum(self.ends[0]).minimum(self.ends[1])
        return actions.reshape(-1, self.chunk, *self.actions.shape)

    def _reach(self) -> Tensor:
        return (self.ends[1] - self.ends[0]) / 2


def taught_part(policy: Policy) -> ClonedPolicy | None:
    own = policy.taught if isinstance(policy, RefinedPolicy) else policy
    return own if isinstance(own, ClonedPolicy) else None
