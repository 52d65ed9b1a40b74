from dataclasses import dataclass
from pathlib import Path

from vidrep.cli.command import Output, table
from vidrep.cli.options import Computes, Writes
from vidrep.workflows.demo import DemoSettings, demo


@dataclass(frozen=True, kw_only=True)
class Demo(DemoSettings, Computes, Writes):
    """Make videos of a distracting maze, and learn encoders and a policy from them."""

    out: Path = Path("vidrep-demo")

    def run(self) -> Output:
        settings = self.settings(DemoSettings)
        result = demo(self.out, device=self.device, overwrite=self.overwrite, **settings)
        rows: list[list[object]] = [["encoder", "success"], *map(list, result["success"].items())]
        if "imitation_success" in result:
            rows.append(["imitation, without PPO", result["imitation_success"]])
        return Output(result, f"{table(rows)}\n\nOpen {result['report']} in a browser.")


COMMAND = Demo
