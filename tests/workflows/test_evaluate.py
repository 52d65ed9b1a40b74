import re
from html.parser import HTMLParser

import numpy as np
import pytest

import vidrep
from vidrep.evidence.gathering import _some_stretches

NAME = "<b>&lift"


def episode(rng, overlay=False):
    """A hand follows a spot at the top, whose place only the picture tells."""
    goal = np.repeat(rng.uniform(1, 15, 10), 4)
    hand, actions = [rng.uniform(1, 15)], []
    for wanted in goal[:-1]:
        actions.append(0.3 * (wanted - hand[-1]) + rng.normal(0, 0.3))
        hand.append(hand[-1] + actions[-1])
    frames = np.zeros((40, 12, 16, 3))
    for rows, places in ((np.s_[:4], goal), (np.s_[4:8], hand)):
        frames[:, rows] = np.exp(-((np.arange(16) - np.c_[places]) ** 2) / 12)[:, None, :, None]
    if overlay:
        frames[1:, 8:] = np.clip(0.5 + np.array(actions) / 10, 0, 1)[:, None, None, None]
    return {"frames": (255 * frames).astype(np.uint8), "actions": np.c_[actions]}


def episodes(seed=0, count=40, **options):
    rng = np.random.default_rng(seed)
    return [episode(rng, **options) for _ in range(count)]


def imported(folder, recorded):
    return vidrep.import_data(recorded, folder, size="16x12")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluated")
    data = imported(folder / "data", episodes())
    summary = vidrep.imitate(data, folder / "agent", slow=True, foreground=False, steps=30)
    return folder / "agent", data, summary


def test_the_errors_are_those_of_act_in_the_data_s_units(made, cli):
    agent, data, summary = made
    found, player, gaps = cli("evaluate", agent, data.path), vidrep.load_agent(agent), []
    assert found["episodes"] == summary["held_out"]
    held = [data.episodes[number] for number in found["episodes"]]
    for each in held:
        player.reset()
        gaps += [player.act(x) - a for x, a in zip(each.frames[:-1], each.actions, strict=True)]
    [own] = found["components"].values()
    assert own["error"] == pytest.approx(np.abs(gaps).mean(), rel=1e-3)
    steps = np.concatenate([np.diff(each.actions, axis=0) for each in held])
    assert own["baselines"]["last_action"] == pytest.approx(np.abs(steps).mean())
    assert own["baselines"]["inputs"] is None
    assert 2 * own["error"] < own["baselines"]["mean"] < own["without_cameras"]
    assert found["verdict"].startswith("Worth a trial.")
    assert "cannot show" in found["verdict"]


def test_other_data_is_judged_whole_and_trained_episodes_are_said_to_flatter(made, tmp_path):
    agent, data, _ = made
    other = imported(tmp_path / "other", episodes(1, 5))
    assert vidrep.evaluate(agent, other)["episodes"] == [0, 1, 2, 3, 4]
    found = vidrep.evaluate(agent, data, episodes="3,10:13")
    assert (found["episodes"], "flatter" in found["verdict"]) == ([3, 10, 11, 12], True)
    with pytest.raises(vidrep.VidrepError, match="has the episodes 0 to 39"):
        vidrep.evaluate(agent, data, episodes="40")


def test_an_agent_that_cannot_predict_the_actions_is_not_to_be_run(made, tmp_path):
    mirrored = [each | {"actions": -each["actions"]} for each in episodes(1, 8)]
    found = vidrep.evaluate(made[0], imported(tmp_path / "data", mirrored))
    assert found["verdict"].startswith("Do not run it yet.")
    assert found["score"] < 0


