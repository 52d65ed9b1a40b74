import warnings

import numpy as np
import onnxruntime
import pytest
import torch

import vidrep
from vidrep.data.columns import ACTION, to_column
from vidrep.data.reading import Observations
from vidrep.data.splits import episode_spans
from vidrep.imitation import vectors
from vidrep.imitation.action_error import action_error
from vidrep.imitation.demonstrations import Demonstrations
from vidrep.imitation.imitate import METHODS
from vidrep.nn.action_head import ActionHead, ActionLevels
from vidrep.nn.foreground.colours import SharedColours
from vidrep.nn.motion import Motion
from vidrep.nn.training_data import TrainingData
from vidrep.noise.pixels import shifted
from vidrep.objectives.slow import slowest
from vidrep.training import loop

SMALL = {"batch_size": 32, "features": 32, "shift": 0}
CUDA = pytest.param(
    "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA")
)


def scene(place, goal, background=0):
    frame = np.full((8, 16, 3), background, np.uint8)
    frame[4:, 2 * place : 2 * place + 2], frame[:2, 2 * goal : 2 * goal + 2] = (
        (255, 0, 0),
        (0, 255, 0),
    )
    return frame


def chase(store, labelled, episodes=120, busy=False, misaligned=False):
    """A red block steps left (0) or right (1) to a green one. Labelled episodes share a goal."""
    rng, made = np.random.default_rng(0), []
    for number in range(episodes):
        goal, place = 4 if number < labelled else rng.integers(1, 7), rng.integers(8)
        background, frames, actions = rng.integers(256, size=3) * busy, [], []
        for _ in range(9):
            frames.append(scene(place, goal, background))
            actions.append(int(place < goal))
            place += 2 * actions[-1] - 1
        actions = rng.integers(2, size=8) if misaligned else actions[:-1]
        made.append({"frames": np.stack(frames), "actions": actions if number < labelled else None})
    return store(made, per_shard=50)


def test_guessed_actions_teach_what_the_labelled_episodes_get_wrong(store, tmp_path):
    """The few episodes with actions are random play. Only the others show where to go."""
    rng, episodes = np.random.default_rng(0), []
    for number in range(120):
        goal, places = rng.integers(1, 7), [rng.integers(8)]
        for _ in range(8):
            right = rng.random() < 0.5 if number < 30 else places[-1] < goal
            places.append((places[-1] + 2 * right - 1) % 8)
        actions = (np.diff(places) % 8 == 1) * 1 if number < 30 else None
        episodes.append({"frames": np.stack([scene(x, goal) for x in places]), "actions": actions})
    data, agreement = store(episodes), {}
    for method in ("clone", "inverse"):
        summary = vidrep.imitate(
            data, tmp_path / method, method=method, history=1, steps=500, **SMALL
        )
        assert (summary["episodes"], summary["labelled_episodes"]) == (120, 30)
        agent = vidrep.load_agent(tmp_path / method)
        right = [agent.act(scene(x, goal + 1)) == (x <= goal) for x, goal in np.ndindex(8, 6)]
        agreement[method] = np.mean(right)
    assert agreement["inverse"] > 0.8 > 0.7 > agreement["clone"]


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_from_cameras_joints_and_history(method, device, robot, tmp_path):
    steps = 500 if method in ("latent", "pipeline") else 250
    summary = vidrep.imitate(
        robot, tmp_path, method=method, steps=steps, history=2, device=device, **SMALL
    )
    assert summary["action_error"] < 0.5 * summary["guessing_error"]
    assert summary["beats_guessing"]
    assert not list(tmp_path.glob("checkpoint*"))
    assert vidrep.info(tmp_path) | {"resumed_from": 0} == summary


def test_colours_that_episodes_do_not_share_are_dimmed(store, tmp_path):
    data = chase(store, 10, busy=True)
    colours = SharedColours(data.frame_shape)
    colours.adapt_to_data(TrainingData(Observations(data), episode_spans(data)))
    assert colours.left_out > 0.8
    frame = torch.from_numpy(data.frames[0])
    assert torch.equal(colours(frame), colours(frame / 255))
    assert torch.equal(colours(frame)[..., 0] > 0.5, (frame != frame[3, 0]).any(dim=2))
    assert vidrep.imitate(data, tmp_path, steps=600, **SMALL)["foreground"]


def test_nothing_is_dimmed_where_that_would_hide_the_agent(store, tmp_path):
    rng, episodes = np.random.default_rng(0), []
    for _ in range(60):
        sides, frames = rng.integers(2, size=9), np.zeros((9, 8, 16, 3), np.uint8)
        colour = rng.integers(60, 256, 3)
        for frame, side in zip(frames, sides, strict=True):
            frame[:, 8 * side : 8 * side + 8] = colour
        episodes.append({"frames": frames, "actions": sides[:-1]})
    summary = vidrep.imitate(store(episodes), tmp_path, steps=400, **SMALL)
    assert (summary["foreground"], summary["action_error"]) == (False, 0)


