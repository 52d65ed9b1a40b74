"""An exported vidrep agent, with the history and the queue of actions that `agent.act` keeps."""

import json
import warnings
from collections import deque
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import onnxruntime
import torch
from lerobot.policies.pretrained import PreTrainedPolicy
from numpy.typing import NDArray
from torch import Tensor

from lerobot_policy_vidrep.configuration_vidrep import NOT_TRAINED_HERE, VidrepConfig

LUMA = (0.299, 0.587, 0.114)
Step = dict[str, NDArray[Any]]


class VidrepPolicy(PreTrainedPolicy):
    config_class = VidrepConfig
    name = "vidrep"

    def __init__(self, config: VidrepConfig, dataset_meta: Any = None, **_: Any) -> None:
        super().__init__(config)
        config.validate_features()
        self.register_buffer("model", torch.zeros(config.model_bytes, dtype=torch.uint8))
        self._robot = dataset_meta
        self.reset()

    def reset(self) -> None:
        self._history: deque[Step] = deque(maxlen=self.config.n_obs_steps)
        self._action_queue: deque[Tensor] = deque()

    def select_action(self, batch: dict[str, Tensor], **_: Any) -> Tensor:
        """Return [N, components] for the latest observation."""
        self._history.append(self._read(batch))
        if not self._action_queue:
            plan = self._plan(self._history)
            self._action_queue.extend(plan[:, : self.config.n_action_steps].unbind(1))
        return self._action_queue.popleft()

    def predict_action_chunk(self, batch: dict[str, Tensor], **_: Any) -> Tensor:
        """Return [N, chunk, components] for observations [N, history, ...], or for the latest."""
        cameras = {k: x for k, x in batch.items() if k.startswith("observation.image")}
        if lengths := [x.shape[1] for x in cameras.values() if x.ndim == 5]:
            given = cameras | {k: batch[k] for k in self.config.sources if k in batch}
            steps = [{k: x[:, n] for k, x in given.items()} for n in range(lengths[0])]
            return self._plan([self._read(each) for each in steps[-self.config.n_obs_steps :]])
        self._history.append(self._read(batch))
        return self._plan(self._history)

    def forward(self, batch: dict[str, Tensor]) -> NoReturn:
        raise ValueError(NOT_TRAINED_HERE)

    def get_optim_params(self) -> NoReturn:
        raise ValueError(NOT_TRAINED_HERE)

    @cached_property
    def _session(self) -> onnxruntime.InferenceSession:
        model = self.model.cpu().numpy().tobytes()
        return onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])

    @cached_property
    def _about(self) -> dict[str, Any]:
        about = json.loads(self._session.get_modelmeta().custom_metadata_map["vidrep.json"])
        rate, fps = about["action"]["rate"], getattr(self._robot, "fps", None)
        if rate and fps and abs(fps / rate - 1) > 0.05:
            message = f"The agent learnt {rate:g} steps a second, and is run at {fps}. Set --fps."
            warnings.warn(message, stacklevel=2)
        return about

    def _read(self, batch: dict[str, Tensor]) -> Step:
        step, arguments = {}, self._about["inputs"].items()
        for key, (name, shapes) in zip(self.config.sources, arguments, strict=True):
            values = batch[self._key_in(batch, key)].detach().cpu()
            if len(shapes[0]) == 2:
                own = self._about["readings"].get(name, {}).get("components")
                theirs = self._robot.features.get(key, {}).get("names") if self._robot else None
                step[name] = values.float().reshape(len(values), -1)[:, _order(theirs, own)].numpy()
            else:
                pixels = values.permute(0, 2, 3, 1) * (255.0 if values.is_floating_point() else 1.0)
                if pixels.shape[3] == 3 and all(shape[3] == 1 for shape in shapes):
                    pixels = pixels.float() @ torch.tensor(LUMA)[:, None]
                step[name] = pixels.round().clamp(0, 255).byte().numpy()
            if list(step[name].shape[1:]) not in (taken := [shape[1:] for shape in shapes]):
                raise ValueError(
                    f"{key} has the shape {list(step[name].shape[1:])}, and the agent takes "
                    f"{' or '.join(map(str, taken))}. Set the robot up as it was when recording."
                )
        return step

    def _key_in(self, batch: dict[str, Tensor], key: str) -> str:
        """A lone camera is found under any name."""
        own, theirs = (
            [each for each in keys if each.startswith("observation.image") and "is_pad" not in each]
            for keys in (self.config.sources, batch)
        )
        if key in batch or (own == [key] and len(theirs) == 1):
            return key if key in batch else theirs[0]
        raise ValueError(f"The agent reads {key}, and was given {list(batch)}. Use --rename_map.")

    def _plan(self, steps: Sequence[Step]) -> Tensor:
        whole = [steps[0]] * (self.config.n_obs_steps - len(steps)) + list(steps)
        given = {name: np.stack([step[name] for step in whole], axis=1) for name in steps[0]}
        plan = torch.from_numpy(self._session.run(None, given)[0]).float()
        order = _order(self._about["action"]["components"], self.config.action_feature_names)
        return plan.reshape(*plan.shape[:2], -1)[..., order].to(self.model.device)


def _order(given: Any, wanted: Any) -> list[int] | slice:
    """Numbers go by name where both sides have the same names, and else by position."""
    if isinstance(given, list) and isinstance(wanted, list) and sorted(given) == sorted(wanted):
        return [given.index(name) for name in wanted]
    return slice(None)