def test_where_actions_change_slowly_the_score_looks_past_the_first_step(tmp_path):
    rng, recorded, found = np.random.default_rng(0), [], {}
    for _ in range(30):
        phase = np.arange(60) / 12 + rng.uniform(0, 7)
        shades = 127 + 120 * np.stack([np.sin(phase), np.cos(phase), 0 * phase], axis=1)
        frames = np.tile(shades[:, None, None], (1, 12, 16, 1)).astype(np.uint8)
        recorded.append({"frames": frames, "actions": np.sin(phase[:-1, None])})
    data, usual = imported(tmp_path / "data", recorded), {"head": "regression", "execute": 1}
    for chunk in (1, 8):
        vidrep.imitate(
            data, agent := tmp_path / f"{chunk}", slow=True, steps=20, chunk=chunk, **usual
        )
        found[chunk] = vidrep.evaluate(agent, data)
        [own] = found[chunk]["components"].values()
        assert own["error"] < 0.1 * own["baselines"]["mean"]
    assert found[1]["score"] < 0.8 < 0.9 < found[8]["score"]


def test_spoilt_episodes_come_first_and_a_shift_is_measured(made, tmp_path):
    recorded = episodes(2)
    recorded[5]["actions"] = recorded[6]["actions"]
    recorded[17]["actions"] = np.roll(recorded[17]["actions"], 3, axis=0)
    found = vidrep.evaluate(made[0], imported(tmp_path / "data", recorded))
    assert {x["episode"]: x["shift"] for x in found["ranking"][:2]} == {5: 0, 17: 3}
    assert found["findings"]["shifted"]["level"] == "good"


@pytest.mark.parametrize(("steps", "way"), [(6, "late"), (-8, "early")])
def test_logs_that_are_all_shifted_are_found(steps, way, made, tmp_path):
    moved = [x | {"actions": np.roll(x["actions"], steps, axis=0)} for x in episodes(3)]
    found = vidrep.evaluate(made[0], imported(tmp_path / "data", moved))
    assert f"steps {way}" in found["findings"]["shifted"]["text"]


def test_an_overlay_of_the_last_action_is_flagged(made, tmp_path):
    assert vidrep.evaluate(*made[:2])["findings"]["cheats"]["level"] == "good"
    data = imported(tmp_path / "data", episodes(overlay=True))
    vidrep.imitate(data, tmp_path / "agent", slow=True, foreground=False, steps=5)
    assert "off the picture" in (tmp_path / "agent" / "report.html").read_text()


def test_a_policy_that_only_carries_its_joints_on_is_doubted(tmp_path):
    rng, recorded = np.random.default_rng(0), []
    for _ in range(20):
        joints = np.sin(np.arange(41)[:, None] / [5, 7] + rng.uniform(0, 6, 2))
        frames = rng.integers(256, size=(40, 8, 8, 3), dtype=np.uint8)
        recorded.append({"frames": frames, "state": joints[:-1], "actions": joints[1:]})
    data = vidrep.import_data(recorded, tmp_path / "data", size="8x8", input="state")
    vidrep.imitate(data, tmp_path / "agent", slow=True, foreground=False, steps=20, head="levels")
    found = vidrep.evaluate(tmp_path / "agent", data)
    assert all(x["baselines"]["inputs"] < x["error"] for x in found["components"].values())
    assert "A linear map of its inputs does better" in found["verdict"]


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_the_page_is_one_file_in_which_names_stay_text(tmp_path):
    named = [x | {"actions": np.where(x["actions"][:, 0] > 0, NAME, "drop")} for x in episodes()]
    data = imported(
        tmp_path / "<i>data", named[:20] + [{"frames": x["frames"]} for x in named[20:]]
    )
    vidrep.imitate(data, tmp_path / "agent", slow=True, foreground=False, steps=10)
    page = (tmp_path / "agent" / "report.html").read_text()
    parsed = Tags(page)
    assert NAME in parsed.text
    assert "<i>data" in parsed.text
    assert not parsed.tags & {"b", "i", "script", "link"}
    assert all(each.startswith("data:") for each in re.findall(r'src="([^"]*)', page))
    found = vidrep.evaluate(tmp_path / "agent", data)
    [own] = found["components"].values()
    assert 0 <= own["error"] < own["baselines"]["mean"] < 1
    assert found["to_label"]


