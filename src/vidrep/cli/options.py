"""Flags that several commands share."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from vidrep.cli.command import Command
from vidrep.core.host import was_launched

RunFolder = Annotated[
    tyro.conf.Positional[Path],
    tyro.conf.arg(metavar="RUN", help="The folder that `vidrep pretrain` wrote."),
]
AgentFolder = Annotated[
    tyro.conf.Positional[Path],
    tyro.conf.arg(metavar="AGENT", help="The folder that `vidrep imitate` or `vidrep rl` wrote."),
]


@dataclass(frozen=True, kw_only=True)
class Writes(Command):
    overwrite: bool = False
    """Replace the result at --out, once the new one is whole. Other files there are kept."""


@dataclass(frozen=True, kw_only=True)
class Computes(Command):
    device: str = "auto"
    """auto, cpu, cuda, cuda:N or mps."""


@dataclass(frozen=True, kw_only=True)
class Trains(Computes):
    devices: int | None = None
    """Train on this many GPUs, or CPU processes, of this machine. --batch-size is their total."""

    @property
    def silent(self) -> bool:
        return was_launched() and os.environ["RANK"] != "0"
