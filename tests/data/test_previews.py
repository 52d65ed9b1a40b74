import av
import numpy as np
from PIL import Image

import vidrep


def test_each_frame_is_drawn_above_its_own_action(store, cli, cli_error, tmp_path, capsys):
    frames = np.arange(4, dtype=np.uint8).reshape(4, 1, 1, 1) * np.full((8, 8, 3), 50, np.uint8)

    def tiles(actions):
        data = store([{"frames": frames, "actions": actions}])
        cli("info", data.path, "--preview", tmp_path / "a.png", "--overwrite")
        return np.array_split(np.asarray(Image.open(tmp_path / "a.png")), 4, axis=1)

    first, second = tiles(["left", "jump", "left"]), tiles(["left", "duck", "left"])
    assert [tile[100, 100, 0] for tile in first] == [0, 50, 100, 150]
    assert [(a != b).any() for a, b in zip(first, second, strict=True)] == [0, 1, 0, 0]
    data = store([{"frames": frames}])
    assert "already exists" in cli_error("info", data.path, "--preview", tmp_path / "a.png")
    vidrep.info(data.path, preview=tmp_path / "a.mp4")
    assert f"Wrote {tmp_path / 'a.mp4'}." in capsys.readouterr().err
    with av.open(tmp_path / "a.mp4") as film:
        assert len(list(film.decode())) == 4
