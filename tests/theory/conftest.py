import itertools

import numpy as np
import pytest

from vidrep.theory import BlockMDP


@pytest.fixture
def arrays():
    """A model small enough to work out on paper: action 0 stays, and action 1 changes state."""
    return {
        "horizon": 2,
        "initial": [1, 0],
        "transitions": [[[1, 0], [0, 1]], [[0, 1], [1, 0]]],
        "rewards": [[0.25, 0], [1, 0]],
        "emissions": [[0.5, 0, 0.5], [0, 1, 0]],
        "policies": [[[1, 0], [1, 0]], [[0, 1], [0, 1]]],
        "weights": [0.75, 0.25],
    }


@pytest.fixture
def random_model():
    def make(seed, states=3, noises=1, horizon=2, concentration=0.5):
        rng = np.random.default_rng(seed)

        def rows(*shape):
            return rng.dirichlet(np.full(shape[-1], concentration), shape[:-1])

        latents = states * noises
        emissions = (np.eye(latents)[..., None] * rows(latents, 2)).reshape(latents, -1)
        exogenous = {
            "exogenous_initial": rows(noises),
            "exogenous_transitions": rows(noises, noises),
        }
        return BlockMDP(
            horizon=horizon,
            initial=rng.dirichlet(np.ones(states)),
            transitions=rows(states, 2, states),
            rewards=rng.random((states, 2)),
            emissions=emissions[:, rng.permutation(2 * latents)].reshape(states, noises, -1),
            policies=rows(2, states, 2),
            weights=rows(2),
            **exogenous,
        )

    return make


@pytest.fixture
def literal_pairs():
    """Equation 5 over observations, [X, X], by listing every path of latents."""

    def compute(model, gap):
        latents = list(np.ndindex(model.n_states, model.n_noises))
        pairs = np.zeros((model.n_observations,) * 2)
        for weight, policy in zip(model.weights, model.policies, strict=True):
            for path in itertools.product(latents, repeat=model.horizon + gap):
                chance = weight * model.initial[path[0][0]] * model.exogenous_initial[path[0][1]]
                for (s, e), (s2, e2) in itertools.pairwise(path):
                    chance *= policy[s] @ model.transitions[s, :, s2]
                    chance *= model.exogenous_transitions[e, e2]
                for h in range(model.horizon):
                    first, second = model.emissions[path[h]], model.emissions[path[h + gap]]
                    pairs += chance / model.horizon * np.outer(first, second)
        return pairs

    return compute
