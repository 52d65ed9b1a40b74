from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from vidrep.cli.command import Output
from vidrep.cli.options import Writes
from vidrep.cli.summaries import dataset_output
from vidrep.collecting.collect import collect
from vidrep.collecting.settings import CollectSettings
from vidrep.core.processes import core_count
from vidrep.data.summary import summarise


@dataclass(frozen=True, kw_only=True)
class Collect(CollectSettings, Writes):
    """Record a dataset from a simulator, with actions, rewards and labels."""

    env: Positional[str]
    """gridworld, atari:GAME, doom:basic, doom:defend_the_center, dmc:DOMAIN-TASK, pusht, gym:ID."""
    out: Path
    """The dataset's folder."""
    workers: int | None = None
    """Processes to use; by default one a core for Atari, ViZDoom and dm_control, and otherwise
    one."""

    def run(self) -> Output:
        settings = self.settings(CollectSettings)
        slow = self.env.startswith(("atari:", "doom:", "dmc:"))
        workers = (core_count() if slow else 1) if self.workers is None else self.workers
        dataset = collect(self.env, self.out, workers=workers, overwrite=self.overwrite, **settings)
        return dataset_output(summarise(dataset))


COMMAND = Collect
