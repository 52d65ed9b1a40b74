from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium import spaces

from vidrep.collecting.exploring import Explorer
from vidrep.imitation.rounds import round_ends


@pytest.mark.parametrize(
    ("steps", "ends"),
    [
        (100, [40, 60, 80, 100]),
        (20_000, [8000, 12_000, 16_000, 20_000]),
        (50_000, list(range(10_000, 50_001, 5000))),
        (1_100_000, list(range(100_000, 1_100_001, 100_000))),
    ],
)
def test_long_practice_has_more_rounds_up_to_ten(steps, ends):
    assert round_ends(SimpleNamespace(asked=SimpleNamespace(steps=steps))) == ends


def test_forceful_practice_reaches_the_limit_that_a_timid_agent_leans_to():
    space = spaces.Box(0, 10, (2,))
    agent = SimpleNamespace(
        policy=SimpleNamespace(actions=SimpleNamespace(converter=lambda _: np.asarray)),
        act_in_batch=lambda _: [[7.0, 3.0]],
        reset=lambda: None,
    )
    at_limits = {}
    for forceful in (False, True):
        explorer = Explorer(space, np.random.default_rng(0), agent, forceful)
        explorer.begin()
        actions = np.concatenate([explorer.act({}) for _ in range(2000)])
        assert all(map(space.contains, actions))
        at_limits[forceful] = (actions == [10, 0]).mean()
    assert 2 * at_limits[False] < 0.2 < at_limits[True]  # noise takes half of them off again
