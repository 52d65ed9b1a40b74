import numpy as np
import pytest

import vidrep

NETWORK = """
import math, torch, vidrep
from squashing import squash
if __name__ == "__main__":
    import tools_for_later

class Flat(vidrep.Network):
    def __init__(self, shape, features):
        super().__init__()
        self.linear = torch.nn.Linear(math.prod(shape), features)
        self.adapt = self.points = torch.nn.Flatten()
        self.register_buffer("seen", torch.zeros(()))

    def adapt_to_data(self, data):
        self.seen += len(data.sample())

    def forward(self, frames):
        return squash(self.linear(self.adapt(self.points(frames))))
"""


@pytest.mark.parametrize("edited", ["net.py", "squashing.py"])
def test_what_was_trained_with_a_network_is_refused_while_that_is_edited(
    edited, gridworld, tmp_path
):
    (tmp_path / "net.py").write_text(NETWORK)
    (tmp_path / "squashing.py").write_text("def squash(x): return x.tanh()")
    settings = {"architecture": f"{tmp_path}/net.py:Flat", "steps": 2, "features": 4}
    run, agent, frozen = (tmp_path / name for name in ("run", "agent", "frozen"))
    vidrep.pretrain(gridworld, run, **settings)
    vidrep.imitate(gridworld, agent, method="clone", **settings)
    vidrep.imitate(gridworld, frozen, method="clone", encoder=run, steps=2)
    assert vidrep.load_encoder(run).network.seen > 0
    vectors, source = vidrep.load_encoder(run).encode(gridworld.frames[:3]), tmp_path / edited
    text = source.read_text()
    source.write_text(text.replace("return ", "return -"))
    for load, folder in (
        (vidrep.load_encoder, run),
        *((vidrep.load_agent, x) for x in (agent, frozen)),
    ):
        with pytest.raises(vidrep.VidrepError, match="has been edited"):
            load(folder)
    source.write_text(text)
    (tmp_path / "tools_for_later.py").touch()
    np.testing.assert_array_equal(vidrep.load_encoder(run).encode(gridworld.frames[:3]), vectors)
