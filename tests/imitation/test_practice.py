import json

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import vidrep
from vidrep.collecting.exploring import Explorer
from vidrep.data.films import save_mp4

QUICK = {"slow": True, "foreground": False, "steps": 300, "batch_size": 64}
TINY = QUICK | {"steps": 8}


class Poison:
    def __float__(self):
        raise AssertionError("the reward was read")


class Chase(gymnasium.Env):
    """A hand, in the lower half, is to get below the goal in the upper half."""

    observation_space = spaces.Box(0, 255, (16, 16, 3), np.uint8)
    dt, steps, stop_at = 0.1, 0, None

    def __init__(self, smooth, pays):
        self.action_space = spaces.Box(-1, 1, (1,)) if smooth else spaces.Discrete(3)
        self.smooth, self.pays = smooth, pays

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.goal, self.hand = self.np_random.uniform(2, 13, 2)
        return self.frame(), {}

    def step(self, action):
        Chase.steps += 1
        if Chase.steps == Chase.stop_at:
            raise KeyboardInterrupt
        self.hand = np.clip(self.hand + (action[0] if self.smooth else action - 1), 1, 14)
        reward = float(abs(self.goal - self.hand) < 1.5)
        return self.frame(), reward if self.pays else Poison(), False, False, {}

    def frame(self):
        rows = np.exp(-((np.arange(16) - np.repeat([self.goal, self.hand], 8)[:, None]) ** 2) / 18)
        return np.repeat(255 * rows[..., None], 3, axis=2).astype(np.uint8)

    def best(self):
        move = np.clip(self.goal - self.hand, -1, 1)
        return np.array([move]) if self.smooth else int(np.rint(move)) + 1


def env(smooth=False, pays=False):
    if (name := f"Chase{smooth}{pays}-v0") not in gymnasium.registry:
        given = {"smooth": smooth, "pays": pays}
        gymnasium.register(
            name, Chase, max_episode_steps=16, kwargs=given, disable_env_checker=True
        )
    return f"gym:{name}"


def demonstrations(smooth=False, count=80, labelled=0):
    game, episodes = Chase(smooth, True), []
    for number in range(count):
        frames, actions = [game.reset(number)[0]], []
        for _ in range(9):
            actions.append(game.best())
            frames.append(game.step(actions[-1])[0])
        episodes.append({"frames": np.array(frames)})
        episodes[-1] |= {"actions": np.array(actions)} if number < labelled else {}
    return episodes


def imported(folder, **options):
    return vidrep.import_data(demonstrations(**options), folder / "data", size="16x16")


@pytest.fixture(autouse=True)
def counted(monkeypatch):
    monkeypatch.setattr(Chase, "steps", 0)


@pytest.mark.parametrize("smooth", [False, True])
def test_compressed_video_without_actions_or_a_reward_gives_a_policy(smooth, tmp_path, cli):
    for number, each in enumerate(demonstrations(smooth)):
        save_mp4(tmp_path / "videos" / f"{number}.mp4", each["frames"], 10)
    data, Chase.steps = vidrep.import_data(tmp_path / "videos", tmp_path / "data", size="16x16"), 0
    words = ("--slow", True, "--foreground", False, "--steps", 300, "--batch-size", 64)
    agent = tmp_path / "agent"
    summary = cli(
        "imitate", data.path, "--out", agent, "--env", env(smooth), "--practice", 1500, *words
    )
    assert Chase.steps == summary["practice_steps"] == 1500
    assert (summary["episodes"], summary["labelled_episodes"]) == (80, 0)
    practice = vidrep.open_dataset(agent / "practice")
    assert sum(len(each.actions) for each in practice.episodes) == 1500
    assert not practice.labels
    assert all(each.rewards is None for each in practice.episodes)
    # Of 16 steps, an agent that stands still is paid in about 4.
    assert vidrep.play(agent, env(smooth, pays=True), episodes=40)["return"] > 10
    assert "only how well it copies its own guesses" in (agent / "report.html").read_text()
    assert vidrep.evaluate(agent, data)["findings"]["guesses"]["level"] == "good"
    manifest = json.loads((agent / "manifest.json").read_text())
    manifest["inverse"] |= {"action_error": 2.0, "guessing_error": 1.0, "beats_guessing": False}
    (agent / "manifest.json").write_text(json.dumps(manifest))
    verdict = vidrep.evaluate(agent, data, tmp_path / "page.html")["verdict"]
    assert verdict.startswith("Doubtful.")
    assert "200% of a constant" in verdict


