from dataclasses import dataclass
from pathlib import Path

from vidrep.cli.command import Output, table
from vidrep.cli.options import Computes, Writes
from vidrep.workflows.demo import DemoSettings, demo


@dataclass(frozen=True, kw_only=True)
class Demo(DemoSettings, Computes, Writes):
    """Make videos of a distracting maze, learn encoders from them, and train an agent on each."""

    out: Path = Path("vidrep-demo")

    def run(self) -> Output:
        settings = self.settings(DemoSettings)
        result = demo(self.out, device=self.device, overwrite=self.overwrite, **settings)
        rows = [["encoder", "success"], *map(list, result["success"].items())]
        return Output(result, f"{table(rows)}\n\nOpen {result['report']} in a browser.")


COMMAND = Demo
