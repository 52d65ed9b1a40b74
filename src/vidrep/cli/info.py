from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from vidrep.cli.command import Command, Output
from vidrep.cli.summaries import agent_output, dataset_output, run_output
from vidrep.workflows.info import info


@dataclass(frozen=True, kw_only=True)
class Info(Command):
    """Say what a dataset, run or agent holds."""

    path: Positional[Path]
    sheet: Path | None = None
    """Also write a contact sheet of a dataset's frames to this PNG file."""
    overwrite: bool = False
    """Replace an existing contact sheet."""

    def run(self) -> Output:
        summary = info(self.path, sheet=self.sheet, overwrite=self.overwrite)
        outputs = {"dataset": dataset_output, "run": run_output, "agent": agent_output}
        return outputs[summary["kind"]](summary)


COMMAND = Info
