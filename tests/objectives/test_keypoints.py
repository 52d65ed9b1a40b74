import numpy as np
import pytest
from PIL import Image
from sklearn.linear_model import Ridge

import vidrep
from vidrep.report.decodings import described

SMALL = {"objective": "keypoints", "steps": 1000, "batch_size": 16, "features": 16}


def record(folder, busy=False):
    """Each camera sees a square of its own. With `busy`, each episode has its own background."""
    rng, episodes = np.random.default_rng(0), []
    for _ in range(24):
        places = rng.integers(26, size=(2, 20, 2))
        views = np.zeros((2, 20, 32, 32, 3), np.uint8)
        views[:] = rng.integers(20, 200, 3) if busy else 0
        for view, own in zip(views, places, strict=True):
            for frame, (x, y) in zip(view, own, strict=True):
                frame[y : y + 6, x : x + 6] = 255, 0, 255
        labels = dict(zip("xyuv", np.hstack(places).T.astype(float), strict=True))
        episodes.append({"top": views[0], "side": views[1], "labels": labels})
    return vidrep.import_data(episodes, folder, camera=["top", "side"], size="32x32")


def error(run, data, names):
    """In pixels, of a linear reading of the last episodes."""
    encoder = vidrep.load_encoder(run)
    vectors = np.concatenate([encoder.encode(each) for each in data.episodes])
    places = np.stack([data.column(f"label/{name}").values for name in names], axis=1)
    read = Ridge().fit(vectors[:400], places[:400]).predict(vectors[400:])
    return np.abs(read - places[400:]).mean()


@pytest.mark.parametrize("busy", [False, True])
def test_the_points_say_where_a_thing_is_and_are_drawn_on_it(busy, tmp_path):
    data = record(tmp_path / "data", busy)
    summary = vidrep.pretrain(data, tmp_path / "run", **SMALL)
    assert (summary["left_out"]["top"] > 0.8) == busy
    assert error(tmp_path / "run", data, "xy") < 0.5
    result = vidrep.reconstruct(tmp_path / "run", data, tmp_path / "points.png", steps=1, count=1)
    assert "the encoder's points" in described(result)
    shown = np.asarray(Image.open(result["path"]))[:256].astype(int)  # eight times as large
    square = np.argwhere((shown == (255, 0, 255)).all(axis=2)).mean(axis=0)
    marks = np.argwhere((shown != shown[0, 0]).any(axis=2) & (shown != (255, 0, 255)).any(axis=2))
    assert np.linalg.norm(marks - square, axis=1).min() < 24


def test_each_camera_gets_points(tmp_path):
    data = record(tmp_path / "data")
    vidrep.pretrain(data, tmp_path / "run", camera=["top", "side"], **SMALL)
    assert error(tmp_path / "run", data, "xyuv") < 1
