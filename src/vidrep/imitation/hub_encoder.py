"""The encoder for `--architecture hf:MODEL`: what `pretrain --objective random` would give."""

from pathlib import Path

from vidrep.core import ranks
from vidrep.data.dataset import Dataset
from vidrep.imitation.settings import ImitateSettings
from vidrep.runs.metrics import of_stage
from vidrep.runs.tensors import CHECKPOINT, load_tensors, save_tensors
from vidrep.training.job import Job


class HubEncoder:
    def __init__(self, dataset: Dataset, config: ImitateSettings, device: str) -> None:
        names = ("architecture", "features", "noise", "seed")
        settings = {name: getattr(config, name) for name in names}
        settings["camera"] = config.camera or list(dataset.cameras)
        self._job = Job(dataset, "random", {}, settings, device)
        self.encoder, self.code = self._job.encoder.freeze(), self._job.request["code"]

    def fit(self, folder: Path) -> None:
        """Find its principal components once, so that a resumed run sees through the same."""
        path = of_stage(folder / CHECKPOINT, "encoder")
        if ranks.is_first() and path.exists():
            self.encoder.load_state_dict(load_tensors(path)[0]["encoder"])
        elif ranks.is_first():
            self._job.adapt()
            save_tensors(path, {"encoder": self.encoder.state_dict()})
        ranks.copy_first(self.encoder.cpu())
