from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from vidrep.cli.command import Output
from vidrep.cli.options import Trains, Writes
from vidrep.cli.summaries import imitation_output
from vidrep.imitation.imitate import imitate
from vidrep.imitation.settings import ImitateSettings


@dataclass(frozen=True, kw_only=True)
class Imitate(ImitateSettings, Trains, Writes):
    """Learn a policy from recordings, of which a few have actions. Repeat the command to resume."""

    data: Positional[Path]
    """The dataset's folder."""
    out: Path
    """The agent's folder."""
    method: str = "focused"
    """focused, clone, inverse or latent."""
    encoder: Path | None = None
    """A run of `vidrep pretrain` to see through, instead of a new network."""

    def run(self) -> Output:
        settings = self.settings(ImitateSettings)
        return imitation_output(
            imitate(
                self.data,
                self.out,
                method=self.method,
                encoder=self.encoder,
                device=self.device,
                devices=self.devices,
                overwrite=self.overwrite,
                **settings,
            )
        )


COMMAND = Imitate
