from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from vidrep.cli.command import Output
from vidrep.cli.options import Writes
from vidrep.cli.summaries import dataset_output
from vidrep.data.summary import summarise
from vidrep.sources.collect import CollectSettings, collect


@dataclass(frozen=True, kw_only=True)
class Collect(CollectSettings, Writes):
    """Record a dataset from a simulator, with actions, rewards and labels."""

    env: Positional[str]
    """gridworld, doom:basic, doom:defend_the_center or gym:ID."""
    out: Path
    """The dataset's folder."""

    def run(self) -> Output:
        settings = self.settings(CollectSettings)
        dataset = collect(self.env, self.out, overwrite=self.overwrite, **settings)
        return dataset_output(summarise(dataset))


COMMAND = Collect
