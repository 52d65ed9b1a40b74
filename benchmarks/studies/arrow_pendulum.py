"""Registers `BarePendulum-v1`: Pendulum without the arrow that shows the last torque."""

import gymnasium
from gymnasium.envs.classic_control import PendulumEnv


class BarePendulum(PendulumEnv):
    def render(self):
        self.last_u = None
        return super().render()


gymnasium.register("BarePendulum-v1", BarePendulum, max_episode_steps=200)
