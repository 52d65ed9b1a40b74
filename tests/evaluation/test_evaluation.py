import json

import numpy as np
import pytest
import torch
from PIL import Image

import vidrep
from vidrep.evaluation.linear import Part, classify

PIXELS = torch.nn.Flatten()


def test_scores_match_a_case_worked_out_by_hand():
    training = Part(np.float32([[-9]] * 60 + [[9]] * 40), np.array([[0]] * 60 + [[1]] * 40))
    test = Part(np.float32([[-9], [-9], [9], [9]]), np.array([[0], [0], [0], [1]]))
    assert classify(training, training, test)[0] == pytest.approx(
        {
            "f1": 0.75 * 0.8 + 0.25 * 2 / 3,
            "accuracy": 0.75,
            "majority_f1": 0.75 * 6 / 7,
            "majority_accuracy": 0.75,
        }
    )


def test_labels_that_are_probed_together_score_as_they_do_alone(store):
    rng = np.random.default_rng(0)
    frames = rng.integers(0, 256, (40, 20, 1, 6, 1), np.uint8)
    noisy = frames[:, :, 0, :, 0] + rng.normal(0, 60, (40, 20, 6))
    labels = {
        "two": noisy[..., 0] > 127,
        "three": np.digitize(noisy[..., 1], [85, 170]),
        "level": noisy[..., 2],
        "two_other_values": np.where(noisy[..., 3] > 60, 7, -2),
        "two_in_some_episodes": noisy[..., 4] > 127,
        "three_more": np.digitize(noisy[..., 5], [40, 100]),
    }

    def probed(names):
        episodes = [{"frames": each, "labels": {}} for each in frames]
        for name in ("two", *names):  # the first makes every frame labelled, for equal splits
            for n in range(0, 40, 2 if name == "two_in_some_episodes" else 1):
                episodes[n]["labels"][name] = labels[name][n]
        return vidrep.probe(PIXELS, store(episodes))["variables"]

    together = probed(labels)
    assert len({each.get("f1") for each in together.values()}) == len(labels)
    for name in labels:
        assert together[name] == probed([name])[name]


def test_a_probe_reads_what_frames_show_and_nothing_of_held_out_episodes(store):
    rng, episodes = np.random.default_rng(0), []
    for _ in range(100):
        frames = rng.integers(0, 256, (10, 1, 150, 1), np.uint8)
        frames[:, :, 2:] = frames[0, :, 2:]  # gives the episode away
        labels = {
            "bright": frames[:, 0, 0, 0] > 127,
            "level": np.where(rng.random(10) < 0.1, np.nan, frames[:, 0, 1, 0] * 0.1),
            "secret": np.full(10, rng.integers(4)),
            "constant": np.zeros(10, int),
        }
        episodes.append({"frames": frames, "labels": labels})
    result = vidrep.probe(PIXELS, store(episodes))
    assert result["variables"]["bright"]["f1"] > 0.9
    assert result["variables"]["level"]["r2"] > 0.95
    assert result["variables"]["secret"]["accuracy"] < 0.6
    assert result["dropped"] == {"constant": "it does not vary"}


def test_state_and_distractors_are_scored_apart(run, gridworld, cli):
    result = cli("probe", run, gridworld.path)
    categories = result["categories"]
    assert result["f1"] == pytest.approx((categories["key"]["f1"] + categories["walls"]["f1"]) / 2)
    assert result["distractor"] == categories["diamonds"]
    assert all("majority_f1" in each for each in result["variables"].values())
    masked = cli("probe", run, gridworld.path, "--noise", "mask:ratio=0.9")
    assert masked["f1"] < result["f1"]


def test_a_probe_needs_labels(run, static, cli_error):
    assert "no labels" in cli_error("probe", run, static(9, 9).path)


def test_reconstruction_shows_what_the_encoder_keeps(store, tmp_path):
    levels = np.random.default_rng(0).integers(0, 256, (200, 1, 1, 3), np.uint8)
    data = store([{"frames": np.broadcast_to(levels, (200, 8, 8, 3))}])
    red_only = torch.nn.Conv2d(3, 1, 8, bias=False)
    red_only.weight.data[:, 0], red_only.weight.data[:, 1:] = 1 / 16, 0
    result = vidrep.reconstruct(red_only, data, tmp_path / "out.png", steps=150)
    picture = np.asarray(Image.open(tmp_path / "out.png"), float)
    error = np.abs(picture[50, 50::116] - picture[-50, 50::116]).mean(axis=0)
    assert error[0] < 15 < 30 < error[1:].min()
    assert 0.5 < result["unexplained"] < 0.9
    assert [path.name for path in tmp_path.iterdir()] == ["out.png"]


def test_encode_writes_a_vector_a_frame_and_an_index(run, gridworld, cli, cli_error, tmp_path):
    words = ("encode", run, gridworld.path, "--out", tmp_path / "z.npy")
    result = cli(*words)
    span = json.loads((tmp_path / "z.episodes.json").read_text())["episodes"][5]
    vectors, expected = (
        np.load(result["path"]),
        vidrep.load_encoder(run).encode(gridworld.episodes[5].frames),
    )
    assert vectors.shape == (1200, 32)
    np.testing.assert_allclose(vectors[span["start"] : span["stop"]], expected, atol=1e-3)
    assert "--overwrite" in cli_error(*words)


def test_encode_replaces_its_own_index_but_no_other_file_of_that_name(run, gridworld, tmp_path):
    out, index = tmp_path / "z.npy", tmp_path / "z.episodes.json"
    index.write_text('{"mine": 1}')
    with pytest.raises(vidrep.VidrepError, match=r"z\.episodes\.json already exists"):
        vidrep.encode(run, gridworld, out)
    assert index.read_text() == '{"mine": 1}'
    vidrep.encode(run, gridworld, out, overwrite=True)
    out.unlink()
    assert vidrep.encode(run, gridworld, out)["frames"] == len(np.load(out))