def test_held_keys_are_predicted_each_by_itself(store, tmp_path):
    keys = np.random.default_rng(0).integers(2, size=(20, 11, 3))
    frames = np.broadcast_to(255 * keys[:, :, None, None], (20, 11, 8, 8, 3)).astype(np.uint8)
    data = store([{"frames": f, "actions": k[:-1]} for f, k in zip(frames, keys, strict=True)])
    assert vidrep.imitate(data, tmp_path, steps=80, history=1, **SMALL)["action_error"] == 0
    assert vidrep.load_agent(tmp_path).act(frames[0, 0]).tolist() == keys[0, 0].tolist()


def test_an_agent_keeps_its_history_and_its_chunk_as_the_exported_model_implies(
    robot, cli, tmp_path
):
    timing = {"steps": 6, "history": 3, "chunk": 3, "execute": 2}
    vidrep.imitate(robot, tmp_path / "agent", foreground=True, **timing, **SMALL)
    described = cli("export", tmp_path / "agent", "--out", tmp_path / "agent.onnx")
    assert (list(described["inputs"]), described["chunk"]) == (["top", "wrist", "state"], 3)
    agent, episode = vidrep.load_agent(tmp_path / "agent"), robot.episodes[0]
    whole = {name: each[:] for name, each in (episode.cameras | episode.inputs).items()}
    whole["wrist"] = whole["wrist"].repeat(2, 1).repeat(2, 2)  # at the size that was imported
    steps = np.maximum(np.array([[0], [2]]) + np.arange(-2, 1), 0)
    session = onnxruntime.InferenceSession(tmp_path / "agent.onnx")
    planned = session.run(["actions"], {name: each[steps] for name, each in whole.items()})[0]
    for _ in range(2):
        agent.reset()
        acted = [agent.act({name: each[t] for name, each in whole.items()}) for t in range(4)]
        np.testing.assert_allclose(acted, planned[:, :2].reshape(4, 2), atol=1e-3)
    with pytest.raises(vidrep.VidrepError, match="no 'state'"):
        agent.act({"top": whole["top"][0], "wrist": whole["wrist"][0]})


def test_an_agent_warns_of_unfamiliar_frames(store, tmp_path):
    vidrep.imitate(chase(store, 20), tmp_path, steps=2, **SMALL)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        vidrep.load_agent(tmp_path).act(scene(3, 4))
    for frame in (scene(3, 4)[::-1], scene(3, 4)[..., ::-1], scene(3, 4, 90)):
        with pytest.warns(UserWarning, match="look unlike"):
            vidrep.load_agent(tmp_path).act(frame)


@pytest.mark.filterwarnings("error:The frames of")
def test_a_title_screen_that_begins_every_recording_is_familiar(store, tmp_path):
    frames = np.stack([scene(3, 4, 200), *[scene(3, 4)] * 4000])
    data = store([{"frames": frames, "actions": np.arange(4000) % 2}] * 3)
    vidrep.imitate(data, tmp_path, steps=2, **SMALL)
    assert vidrep.load_agent(tmp_path).act(frames[0]) in (0, 1)


@pytest.mark.parametrize("tune", [False, True])
def test_a_pretrained_encoder_is_frozen_unless_tuned(tune, robot, tmp_path):
    vidrep.pretrain(
        robot, tmp_path / "run", camera="wrist", steps=2, batch_size=4, features=16, vq=tune
    )
    settings = {"encoder": tmp_path / "run", "tune": tune, "history": 2, "batch_size": 32}
    summary = vidrep.imitate(robot, tmp_path / "agent", steps=200, **settings)
    assert summary["observation"] == "wrist (12x8 RGB), state (2); 2 steps"
    assert summary["action_error"] < 0.7 * summary["guessing_error"]
    inside = vidrep.load_agent(tmp_path / "agent").policy.body.encoder
    assert (inside.fingerprint() == summary["encoder"]) != tune


@pytest.mark.parametrize("method", ["pipeline", "latent"])
def test_a_stopped_run_resumes_to_the_same_agent(method, store, tmp_path, monkeypatch):
    data, real, made = chase(store, 10, 30, busy=True), loop.Trainer.update, []
    settings = SMALL | {"method": method, "steps": 20, "shift": 1, "device": "cpu"}
    vidrep.imitate(data, tmp_path / "whole", **settings)

    def update(trainer):
        made.extend([None] * (trainer.folder is not None and trainer.schedule.divided))
        if len(made) == 14:
            made.append(None)
            raise KeyboardInterrupt
        return real(trainer)

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(loop.Trainer, "update", update)
    with pytest.raises(KeyboardInterrupt):
        vidrep.imitate(data, tmp_path / "stopped", **settings)
    assert vidrep.imitate(data, tmp_path / "stopped", **settings)["resumed_from"] in (13, 14)
    whole, stopped = (
        (tmp_path / n / "policy.safetensors").read_bytes() for n in ("whole", "stopped")
    )
    assert whole == stopped


