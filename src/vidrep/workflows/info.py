"""What a folder holds."""

from pathlib import Path
from typing import Any

from vidrep.core.errors import VidrepError, require
from vidrep.core.files import PathLike, check_new_file
from vidrep.core.folders import kind_of, summary
from vidrep.data.dataset import Dataset
from vidrep.data.sheets import save_contact_sheet
from vidrep.data.summary import summarise

WEIGHTS = {"run": ["encoder.safetensors"], "agent": ["policy.safetensors"]}


def info(
    path: PathLike, *, sheet: PathLike | None = None, overwrite: bool = False
) -> dict[str, Any]:
    """Summarise a dataset, run or agent. `sheet` names a PNG for a dataset's contact sheet."""
    folder = Path(path)
    kind = kind_of(folder) or "dataset"
    require(
        kind in ("dataset", "run", "agent"),
        f"{folder} holds a {kind}, not a dataset, run or agent. Open its report.html.",
    )
    if kind != "dataset":
        require(sheet is None, f"{folder} is no dataset, so it has no frames. Leave out --sheet.")
        found = summary(folder, kind)
        for name in WEIGHTS[kind]:
            if not (folder / name).is_file():
                raise VidrepError(
                    f"{folder / name} is missing. Restore it, or train again with --overwrite."
                )
        return found
    dataset = Dataset(folder)
    if sheet is not None:
        check_new_file(Path(sheet), overwrite, ".png")
        save_contact_sheet(Path(sheet), dataset)
    return summarise(dataset)
