"""The commands behind `2/examples.tar.xz`: every kind of result, finished and unfinished.

Run as a script with commit cddb15d installed, this writes the archive:

    python tests/formats/examples.py ARCHIVE [NAME ...]

To keep it small, large tensors are made periodic as they are saved, pictures are emptied, and the
demo's weights and frames are left out. `1/examples.tar.xz` has the `maze`, `comparison` and `demo`
of ccd8839. `3/examples.tar.xz` has some of format 3; `run-keypoints` and `agent-pipeline` are
only there.
"""

import json
import os
import shutil
import sys
import tarfile
from contextlib import ExitStack, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

import vidrep

HOME = Path("/tmp/vidrep-examples")  # where they are written; some record their inputs' paths
RUN = {"steps": 4, "batch_size": 4, "features": 16, "device": "cpu"}
IMITATE = {"steps": 6, "batch_size": 8, "features": 8, "history": 2, "chunk": 2, "device": "cpu"}
PPO = {"steps": 24, "envs": 1, "rollout": 8, "episodes": 1, "hidden": 4, "frame_stack": 2}
OBJECTIVE = """from vidrep.objectives import Objective

from example_weights import WEIGHT


class Spread(Objective):
    def loss(self, encoder, batch):
        return {"loss": WEIGHT * encoder(batch.anchor)[:, 0].square().mean()}
"""
FILES = {
    "example_weights.py": "WEIGHT = 2\n",
    "example_objective.py": OBJECTIVE,
    "example_network.py": """import math

import torch

import vidrep


class Flat(vidrep.Network):
    def __init__(self, shape, features):
        super().__init__()
        self.linear = torch.nn.Linear(math.prod(shape), features)

    def forward(self, frames):
        return self.linear(frames.flatten(1)).tanh()
""",
    "study.toml": """evaluations = ["probe", "diagnose", "reconstruct"]
pretrain = { steps = 4, batch_size = 4, features = 4, architecture = "example_network.py:Flat" }
reconstruct.steps = 2
imitate = { steps = 2, batch_size = 4, features = 4 }

[grid]
datasets = "robot"
objectives = ["forward", "example_objective.py:Spread"]
imitation = "clone"
""",
}


def episodes():
    """A block before a plain background of each episode's own, seen by two cameras."""
    rng = np.random.default_rng(0)
    for number in range(12):
        places = np.cumsum(rng.integers(-1, 2, 13)) % 6
        top = np.full((13, 16, 16, 3), rng.integers(256, size=3), np.uint8)
        for frame, place in zip(top, places, strict=True):
            frame[6:12, 2 * place : 2 * place + 4] = (255, 0, 0)
        state = np.stack([places, rng.normal(size=13).round(1)], axis=1)
        episode = {"top": top, "wrist": top[:, 4:12], "state": state, "labels": {"x": places}}
        yield episode | ({"actions": np.diff(state, axis=0)} if number < 8 else {})


def robot(out):
    settings = {"camera": ["top", "wrist=8x4"], "input": "state", "size": "8x8"}
    return vidrep.import_data(list(episodes()), out, **settings)


def save_take(name, level):
    frames = np.full((4, 16, 16, 3), level, np.uint8)
    Path(name).parent.mkdir(exist_ok=True)
    np.savez(name, left=frames, right=frames + 1, actions=[0, 1, 0])


def tiny_hub_model():
    import transformers

    if not Path("hub").exists():
        config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[4, 8], depths=[1, 1])
        torch.manual_seed(0)
        transformers.AutoModel.from_config(config).save_pretrained("hub")
        processor = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.25, 0.3], "size": 16}
        Path("hub/preprocessor_config.json").write_text(json.dumps(processor))
    return "hf:hub"


def own_class():
    with patch.object(sys, "path", [str(Path.cwd()), *sys.path]), patch.dict(sys.modules):
        import example_objective
    sys.modules["example_objective"] = example_objective
    return example_objective.Spread


def pretrain(out, **settings):
    return vidrep.pretrain("robot", out, **RUN | settings)


