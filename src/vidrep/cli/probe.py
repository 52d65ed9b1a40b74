from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from vidrep.cli.command import Output
from vidrep.cli.options import Computes, RunFolder
from vidrep.cli.summaries import probe_output
from vidrep.evaluation.probe import ProbeSettings, probe


@dataclass(frozen=True, kw_only=True)
class Probe(ProbeSettings, Computes):
    """Score linear probes of the state and of the distractors, on held-out episodes."""

    folder: RunFolder
    data: Positional[Path]
    """A dataset with labels."""

    def run(self) -> Output:
        settings = self.settings(ProbeSettings)
        return probe_output(probe(self.folder, self.data, device=self.device, **settings))


COMMAND = Probe