def test_labels_are_marked_as_guesses_and_never_scored_against(store, cli, tmp_path):
    data = chase(store, 30, 60)
    result = cli("label", data.path, "--out", tmp_path / "data", "--steps", 400, "--batch-size", 32)
    assert (result["guessed_episodes"], result["beats_guessing"]) == (30, True)
    assert result["score"] > 0.9 > result["chance"]
    labelled = vidrep.open_dataset(tmp_path / "data")
    assert [each.guessed for each in labelled.episodes] == [False] * 30 + [True] * 30
    np.testing.assert_array_equal(labelled.frames, data.frames)
    np.testing.assert_array_equal(labelled.column(ACTION).known, data.column(ACTION).known)
    others = labelled.episodes[30:]
    moves = [np.diff(each.frames[:, 7, :, 0].argmax(axis=1)) > 0 for each in others]
    assert np.mean(np.equal([each.actions for each in others], moves)) > 0.85
    divided = Demonstrations.of(labelled, None, 0)
    assert divided.scored.max() < 30 * 9 <= divided.learnt.max()
    assert not len(divided.missing)


def test_guesses_that_are_no_better_than_chance_are_called_so(store, tmp_path, capsys):
    result = vidrep.label(chase(store, 50, 60, misaligned=True), tmp_path, steps=30, **SMALL)
    assert not result["beats_guessing"]
    assert "no better than chance" in capsys.readouterr().err


@pytest.mark.parametrize("lengths", [[9] * 30, [400]])
def test_no_held_out_frame_is_trained_on(lengths, store):
    data = store(
        [
            {"frames": np.zeros((n, 4, 4, 1), np.uint8), "actions": np.arange(n - 1) % 2}
            for n in lengths
        ]
    )
    divided = Demonstrations.of(data, None, 0)
    trained = np.concatenate([np.arange(*span) for span in divided.spans])
    assert len(divided.scored) > 10
    assert not set(divided.scored) & {*trained, *divided.learnt}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--method", "invrse"], "Did you mean 'inverse'"),
        (["--camera", "side"], "Choose from: top, wrist"),
        (["--tune"], "Add --encoder"),
        (["--labelled-episodes", "25"], "only 24 have actions"),
        (["--chunk", "2", "--execute", "3"], "Raise --chunk"),
    ],
)
def test_a_mistake_is_explained_before_anything_is_written(
    words, message, robot, cli_error, tmp_path
):
    assert message in cli_error("imitate", robot.path, "--out", tmp_path / "agent", *words)
    assert not (tmp_path / "agent").exists()


def test_bare_video_and_the_wrong_environment_are_refused(static, robot, cli_error, tmp_path):
    assert "Add a CSV" in cli_error("imitate", static(9, 9).path, "--out", tmp_path)
    vidrep.imitate(robot, tmp_path, steps=2, **SMALL)
    assert "takes Discrete(3)" in cli_error("play", tmp_path, "--env", "gridworld")


def test_a_baseline_s_batch_past_the_limit_is_refused_before_any_writing(robot, tmp_path):
    with pytest.raises(vidrep.VidrepError, match="lower --batch-size"):
        vidrep.imitate(robot, tmp_path / "agent", method="clone", batch_size=1_000_000)
    assert not (tmp_path / "agent").exists()


def test_a_continuous_action_is_shared_between_its_two_levels():
    head = ActionHead(1, ActionLevels((), False, ((0.0, 2.0, 4.0),)), chunk=1)
    logits = torch.tensor([0.2, 0.3, 0.5]).log().view(1, 1, 1, 3)
    assert head.loss(logits, torch.tensor([[2.5]])) == pytest.approx(
        -0.75 * np.log(0.3) - 0.25 * np.log(0.5)
    )
    assert head.decode(logits).item() == pytest.approx(2.6)


def test_errors_are_worked_out_as_on_paper():
    seen = np.array([0.0, 4.0])
    found = action_error(np.array([1.0, 4.0]), np.array([0.0, 4.0]), seen)
    assert (found["action_error"], found["guessing_error"]) == (0.125, 1)
    found = action_error(np.array([1, 1, 0, 2]), np.array([1, 1, 0, 0]), np.array([0, 0, 1]))
    assert (found["action_error"], found["guessing_error"]) == (0.25, 0.5)


