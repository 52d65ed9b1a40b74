"""Use the heads that pretraining left, such as the inverse model of `acro`."""

from pathlib import Path

from vidrep.core import folders
from vidrep.core.devices import seeded
from vidrep.core.errors import VidrepError, require
from vidrep.core.files import PathLike
from vidrep.core.settings import build
from vidrep.data.dataset import Dataset, open_dataset
from vidrep.nn.encoder import Encoder
from vidrep.nn.whitening import Whitening
from vidrep.objectives.base import Objective
from vidrep.objectives.registry import find_objective
from vidrep.runs.results import RunSummary
from vidrep.runs.run import HEADS, read_encoder
from vidrep.runs.tensors import load_tensors


def load_objective(
    run: PathLike, data: PathLike | Dataset, objective: str | type[Objective] | None = None
) -> tuple[Encoder, Objective]:
    """Return a run's frozen encoder, unwhitened as its heads knew it, and its trained objective.

    `data` is the dataset that it was trained on. An objective of your own must be named again.
    """
    folder = Path(run)
    summary = folders.summary(folder, "run", RunSummary)
    require(
        "preset" in summary,
        f"{folder} is from a vidrep that kept no heads. Pretrain it again with --overwrite.",
    )
    require(
        objective or "@" not in summary["objective"],
        f"{folder} was trained with {summary['objective']}, your own. Give it as `objective`.",
    )
    cls, encoder = find_objective(objective or summary["objective"]), read_encoder(folder)
    encoder.whitening = Whitening(encoder.features)
    with seeded(0):
        heads = cls(build(cls.Options, summary["options"], "option"), encoder, open_dataset(data))
    try:
        heads.load_state_dict(load_tensors(folder / HEADS)[0].get("heads", {}))
    except RuntimeError as error:
        raise VidrepError(
            f"The heads in {folder} do not fit this objective and dataset. Give those that it was "
            "trained with."
        ) from error
    return encoder, heads.requires_grad_(False).eval()
