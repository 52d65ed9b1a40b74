import shlex
from pathlib import Path

import numpy as np
import pytest

import vidrep
from vidrep.agents.settings import DEFAULTS
from vidrep.cli.summaries import compare_output
from vidrep.data.splits import frames_of, hold_out
from vidrep.report.grounds import GROUNDS
from vidrep.report.ranking import EVIDENCE
from vidrep.report.results import read_results
from vidrep.training.job import Job
from vidrep.workflows.compare import _shortlist

FAILING = """
from vidrep.objectives import Objective

class Raises(Objective):
    def loss(self, encoder, batch):
        raise RuntimeError("a bug of mine")
"""


@pytest.fixture(scope="module")
def tinted(store):
    """A bar moves with the actions, over a texture that lasts an episode and gives it away."""
    rng, episodes = np.random.default_rng(0), []
    for _ in range(200):
        actions = rng.integers(2, size=11)
        place = (rng.integers(8) + np.cumsum([0, *actions])) % 8
        frames = np.repeat(rng.integers(0, 256, (1, 8, 8, 1), np.uint8), 12, axis=0)
        frames[:, :4] = 255 * (np.arange(8) == place[:, None])[:, None, :, None]
        episodes.append({"frames": frames, "actions": actions, "labels": {"place": place}})
    return store(episodes)


def test_compare_finds_the_objective_that_locks_onto_a_distractor(
    tinted, cli, in_process, tmp_path
):
    chosen = ("--objective", "contrastive", "--objective", "acro", "--steps", 100, "--seeds", 1)
    result = cli("compare", tinted.path, "--out", tmp_path, *chosen, "--workers", 1)
    assert (result["evidence"], list(result["scores"])) == (
        "labels",
        ["labels", "actions", "video"],
    )
    assert set(result["ranking"]) == {"acro", "contrastive", "random"}
    assert result["scores"]["actions"]["acro"] > 0.4  # all of one question, and none of the other
    assert result["scores"]["video"]["acro"] > result["scores"]["video"]["contrastive"]
    study = read_results(tmp_path / "study")
    recognised = {c.method: study.result(c, "diagnose")["episode"]["accuracy"] for c in study.cells}
    assert recognised["contrastive"] > recognised["acro"] + 0.3
    assert "One seed cannot tell" in result["verdict"]
    words = shlex.split(result["next"])
    assert (words[1], words[words.index("--seeds") + 1]) == ("compare", "2")
    page = Path(result["report"]).read_text()
    assert page.index("One seed cannot tell") < page.index("Ranking")
    assert page.count("data:image/png") == 7


def test_an_environment_decides_and_a_failing_objective_is_listed(
    gridworld, in_process, tmp_path, monkeypatch
):
    monkeypatch.setitem(DEFAULTS, "gridworld", DEFAULTS["gridworld"] | {"envs": 2, "episodes": 4})
    monkeypatch.setattr("vidrep.workflows.compare.DECODER_STEPS", 2)
    (tmp_path / "mine.py").write_text(FAILING)
    mine = f"{tmp_path / 'mine.py'}:Raises"
    settings = {"env": "gridworld", "rl_steps": 1, "minutes": 0.01, "seeds": 1, "workers": 1}
    result = vidrep.compare(gridworld, tmp_path / "out", objective=["forward", mine], **settings)
    assert (result["evidence"], set(result["ranking"])) == ("rl", {"forward", "random"})
    assert "a bug of mine" in result["failed"][mine]
    assert "PPO's success rate" in compare_output(result).text
    assert set(GROUNDS) == set(EVIDENCE.values())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--objective", "acro"], "acro needs actions"),
        (["--objective", "froward"], "Did you mean 'forward'"),
        (["--objective", "pixels"], "Unknown objective"),
        (["--gap", 9], "--gap N in compare"),
        (["--env", "gridworld"], "gridworld gives 56x56 RGB frames"),
        (["--noise", "diamonds"], "vidrep collect"),
        (["--steps", 5, "--minutes", 1], "Give one"),
    ],
)
def test_a_mistake_is_found_before_any_work(words, message, static, cli_error, tmp_path):
    assert message in cli_error("compare", static(*[9] * 9).path, "--out", tmp_path / "out", *words)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("labelled", "added"), [(0, []), (2, ["acro", "semi-acro"]), (6, ["acro"])]
)
def test_the_shortlist_depends_on_how_many_episodes_have_actions(labelled, added, store):
    episode = {"frames": np.zeros((3, 2, 2, 1), np.uint8)}
    data = store([episode | {"actions": [0, 1] if n < labelled else None} for n in range(6)])
    assert list(_shortlist(data)) == [
        "autoencoder",
        "forward",
        "foreground",
        "keypoints",
        "contrastive",
        *added,
    ]


@pytest.mark.parametrize("lengths", [[10] * 60, [600]], ids=["episodes", "one video"])
def test_pretraining_never_sees_what_it_is_judged_on(lengths, store):
    episodes = [{"frames": np.zeros((length, 8, 8, 1), np.uint8)} for length in lengths]
    for episode in episodes[:6]:
        episode["actions"] = np.arange(len(episode["frames"]) - 1) % 2
    data = store(episodes)
    parts = [frames_of(part) for part in hold_out(data, seed=3)]
    assert all(data.column("action").known[part].any() for part in parts)
    for objective in ("forward", "acro", "semi-acro"):
        job = Job(data, objective, {}, {"hold_out": True, "seed": 3}, "cpu")
        drawn = (job.training, job.validation, job.training.labelled, job.validation.labelled)
        seen = frames_of(np.concatenate([each.spans for each in drawn if each]))
        assert not np.isin(np.concatenate(parts[1:]), seen).any()


def test_scarce_actions_are_cross_validated_unless_the_encoder_saw_them(
    tinted, store, in_process, tmp_path, monkeypatch
):
    monkeypatch.setattr("vidrep.evaluation.transitions.UPDATES", 30)
    monkeypatch.setattr("vidrep.nn.foreground.mask.UPDATES", 5)
    episodes = list(tinted.episodes)[:30]
    data = store(
        [
            {"frames": x.frames[:], "actions": x.actions if n < 10 else None}
            for n, x in enumerate(episodes)
        ]
    )
    result = vidrep.compare(data, tmp_path, objective=["acro"], steps=2, workers=1)
    assert result["episodes"] == {"acro": 3, "random": 10}
    assert "10 cross-validated episodes, but on 3 for acro" in result["verdict"]
    study = read_results(tmp_path / "study")
    suggested = study.result(study.cells[0], "diagnose")["to_label"]
    assert len({int(name.split()[1]) for name in suggested} - set(range(10))) == 5


def test_a_logs_clock_and_counters_are_not_taken_for_the_state(tinted, store, in_process, tmp_path):
    steps = np.arange(12)
    labels = {"time": steps / 30, "frame_index": steps, "step": steps, "done": steps // 11}
    episodes = tinted.episodes[:30]
    data = store(
        [{"frames": x.frames[:], "actions": x.actions, "labels": labels} for x in episodes]
    )
    result = vidrep.compare(data.path, tmp_path, objective="forward", steps=2, seeds=1, workers=1)
    assert result["evidence"] == "actions"
