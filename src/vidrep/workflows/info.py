"""What a folder holds."""

from pathlib import Path

from vidrep.core.errors import require
from vidrep.core.files import PathLike, check_new_file, kind_of
from vidrep.core.folders import read_manifest, summary
from vidrep.core.progress import say
from vidrep.data import previews
from vidrep.data.dataset import Dataset
from vidrep.runs.results import ImitationSummary, PpoSummary, RunSummary
from vidrep.workflows.dataset_summary import DatasetSummary, summarise

WEIGHTS = {"run": "encoder.safetensors", "agent": "policy.safetensors"}


def info(
    path: PathLike, *, preview: PathLike | None = None, overwrite: bool = False
) -> DatasetSummary | RunSummary | PpoSummary | ImitationSummary:
    """Summarise a dataset, run or agent.

    For a dataset, `preview` names a PNG, GIF or MP4 for consecutive frames with their actions.
    """
    folder = Path(path)
    kind = kind_of(folder) or "dataset"
    require(
        kind in ("dataset", *WEIGHTS),
        f"{folder} holds a {kind}, not a dataset, run or agent. Open its report.html.",
    )
    if kind == "dataset":
        dataset = Dataset(folder)
        if preview is not None:
            check_new_file(Path(preview), overwrite, *previews.SUFFIXES)
            previews.save_preview(Path(preview), dataset)
            say(f"Wrote {preview}.")
        return summarise(dataset)
    require(
        preview is None,
        f"{folder} is no dataset, so it has no frames. Leave out --preview.",
    )
    from vidrep.runs.tensors import load_tensors  # a dataset's summary needs no PyTorch

    imitated = "method" in read_manifest(folder, kind)
    load_tensors(folder / WEIGHTS[kind])
    if kind == "run":
        return summary(folder, kind, RunSummary)
    return (
        summary(folder, kind, ImitationSummary) if imitated else summary(folder, kind, PpoSummary)
    )