def test_a_stopped_command_resumes_and_every_step_counts(tmp_path, monkeypatch):
    data, Chase.steps = imported(tmp_path, labelled=4), 0
    given = TINY | {"env": env(), "practice": 400}
    for step in (90, 255):
        monkeypatch.setattr(Chase, "stop_at", step)
        with pytest.raises(KeyboardInterrupt):
            vidrep.imitate(data, tmp_path / "agent", **given)
    for _ in range(2):
        summary = vidrep.imitate(data, tmp_path / "agent", **given)
    assert (Chase.steps, summary["labelled_episodes"]) == (400, 4)
    assert set(summary["held_out"]) < {0, 1, 2, 3}
    practice = vidrep.open_dataset(tmp_path / "agent" / "practice")
    assert sum(len(each.actions) for each in practice.episodes) == 398
    vidrep.imitate(data, tmp_path / "agent", overwrite=True, **given | {"batch_size": 32})
    assert Chase.steps == 400
    assert vidrep.open_dataset(practice.path).fingerprint == practice.fingerprint


def test_video_that_is_quicker_than_the_machine_serves_at_the_machine_s_rate(tmp_path):
    for number, each in enumerate(demonstrations(count=12)):
        save_mp4(tmp_path / "videos" / f"{number}.mp4", each["frames"].repeat(3, axis=0), 30)
    data = vidrep.import_data(tmp_path / "videos", tmp_path / "data", size="16x16", fps=10)
    Chase.steps = 0
    vidrep.imitate(data, taught := tmp_path / "agent", env=env(), practice=100, **TINY)
    assert (data.action_repeat, vidrep.load_agent(taught).action_repeat, Chase.steps) == (3, 1, 100)
    vidrep.rl(taught, env(pays=True), tmp_path / "better", steps=16, rollout=2, episodes=1)
    assert vidrep.evaluate(tmp_path / "better", data)["episodes"] == vidrep.info(taught)["held_out"]


def test_label_guesses_from_practice_and_its_copy_can_be_imitated(tmp_path):
    data, out = imported(tmp_path), tmp_path / "guessed"
    result = vidrep.label(data, out, env=env(), practice=800, **QUICK | {"steps": 100})
    guessed = [each.actions for each in vidrep.open_dataset(out).episodes]
    true = [each["actions"] for each in demonstrations(labelled=80)]
    assert np.equal(guessed, true).mean() > 0.9
    assert result["practice_steps"] == 800
    assert vidrep.imitate(out, tmp_path / "agent", **TINY)["labelled_episodes"] == 0
    run = vidrep.pretrain(out, tmp_path / "run", objective="acro", steps=100, batch_size=32)
    assert run["columns"] == ["guessed_action"]
    assert run["validation"]["accuracy"] > 0.8
    with pytest.raises(vidrep.VidrepError, match="has only guesses"):
        vidrep.pretrain(out, tmp_path / "semi", objective="semi-acro")
    verdict = vidrep.compare(out, tmp_path / "compared", objective="acro", steps=2, workers=1)
    assert "video" in verdict["evidence"]


def shaking(folder, pace):
    """Return video of a hand that goes to and fro, and the signs of its moves."""
    game, videos = Chase(True, True), []
    signs = np.random.default_rng(0).choice([-1, 1], (20, 1)) * (-1) ** np.arange(9)
    for number, moves in enumerate(pace * signs):
        videos.append(np.array([game.reset(number)[0], *(game.step([x])[0] for x in moves)]))
    Chase.steps = 0
    return vidrep.import_data(videos, folder / "data", size="16x16"), signs


@pytest.mark.parametrize("pace", [0.2, 1])
def test_only_video_that_is_livelier_than_chance_gets_forceful_practice(
    pace, tmp_path, monkeypatch
):
    data, forceful = shaking(tmp_path, pace)[0], []

    def explorer(*given):
        forceful.append(given[-1])
        return Explorer(*given)

    monkeypatch.setattr("vidrep.collecting.practice.Explorer", explorer)
    vidrep.imitate(data, tmp_path / "agent", env=env(smooth=True), practice=200, **TINY)
    assert forceful == [False, *[pace == 1] * 3]
    assert ("guessing finally from" in vidrep.info(tmp_path / "agent")["choices"]) == (pace == 1)


def test_lively_video_is_guessed_from_pixels_where_the_vectors_miss_the_action(
    tmp_path, monkeypatch
):
    data, signs = shaking(tmp_path, 1)
    vidrep.pretrain(data, run := tmp_path / "run", objective="random", features=2)
    given = {"env": env(smooth=True), "practice": 600, "encoder": run, "steps": 120}
    monkeypatch.setattr(Chase, "stop_at", 550)  # after the first model on the pixels
    with pytest.raises(KeyboardInterrupt):
        vidrep.label(data, tmp_path / "out", **given)
    vidrep.label(data, tmp_path / "out", **given)
    guessed = np.array([each.actions for each in vidrep.open_dataset(tmp_path / "out").episodes])
    assert np.square(guessed[..., 0] - signs).mean() < 0.05


