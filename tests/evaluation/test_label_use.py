import numpy as np

import vidrep

MEMORISING = {"objective": "supervised", "steps": 300, "batch_size": 64, "features": 32}


def episodes(count, length):
    """Labels that have nothing to do with the frames, so only memory can predict them."""
    rng = np.random.default_rng(0)
    return [
        {
            "frames": rng.integers(256, size=(length, 8, 8, 3), dtype=np.uint8),
            "labels": {"coin": rng.integers(2, size=length)},
        }
        for _ in range(count)
    ]


def test_a_probe_gives_no_credit_for_labels_learnt_by_heart(tmp_path):
    data = vidrep.import_data(episodes(40, 20), tmp_path / "data", size="8x8")
    vidrep.pretrain(data, tmp_path / "run", **MEMORISING, validate_every=300, validation_share=0.3)
    vidrep.pretrain(data, tmp_path / "next", objective="random", init=tmp_path / "run")
    copy = vidrep.import_data(data, tmp_path / "copy")
    encoder = vidrep.load_encoder(tmp_path / "run")
    for run, probed in ((tmp_path / "run", data), (encoder, copy), (tmp_path / "next", data)):
        assert vidrep.probe(run, probed, seed=1)["accuracy"] < 0.6
    encoder.labels_used, encoder.run = {}, None  # nothing then says what it has learnt
    assert vidrep.probe(encoder, data, seed=1)["accuracy"] > 0.7


def test_one_long_video_is_tested_after_the_part_that_was_trained_on(tmp_path):
    data = vidrep.import_data(episodes(1, 800), tmp_path / "data", size="8x8")
    vidrep.pretrain(data, tmp_path / "run", **MEMORISING | {"steps": 1})
    assert vidrep.probe(tmp_path / "run", data)["frames"]["test"] == round(0.1 * 0.98 * 800)
