import numpy as np
import pytest

import vidrep
from vidrep.data.splits import frames_of
from vidrep.imitation import encoders, pipeline
from vidrep.imitation.demonstrations import Demonstrations
from vidrep.imitation.settings import ImitateSettings
from vidrep.imitation.timing import timing
from vidrep.training import feed

QUICK = {"steps": 16, "batch_size": 16, "features": 16}


def blank(store, actions):
    return store(
        [{"frames": np.zeros((len(own) + 1, 4, 4, 1), np.uint8), "actions": own} for own in actions]
    )


def test_it_says_its_plan_and_its_choices_and_keeps_an_encoder_to_reuse(robot, tmp_path, capsys):
    summary = vidrep.imitate(robot, tmp_path / "first", **QUICK)
    said = capsys.readouterr().err
    assert "regression head predicts 1" in said
    assert "Updates: pretrain 8, inverse 4 on stored vectors" in said
    assert "That should take about" in said
    for topic, choice in summary["choices"].items():
        assert f"{topic}: {choice['chosen']}." in said.lower()
    assert set(summary["choices"]["the policy reads"]["errors"]) == {"vectors", "points", "pixels"}
    assert summary["steps"] == pytest.approx(16, abs=1)
    run = tmp_path / "first" / "encoder"
    assert vidrep.info(run)["objective"] == "keypoints"
    again = vidrep.imitate(robot, tmp_path / "second", encoder=run, steps=2)
    assert again["encoder"] == vidrep.load_encoder(run).fingerprint()
    with pytest.raises(vidrep.VidrepError, match="would be replaced"):
        vidrep.imitate(robot, tmp_path / "first", encoder=run, overwrite=True)
    vidrep.imitate(robot, tmp_path / "first", method="clone", overwrite=True, **QUICK)
    assert not run.exists()


def test_the_episodes_that_are_reported_on_teach_and_choose_nothing(robot, tmp_path):
    def imitated(name, spoilt):
        episodes = []
        for number, each in enumerate(robot.episodes):
            parts = {key: x[:] for key, x in (each.cameras | each.inputs).items()}
            parts["actions"] = each.actions
            if number in spoilt:
                parts = {key: x[::-1] for key, x in parts.items()} | {"top": 255 - parts["top"]}
            episodes.append(parts)
        settings = {"camera": ["top", "wrist=12x8"], "input": "state", "size": "16x16"}
        data = vidrep.import_data(episodes, tmp_path / f"{name}-data", **settings)
        return vidrep.imitate(data, tmp_path / name, device="cpu", **QUICK)

    first = imitated("first", [])
    second = imitated("second", first["held_out"])
    assert len(first["held_out"]) == 2
    assert first["action_error"] != second["action_error"]
    assert first["choices"] == second["choices"]
    policies = [vidrep.load_agent(tmp_path / name).policy for name in ("first", "second")]
    assert policies[0].body.fingerprint() == policies[1].body.fingerprint()


@pytest.mark.parametrize("lengths", [[60, 60], [9] * 30, [30_000] * 2])
def test_folds_share_no_frame_with_what_they_learn_from_or_with_the_report(lengths, store):
    data = Demonstrations.of(blank(store, [np.arange(n) % 2 for n in lengths]), None, 0)
    folds = data.folds(0)
    scored = np.concatenate([each.scored for each in folds])
    assert len(folds) == 3
    assert len(set(scored)) == len(scored) <= 12_500
    assert set(scored) <= set(data.learnt)
    for fold in folds:
        assert not set(frames_of(fold.spans)) & {*fold.scored, *data.scored}


@pytest.mark.parametrize(
    ("period", "rate", "given", "expected"),
    [
        (5, None, {}, (1, 1, "regression")),
        (400, None, {}, (16, 8, "flow")),
        (400, 30, {}, (48, 24, "flow")),
        (42, 30, {}, (10, 5, "flow")),
        (400, 2, {}, (1, 1, "regression")),
        (400, 30, {"chunk": 6}, (6, 3, "flow")),
    ],
)
def test_slow_commands_are_planned_in_chunks(period, rate, given, expected, store):
    data = blank(store, np.sin(2 * np.pi * np.arange(8000) / period).reshape(4, -1))
    data.rate = rate
    found = timing(Demonstrations.of(data, None, 0), ImitateSettings(**given))
    assert (found["chunk"], found["execute"], found["head"]) == expected


