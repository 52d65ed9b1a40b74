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
