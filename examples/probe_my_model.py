"""Does a model of your own capture the state, or the distractors?

python examples/probe_my_model.py OUT [FRAMES]
"""

import sys

from torch import nn

import vidrep


def score(out, frames=20_000):
    # Any module that takes floats [N, C, H, W] from 0 to 1. Load your own weights here.
    model = nn.Sequential(nn.Conv2d(3, 4, 8, stride=8), nn.ReLU(), nn.Flatten())
    dataset = vidrep.collect("gridworld", out, frames=int(frames), noise="diamonds")
    return vidrep.probe(model, dataset)


if __name__ == "__main__":
    scores = score(*sys.argv[1:])
    print(f"state F1 {scores['f1']:.2f}, distractor F1 {scores['distractor']['f1']:.2f}")
