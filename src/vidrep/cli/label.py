from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from vidrep.cli.command import Output, table
from vidrep.cli.options import Computes, Writes
from vidrep.imitation.label import label
from vidrep.imitation.settings import LabelSettings


@dataclass(frozen=True, kw_only=True)
class Label(LabelSettings, Computes, Writes):
    """Copy a dataset, with an inverse model's guesses for the actions that it lacks."""

    data: Positional[Path]
    """A dataset in which some episodes have actions."""
    out: Path
    """The folder for the new dataset."""
    encoder: Path | None = None
    """A run of `vidrep pretrain` to see through, instead of a new network."""

    def run(self) -> Output:
        settings = self.settings(LabelSettings)
        result = label(
            self.data,
            self.out,
            encoder=self.encoder,
            device=self.device,
            overwrite=self.overwrite,
            **settings,
        )
        score = f"{result['score']:.3f}, on {result['held_out_steps']:,} held-out steps"
        verdict = "" if result["beats_guessing"] else "; the guesses are no better than chance"
        rows = [
            ["dataset", result["path"]],
            [
                "guessed",
                f"{result['guessed_episodes']:,} episodes, from {result['labelled_episodes']:,}",
            ],
            ["accuracy" if result["discrete"] else "R²", score],
            ["chance", f"{result['chance']:.3f}{verdict}"],
        ]
        return Output(result, table(rows))


COMMAND = Label
