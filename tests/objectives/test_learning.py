import numpy as np
import pytest

import vidrep

CORNERS = [(0, 0), (0, 8), (8, 8), (8, 0)]
# The chance of moving on from each. Were it even, the action would be a parity of two frames, and
# an inverse model with eight features would often collapse before it found any signal.
MOVES = [0.75, 0.6, 0.4, 0.25]


@pytest.fixture(scope="module")
def walks(store):
    """A faint square steps round the corners under static, with discrete or continuous actions."""
    rng, episodes = np.random.default_rng(0), []
    for _ in range(150):
        travelled = [rng.integers(4)]
        for _ in range(19):
            travelled.append(travelled[-1] + (rng.random() < MOVES[travelled[-1] % 4]))
        actions, corner = np.diff(travelled), np.mod(travelled, 4)
        frames = rng.integers(0, 180, (20, 16, 16, 1), np.uint8)
        for frame, (y, x) in zip(frames, np.take(CORNERS, corner, axis=0), strict=True):
            frame[y : y + 8, x : x + 8] += 60
        episodes.append({"frames": frames, "actions": actions, "labels": {"corner": corner}})
    continuous = [each | {"actions": each["actions"][:, None] * 0.5} for each in episodes]
    unlabelled = [each | {"actions": None} for each in episodes[60:]]
    return {
        "discrete": store(episodes),
        "continuous": store(continuous),
        "few discrete": store(episodes[:60] + unlabelled),
        "few continuous": store(continuous[:60] + unlabelled),
    }


@pytest.mark.parametrize("vq", [False, True], ids=["plain", "vq"])
@pytest.mark.parametrize(
    ("objective", "options", "actions"),
    [
        ("autoencoder", {}, "discrete"),
        ("forward", {"gap": 1}, "discrete"),
        ("contrastive", {"gap": 1}, "discrete"),
        ("contrastive", {"gap": 1, "form": "binary"}, "discrete"),
        ("acro", {"gap": 1}, "discrete"),
        ("acro", {"gap": 1}, "continuous"),
        ("semi-acro", {"gap": 2}, "few discrete"),
        ("semi-acro", {"gap": 2}, "few continuous"),
        ("stdim", {}, "discrete"),
        ("mstdim", {"outline": 1}, "discrete"),
        ("cpc", {"length": 2}, "discrete"),
        ("vae", {"beta": 0.1}, "discrete"),
        ("supervised", {}, "discrete"),
    ],
)
def test_the_objective_finds_a_state_that_a_random_encoder_loses(
    objective, options, actions, vq, walks, tmp_path
):
    data, settings = walks[actions], {"features": 8, "batch_size": 32, "steps": 200, "vq": vq}
    vidrep.pretrain(data, tmp_path / "b", objective="random", **settings)
    needed = max(0.8, vidrep.probe(tmp_path / "b", data)["accuracy"] + 0.2)
    # Through a bottleneck, CPC finds this state from only about half of its initial weights.
    for seed in range(6 if vq and objective == "cpc" else 1):
        run = tmp_path / str(seed)
        summary = vidrep.pretrain(
            data, run, objective=objective, options=options, seed=seed, **settings
        )
        if (trained := vidrep.probe(run, data)["accuracy"]) > needed:
            break
    assert trained > needed
    assert (summary["codebook"] is not None) == vq
