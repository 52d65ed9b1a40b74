"""With vidrep: export a dataset and an agent, beside what LeRobot must make of them."""

import shutil
import sys
from pathlib import Path

import numpy as np

import vidrep


def episode(rng: np.random.Generator, labelled: bool) -> dict[str, object]:
    """A spot moves where the actions send it. The second camera has odd sides."""
    actions = rng.normal(size=(40, 2)).cumsum(axis=0) / 4
    state = np.concatenate([np.zeros((1, 2)), actions * 0.9])
    y, x = np.mgrid[-3:3:48j, -4:4:64j]
    spot = np.exp(-((x - state[:, :1, None]) ** 2) - (y - state[:, 1:, None]) ** 2)
    top = (spot[..., None] * [250, 120, 30]).astype(np.uint8)
    shown = {"top": top, "wrist": top[:, 10:35, 15:48], "state": state}
    return shown | ({"actions": actions} if labelled else {})


def main(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    rng = np.random.default_rng(0)
    episodes = [episode(rng, labelled=number < 8) for number in range(12)]
    reading = {"camera": ["top", "wrist=33x25"], "input": "state", "size": "32x24"}
    vidrep.import_data(episodes, folder / "data", **reading)
    vidrep.label(folder / "data", folder / "labelled", steps=20)
    vidrep.export_lerobot(folder / "labelled", folder / "dataset", task="Move the spot")
    vidrep.imitate(folder / "data", folder / "agent", steps=100, history=2, chunk=6, execute=3)
    vidrep.export_lerobot(folder / "agent", folder / "policy")
    stored, agent = vidrep.open_dataset(folder / "labelled"), vidrep.load_agent(folder / "agent")
    live = {name: np.asarray(x) for name, x in episode(rng, labelled=False).items()}
    np.savez(
        folder / "expected.npz",
        actions=np.concatenate([each.actions for each in stored.episodes]),
        state=np.concatenate([each.inputs["state"][:-1] for each in stored.episodes]),
        wrist=np.concatenate([each.cameras["wrist"][:-1] for each in stored.episodes]),
        acted=[agent.act({name: x[step] for name, x in live.items()}) for step in range(41)],
        **{f"live_{name}": values for name, values in live.items()},
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