def imitate(out, **settings):
    return vidrep.imitate("robot", out, **IMITATE | settings)


def masked(out):
    """The mask was one of `focused`'s candidates, which no setting asked for."""
    with ExitStack() as stack:
        if find_spec("vidrep.imitation.focused"):
            stack.enter_context(patch("vidrep.imitation.focused.Focus._dimming", "mask"))
        return imitate(out, slow=False)


ALL_READ = {"camera": ["top", "wrist"], "vector": "state", "history": 2}
COMMANDS = {
    "robot": robot,
    "maze": partial(vidrep.collect, "gridworld", frames=300, size="8x8"),
    "guessed": lambda out: vidrep.label("robot", out, steps=4, batch_size=8, features=8),
    "run": partial(pretrain, **ALL_READ),
    "run-foreground": partial(pretrain, objective="foreground", **ALL_READ),
    "run-vq": partial(pretrain, objective="mstdim", preset="atari", vq=True, vq_heads=2),
    "run-sprites": lambda out: vidrep.pretrain("robot", out, objective="sprites", features=16),
    "run-keypoints": partial(pretrain, objective="keypoints"),
    "run-supervised": partial(pretrain, objective="supervised"),
    "run-hub": lambda out: pretrain(out, architecture=tiny_hub_model(), features=4),
    "run-file": partial(pretrain, objective="example_objective.py:Spread"),
    "run-class": lambda out: pretrain(out, objective=own_class()),
    "run-network": partial(pretrain, architecture="example_network.py:Flat"),
    "run-maze": lambda out: vidrep.pretrain("maze", out, **RUN),
    "agent-ppo": lambda out: vidrep.rl("run-maze", "gridworld", out, **PPO),
    "agent-levels": partial(imitate, method="clone"),
    "agent-flow": partial(imitate, method="clone", head="flow"),
    "agent-dimmed": partial(imitate, method="inverse", foreground=True),
    "agent-masked": masked,
    "agent-slow": partial(imitate, method="clone", slow=True),
    "agent-latent": partial(imitate, method="latent", camera="top"),
    "agent-frozen": partial(imitate, method="clone", encoder="run", features=None),
    "agent-network": partial(imitate, method="clone", architecture="example_network.py:Flat"),
    "agent-pipeline": partial(imitate, foreground=True),
    "study": partial(vidrep.study, "study.toml", workers=1),
    "comparison": lambda out: vidrep.compare("maze", out, steps=2, seeds=1, workers=1),
    "duel": lambda out: vidrep.compare("maze", out, objective="acro", steps=2, seeds=1, workers=1),
    "demo": partial(vidrep.demo, frames=200, steps=2, rl_steps=1),
}
# What is interrupted to leave each one unfinished, and after how many calls.
UPDATE = "vidrep.training.loop.Trainer.update"
STOPS = {
    "maze": ("vidrep.collecting.collect.finish_dataset", 0),
    "guessed": (UPDATE, 2),
    **dict.fromkeys(["run", "run-foreground", "run-hub", "run-file", "run-class"], (UPDATE, 2)),
    "run-network": (UPDATE, 2),
    "agent-ppo": ("vidrep.agents.ppo_training.PpoTrainer._learn", 1),
    **dict.fromkeys(["agent-dimmed", "agent-slow", "agent-latent"], (UPDATE, 4)),
    "study": (UPDATE, 6),
    "duel": (UPDATE, 3),
    "demo": ("vidrep.collecting.collect.finish_dataset", 0),
}


