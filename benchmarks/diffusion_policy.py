"""Time the updates of LeRobot's Diffusion Policy, with its published settings for Push-T.

    make diffusion-policy

This runs in LeRobot's environment. The batch is made up and already in memory, which favours it.
"""

import statistics
import time

import lerobot
import torch
from lerobot.configs.types import FeatureType, PolicyFeature
from lerobot.policies.diffusion.configuration_diffusion import DiffusionConfig
from lerobot.policies.diffusion.modeling_diffusion import DiffusionPolicy

BATCH, PUBLISHED_UPDATES, TIMED = 64, 200_000, 5
INPUTS = {
    "observation.image": PolicyFeature(FeatureType.VISUAL, (3, 96, 96)),
    "observation.state": PolicyFeature(FeatureType.STATE, (2,)),
}

if __name__ == "__main__":
    config = DiffusionConfig(
        input_features=INPUTS,
        output_features={"action": PolicyFeature(FeatureType.ACTION, (2,))},
        device="cpu",
        horizon=16,
        n_action_steps=8,
        crop_shape=(84, 84),
        pretrained_backbone_weights=None,
        use_group_norm=True,
    )
    policy = DiffusionPolicy(config).train()
    preset = config.get_optimizer_preset()
    optimiser = preset.build(policy.get_optim_params())
    batch = {name: torch.rand(BATCH, config.n_obs_steps, *x.shape) for name, x in INPUTS.items()}
    batch["action"] = torch.rand(BATCH, config.horizon, 2)
    batch["action_is_pad"] = torch.zeros(BATCH, config.horizon, dtype=torch.bool)
    taken = []
    for _ in range(1 + TIMED):
        began = time.perf_counter()
        optimiser.zero_grad()
        policy(batch)[0].backward()
        torch.nn.utils.clip_grad_norm_(policy.parameters(), preset.grad_clip_norm)
        optimiser.step()
        taken.append(time.perf_counter() - began)
    seconds, weights = statistics.median(taken[1:]), sum(x.numel() for x in policy.parameters())
    print(
        f"LeRobot {lerobot.__version__}, {weights / 1e6:.0f} million weights, "
        f"{torch.get_num_threads()} threads: {seconds:.2f} s an update, so "
        f"{PUBLISHED_UPDATES * seconds / 3600:.0f} hours for {PUBLISHED_UPDATES:,}."
    )
