from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from vidrep.cli.command import Output
from vidrep.cli.options import Trains, Writes
from vidrep.cli.summaries import run_output
from vidrep.core.settings import parse_pairs
from vidrep.training.pretrain import pretrain
from vidrep.training.settings import PretrainSettings


@dataclass(frozen=True, kw_only=True)
class Pretrain(PretrainSettings, Trains, Writes):
    """Train an encoder on a dataset. Repeat the command to resume it."""

    data: Positional[Path]
    """The dataset's folder."""
    out: Path
    """The run's folder."""
    objective: str = "forward"
    """random, autoencoder, forward, foreground, contrastive, acro, semi-acro, stdim, mstdim, cpc,
    vae, supervised, or my_file.py:MyObjective."""
    set: tuple[str, ...] = ()
    """An option of the objective, such as gap=5 or form=binary. Repeatable."""
    init: Path | None = None
    """A run whose encoder this one starts from."""
    compiled: bool = False
    """Use torch.compile, with CUDA graphs on a GPU. It takes a while to start."""
    tensorboard: bool = False
    """Also write curves for TensorBoard."""

    def run(self) -> Output:
        summary = pretrain(
            self.data,
            self.out,
            objective=self.objective,
            options=parse_pairs(self.set),
            init=self.init,
            device=self.device,
            devices=self.devices,
            compiled=self.compiled,
            tensorboard=self.tensorboard,
            overwrite=self.overwrite,
            **self.settings(PretrainSettings),
        )
        return run_output(summary)


COMMAND = Pretrain