def outputs(name):
    """Return numbers that depend on all that a finished result holds."""
    kind = json.loads(Path(name, "manifest.json").read_text())["format"].removeprefix("vidrep.")
    if kind == "dataset":
        data = vidrep.open_dataset(name)
        last = data.episodes[-1]
        actions = [] if last.actions is None else np.ravel(last.actions).tolist()
        return [
            len(data.frames),
            int(data.frames[:].sum()),
            int(getattr(last, "guessed", 0)),
            *actions,
        ]
    if kind in ("study", "comparison", "demo"):
        return [len(list(Path(name).glob("**/results/*.json")))]
    episode = vidrep.open_dataset("maze" if name.endswith(("ppo", "maze")) else "robot").episodes[1]
    if kind == "run":
        return vidrep.load_encoder(name).encode(episode)[:3, :4].ravel().tolist()
    agent, whole = vidrep.load_agent(name, sample="ppo" in name), episode.cameras | episode.inputs
    steps = ({key: each[step] for key, each in whole.items()} for step in range(6))
    return np.ravel([agent.act(step) for step in steps]).tolist()


def _periodic(tensors):
    for each in tensors:
        if isinstance(each, torch.Tensor) and each.is_floating_point() and each.numel() > 600:
            flat, repeats = each.detach().flatten(), each.numel() // 61
            if each.shape == (len(each), len(each)):  # whitening must keep its inverse
                each.data.copy_(each.diag().diag())
            elif not torch.equal(flat[61:], flat[:-61]):
                tiled = flat[::repeats][:61].repeat(repeats + 1)[: len(flat)]
                each.data.copy_(tiled.view(each.shape))


def _compressibly(stack):
    weights, moments = torch.nn.Module.state_dict, torch.optim.Optimizer.state_dict

    def of_module(module, *words, **named):
        _periodic((found := weights(module, *words, **named)).values())
        return found

    def of_optimiser(optimiser):
        _periodic(x for each in optimiser.state.values() for x in each.values())
        return moments(optimiser)

    stack.enter_context(patch("torch.nn.Module.state_dict", of_module))
    stack.enter_context(patch("torch.optim.Optimizer.state_dict", of_optimiser))


def _stop(stack, target, calls):
    from pkgutil import resolve_name

    real, left = resolve_name(target), iter(range(calls))

    def interrupted(*words, **named):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return real(*words, **named)

    stack.enter_context(patch(target, interrupted))
    stack.enter_context(patch("vidrep.training.loop.CHECKPOINT_SECONDS", 0))
    stack.enter_context(suppress(KeyboardInterrupt))


def _in_process(_, *words):
    from concurrent.futures import Future

    future = Future()
    future.set_result(words[0](*words[1:]))
    return future


def write(archive, names):
    os.environ["VIDREP_PRECISION"] = "float32"
    HOME.mkdir()
    os.chdir(HOME)
    for name, text in FILES.items():
        Path(name).write_text(text)
    expected = {}
    with patch("vidrep.core.processes.Pool.submit", _in_process):
        for name in names or COMMANDS:
            with ExitStack() as stack:
                _compressibly(stack)
                COMMANDS[name](name)
                if name in STOPS and not names:
                    _stop(stack, *STOPS[name])
                    COMMANDS[name](f"unfinished-{name}")
            expected[name] = outputs(name)
            if name in STOPS and not names:
                resumed = shutil.copytree(f"unfinished-{name}", f"resumed-{name}")
                COMMANDS[name](resumed)
                expected[f"unfinished-{name}"] = outputs(resumed)
                shutil.rmtree(resumed)
    if not names:
        save_take("takes/1.npz", 10)
        vidrep.import_data("takes", "keyed", frames_key="right", size="8x8")
        vidrep.write_report("study", "table.csv")
        vidrep.encode("run", "robot", "vectors.npy")
    Path("outputs.json").write_text(json.dumps(expected))
    with tarfile.open(archive, "w:xz") as packed:
        for path in sorted(Path().rglob("*")):
            if path.suffix in (".gif", ".png", ".html"):
                path.write_bytes(b"")
            of_demo = path.parts[0] == "demo" and path.suffix in (".safetensors", ".frames")
            if path.is_file() and path.suffix != ".pyc" and not of_demo:
                packed.add(path, filter=lambda entry: entry.replace(uname="", gname="", deep=False))
    shutil.rmtree(HOME)


if __name__ == "__main__":
    write(Path(sys.argv[1]).absolute(), sys.argv[2:])
