"""Score an agent on the true reward, in episodes and among distractors that it did not train on."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidrep.agents.agent import Agent
from vidrep.agents.viewer import Viewer
from vidrep.data.observations import Arrays
from vidrep.envs.batch import BatchEnv, Rows, Step
from vidrep.noise.spec import Noise
from vidrep.runs.results import Score

LONGEST_EPISODE = 27_000  # for environments that set no limit of their own


@dataclass
class Rollouts:
    returns: list[float] = field(default_factory=list)
    successes: list[bool] = field(default_factory=list)

    def score(self) -> Score:
        count = len(self.returns)
        error = float(np.std(self.returns) / math.sqrt(max(count - 1, 1)))
        result: Score = {"return": float(np.mean(self.returns)), "return_error": error}
        if self.successes:  # some environments mention success only when it happens
            result["success"] = sum(self.successes) / count
        return result


def roll_out(
    agent: Agent,
    env: BatchEnv,
    episodes: int,
    noise: Noise,
    seed: int,
    watch: Callable[[Arrays], None] = lambda _: None,
    advance: Callable[[int], None] = lambda _: None,
    hold: int = 1,
) -> Rollouts:
    """Play `episodes`, and show `watch` each step's observations. An action lasts `hold` steps.

    Each row of the batch owes a fixed number of episodes. Taking the first to end instead would
    favour short ones.
    """
    owed = np.bincount(np.arange(episodes) % env.count, minlength=env.count)
    totals, lengths, played = np.zeros(env.count), np.zeros(env.count, np.int64), Rollouts()
    convert = agent.policy.actions.converter(env.action_space)
    env.testing(True)
    env.seed(seed)
    env.reset(env.rows)
    view = Viewer(env, agent.observation, noise, seed)
    agent.begin(env.count, seed + 1)
    while owed.any():
        watch(observation := view(env.rows))
        step = held(env, convert(agent.act_in_batch(observation)), hold)
        totals += step.rewards
        lengths += 1
        ended = np.flatnonzero(step.ended | (lengths >= LONGEST_EPISODE))
        counted = ended[owed[ended] > 0]
        owed[counted] -= 1
        advance(len(counted))
        played.returns += totals[counted].tolist()
        if step.success is not None:
            played.successes += step.success[counted].tolist()
        if len(ended) and owed.any():
            env.reset(ended)
            agent.restart(ended)
            totals[ended] = lengths[ended] = 0
    env.testing(False)
    return played


def held(
    env: BatchEnv,
    actions: NDArray[Any],
    steps: int,
    on_cut: Callable[[Rows], None] = lambda _: None,
) -> Step:
    """A row that ends meanwhile is begun again, since all rows step together, and is ignored.

    `on_cut` gets the rows that a step has cut off, while they still show their last frame.
    """
    first = latest = env.step(actions)
    on_cut(np.flatnonzero(first.truncated))
    for _ in range(steps - 1):
        if first.ended.all():
            break
        if latest.ended.any():
            env.reset(np.flatnonzero(latest.ended))
        latest, over = env.step(actions), first.ended
        on_cut(np.flatnonzero(latest.truncated & ~over))
        before, now = first.success, latest.success
        first = Step(
            first.rewards + latest.rewards * ~over,
            np.where(over, first.terminated, latest.terminated),
            np.where(over, first.truncated, latest.truncated),
            None if before is None or now is None else np.where(over, before, now),
            first.reward_noise + latest.reward_noise * ~over,
        )
    return first
