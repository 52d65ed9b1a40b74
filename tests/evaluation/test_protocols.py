import re

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

import vidrep
from vidrep.cli.summaries import collect_output, probe_output
from vidrep.evaluation.linear import Part, classify
from vidrep.evaluation.probe_frames import choose_frames, episode_weights


@pytest.mark.parametrize(("protocol", "tolerance"), [("converged", 0.01), ("paper", 0.03)])
def test_scores_agree_with_scikit_learns_classifier(protocol, tolerance):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(9000, 8)).astype(np.float32)
    targets = (features @ rng.normal(size=(8, 5)) + rng.gumbel(size=(9000, 5))).argmax(axis=1) * 7
    parts = list(map(Part, np.split(features, 3), np.split(targets[:, None], 3)))
    training, _, test = parts
    theirs = LogisticRegression(C=1e4).fit(training.features, training.targets[:, 0])
    guesses, truth = theirs.predict(test.features), test.targets[:, 0]
    (scores,) = classify(*parts, protocol)
    assert scores["accuracy"] == pytest.approx(np.mean(guesses == truth), abs=tolerance)
    expected = f1_score(truth, guesses, average="weighted")
    assert scores["f1"] == pytest.approx(expected, abs=tolerance)


@pytest.fixture(scope="module")
def games(store):
    """Ten long episodes, all of which open with one frame, and five short ones."""
    rng, episodes = np.random.default_rng(0), []
    for length in [65] * 10 + [64] * 5:
        frames = rng.integers(1, 256, (length, 1, 8, 1), np.uint8)
        frames[0] = 9
        labels = {"even": frames[:, 0, 0, 0] > 127, "rare": frames[:, 0, 1, 0] > 225}
        episodes.append({"frames": frames, "labels": labels})
    return store(episodes)


def test_the_paper_protocol_drops_short_episodes_and_repeated_test_frames(games):
    assert list(map(len, choose_frames(games, 10_000, True, 0, {}))) == [7 * 65, 65, 2 * 64]
    assert sum(map(len, choose_frames(games, 10_000, False, 0, {}))) == len(games.frames)


def test_the_paper_protocol_names_the_variables_that_it_drops(games):
    paper, converged = (
        vidrep.probe(torch.nn.Flatten(), games, protocol=name) for name in ("paper", "converged")
    )
    assert (list(paper["variables"]), converged["dropped"]) == (["even"], {})
    assert "under 0.6" in paper["dropped"]["rare"]


def test_every_episode_weighs_the_same(games):
    weights = episode_weights(games, np.array([0, 1, 2, 3, 70]))
    assert weights.tolist() == [0.25] * 4 + [1]


@pytest.mark.parametrize(
    ("name", "step", "kind"),
    [
        ("time", 1, "bookkeeping"),
        ("ms", 1, "bookkeeping"),
        ("time", -1, "state"),
        ("s", 1, "state"),
    ],
)
def test_a_clock_stays_out_of_the_states_mean_and_a_countdown_does_not(store, name, step, kind):
    clips = np.random.default_rng(0).integers(0, 256, (20, 12, 1, 2, 1), np.uint8)
    clock = np.arange(12) * step / 30
    labels = [{"x": each[:, 0, 0, 0] / 255, name: clock} for each in clips]
    data = store([{"frames": x, "labels": y} for x, y in zip(clips, labels, strict=True)])
    result = vidrep.probe(torch.nn.Flatten(), data)
    assert result["variables"][name]["kind"] == kind
    assert result["r2"] == pytest.approx(0.5 if kind == "state" else 1, abs=0.1)
    assert probe_output(result).text.splitlines()[0].split() == ["R²"]
    [listed] = (x for x in collect_output(data).text.splitlines() if name in re.split(",? ", x))
    assert listed.startswith(kind)


def test_a_clock_is_the_state_where_there_is_no_other(store):
    frames = np.arange(0, 240, 20, dtype=np.uint8).reshape(12, 1, 1, 1)
    data = store([{"frames": frames, "labels": {"time": np.arange(12) / 30}}] * 20)
    assert vidrep.probe(torch.nn.Flatten(), data)["r2"] > 0.99
