"""From your own videos to your own agent.

python examples/videos_to_agent.py VIDEOS ENV_ID OUT [UPDATES PPO_STEPS]

The environment's observations must be frames like those of the videos.
"""

import sys
from pathlib import Path

import gymnasium
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

import vidrep


def train(videos, env_id, out, updates=3000, ppo_steps=100_000):
    dataset = vidrep.import_data(videos, Path(out, "data"), size="64x64")
    vidrep.pretrain(dataset, Path(out, "run"), objective="forward", steps=int(updates))

    # The encoder repeats the import's resizing, so it takes the environment's frames as they are.
    envs = DummyVecEnv([lambda: gymnasium.make(env_id)] * 4)
    encoded = vidrep.VecEncodeObservation(envs, Path(out, "run"), frame_stack=2)
    return PPO("MlpPolicy", encoded, n_steps=64).learn(int(ppo_steps))


if __name__ == "__main__":
    train(*sys.argv[1:])
