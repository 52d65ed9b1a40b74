from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from vidrep.cli.command import Output
from vidrep.cli.options import Computes, RunFolder, Writes
from vidrep.evaluation.reconstruct import ReconstructSettings, reconstruct
from vidrep.report.decodings import described


@dataclass(frozen=True, kw_only=True)
class Reconstruct(ReconstructSettings, Computes, Writes):
    """Train a decoder on the frozen encoder, and draw held-out frames above their decodings."""

    folder: RunFolder
    data: Positional[Path]
    """The dataset's folder."""
    out: Path
    """A PNG file."""

    def run(self) -> Output:
        result = reconstruct(
            self.folder,
            self.data,
            self.out,
            device=self.device,
            overwrite=self.overwrite,
            **self.settings(ReconstructSettings),
        )
        return Output(
            result, f"Wrote {self.out}: frames above, decodings below. {described(result)}"
        )


COMMAND = Reconstruct