def test_an_agent_of_ppo_is_judged_too(run, gridworld, tmp_path):
    vidrep.rl(run, "gridworld", tmp_path / "agent", steps=256, episodes=2)
    found = vidrep.evaluate(tmp_path / "agent", gridworld, tmp_path / "page.html")
    assert len(found["episodes"]) == len(gridworld.episodes)
    assert "Does it look?" in (tmp_path / "page.html").read_text()


def test_unfit_data_is_refused(made, robot, static, cli_error, tmp_path):
    assert "no true actions" in cli_error("evaluate", made[0], static(9).path)
    assert "Import the data as the training data was" in cli_error("evaluate", made[0], robot.path)


def test_a_single_fresh_episode_is_not_the_measure_of_the_range(made, tmp_path):
    found = vidrep.evaluate(made[0], imported(tmp_path / "data", episodes(7, 1)))
    assert [each["outside_range"] for each in found["smoothness"].values()] == [0]
    assert found["findings"]["delete"]["text"].startswith("Too few episodes")


def test_a_copy_with_guesses_is_not_taken_for_unseen_data(made, tmp_path):
    bare = [{"frames": each["frames"]} for each in episodes(5, 3)]
    data, quick = imported(tmp_path / "data", episodes(4, 12) + bare), {"slow": True, "steps": 2}
    vidrep.label(data, copy := tmp_path / "copy", foreground=False, **quick)
    for trained, judged in ((data.path, copy), (copy, data.path)):
        agent = tmp_path / f"of-{trained.name}"
        summary = vidrep.imitate(trained, agent, foreground=False, **quick)
        assert vidrep.evaluate(agent, judged)["episodes"] == summary["held_out"]


