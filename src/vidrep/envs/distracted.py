"""Diamonds, and the reward computed from them, on any environment."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidrep.data.columns import Label
from vidrep.envs.batch import BatchEnv, Rows, Step
from vidrep.noise.diamonds import COVER_LABELS, DiamondField
from vidrep.noise.spec import Diamonds, Reward


class Distracted(BatchEnv):
    def __init__(self, task: BatchEnv, diamonds: Diamonds, reward: Reward | None) -> None:
        self.task, self.reward = task, reward
        self.count, self.frame_shape = task.count, task.frame_shape
        self.action_space, self.rate = task.action_space, task.rate
        self.shows_terminal_frame = task.shows_terminal_frame
        self.labels = {
            **task.labels,
            **dict.fromkeys(COVER_LABELS, Label("distractor", ("diamonds",))),
            **({"reward_noise": Label("distractor", ("reward",))} if reward else {}),
        }
        self.field = DiamondField(diamonds, task.frame_shape, task.count, seed=0)

    def seed(self, seed: int) -> None:
        self.task.seed(seed)
        self.field.seed(seed)

    def reset(self, rows: Rows) -> None:
        self.task.reset(rows)
        self.field.reset(rows)

    def step(self, actions: NDArray[Any]) -> Step:
        step = self.task.step(actions)
        if self.reward:
            step = dataclasses.replace(step, reward_noise=self.reward.std * self.field.score())
        self.field.step()
        return step

    def frames(self, rows: Rows) -> NDArray[np.uint8]:
        frames = np.ascontiguousarray(self.task.frames(rows))
        self.field.draw(frames, rows)
        return frames

    def read_labels(self, rows: Rows) -> dict[str, NDArray[Any]]:
        labels = self.task.read_labels(rows) | self.field.labels(rows)
        if self.reward:
            labels["reward_noise"] = self.reward.std * self.field.score()[rows]
        return labels

    def readings(self, rows: Rows) -> dict[str, NDArray[Any]]:
        return self.task.readings(rows)

    def testing(self, on: bool) -> None:
        self.task.testing(on)

    def close(self) -> None:
        self.task.close()
