"""Flags that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from vidrep.cli.command import Command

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