class Coast(Chase):
    """The action is a force, which adds little to a step."""

    def __init__(self):
        super().__init__(True, False)

    def reset(self, seed=None, options=None):
        found = super().reset(seed)
        self.hand, self.speed = 7.5, self.np_random.uniform(-0.6, 0.6)
        return self.frame(), found[1]

    def step(self, action):
        self.speed += 0.02 * action[0]
        return super().step([self.speed])

    def frame(self):
        return (17 * self.hand + np.linspace(0, 1, 768)).reshape(16, 16, 3).astype(np.uint8)


def test_a_small_force_is_guessed_from_practice(tmp_path):
    gymnasium.register("Coast-v0", Coast, max_episode_steps=10, disable_env_checker=True)
    game, true = Coast(), np.random.default_rng(0).uniform(-1, 1, (60, 9, 1))
    videos = [
        np.array([game.reset(number)[0], *(game.step(each)[0] for each in forces)])
        for number, forces in enumerate(true)
    ]
    data = vidrep.import_data(videos, tmp_path / "data", size="16x16")
    vidrep.label(
        data, tmp_path / "out", env="gym:Coast-v0", practice=1500, **QUICK | {"steps": 100}
    )
    guessed = np.array([each.actions for each in vidrep.open_dataset(tmp_path / "out").episodes])
    assert np.square(guessed - true)[:, 1:].mean() < 0.65 * true.var()


def test_the_whole_pipeline_and_pretraining_take_practice(tmp_path):
    data, given = imported(tmp_path, smooth=True), {"env": env(True), "practice": 200}
    small = {"steps": 16, "batch_size": 16, "features": 16}
    assert vidrep.imitate(data, tmp_path / "agent", **given, **small)["inverse"]["held_out_steps"]
    Chase.steps = 0
    for steps in (2, 2, 4):
        small["steps"] = steps
        run = vidrep.pretrain(data, tmp_path / "run", objective="acro", **given, **small)
    assert (run["columns"], run["practice_steps"], Chase.steps) == (["action"], 200, 200)


def test_what_does_not_fit_is_refused_before_the_first_step(tmp_path, static):
    for number, each in enumerate(demonstrations(count=3)):
        save_mp4(tmp_path / "videos" / f"{number}.mp4", each["frames"], 30)
    quick = vidrep.import_data(tmp_path / "videos", tmp_path / "quick", size="16x16")
    bare, keyed = imported(tmp_path / "bare"), imported(tmp_path / "keyed", labelled=9)
    whole, Chase.steps = imported(tmp_path / "whole", labelled=80), 0
    for data, changes, message in (
        (static(9, 9), {}, "shows 16x16 RGB, and .* was made of 8x8"),
        (quick, {}, "takes 10 steps a second, and .* has 30"),
        (keyed, {"env": env(smooth=True)}, "takes Box.* discrete"),
        (whole, {}, "lacks no action"),
        (bare, {"head": "flow"}, "is for continuous actions"),
        (bare, {"method": "clone"}, "Only `pipeline` practises"),
        (bare, {"env": None}, "give both --env and --practice"),
    ):
        with pytest.raises(vidrep.VidrepError, match=message):
            vidrep.imitate(data, tmp_path / "agent", **{"env": env(), "practice": 200} | changes)
    with pytest.raises(vidrep.VidrepError, match="forward uses no actions"):
        vidrep.pretrain(bare, tmp_path / "run", env=env(), practice=200)
    assert Chase.steps == 0


@pytest.mark.parametrize("smooth", [False, True])
def test_ppo_begins_where_the_teaching_ended_and_improves_on_it(smooth, tmp_path):
    """The demonstrator stops two pixels short of what is paid."""
    episodes = demonstrations(smooth, labelled=80)
    for each in episodes:
        each["frames"][:, :8] = np.roll(each["frames"][:, :8], 2, axis=2)
    data = vidrep.import_data(episodes, tmp_path / "data", size="16x16")
    timing = {"chunk": 2, "execute": 2}
    vidrep.imitate(data, taught := tmp_path / "taught", **QUICK | {"steps": 60}, **timing)
    game, given = env(smooth, pays=True), {"rollout": 32, "batch_size": 64, "episodes": 160}
    given["epochs"] = 4  # the default number suits a tenth of the learning rate below
    still = vidrep.rl(taught, game, tmp_path / "still", steps=256, learning_rate=0, **given)
    before = vidrep.play(taught, game, episodes=20)["returns"]
    assert vidrep.play(still["path"], game, episodes=20)["returns"] == before
    summary = vidrep.rl(
        taught, game, tmp_path / "better", steps=6000, gamma=0.8, learning_rate=0.003, **given
    )
    assert summary["return"] > still["return"] + 2
    assert vidrep.export_agent(tmp_path / "better", tmp_path / "policy.pt2")["execute"] == 2
    with pytest.raises(vidrep.VidrepError, match="by PPO already"):
        vidrep.rl(tmp_path / "better", game)
