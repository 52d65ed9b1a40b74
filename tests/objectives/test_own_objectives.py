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


@pytest.mark.parametrize("name", [name for name, cls in BUILT_IN.items() if cls.trains])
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


def test_an_edited_class_does_not_get_the_old_run(static, tmp_path):
    def version(scale):
        scope = {"Objective": Objective}
        body = f"return {{'loss': {scale} * encoder(batch.anchor).std()}}"
        exec(f"class Mine(Objective):\n def loss(self, encoder, batch): {body}", scope)
        return scope["Mine"]

    data = static(9, 9)
    for expected in (0, 1):
        assert (
            vidrep.pretrain(data, tmp_path, objective=version(1), steps=1)["resumed_from"]
            == expected
        )
    with pytest.raises(vidrep.VidrepError, match="objective was Mine@"):
        vidrep.pretrain(data, tmp_path, objective=version(2), steps=1)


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
from vidrep.objectives import Objective
SCALE = {"by": 1}
def helper(x, offset=2):
    return x * SCALE["by"] + offset + 3

class Mine(Objective):
    power = 4
    def loss(self, encoder, batch):
        return {"loss": helper(encoder(batch.anchor)).pow(self.power).mean()}
"""


@pytest.mark.parametrize("edited", "1234")
def test_editing_a_helper_or_constant_of_a_class_is_noticed(static, tmp_path, edited):
    def train(source):
        notebook = {"__name__": "notebook"}
        exec(source, notebook)
        return vidrep.pretrain(data, tmp_path, objective=notebook["Mine"], steps=1, batch_size=2)

    data = static(9, 9)
    assert [train(CELL)["resumed_from"] for _ in range(2)] == [0, 1]
    with pytest.raises(vidrep.VidrepError, match="code was"):
        train(CELL.replace(edited, "6"))


def test_the_check_masks_the_anchor_of_an_objective_that_asks_for_it(gridworld):
    class Masked(find_objective("mstdim")):
        def loss(self, encoder, batch):
            whole = batch.unmasked_anchor > 0
            assert 0.3 < (batch.anchor[whole] == 0).float().mean() < 0.5
            return super().loss(encoder, batch)

    check_objective(Masked, gridworld, {"outline": 1})
    assert not gridworld._maps
