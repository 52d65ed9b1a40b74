"""Let an agent act in one environment, and record what it saw and did beside the demonstrations.

No reward and no label is read.
"""

import math
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from vidrep.agents.agent import Agent
from vidrep.agents.scoring import held
from vidrep.agents.viewer import Viewer, drawing_size
from vidrep.collecting.exploring import Explorer
from vidrep.collecting.fitting import action_type, check_view, repeat_for
from vidrep.core import folders, ranks
from vidrep.core.contents import own, record
from vidrep.core.errors import require
from vidrep.core.files import PARTIAL
from vidrep.core.limits import check_number
from vidrep.core.progress import progress, say
from vidrep.core.settings import Settings, derive_seed
from vidrep.data import shards
from vidrep.data.columns import ACTION, Column
from vidrep.data.components import Component, made_up_names
from vidrep.data.dataset import Dataset
from vidrep.data.manifest import finish_dataset
from vidrep.data.observations import Arrays, ObservationSpec
from vidrep.data.reading import Observations, choose
from vidrep.envs.batch import BatchEnv
from vidrep.envs.registry import make_batch_env, steps_to_hold
from vidrep.nn.preprocess import Preprocess
from vidrep.noise.spec import Noise, parse_noise

FOLDER = "practice"
TALLY = "steps.tally"  # a byte for each step, so that those of a killed command count too
FEWEST_STEPS, FEWEST_EPISODES, SHARDS, MOST_HELD = 100, 20, 40, 2000
SHORT_EPISODE = 32


@dataclass(frozen=True)
class PracticeRequest:
    env: str
    steps: int
    noise: Noise

    @staticmethod
    def of(
        env: str | None, steps: int | None, noise: str | Sequence[str]
    ) -> "PracticeRequest | None":
        if env is None and steps is None and not noise:
            return None
        require(env and steps is not None, "To practise, give both --env and --practice STEPS.")
        assert env is not None
        assert steps is not None
        check_number("practice", steps, FEWEST_STEPS)
        require(ranks.count() == 1, "One process practises. Leave out --devices.")
        return PracticeRequest(env, steps, parse_noise(noise))

    def recorded(self) -> Settings:
        return {"env": self.env, "steps": self.steps, "noise": self.noise.specs()}


def steps_in(request: Mapping[str, Any]) -> int:
    return int(request.get("practice", {}).get("steps", 0))


@dataclass
class _Episode:
    seen: list[Arrays]
    actions: list[NDArray[Any]] = field(default_factory=list)
    ending: int = shards.TRUNCATED


