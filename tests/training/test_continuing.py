import shutil
from pathlib import Path

import pytest
import torch

import vidrep
from vidrep.runs.metrics import read_metrics
from vidrep.runs.tensors import load_tensors, save_tensors

SMALL = {"batch_size": 8, "features": 16}
STILL = 1e-12  # a rate at which nothing moves


def weights(run):
    heads = load_tensors(run / "heads.safetensors")[0]["heads"]
    return vidrep.load_encoder(run).network.linear.weight, next(iter(heads.values()))


@pytest.mark.parametrize("objective", ["forward", "contrastive"])
def test_init_starts_from_a_run_on_other_data(objective, run, static, cli, tmp_path):
    data = static(30, 30, 30, shape=(56, 56, 3))
    words = ["--objective", objective, "--steps", 2, "--batch-size", 8, "--learning-rate", STILL]
    summary = cli("pretrain", data.path, "--out", tmp_path, "--init", run, *words)
    old, new = vidrep.load_encoder(run), vidrep.load_encoder(tmp_path)
    assert (summary["init"], summary["settings"]["features"]) == (old.fingerprint(), 32)
    assert torch.equal(old.preprocess.mean, new.preprocess.mean)
    kept = 2 if objective == "forward" else 1
    torch.testing.assert_close(weights(tmp_path)[:kept], weights(run)[:kept])


def test_init_refuses_what_the_weights_cannot_serve(run, gridworld, static, cli_error, tmp_path):
    words = ["--out", tmp_path / "new", "--init", run]
    assert "Leave out --features" in cli_error("pretrain", gridworld.path, *words, "--features", 8)
    assert "8x8" in cli_error("pretrain", static(30, 30).path, *words)
    assert not (tmp_path / "new").exists()


def test_more_steps_go_on_from_the_weights_and_the_curves(static, tmp_path):
    data, settings = static(30, 30, 30), SMALL | {"learning_rate": STILL}
    vidrep.pretrain(data, tmp_path, steps=3, **settings)
    groups, notes = load_tensors(tmp_path / "heads.safetensors")
    marked = {name: each + 1 for name, each in groups["heads"].items()}
    save_tensors(tmp_path / "heads.safetensors", {"heads": marked}, notes)
    before = weights(tmp_path)
    for steps, former in ((5, 3), (5, 5), (9, 5)):
        summary = vidrep.pretrain(data, tmp_path, steps=steps, **settings)
        assert (summary["steps"], summary["resumed_from"]) == (steps, former)
    torch.testing.assert_close(weights(tmp_path), before)
    assert [row["step"] for row in read_metrics(tmp_path)] == [3, 5, 9]
    for other in ({"steps": 4}, {"steps": 20, "seed": 1}):
        with pytest.raises(vidrep.VidrepError, match="other settings"):
            vidrep.pretrain(data, tmp_path, **other, **settings)


def test_the_old_result_stands_until_the_extension_is_whole(static, tmp_path, stopped_at):
    data = static(30, 30, 30)
    whole, stopped = tmp_path / "whole", tmp_path / "stopped"
    vidrep.pretrain(data, whole, steps=3, **SMALL)
    old = vidrep.load_encoder(shutil.copytree(whole, stopped)).fingerprint()
    vidrep.pretrain(data, whole, steps=8, **SMALL)
    with stopped_at(6):
        vidrep.pretrain(data, stopped, steps=8, **SMALL)
    assert vidrep.load_encoder(stopped).fingerprint() == old
    assert vidrep.pretrain(data, stopped, steps=8, **SMALL)["resumed_from"] == 6
    assert (
        vidrep.load_encoder(stopped).fingerprint()
        == vidrep.load_encoder(whole).fingerprint()
        != old
    )


def test_a_run_of_format_1_is_extended_with_new_heads(tmp_path, capsys):
    stored = Path(__file__).parents[1] / "formats" / "1"
    run = shutil.copytree(stored / "run", tmp_path / "run")
    old = vidrep.info(run)
    settings = old["settings"] | {"steps": old["steps"] + 2}
    how = {"objective": old["objective"], "options": old["options"], **settings}
    summary = vidrep.pretrain(stored / "dataset", run, **how)
    assert (summary["steps"], summary["resumed_from"]) == (old["steps"] + 2, old["steps"])
    assert "kept no heads" in capsys.readouterr().err
    assert vidrep.pretrain(stored / "dataset", run, **how)["resumed_from"] == summary["steps"]
