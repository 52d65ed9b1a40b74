from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from vidrep.cli.command import Output
from vidrep.cli.options import Computes, RunFolder, Writes
from vidrep.evaluation.encode import encode


@dataclass(frozen=True, kw_only=True)
class Encode(Computes, Writes):
    """Write one vector for each frame, and an index of the episodes beside it."""

    folder: RunFolder
    data: Positional[Path]
    """The dataset's folder."""
    out: Path
    """A .npy file."""
    noise: tuple[str, ...] = ()
    """Gaussian noise or masks; by default what the dataset recorded."""
    seed: int = 0

    def run(self) -> Output:
        result = encode(
            self.folder,
            self.data,
            self.out,
            noise=self.noise,
            seed=self.seed,
            device=self.device,
            overwrite=self.overwrite,
        )
        size = f"{result['frames']:,} vectors of {result['features']}"
        return Output(
            result, f"Wrote {size} to {self.out}, and their episodes to {result['index']}."
        )


COMMAND = Encode
