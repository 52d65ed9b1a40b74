"""Score an agent on the true reward, in episodes and among distractors that it did not train on."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from vidrep.agents.agent import Agent
from vidrep.agents.viewer import Viewer
from vidrep.data.observations import Arrays
from vidrep.envs.batch import BatchEnv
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
) -> Rollouts:
    """Play `episodes`, and show `watch` each step's observations.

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
        step = env.step(convert(agent.act_in_batch(observation)))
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