def test_gaps_between_actions_are_not_taken_for_steadiness(store):
    actions = np.full((4, 2000), np.nan)
    actions[:, ::10] = np.random.default_rng(0).normal(size=(4, 200))
    data = Demonstrations.of(blank(store, actions), None, 0)
    assert timing(data, ImitateSettings())["execute"] == 1


@pytest.mark.parametrize("dimming", ["none", "mask", "colours"])
def test_a_policy_on_the_pixels_dims_them_as_was_chosen(dimming, robot, tmp_path, monkeypatch):
    monkeypatch.setattr(encoders, "LEAST_DIMMED", 0)
    monkeypatch.setattr(encoders, "choose", lambda *_: dimming)
    monkeypatch.setattr(pipeline, "choose", lambda *_: "pixels")
    vidrep.imitate(robot, tmp_path / "agent", **QUICK)
    network = vidrep.load_agent(tmp_path / "agent").policy.spec.encoder
    assert network.architecture != "landmarks"
    assert (network.dimming or "none") == dimming


@pytest.mark.parametrize(
    ("discrete", "on_pixels", "chosen"),
    [(True, 0.13, "pixels"), (True, 0.16, "vectors"), (False, 0.13, "vectors")],
)
def test_discrete_actions_give_pixels_the_benefit_of_the_doubt(
    discrete, on_pixels, chosen, store, tmp_path, monkeypatch
):
    rng = np.random.default_rng(0)
    actions = rng.integers(2, size=(8, 8)) if discrete else rng.normal(size=(8, 8, 1))
    frames = rng.integers(256, size=(8, 9, 8, 8, 3), dtype=np.uint8)
    data = store([{"frames": x, "actions": y} for x, y in zip(frames, actions, strict=True)])
    real = pipeline.held_out_error

    def scored(fold, predict):
        return real(fold, predict) | {"action_error": 0.1 if fold.dataset.inputs else on_pixels}

    monkeypatch.setattr(pipeline, "held_out_error", scored)
    summary = vidrep.imitate(data, tmp_path / "agent", **QUICK, foreground=False)
    assert summary["choices"]["the policy reads"]["chosen"] == chosen


def test_a_goal_that_dimming_hides_is_read_from_undimmed_pixels(store, tmp_path, monkeypatch):
    """A lamp, of another colour in each episode, shows on which side the action is."""
    rng, episodes = np.random.default_rng(0), []
    for _ in range(60):
        sides, frames = rng.integers(2, size=9), np.zeros((9, 8, 16, 3), np.uint8)
        colour = rng.integers(60, 256, 3)
        for frame, side in zip(frames, sides, strict=True):
            frame[2:6, 8 * side + 2 : 8 * side + 6] = colour
        episodes.append({"frames": frames, "actions": sides[:-1]})
    monkeypatch.setattr(encoders, "choose", lambda *_: "colours")
    summary = vidrep.imitate(store(episodes), tmp_path, **QUICK | {"steps": 200})
    assert summary["choices"]["the policy reads"]["chosen"] == "undimmed pixels"
    assert (summary["foreground"], summary["action_error"]) == (False, 0)


def test_frames_go_to_the_device_once_for_all_the_policy_s_stages(robot, tmp_path, monkeypatch):
    monkeypatch.setattr(feed, "room_on", lambda _: 1e9)
    preload, copies = feed.Feed.preload, []

    def counted(self):
        copies.append(self.decompresses)
        preload(self)

    monkeypatch.setattr(feed.Feed, "preload", counted)
    vidrep.imitate(robot, tmp_path / "agent", method="inverse", **QUICK)
    assert copies == [True, False]


def test_label_tunes_an_encoder_if_asked(robot, tmp_path):
    vidrep.pretrain(robot, tmp_path / "run", objective="random", features=8)
    settings = {"encoder": tmp_path / "run", "vector": "none", "steps": 4, "batch_size": 8}
    vidrep.label(robot, tmp_path / "guessed", tune=True, **settings)
    assert (tmp_path / "guessed" / "metrics-tune.jsonl").exists()


def test_the_method_that_it_replaced_is_refused_by_name(robot, cli_error, tmp_path):
    said = cli_error("imitate", robot.path, "--out", tmp_path, "--method", "focused")
    assert "`pipeline` has replaced `focused`" in said
