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
        self._robot, self._warned = dataset_meta, set[str]()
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
        given = {key: batch[key] for key in self.config.sources if key in batch}
        if lengths := [each.shape[1] for each in given.values() if each.ndim == 5]:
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
        rate, names = about["action"]["rate"], about["action"]["components"]
        fps = getattr(self._robot, "fps", None)
        if self._robot is None:  # as on a robot, where LeRobot tells a policy nothing of it
            learnt = f"{rate:g} steps a second" if rate else "the recordings' rate"
            warnings.warn(
                f"The agent must be run at {learnt}, by --fps, and commands {', '.join(names)}. "
                "Check that the robot has these joints.",
                stacklevel=2,
            )
        elif rate and fps and abs(fps / rate - 1) > 0.05:
            message = f"The agent learnt {rate:g} steps a second, and is run at {fps}. Set --fps."
            warnings.warn(message, stacklevel=2)
        return about

    def _read(self, batch: dict[str, Tensor]) -> Step:
        step, shapes = {}, self._about["inputs"]
        for key in dict.fromkeys(self.config.sources):
            if key not in batch:
                raise ValueError(f"The agent reads {key}, and got {list(batch)}. Use --rename_map.")
            names = [n for n, own in zip(shapes, self.config.sources, strict=True) if own == key]
            values = batch[key].detach().cpu()
            if len(shapes[names[0]][0]) == 2:
                step |= self._inputs(key, names, values.float().reshape(len(values), -1).numpy())
            else:
                step[names[0]] = _frames(key, values, [each[1:] for each in shapes[names[0]]])
        return step

    def _inputs(self, key: str, names: list[str], values: NDArray[np.float32]) -> Step:
        """Divide one feature among the model's arguments."""
        sizes = [self._about["inputs"][name][0][1] for name in names]
        if values.shape[1] != sum(sizes) or not np.isfinite(values).all():
            raise ValueError(f"{key} is {values}, and the agent takes {sum(sizes)} finite numbers.")
        if usual := [self._about["readings"][n] for n in names if n in self._about["readings"]]:
            own = [each for part in usual for each in part["components"]]
            # LeRobot puts a robot's joints in the order of the policy's actions.
            theirs = self.config.action_feature_names
            theirs = self._robot.features.get(key, {}).get("names") if self._robot else theirs
            values = values[:, _order(theirs, own)]
            low, high = np.concatenate([part["ranges"] for part in usual]).T
            widths = np.where(high > low, high - low, np.maximum(np.abs(high), 1))
            far = (np.maximum(low - values, values - high) > widths).any(axis=0)
            if far.any() and key not in self._warned:
                self._warned.add(key)
                warnings.warn(
                    f"{', '.join(np.array(own)[far])} of {key} is far from what the agent was "
                    "trained on. Check its units, such as degrees for radians.",
                    stacklevel=2,
                )
        return dict(zip(names, np.split(values, np.cumsum(sizes)[:-1], axis=1), strict=True))

    def _plan(self, steps: Sequence[Step]) -> Tensor:
        whole = [steps[0]] * (self.config.n_obs_steps - len(steps)) + list(steps)
        given = {name: np.stack([step[name] for step in whole], axis=1) for name in steps[0]}
        plan = torch.from_numpy(self._session.run(None, given)[0]).float()
        order = _order(self._about["action"]["components"], self.config.action_feature_names)
        return plan.reshape(*plan.shape[:2], -1)[..., order].to(self.model.device)


def _frames(key: str, values: Tensor, shapes: list[list[int]]) -> NDArray[np.uint8]:
    pixels = values.permute(0, 2, 3, 1) * (255.0 if values.is_floating_point() else 1.0)
    if pixels.shape[3] == 3 and all(shape[2] == 1 for shape in shapes):
        pixels = pixels.float() @ torch.tensor(LUMA)[:, None]
    if list(pixels.shape[1:]) not in shapes:
        raise ValueError(
            f"{key} has the shape {list(pixels.shape[1:])}, and the agent takes "
            f"{' or '.join(map(str, shapes))}. Set the camera as it was when recording."
        )
    return pixels.round().clamp(0, 255).byte().numpy()


def _order(given: Any, wanted: Any) -> list[int] | slice:
    """Numbers go by name where both sides have the same names, and else by position."""
    if isinstance(given, list) and isinstance(wanted, list) and sorted(given) == sorted(wanted):
        return [given.index(name) for name in wanted]
    return slice(None)
