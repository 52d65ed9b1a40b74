"""Let an agent play, and give its return with an interval and a video."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.stats
from numpy.typing import NDArray

from vidrep.agents.scoring import roll_out
from vidrep.agents.storage import load_agent
from vidrep.agents.viewer import drawing_size
from vidrep.core.contents import own
from vidrep.core.files import PathLike, check_new_file
from vidrep.core.limits import Count, Whole, enough_memory
from vidrep.core.progress import progress
from vidrep.core.settings import Names, build, derive_seed, digest
from vidrep.data.films import WIDTH, save_film
from vidrep.data.observations import Arrays
from vidrep.data.pictures import resized
from vidrep.envs.registry import family, make_batch_env, steps_to_hold
from vidrep.noise.spec import parse_noise
from vidrep.runs.results import Score

# By kind of environment: episodes, how many side by side, and the video's frames a second.
DEFAULTS = {"gridworld": (1000, 128, 5), "dmc": (10, 10, 50), "pusht": (50, 10, 10)}
OTHERWISE = (20, 10, 20)
VIDEO_FRAMES = {".mp4": 1000, ".gif": 200}


@dataclass(frozen=True, kw_only=True)
class PlaySettings:
    episodes: Count | None = None
    """By default 1000 in gridworld, 10 in dmc:, 50 in pusht and 20 elsewhere."""
    noise: Names = ()
    """Distractors or noise, such as video:path=CLIPS, of which the test clips are used.
    Repeatable."""
    sample: bool = False
    """Sample actions, as `vidrep rl` does for its score, instead of taking the likeliest."""
    seed: Whole = 0


class Played(Score):
    interval: list[float] | None
    """Student's 95% interval for the mean return. One episode gives none."""
    episodes: int
    returns: list[float]
    video: str


@enough_memory("Lower --episodes.")
def play(
    agent: PathLike,
    env: str,
    out: PathLike | None = None,
    *,
    device: str = "cpu",
    overwrite: bool = False,
    **settings: Any,
) -> Played:
    """Score an agent in `env`, and film it to `out` (.mp4 or .gif), by default in its folder."""
    config = build(PlaySettings, settings)
    player, noise = load_agent(agent, device, sample=config.sample), parse_noise(config.noise)
    usual, side_by_side, rate = DEFAULTS.get(family(env), OTHERWISE)
    episodes, readable = config.episodes or usual, re.sub("[^a-z0-9]", "-", env.lower())
    path = Path(out or own(Path(agent), f"play-{readable}-{digest(vars(config))[:8]}.mp4"))
    check_new_file(path, overwrite or out is None, *VIDEO_FRAMES)
    count, film = min(episodes, side_by_side), list[NDArray[np.uint8]]()
    size, seed = drawing_size(player.observation), derive_seed(config.seed, "play")
    hold = steps_to_hold(env, player.action_repeat)
    with (
        make_batch_env(env, count, noise, size, player.action_repeat // hold) as simulator,
        progress("Playing", episodes, "episodes") as advance,
    ):

        def watch(_: Arrays) -> None:
            if len(film) < VIDEO_FRAMES[path.suffix.lower()]:
                frame = simulator.frames(simulator.rows[:1])[0]
                scale = min(1, 2 * WIDTH / frame.shape[1])
                film.append(
                    resized(frame, *(max(1, round(scale * side)) for side in frame.shape[:2]))
                )

        played = roll_out(
            player, simulator, episodes, noise.per_sample(), seed, watch, advance, hold
        )
    save_film(path, film, rate)
    score = played.score()
    reach = float(scipy.stats.t.ppf(0.975, max(episodes - 1, 1))) * score["return_error"]
    interval = [score["return"] - reach, score["return"] + reach] if episodes > 1 else None
    return {
        **score,
        "interval": interval,
        "episodes": episodes,
        "returns": played.returns,
        "video": str(path),
    }
