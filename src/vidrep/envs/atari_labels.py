"""AtariARI's annotations (Anand et al., 2019): state variables read from a game's RAM."""

import tomllib
from functools import cache
from importlib import resources
from typing import Any, SupportsFloat

import gymnasium

from vidrep.core.errors import check_names, require
from vidrep.data.columns import Label


@cache
def _table() -> dict[str, dict[str, dict[str, int]]]:
    return tomllib.loads(
        resources.files("vidrep.envs").joinpath("atari_ram.toml").read_text("utf-8")
    )


def annotations(game: str) -> tuple[dict[str, int], dict[str, Label]]:
    """Return the address and the label of each of a game's variables."""
    check_names("annotated Atari game", _table(), game)
    groups = _table()[game]
    addresses = {name: address for group in groups.values() for name, address in group.items()}
    categories = [category for category in groups if category != "uncategorised"]
    return addresses, {
        name: Label("state", tuple(each for each in categories if name in groups[each]))
        for name in addresses
    }


class AtariARIWrapper(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Adds `info["labels"]`, under AtariARI's names, to an ale-py environment's reset and step."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self._atari: Any = env.unwrapped
        require(
            hasattr(self._atari, "ale"),
            f"{self._atari} is not an Atari game. Wrap one such as gymnasium.make('ALE/Pong-v5').",
        )
        self._addresses = annotations(vars(self._atari)["_game"])[0]

    def labels(self) -> dict[str, int]:
        ram = self._atari.ale.getRAM()
        return {name: int(ram[address]) for name, address in self._addresses.items()}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, info | {"labels": self.labels()}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated, info | {"labels": self.labels()}
