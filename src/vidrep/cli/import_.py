"""`vidrep import`."""

from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from vidrep.cli.command import Command, Output
from vidrep.cli.summaries import dataset_output
from vidrep.data.summary import summarise
from vidrep.importing.pipeline import import_data
from vidrep.importing.settings import ImportSettings


@dataclass(frozen=True, kw_only=True)
class Import(Command, ImportSettings):
    """Make a dataset from videos, frames or arrays. Repeat a stopped import to resume it."""

    paths: Positional[tuple[Path, ...]]
    """Videos, .npy and .npz files, Minari datasets, folders of frames, or folders of these."""
    out: Path
    """The folder for the dataset."""
    overwrite: bool = False
    """Replace the dataset in --out."""

    def run(self) -> Output:
        settings = self.settings(ImportSettings)
        dataset = import_data(self.paths, self.out, overwrite=self.overwrite, **settings)
        summary, skipped = dataset_output(summarise(dataset)), dataset.origin["skipped"]
        lines = [f"\nSkipped {len(skipped):,}:"] if skipped else []
        lines += [f"  {entry['reason']}" for entry in skipped]
        return Output({**summary.data, "skipped": skipped}, "\n".join([summary.text, *lines]))


COMMAND = Import