def test_shifting_is_padding_with_the_edge_and_cropping():
    frames = torch.rand(2, 16, 3, 6, 7, 1)
    moved = shifted(frames.clone(), 2, seed=0).numpy()
    padded = np.pad(frames, [(0, 0)] * 3 + [(2, 2), (2, 2), (0, 0)], "edge")
    found = [
        [
            (y, x)
            for y, x in np.ndindex(5, 5)
            if (padded[:, n, :, y : y + 6, x : x + 7] == moved[:, n]).all()
        ]
        for n in range(16)
    ]
    assert all(len(each) == 1 for each in found)
    assert len({each[0] for each in found}) > 4


def test_a_rare_action_keeps_a_level():
    assert ActionLevels.of(to_column("action", np.r_[np.zeros(10_000), 1.0])).levels[0][-1] == 1


def test_actions_and_readings_that_cannot_be_meant_are_refused(store, robot, tmp_path):
    data = store([{"frames": np.zeros((4, 56, 56, 3), np.uint8), "actions": [-1, 0, 1]}] * 4)
    vidrep.imitate(data, tmp_path / "signed", steps=1, **SMALL)
    with pytest.raises(vidrep.VidrepError, match="-1 to 1"):
        vidrep.play(tmp_path / "signed", "gridworld")
    vidrep.imitate(robot, tmp_path / "robot", steps=2, camera="top", **SMALL)
    with pytest.raises(vidrep.VidrepError, match="finite"):
        vidrep.load_agent(tmp_path / "robot").act({"top": robot.frames[0], "state": [np.nan, 0]})


def test_slow_features_find_the_smooth_signal_under_larger_flicker():
    time = torch.arange(2000) / 20
    values = 3 * torch.randn(2000, 6, generator=torch.Generator().manual_seed(0))
    values[:, 0] = 2 * time.sin()
    mixed = values @ torch.linalg.qr(torch.arange(36.0).view(6, 6).square().sin())[0]
    found = mixed @ slowest(mixed - mixed.mean(dim=0), mixed.diff(n=2, dim=0), 8)
    assert abs(np.corrcoef(found[:, 0], time.sin())[0, 1]) > 0.9
    assert not found[:, 6:].any()


def test_motion_gives_each_order_of_difference_the_same_size():
    time = torch.arange(3.0)[:, None]
    place, speed, force = torch.randn(3, 500, 1, 1, generator=torch.Generator().manual_seed(0))
    values, motion = place + speed * time / 10 + force * time**2 / 200, Motion(3, 1)
    motion.eval().fit(values)
    torch.testing.assert_close(motion(values).square().mean(dim=0), torch.ones(3))
    assert np.corrcoef(motion(values)[:, 2], force.ravel())[0, 1] > 0.999


def test_a_force_is_read_from_a_fraction_of_a_pixel(store, tmp_path):
    rng, episodes = np.random.default_rng(0), []
    for number in range(40):
        forces, places = rng.uniform(-1, 1, 30), [rng.uniform(-3, 3)] * 2
        for force in forces:
            places.append(1.9 * places[-1] - places[-2] + 0.1 * force)
        blobs = 255 * np.exp(-np.square(np.arange(24) - 12 - np.c_[places[1:]]) / 30)
        frames = np.uint8(blobs.round())[:, None, :, None].repeat(4, axis=1)
        episodes.append({"frames": frames, "actions": forces if number < 12 else None})
    assert (
        vidrep.label(store(episodes), tmp_path, slow=True, steps=150, batch_size=32)["score"] > 0.7
    )


@pytest.mark.parametrize("pretrained", [False, True])
def test_a_frozen_encoder_runs_once_and_the_agent_acts_as_it_was_scored(
    pretrained, robot, tmp_path, monkeypatch
):
    encoded, real = [], vectors.encode_frames
    monkeypatch.setattr(vectors, "encode_frames", lambda *x: encoded.extend(x[2]) or real(*x))
    vidrep.pretrain(robot, tmp_path / "run", objective="random", history=2, features=16)
    how = {"encoder": tmp_path / "run"} if pretrained else {"slow": True, "foreground": False}
    summary = vidrep.imitate(robot, tmp_path / "agent", steps=10, batch_size=32, **how)
    assert sorted(encoded) == list(range(len(robot.frames)))
    policy, data = vidrep.load_agent(tmp_path / "agent").policy, Demonstrations.of(robot, None, 0)
    seen = Observations(robot, policy.observation)[data.scored]
    acted = policy({name: torch.from_numpy(each) for name, each in seen.items()})[:, 0].numpy()
    found = action_error(acted, *(data.actions.values[x] for x in (data.scored, data.true)))
    assert found["action_error"] == pytest.approx(summary["action_error"], rel=1e-3)
    vidrep.export_agent(tmp_path / "agent", tmp_path / "agent.onnx")
