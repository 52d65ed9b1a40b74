from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tyro.conf import Positional

from vidrep.cli.command import Command, Output
from vidrep.cli.summaries import agent_output, dataset_output, imitation_output, run_output
from vidrep.workflows.info import info


@dataclass(frozen=True, kw_only=True)
class Info(Command):
    """Say what a dataset, run or agent holds."""

    path: Positional[Path]
    sheet: Path | None = None
    """Also write a contact sheet of a dataset's frames to this PNG file."""
    preview: Path | None = None
    """Also draw consecutive frames, each above the action taken from it: a PNG, GIF or MP4 file."""
    overwrite: bool = False
    """Replace an existing contact sheet or preview."""

    def run(self) -> Output:
        summary: Any = info(
            self.path, sheet=self.sheet, preview=self.preview, overwrite=self.overwrite
        )
        if summary["kind"] == "agent":
            return imitation_output(summary) if "method" in summary else agent_output(summary)
        return run_output(summary) if summary["kind"] == "run" else dataset_output(summary)


COMMAND = Info
