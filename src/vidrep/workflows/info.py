"""What a folder holds."""

from pathlib import Path

from vidrep.core.errors import require
from vidrep.core.files import PathLike, check_new_file
from vidrep.core.folders import kind_of, read_manifest, summary
from vidrep.data.dataset import Dataset
from vidrep.data.sheets import save_contact_sheet
from vidrep.data.summary import DatasetSummary, summarise
from vidrep.runs.results import ImitationSummary, PpoSummary, RunSummary

WEIGHTS = {"run": "encoder.safetensors", "agent": "policy.safetensors"}


def info(
    path: PathLike, *, sheet: PathLike | None = None, overwrite: bool = False
) -> DatasetSummary | RunSummary | PpoSummary | ImitationSummary:
    """Summarise a dataset, run or agent. `sheet` names a PNG for a dataset's contact sheet."""
    folder = Path(path)
    kind = kind_of(folder) or "dataset"
    require(
        kind in ("dataset", *WEIGHTS),
        f"{folder} holds a {kind}, not a dataset, run or agent. Open its report.html.",
    )
    if kind == "dataset":
        dataset = Dataset(folder)
        if sheet is not None:
            check_new_file(Path(sheet), overwrite, ".png")
            save_contact_sheet(Path(sheet), dataset)
        return summarise(dataset)
    require(sheet is None, f"{folder} is no dataset, so it has no frames. Leave out --sheet.")
    imitated, weights = "method" in read_manifest(folder, kind), folder / WEIGHTS[kind]
    require(
        weights.is_file(), f"{weights} is missing. Restore it, or train again with --overwrite."
    )
    if kind == "run":
        return summary(folder, kind, RunSummary)
    return (
        summary(folder, kind, ImitationSummary) if imitated else summary(folder, kind, PpoSummary)
    )
