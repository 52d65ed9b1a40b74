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
    """Make a dataset from recordings and their logs. Repeat a stopped import to resume it."""

    paths: Positional[tuple[Path, ...]]
    """Videos, folders of frames, .npy, .npz or HDF5 files, LeRobot, Zarr, Minari or vidrep
    datasets, logs, or folders of these."""
    out: Path
    """The folder for the dataset."""
    overwrite: bool = False
    """Replace the dataset in --out."""
    append: bool = False
    """Add new recordings, or logs for old ones, to the dataset in --out, with its own options."""

    def run(self) -> Output:
        settings = self.settings(ImportSettings)
        dataset = import_data(
            self.paths, self.out, overwrite=self.overwrite, append=self.append, **settings
        )
        summary, skipped = dataset_output(summarise(dataset)), dataset.origin["skipped"]
        lines = [f"\nSkipped {len(skipped):,}:"] if skipped else []
        lines += [f"  {entry['reason']}" for entry in skipped]
        lists = {"skipped": skipped, "unused": dataset.origin.get("unused", [])}
        return Output({**summary.data, **lists}, "\n".join([summary.text, *lines]))


COMMAND = Import
