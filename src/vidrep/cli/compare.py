from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from vidrep.cli.command import Output, table
from vidrep.cli.options import Computes, Writes
from vidrep.workflows.compare import CompareSettings, compare


@dataclass(frozen=True, kw_only=True)
class Compare(CompareSettings, Computes, Writes):
    """Train several objectives on a dataset, and rank them by the best evidence that it has."""

    data: Positional[Path]
    """The dataset's folder."""
    out: Path
    """The folder for the report and the runs."""
    workers: int | None = None
    """Processes, which share the cores equally; by default one a core."""

    def run(self) -> Output:
        result = compare(
            self.data,
            self.out,
            workers=self.workers,
            device=self.device,
            overwrite=self.overwrite,
            **self.settings(CompareSettings),
        )
        scores = result["scores"]
        rows = [[name, *(each[name] for each in scores.values())] for name in result["ranking"]]
        lines = [
            table([["", *scores], *rows]),
            *(f"FAILED {name}: {reason}" for name, reason in result["failed"].items()),
            result["verdict"],
            f"Next: {result['next']}",
            f"Open {result['report']} in a browser.",
        ]
        return Output(result, "\n".join(lines), status=1 if result["failed"] else 0)


COMMAND = Compare
