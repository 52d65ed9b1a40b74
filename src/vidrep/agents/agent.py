"""A PPO policy with what it sees through, saved without pickles."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium
from numpy.typing import NDArray
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from vidrep.agents.observer import Observer, Senses
from vidrep.core.devices import seeded
from vidrep.core.errors import require
from vidrep.core.files import PathLike
from vidrep.core.folders import read_manifest
from vidrep.core.settings import derive_seed, digest
from vidrep.data.geometry import Shape
from vidrep.envs.batch import BatchEnv, Rows
from vidrep.nn.encoder import Encoder, fingerprint
from vidrep.nn.networks import Small
from vidrep.noise.spec import Noise
from vidrep.runs.run import ENCODER, read_encoder, save_encoder
from vidrep.runs.tensors import load_tensors, save_tensors

POLICY = "policy.safetensors"
PIXEL_FEATURES = 128


class PixelFeatures(BaseFeaturesExtractor):
    """The encoders' own network, trained by PPO: the baseline without pretraining."""

    def __init__(self, space: gymnasium.spaces.Box, shape: Shape, frame_stack: int) -> None:
        super().__init__(space, PIXEL_FEATURES * frame_stack)
        self.shape, self.top = shape, 255 if space.dtype == "uint8" else 1
        self.network = Small(shape, PIXEL_FEATURES)

    def forward(self, observations: Tensor) -> Tensor:
        features: Tensor = self.network(observations.reshape(-1, *self.shape) / self.top - 0.5)
        return features.view(len(observations), -1)


def policy_arguments(senses: Senses, shape: Shape, hidden: int) -> dict[str, Any]:
    arguments: dict[str, Any] = {"net_arch": [hidden, hidden], "activation_fn": nn.ReLU}
    arguments["optimizer_kwargs"] = {"eps": 1e-5, "fused": True}
    if senses.observe == "pixels":
        arguments["features_extractor_class"] = PixelFeatures
        arguments["features_extractor_kwargs"] = {"shape": shape, "frame_stack": senses.frame_stack}
    return arguments


@dataclass(frozen=True)
class Agent:
    policy: ActorCriticPolicy
    senses: Senses

    def play(self, env: BatchEnv, seed: int) -> "Play":
        return Play(self, env, seed)

    def fingerprint(self) -> str:
        encoder = self.senses.encoder
        return digest([fingerprint(self.policy), None if encoder is None else fingerprint(encoder)])

    def save(self, folder: Path) -> None:
        save_tensors(folder / POLICY, {"policy": self.policy.state_dict()})
        if isinstance(self.senses.encoder, Encoder):
            save_encoder(folder, self.senses.encoder)


class Play:
    """An agent at work in a batch of episodes, sampling its actions."""

    def __init__(self, agent: Agent, env: BatchEnv, seed: int) -> None:
        self._agent, self._env, self._seed, self._steps = agent, env, seed, 0
        self._observer: Observer | None = None

    def begin(self, rows: Rows) -> None:
        self._observer = self._observer or Observer(self._env, self._agent.senses, self._seed)
        self._observer.begin(rows)

    def act(self) -> NDArray[Any]:
        assert self._observer is not None
        self._steps += 1
        with seeded(derive_seed(self._seed, "action", self._steps)):
            return self._agent.policy.predict(self._observer.observe())[0]


def load_agent(path: PathLike, env: BatchEnv) -> Agent:
    """Load the output of `vidrep rl` to act in `env`."""
    folder = Path(path)
    manifest = read_manifest(folder, "agent")
    settings = manifest["settings"]
    require(
        manifest["action_space"] == str(env.action_space)
        and tuple(manifest["frame_shape"]) == env.frame_shape,
        f"The policy in {folder} was trained in {manifest['env']}, whose frames or actions differ "
        "from this environment's. Train one here with `vidrep rl`.",
    )
    encoded = settings["observe"] == "encoder"
    require(
        not encoded or (folder / ENCODER).exists(),
        f"The policy in {folder} sees through your own module, which is not saved with it. "
        "Use a policy trained on a vidrep run, or on pixels.",
    )
    encoder = read_encoder(folder) if encoded else None
    senses = Senses(settings["observe"], encoder, settings["frame_stack"], Noise())
    env.reset(env.rows)
    with seeded(0):
        arguments = policy_arguments(senses, env.frame_shape, settings["hidden"])
        space = Observer(env, senses, 0).space
        policy = ActorCriticPolicy(space, env.action_space, lambda _: 0.0, **arguments)
    policy.load_state_dict(load_tensors(folder / POLICY)[0]["policy"])
    return Agent(policy, senses)
