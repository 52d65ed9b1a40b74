import runpy
from pathlib import Path

import pytest
import torch
from PIL import Image

import vidrep
from vidrep.testing import check_objective

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_my_objective_passes_the_check_and_its_encoder_loads_without_it(cli, gridworld, tmp_path):
    file = tmp_path / "mine.py"
    file.write_text((EXAMPLES / "my_objective.py").read_text())
    name = f"{file}:GuessTheGap"
    check_objective(name)
    words = ("--objective", name, "--set", "gap=4", "--steps", 2, "--batch-size", 8)
    assert cli("pretrain", gridworld.path, "--out", tmp_path / "run", *words)["options"] == {
        "gap": 4
    }
    file.unlink()
    assert vidrep.load_encoder(tmp_path / "run").encode(gridworld.frames[:2]).shape == (2, 128)


@pytest.mark.parametrize("name", ["ForwardAndAcro", "Laom"])
def test_the_objectives_for_few_actions_pass_the_check(name, gridworld):
    check_objective(f"{EXAMPLES / 'few_actions.py'}:{name}", gridworld)


def test_videos_to_agent(gridworld, tmp_path):
    (tmp_path / "videos").mkdir()
    for number, episode in enumerate(gridworld.episodes[:5]):
        first, *rest = map(Image.fromarray, episode.frames)
        first.save(tmp_path / "videos" / f"{number}.gif", save_all=True, append_images=rest)
    train = runpy.run_path(str(EXAMPLES / "videos_to_agent.py"))["train"]
    agent = train(tmp_path / "videos", "vidrep/GridWorld-v0", tmp_path, 2, 256)
    assert (agent.num_timesteps, agent.observation_space.shape) == (256, (256,))


def test_probe_my_model(tmp_path):
    torch.manual_seed(0)
    scores = runpy.run_path(str(EXAMPLES / "probe_my_model.py"))["score"](tmp_path, 1000)
    assert scores["categories"]["walls"]["f1"] > scores["categories"]["walls"]["majority_f1"] + 0.2
