"""Compare `imitate` with ridge regression on the recordings of a real humanoid.

    vidrep import G1-policy-train --out benchmarks/studies/data/humanoid --size 96x72 --skip-bad
    python benchmarks/studies/humanoid.py [SEED ...]

The recordings are Yifan Tian's (github.com/YifanTian07/G1-policy-train, MIT licence). Both predict
the next 16 actions from each step of the episodes that `imitate` held out. Agents go to runs/.
"""

import os
import sys
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, cross_val_score

import vidrep
from vidrep.data.reading import Observations
from vidrep.imitation.demonstrations import Demonstrations
from vidrep.nn.encoder import as_tensors

AHEAD, HISTORIES, PENALTIES = 16, (1, 2, 4, 8, 16), (0.01, 1, 100, 10_000)


def steps_of(spans):
    return np.concatenate([np.arange(start, stop - AHEAD) for start, stop in spans])


def ridge(dataset, trained, scored, wanted):
    """Read the joints and their changes, with the history and penalty that cross-validate best."""
    joints = dataset.column("input/state").values

    def features(steps, history):
        first = dataset.starts[dataset.episode_of(steps)]
        earlier = [joints[np.maximum(steps - back, first)] for back in range(history)]
        return np.hstack([earlier[0], *(earlier[0] - each for each in earlier[1:])])

    def fitted(history, penalty):
        x, y = features(trained, history), wanted(trained) - joints[trained, None]
        scale, y = x.std(axis=0) + 1e-9, y.reshape(len(y), -1)
        folds = GroupKFold(3).split(x, groups=dataset.episode_of(trained))
        model = Ridge(penalty)
        score = cross_val_score(model, x / scale, y, cv=folds, scoring="neg_mean_absolute_error")
        offsets = model.fit(x / scale, y).predict(features(scored, history) / scale)
        return score.mean(), offsets.reshape(len(scored), AHEAD, -1) + joints[scored, None]

    fits = (fitted(history, penalty) for history in HISTORIES for penalty in PENALTIES)
    return max(fits, key=lambda each: each[0])[1]


@torch.no_grad()
def planned(agent, dataset, scored):
    source = Observations(dataset, agent.observation)
    batches = (source[steps] for steps in np.array_split(scored, len(scored) // 128 + 1))
    chunks = [agent.policy(as_tensors(source.spec, each, torch.device("cpu"))) for each in batches]
    return torch.cat(chunks)[:, :AHEAD].numpy()


def compare(dataset, seed):
    folder, actions = Path("runs", f"humanoid-{seed}"), dataset.column("action").values
    vidrep.imitate(dataset, folder, seed=seed)
    data = Demonstrations.of(dataset, None, seed)
    trained, scored = steps_of(data.spans), steps_of(data.held_out)

    def wanted(steps):
        return actions[steps[:, None] + np.arange(AHEAD)]

    guesses = {
        "imitate": planned(vidrep.load_agent(folder, "cpu"), dataset, scored),
        "ridge": ridge(dataset, trained, scored, wanted),
    }
    errors = {name: np.abs(each - wanted(scored)).mean() for name, each in guesses.items()}
    gain = 1 - errors["imitate"] / errors["ridge"]
    print(f"| {seed} | {errors['imitate']:.4f} | {errors['ridge']:.4f} | {gain:.0%} |", flush=True)


if __name__ == "__main__":
    os.chdir(Path(__file__).parent)
    for seed in map(int, sys.argv[1:] or range(3)):
        compare(vidrep.open_dataset("data/humanoid"), seed)
