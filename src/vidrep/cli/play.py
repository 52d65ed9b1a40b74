from dataclasses import dataclass
from pathlib import Path

from vidrep.cli.command import Output, table
from vidrep.cli.options import AgentFolder, Writes
from vidrep.evaluation.play import PlaySettings, play


@dataclass(frozen=True, kw_only=True)
class Play(PlaySettings, Writes):
    """Let an agent play, and give its mean return with an interval, and a video."""

    folder: AgentFolder
    env: str
    """gridworld, atari:GAME, doom:basic, doom:defend_the_center, dmc:DOMAIN-TASK, pusht, gym:ID."""
    out: Path | None = None
    """A .mp4 or .gif file; by default one in the agent's folder."""
    device: str = "cpu"
    """cpu, cuda, cuda:N, mps or auto."""

    def run(self) -> Output:
        settings = self.settings(PlaySettings)
        result = play(
            self.folder,
            self.env,
            self.out,
            device=self.device,
            overwrite=self.overwrite,
            **settings,
        )
        interval = (
            " (95%: {:.3f} to {:.3f})".format(*result["interval"]) if result["interval"] else ""
        )
        rows: list[list[object]] = [
            ["return", f"{result['return']:.3f}{interval}, over {result['episodes']:,} episodes"]
        ]
        rows += [["success", result["success"]]] if "success" in result else []
        return Output(result, table([*rows, ["video", result["video"]]]))


COMMAND = Play
