from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from vidrep.agents.ppo import rl
from vidrep.agents.settings import RLSettings
from vidrep.cli.command import Output
from vidrep.cli.options import Computes, Writes
from vidrep.cli.summaries import agent_output


@dataclass(frozen=True, kw_only=True)
class RL(RLSettings, Computes, Writes):
    """Train PPO on a frozen encoder, and score it on the true reward in separate episodes."""

    folder: Annotated[tyro.conf.Positional[Path | None], tyro.conf.arg(metavar="RUN")] = None
    """The folder that `vidrep pretrain` wrote."""
    env: str
    """gridworld, atari:GAME, doom:basic, doom:defend_the_center, dmc:DOMAIN-TASK, pusht, gym:ID."""
    out: Path | None = None
    """The folder for the policy, its curve and a GIF; by default one under RUN/agents."""

    def run(self) -> Output:
        settings = self.settings(RLSettings)
        return agent_output(
            rl(
                self.folder,
                self.env,
                self.out,
                device=self.device,
                overwrite=self.overwrite,
                **settings,
            )
        )


COMMAND = RL
