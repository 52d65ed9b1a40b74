import importlib.util
import sys
from functools import partial
from pathlib import Path

import pytest
import torch

import vidrep
from vidrep.objectives import Objective
from vidrep.objectives.registry import BUILT_IN, find_objective
from vidrep.testing import check_objective


class Detached(Objective):
    def loss(self, encoder, batch):
        return {"loss": encoder(batch.anchor).detach().mean()}


class NotScalar(Objective):
    def loss(self, encoder, batch):
        return {"loss": encoder(batch.anchor)}


class Forgetful(Objective):
    def build(self, encoder, dataset):
        self.target = torch.randn(encoder.features)

    def loss(self, encoder, batch):
        return {"loss": (encoder(batch.anchor) - self.target).square().mean()}


@pytest.mark.parametrize("name", [name for name in BUILT_IN if find_objective(name).trains])
def test_built_in_objectives_pass_the_check(name, gridworld):
    check_objective(name, gridworld)


@pytest.mark.parametrize(
    ("cls", "message"),
    [(Detached, "No gradient"), (NotScalar, "scalar"), (Forgetful, "could not resume")],
)
def test_the_check_catches_common_mistakes(cls, message, gridworld):
    with pytest.raises(AssertionError, match=message):
        check_objective(cls, gridworld)


def test_an_installed_package_can_add_an_objective(tmp_path, monkeypatch):
    (tmp_path / "plugged.py").write_text(
        "from vidrep.objectives import Objective\nclass Mine(Objective): ..."
    )
    details = tmp_path / "plugged-1.dist-info"
    details.mkdir()
    (details / "METADATA").write_text("Name: plugged\nVersion: 1\n")
    (details / "entry_points.txt").write_text("[vidrep.objectives]\nmine = plugged:Mine\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert find_objective("mine").__module__ == "plugged"


@pytest.mark.parametrize(
    ("code", "suffix", "message"),
    [
        ("class Mine: ...", ":Mine", "subclass"),
        ("class Mine: ...", ":Mien", "Did you mean 'Mine'"),
        ("class Mine: ...", "", "names no class"),
        ("class", ":Mine", "SyntaxError"),
    ],
)
def test_a_bad_file_names_its_cause(code, suffix, message, tmp_path):
    (tmp_path / "mine.py").write_text(code)
    with pytest.raises(vidrep.VidrepError, match=message):
        find_objective(f"{tmp_path / 'mine.py'}{suffix}")


def test_a_class_without_a_file_trains_and_is_never_taken_for_an_earlier_one(static, tmp_path):
    notebook = {"__name__": "notebook"}
    exec(CELL, notebook)
    train = partial(vidrep.pretrain, static(9, 9), tmp_path, objective=notebook["Mine"], steps=1)
    assert train()["steps"] == 1
    with pytest.raises(vidrep.VidrepError, match=r"no source file.*--overwrite"):
        train()
    assert train(overwrite=True)["resumed_from"] == 0


USES_HELPER = """
from vidrep.objectives import Objective
import my_weights

class Mine(Objective):
    def loss(self, encoder, batch):
        return {"loss": my_weights.WEIGHT + 0 * encoder(batch.anchor).sum()}
"""


def test_editing_a_module_that_the_objective_imports_is_noticed(static, tmp_path, in_process):
    (tmp_path / "mine.py").write_text(USES_HELPER)
    (tmp_path / "my_weights.py").write_text("from my_constants import WEIGHT")
    (tmp_path / "my_constants.py").write_text("WEIGHT = 1")
    data, settings = static(9, 9), {"objective": f"{tmp_path}/mine.py:Mine", "steps": 1}
    assert vidrep.pretrain(data, tmp_path / "run", **settings)["validation"]["loss"] == 1
    assert vidrep.pretrain(data, tmp_path / "run", **settings)["resumed_from"] == 1
    study = tmp_path / "study.toml"
    study.write_text(
        "collect.frames = 300\npretrain.steps = 1\n"
        'grid = {envs = "gridworld", objectives = "mine.py:Mine"}'
    )
    vidrep.study(study, tmp_path / "study")
    assert not vidrep.study(study, tmp_path / "study", dry_run=True)["stages"]

    (tmp_path / "my_constants.py").write_text("WEIGHT = 2")
    assert len(vidrep.study(study, tmp_path / "study", dry_run=True)["stages"]) == 2
    with pytest.raises(vidrep.VidrepError, match="code was"):
        vidrep.pretrain(data, tmp_path / "run", **settings)
    again = vidrep.pretrain(data, tmp_path / "run", overwrite=True, **settings)
    assert again["validation"]["loss"] == 2


CELL = """
import torch
from vidrep.objectives import Objective
ARGUMENTS = {"shift": 1}
SQUASH = torch.tanh
def helper(x):
    return SQUASH(x) + 3

class Mine(Objective):
    power = 4
    def loss(self, encoder, batch):
        return {"loss": helper(encoder(batch.anchor) + ARGUMENTS["shift"]).pow(self.power).mean()}
"""


@pytest.mark.parametrize(
    "change",
    [
        lambda module: Path(module.__file__).write_text(CELL.replace("3", "6")),
        lambda module: setattr(module.Mine, "power", 2),
        lambda module: module.ARGUMENTS.update(shift=2),
        lambda module: setattr(module, "SQUASH", torch.sigmoid),
    ],
)
def test_a_change_to_the_file_or_the_values_of_a_class_is_noticed(
    change, static, tmp_path, monkeypatch
):
    (tmp_path / "script.py").write_text(CELL)
    spec = importlib.util.spec_from_file_location("script", tmp_path / "script.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    monkeypatch.setitem(sys.modules, "script", module)
    train = partial(vidrep.pretrain, static(9, 9), tmp_path / "run", objective=module.Mine, steps=1)
    assert [train()["resumed_from"] for _ in range(2)] == [0, 1]
    change(module)
    with pytest.raises(vidrep.VidrepError, match="code was"):
        train()


def test_the_check_masks_the_anchor_of_an_objective_that_asks_for_it(gridworld):
    class Masked(find_objective("mstdim")):
        def loss(self, encoder, batch):
            whole = batch.unmasked_anchor > 0
            assert 0.3 < (batch.anchor[whole] == 0).float().mean() < 0.5
            return super().loss(encoder, batch)

    check_objective(Masked, gridworld, {"outline": 1})
    assert not gridworld._store._maps