def test_training_episodes_are_known_in_any_copy(made, tmp_path):
    agent, data, summary = made
    held, score = summary["held_out"], vidrep.evaluate(agent, data)["score"]
    copy = vidrep.evaluate(agent, imported(tmp_path / "copy", data.path))
    assert (copy["episodes"], copy["score"]) == (held, pytest.approx(score))
    dimmed = [each | {"frames": each["frames"] // 2} for each in episodes()]
    others = imported(tmp_path / "others", episodes(1, 2) + dimmed)
    assert vidrep.evaluate(agent, others)["episodes"] == [0, 1, *(n + 2 for n in held)]
    assert "flatter" not in vidrep.evaluate(agent, others, episodes="0:2")["verdict"]
    relogged = [x | {"actions": -x["actions"]} for n, x in enumerate(episodes()) if n not in held]
    assert "flatter" in vidrep.evaluate(agent, imported(tmp_path / "seen", relogged))["verdict"]


def test_training_episodes_are_known_after_an_export(made, tmp_path):
    vidrep.export_lerobot(made[1], tmp_path / "export")
    back = imported(tmp_path / "back", tmp_path / "export")
    assert vidrep.evaluate(made[0], back)["episodes"] == made[2]["held_out"]


@pytest.mark.parametrize("routes", [2, 1000])
def test_actions_name_an_episode_unless_many_share_them(tmp_path, routes):
    def recorded(seed):
        keys = np.random.default_rng(0).integers(4, size=(routes, 13)).repeat(3, axis=1)
        found = [x | {"actions": keys[n % routes]} for n, x in enumerate(episodes(seed, 10))]
        return imported(tmp_path / str(seed), found)

    agent = tmp_path / "agent"
    held = vidrep.imitate(recorded(0), agent, slow=True, foreground=False, steps=2)["held_out"]
    found = vidrep.evaluate(agent, recorded(1))
    assert found["episodes"] == (held if routes > 10 else list(range(10)))
    assert "flatter" not in found["verdict"]


def test_the_trained_part_of_a_lone_episode_is_known_in_a_copy(tmp_path):
    parts = episodes(5, 5)
    frames = np.concatenate([each["frames"] for each in parts])
    actions = np.concatenate([[*each["actions"], [0]] for each in parts])[:-1]
    data = imported(tmp_path / "data", [{"frames": frames, "actions": actions}])
    vidrep.imitate(data, agent := tmp_path / "agent", slow=True, foreground=False, steps=2)
    own, copy = (vidrep.evaluate(agent, x) for x in (data, imported(tmp_path / "copy", data.path)))
    assert own["steps"] == copy["steps"] < 30


def test_another_crop_is_pointed_out(tmp_path):
    def stored(name, **settings):
        return vidrep.import_data(episodes(1, 3), tmp_path / name, **{"size": "8x8", **settings})

    data, agent = stored("data", crop="12x12+0+0"), tmp_path / "agent"
    vidrep.imitate(data, agent, slow=True, foreground=False, steps=2)
    alike = [data, stored("source", size="16x12"), vidrep.import_data(data.path, tmp_path / "copy")]
    others = [stored("whole"), stored("moved", crop="12x12+4+0")]
    found = ["--crop" in vidrep.evaluate(agent, each)["verdict"] for each in alike + others]
    assert found == [False] * 3 + [True] * 2


def test_readings_that_never_change_do_no_harm_and_targets_show_a_shift(tmp_path):
    def recorded(name, early):
        rng, found = np.random.default_rng(0), []
        for _ in range(20):
            path = np.cumsum(rng.normal(size=90)) + 20
            state = np.c_[path[:80], np.tile([0.04, -0.04, 300], (80, 1))]
            frames = rng.integers(256, size=(80, 8, 8, 3), dtype=np.uint8)
            found.append(
                {"frames": frames, "state": state, "actions": path[1 + early :, None][:79]}
            )
        return vidrep.import_data(found, tmp_path / name, size="8x8", input="state")

    data = recorded("data", 0)
    assert data.components["action"][0].target == ("state", 0)
    vidrep.imitate(data, agent := tmp_path / "agent", slow=True, foreground=False, steps=2)
    assert vidrep.evaluate(agent, data)["findings"]["shifted"]["level"] == "good"
    found = vidrep.evaluate(agent, recorded("early", 8))["findings"]
    assert "steps early" in found["shifted"]["text"]


def test_long_episodes_are_judged_all_over_and_where_they_have_actions(made, tmp_path, monkeypatch):
    monkeypatch.setattr("vidrep.evidence.recordings.MOST_FRAMES", 200)
    parts = episodes(5, 25)
    frames = np.concatenate([each["frames"] for each in parts])
    actions = np.concatenate([[*each["actions"], [np.nan]] for each in parts])[:-1]
    actions[100:-100] = np.nan
    data = imported(tmp_path / "data", [{"frames": frames, "actions": actions}])
    assert vidrep.evaluate(made[0], data, tmp_path / "page.html")["score"] > 0.3
    assert len(set(_some_stretches(np.arange(12_000), 3000) % 400 // 100)) == 4


def test_one_inverted_joint_of_many_is_named_and_lowers_the_score(tmp_path):
    recorded = [x | {"actions": x["actions"] * np.arange(1, 10)} for x in episodes()]
    data = imported(tmp_path / "data", recorded)
    vidrep.imitate(data, tmp_path / "agent", slow=True, foreground=False, steps=30)
    found = {}
    for sign in (1, -1):
        other = [x | {"actions": x["actions"] * [sign, *range(2, 10)]} for x in episodes(1, 6)]
        found[sign] = vidrep.evaluate(tmp_path / "agent", imported(tmp_path / f"{sign}", other))
    assert "far worse than that for action_0." in found[-1]["verdict"]
    assert found[-1]["score"] < found[1]["score"] - 0.1
