"""Training curves as JSON Lines, and for TensorBoard on request."""

import json
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vidrep.core import ranks
from vidrep.core.contents import own, record
from vidrep.core.errors import VidrepError, import_extra
from vidrep.core.files import write_text

METRICS = "metrics.jsonl"


def check_tensorboard() -> None:
    import_extra("tensorboard", "tensorboard", "--tensorboard")


class Metrics:
    """Appends rows. Rows past `step`, which a resumed run will repeat, are dropped first."""

    def __init__(
        self, folder: Path | None, step: int, tensorboard: bool = False, stage: str = ""
    ) -> None:
        self._path: Path | None = None
        self._board: Any = None
        if not (folder and ranks.is_first()):
            return
        self._path = of_stage(folder / METRICS, stage)
        kept = [row for row in read_metrics(folder, stage) if row["step"] <= step] if step else []
        write_text(own(folder, self._path.name), "".join(json.dumps(row) + "\n" for row in kept))
        if tensorboard:
            from torch.utils.tensorboard import SummaryWriter

            board, suffix = folder / "tensorboard", f".{uuid.uuid4().hex[:8]}"
            self._board = SummaryWriter(board, purge_step=step + 1, filename_suffix=suffix)
            record(folder, *(f"{board.name}/{each.name}" for each in board.glob(f"*{suffix}")))

    def write(self, step: int, split: str, values: Mapping[str, object]) -> None:
        if not self._path:
            return
        with self._path.open("a") as file:
            file.write(json.dumps({"step": step, "split": split, **values}) + "\n")
        if self._board is not None:
            for name, value in values.items():
                self._board.add_scalar(f"{split}/{name}", value, step)

    def close(self) -> None:
        if self._board is not None:
            self._board.close()


def of_stage(path: Path, stage: str) -> Path:
    """Name a file for one of several trainings that share a folder."""
    return path.with_stem(f"{path.stem}-{stage}") if stage else path


def read_metrics(folder: Path, stage: str = "") -> list[dict[str, Any]]:
    path = of_stage(folder / METRICS, stage)
    # A kill can cut the last line short, and then it has no line end.
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    try:
        return [json.loads(line) for line in lines]
    except ValueError:
        raise VidrepError(
            f"{path} is damaged. Restore it from a copy, or delete it to lose only the curves."
        ) from None
