"""Start from a finished run: on other data with `--init`, or for more steps on the same."""

from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from vidrep.core import folders
from vidrep.core.errors import require
from vidrep.core.settings import Settings
from vidrep.data.dataset import Dataset
from vidrep.data.observations import ObservationSpec
from vidrep.data.reading import Observations
from vidrep.nn.encoder import Encoder
from vidrep.nn.whitening import Whitening
from vidrep.objectives.base import Objective
from vidrep.runs.run import HEADS, read_encoder
from vidrep.runs.tensors import load_tensors
from vidrep.training.settings import BUDGETS

EXTENDED = "extended_from"


@dataclass(frozen=True)
class Start:
    folder: Path
    encoder: Encoder
    objective: str
    heads: dict[str, Tensor] | None
    """Runs of format 1 have none."""
    steps: int = 0
    """Where the run itself goes on: the updates that it has had."""

    @staticmethod
    def of(folder: Path, steps: int = 0) -> "Start":
        manifest = folders.read_manifest(folder, "run")
        heads = load_tensors(folder / HEADS)[0].get("heads", {}) if "preset" in manifest else None
        return Start(folder, read_encoder(folder), manifest["objective"], heads, steps)

    def settings(self, given: Settings, dataset: Dataset) -> Settings:
        """Add the settings that the weights fix, and refuse any that contradict them."""
        spec, book = self.encoder.spec, self.encoder.spec.codebook
        fixed = {
            "history": spec.observation.history,
            "architecture": spec.architecture,
            "features": spec.features,
            "inputs": spec.scaling,
            "dim": spec.dimming,
            "vq": book is not None,
            "vq_heads": book and book.heads,
            "vq_codes": book and book.size,
            "vq_dimension": book and book.dimension,
        }
        for name, value in fixed.items():
            require(
                not given.get(name) or given[name] == value,
                f"{self.folder} has {name} = {value}, and --init keeps that. Leave out "
                f"--{name.replace('_', '-')}.",
            )
        reads = spec.observation
        cameras = given.get("camera") or [
            Observations(dataset, reads).sources[name] for name in reads.cameras
        ]
        inputs = given.get("vector") or list(reads.inputs)
        return {**given, **fixed, "camera": cameras, "vector": inputs}

    def check(self, observation: ObservationSpec) -> None:
        own, new = (
            ([each.shape for each in spec.cameras.values()], list(spec.inputs.values()))
            for spec in (self.encoder.observation, observation)
        )
        require(
            own == new,
            f"{self.folder} reads {self.encoder.observation.describe()}, and this dataset gives "
            f"{observation.describe()}. Import it at the same --size, with the same cameras.",
        )

    def load(self, encoder: Encoder, objective: Objective, name: str) -> bool:
        """Copy the encoder's weights, and heads that fit. Return whether their buffers came too."""
        encoder.load_state_dict(self.encoder.state_dict())
        encoder.whitening = Whitening(encoder.features)
        own, heads = objective.state_dict(), self.heads or {}
        shapes, stored = ({n: x.shape for n, x in each.items()} for each in (own, heads))
        if shapes != stored or not (self.steps or name == self.objective):
            return False
        # A head's buffers describe its dataset, as the classes of its actions do.
        wanted = own if self.steps else dict(objective.named_parameters())
        objective.load_state_dict({n: heads[n] for n in wanted}, strict=False)
        return bool(self.steps)


def extension(folder: Path, request: Settings) -> tuple[int | None, bool]:
    """Return the steps that `request` goes on from in `folder`, and whether that is yet to do."""
    earlier = folders.stored_request(folder, "run")
    if not earlier or not (folders.is_finished(folder) or folders.has_whole_replacement(folder)):
        return None, False
    done = folders.read_manifest(folder, "run")["steps"]
    settings = dict(request["settings"])  # type: ignore[call-overload]
    if (settings["steps"] or 0) <= max(done, earlier["settings"].get("steps") or 0) or not done:
        return earlier.get(EXTENDED), False
    settings.update({name: earlier["settings"].get(name) for name in BUDGETS})
    same = {**request, "settings": settings, EXTENDED: earlier.get(EXTENDED)}
    return (earlier.get(EXTENDED), False) if folders.changes(folder, "run", same) else (done, True)
