"""Registers `ArrowPendulum-v1`, which draws the last torque as an arrow. vidrep's does not."""

import gymnasium
from gymnasium.envs.classic_control import PendulumEnv


class ArrowPendulum(PendulumEnv):
    def reset(self, **options):
        self.drawn = None
        return super().reset(**options)

    def step(self, action):
        outcome, self.drawn = super().step(action), self.last_u
        return outcome

    def render(self):
        self.last_u = self.drawn
        return super().render()


gymnasium.register("ArrowPendulum-v1", ArrowPendulum, max_episode_steps=200)