class Practice:
    """Refuses an environment that does not fit the demonstrations, before it takes a step."""

    def __init__(
        self, asked: PracticeRequest, dataset: Dataset, reads: ObservationSpec, seed: int
    ) -> None:
        self.asked, self.dataset, self._seed = asked, dataset, seed
        self._names = Observations(dataset, reads).sources
        cameras, inputs = ([self._names[n] for n in own] for own in (reads.cameras, reads.inputs))
        self._spec = choose(dataset, cameras, inputs, 1)
        self._resize = {name: Preprocess(each) for name, each in self._spec.cameras.items()}
        self._repeat = 1
        with self._opened(0) as (env, view):
            check_view(asked.env, dataset, self._spec, view(env.rows))
            self._repeat = repeat_for(asked.env, dataset, env.rate)
            self._type = action_type(asked.env, dataset, env.action_space)
        moves = np.isin(dataset.action_components, dataset.relative_components)
        self._times = np.where(moves, self._repeat, 1) if moves.any() else 1

    def rehearsal(self) -> Dataset:
        """Return the demonstrations with made-up actions, to check settings on before any step."""
        kind, known = self._type, np.ones(len(self.dataset.frames), bool)
        known[self.dataset.starts[1:] - 1] = False
        values = np.random.default_rng(0).integers(2, size=(len(known), *kind.shape))
        names = kind.components or made_up_names(ACTION, math.prod(kind.shape))
        components = tuple(
            Component(name, "class" if kind.discrete else "number") for name in names
        )
        column = Column(kind, values if kind.discrete else values * 1.0, known)
        return self.dataset.with_column(ACTION, column, components)

    @property
    def _hold(self) -> int:
        return steps_to_hold(self.asked.env, self._repeat)

    def taken(self, result: Path) -> int:
        tally = result / FOLDER / TALLY
        return tally.stat().st_size if tally.exists() else 0

    def round(
        self,
        result: Path,
        number: int,
        end: int,
        agent: Agent | None = None,
        forceful: bool = False,
    ) -> Dataset:
        """Act until `end` steps have been taken in all, at random if there is no `agent`.

        Return the demonstrations, followed by the practice up to this round.
        """
        record(result, FOLDER)
        request = {
            "practice": self.asked.recorded(),
            "for": self.dataset.fingerprint,
            "reads": self._spec.describe(),
            "seed": self._seed,
        }
        _inherit(result, request)
        with folders.claim(result / FOLDER, "dataset", request) as folder:
            if self.taken(result) < end:
                self._record(folder, number, end - self.taken(result), agent, forceful)
            rounds = [shards.Shard(folder, n).notes["round"] for n in range(_shard_count(folder))]
            finish_dataset(
                folder,
                len(rounds),
                self._spec.cameras,
                labels={},
                noise=self.asked.noise.specs(),
                origin=request,
                action_repeat=self._repeat,
                rate=self.dataset.rate,
                relative=self.dataset.relative_components,
            )
        return self.dataset.followed_by(Dataset(folder, sum(each <= number for each in rounds)))

    def _record(
        self, folder: Path, number: int, steps: int, agent: Agent | None, forceful: bool
    ) -> None:
        seed = derive_seed(self._seed, "practice", number, steps)
        longest = np.clip(self.asked.steps // FEWEST_EPISODES, SHORT_EPISODE, MOST_HELD)
        longest = min(longest, np.diff(self.dataset.starts).max())
        enough = min(MOST_HELD, self.asked.steps // SHARDS)
        if self._repeat > 1:
            say(f"Each action is held for {self._repeat} of the environment's steps.")
        episodes: list[_Episode] = []
        with (
            self._opened(seed) as (env, view),
            own(folder, TALLY).open("ab", buffering=0) as tally,
            progress("Practising", steps, "steps") as advance,
        ):
            explorer = Explorer(env.action_space, np.random.default_rng(seed), agent, forceful)
            try:
                while steps:
                    explorer.begin()
                    episodes.append(episode := _Episode([self._stored(view(env.rows))]))
                    for _ in range(min(steps, longest)):
                        action = explorer.act(
                            {n: episode.seen[-1][x] for n, x in self._names.items()}
                        )
                        steps -= tally.write(b".")
                        step = held(env, action, self._hold)
                        advance(1)
                        if env.shows_terminal_frame or not step.terminated[0]:
                            episode.seen.append(self._stored(view(env.rows)))
                            episode.actions.append(self._as_recorded(action))
                        if step.ended[0]:
                            episode.ending = (
                                shards.TERMINATED if step.terminated[0] else episode.ending
                            )
                            break
                    if sum(len(each.actions) for each in episodes) >= enough:
                        full, episodes = episodes, []
                        self._write(folder, number, full)
                    if steps:
                        env.reset(env.rows)
            finally:  # steps on a real machine are dear
                self._write(folder, number, episodes)

    def _write(self, folder: Path, number: int, episodes: list[_Episode]) -> None:
        if not (episodes := [each for each in episodes if each.actions]):
            return
        cameras, shapes = self._spec.cameras, (x.shape for x in self._spec.cameras.values())
        with shards.write_shard(folder, _shard_count(folder), *shapes) as shard:
            shard.notes["round"] = number
            for episode in episodes:
                seen = episode.seen[: len(episode.actions) + 1]
                for step in seen:
                    shard.add_step([step[name][0] for name in cameras])
                shard.end_episode(
                    actions=episode.actions,
                    inputs={n: [x[n][0] * 1.0 for x in seen] for n in self._spec.inputs},
                    ending=episode.ending,
                    types={ACTION: self._type},
                )

    def _as_recorded(self, action: NDArray[Any]) -> NDArray[Any]:
        """A movement that was held adds up."""
        return np.asarray(
            (action.ravel() * self._times).reshape(self._type.shape),
            int if self._type.discrete else float,
        )

    @torch.no_grad()
    def _stored(self, seen: Arrays) -> Arrays:
        for name, resize in self._resize.items():
            frames = resize.at_stored_size(torch.from_numpy(seen[name]))
            levels = (255 * frames).round().clamp(0, 255) if frames.is_floating_point() else frames
            seen[name] = levels.byte().numpy()
        return seen

    @contextmanager
    def _opened(self, seed: int) -> Iterator[tuple[BatchEnv, Viewer]]:
        asked, repeat = self.asked, self._repeat // self._hold
        size = drawing_size(self._spec)
        with make_batch_env(asked.env, 1, asked.noise, size, repeat, rewards=False) as env:
            env.seed(seed)
            env.reset(env.rows)
            yield env, Viewer(env, self._spec, Noise(), seed)


def _inherit(result: Path, request: Settings) -> None:
    """A result that replaces another, as with new training settings, takes its practice over."""
    earlier, own = result.parent / FOLDER, result / FOLDER
    same = result.name == folders.REPLACEMENT and folders.stored_request(earlier, "dataset")
    if same and not own.exists() and not folders.changes(earlier, "dataset", request):
        say(f"The practice in {earlier} is used again. Remove it first to practise anew.")
        copy = shutil.copytree(earlier, result / f"{PARTIAL}{FOLDER}", dirs_exist_ok=True)
        copy.rename(own)


def _shard_count(folder: Path) -> int:
    return next(number for number in count() if not shards.has_shard(folder, number))
