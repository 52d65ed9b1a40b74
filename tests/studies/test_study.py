import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

import vidrep
from vidrep.cli.main import main
from vidrep.report.results import read_results
from vidrep.studies.spec import BUILT_IN

STUDY = """
evaluations = ["probe", "rl"]
seeds = [0, 1]
collect = { frames = 200 }
pretrain = { steps = 2, batch_size = 4 }
rl = { steps = 8, envs = 1, rollout = 8, episodes = 1 }

[grid]
envs = ["gridworld"]
noise = ["diamonds", ["diamonds", "reward"]]
objectives = ["forward", "state"]
"""
FAILING = """
import os
from vidrep.objectives import Objective

class Raises(Objective):
    def loss(self, encoder, batch):
        raise RuntimeError("a bug of mine")

class Crashes(Objective):
    def loss(self, encoder, batch):
        os._exit(1)
"""
NAMES = sorted(path.stem for path in BUILT_IN.glob("*.toml"))


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(STUDY)
    return path


def kinds(result):
    return Counter(stage["kind"] for stage in result["stages"])


def test_a_dry_run_shares_stages_and_writes_nothing(file, cli, tmp_path):
    result = cli("study", file, "--out", tmp_path / "out", "--dry-run")
    assert kinds(result) == {"collect": 2, "pretrain": 2, "probe": 2, "rl": 8}
    assert (result["cells"], result["done"]) == (8, 0)
    assert not (tmp_path / "out").exists()


def test_each_call_does_only_what_is_missing(file, cli, in_process, tmp_path):
    words = ("study", file, "--out", tmp_path / "out", "--workers", 1)
    first = cli(*words, "--only", "seed=0", "--only", "objective=forward")
    assert (first["done"], first["skipped"], first["failed"]) == (5, 0, 0)
    assert "(1 of 2 seeds)" in Path(first["report"]).read_text()
    second = cli(*words)
    assert (second["done"], second["skipped"]) == (9, 5)
    file.write_text(STUDY.replace("episodes = 1", "episodes = 2"))
    assert kinds(cli(*words, "--dry-run")) == {"rl": 8}
    file.write_text(STUDY)
    shutil.rmtree(tmp_path / "out" / "stages")
    assert cli(*words)["done"] == 0


def test_a_failing_or_crashing_cell_does_not_stop_the_rest(static, tmp_path, capsys):
    (tmp_path / "failing.py").write_text(FAILING)
    (tmp_path / "s.toml").write_text(
        f"""
        evaluations = ["reconstruct"]
        reconstruct = {{ steps = 2 }}
        [grid]
        datasets = ["{static(9, 9).path}"]
        objectives = ["failing.py:Crashes", "failing.py:Raises", "acro", "random"]
        """
    )
    assert (
        main(
            [
                "study",
                str(tmp_path / "s.toml"),
                "--out",
                str(tmp_path / "out"),
                "--workers=1",
                "--json",
            ]
        )
        == 1
    )
    result = json.loads(capsys.readouterr().out)
    assert (result["done"], result["failed"]) == (2, 6)
    errors = " ".join(stage["error"] or "" for stage in result["stages"])
    for cause in ("process died", "a bug of mine", "acro needs actions", "stage that failed"):
        assert cause in errors


@pytest.mark.parametrize("name", NAMES)
def test_built_in_studies_run_at_the_smoke_budget(name, in_process, tmp_path):
    result = vidrep.study(name, tmp_path, budget="smoke", workers=1)
    assert [stage["error"] for stage in result["stages"] if stage["error"]] == []
    assert read_results(tmp_path).missing == 0
    assert (
        "F1 by game"
        if "atari" in name
        else "Return of the imitating"
        if name == "imitation"
        else "PPO return"
    ) in Path(result["report"]).read_text()


def test_the_help_names_every_built_in_study(capsys):
    with pytest.raises(SystemExit):
        main(["study", "--help"])
    words = re.findall(r"[\w-]+", re.sub(r"-[\s│]+", "-", capsys.readouterr().out))
    assert set(NAMES) <= set(words)


@pytest.mark.parametrize(
    ("name", "cpu", "full"),
    [
        ("gridworld", 72, 99),
        ("diamond-size", 24, 108),
        ("diamond-count", 18, 81),
        ("independent-noise", 16, 57),
        ("gridworld-masks", 6, 9),
        ("doom-basic", 20, 99),
        ("doom-center", 22, 102),
        ("atari", 174, 900),
        ("atari-ablation", 10, 30),
    ],
)
def test_built_in_studies_plan_their_cells(name, cpu, full, tmp_path):
    plans = (vidrep.study(name, tmp_path, budget=budget, dry_run=True) for budget in (None, "full"))
    assert [plan["cells"] for plan in plans] == [cpu, full]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_means_the_same(encoding, file, tmp_path):
    clean = vidrep.study(file, tmp_path / "out", dry_run=True)
    file.write_text(STUDY, encoding, newline="\r\n")
    assert vidrep.study(file, tmp_path / "out", dry_run=True) == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds", "seed", "Did you mean 'seeds'"),
        ('"forward"', '"forwards"', "Did you mean 'forward'"),
        ('"forward"', '{ objective = "forward", option = {} }', "Did you mean 'options'"),
        ('"state"', '{ objective = "forward", options = { gap = 1 } }', "different names"),
        ("batch_size", "batch", "Did you mean 'batch_size'"),
        ("batch_size", "seed", "comes from the grid"),
        ("frames = 200", "frames = 200, policy = 'best'", "Unknown policy"),
        ('"gridworld"', '"grid"', "Unknown environment"),
        ('"probe"', '"ppo"', "rl, probe, reconstruct"),
        ("[0, 1]", "[0, 1", "not valid TOML"),
        ("[0, 1]", "3", "one seed or a count"),
        ("[0, 1]", "[]", "seeds is empty"),
        ("[grid]", "version = 2\n[grid]", "Upgrade"),
    ],
)
def test_a_mistake_in_the_file_is_found_before_any_work(
    old, new, message, file, cli_error, tmp_path
):
    file.write_text(STUDY.replace(old, new))
    assert message in cli_error("study", file, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_mistaken_flags_are_explained(cli_error, tmp_path):
    assert "Did you mean 'gridworld'" in cli_error("study", "gridwrld", "--out", tmp_path)
    words = ("study", "gridworld", "--out", tmp_path)
    assert "smoke, cpu, full" in cli_error(*words, "--budget", "tiny")
    assert "Did you mean 'acro'" in cli_error(*words, "--only", "objective=arco")
