"""The whole pipeline, from MP4 files to agents, with nothing to download."""

import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any, NotRequired

from typing_extensions import TypedDict

from vidrep.collecting.collect import collect
from vidrep.core import folders
from vidrep.core.contents import record
from vidrep.core.devices import pick_device
from vidrep.core.errors import require
from vidrep.core.files import PathLike
from vidrep.core.limits import Count, Whole, at_least
from vidrep.core.progress import say
from vidrep.core.settings import build, derive_seed, fill
from vidrep.data.dataset import Dataset
from vidrep.data.sheets import save_sheet, spread
from vidrep.evaluation.play import play
from vidrep.evaluation.probe import probe
from vidrep.imitation.settings import PIPELINE
from vidrep.importing.pipeline import import_data
from vidrep.report.demo_page import STORIES, write_demo_page
from vidrep.report.results import Results, read_results
from vidrep.runs.results import ImitationSummary
from vidrep.studies.run import StudySettings, run_study
from vidrep.studies.spec import parse_study
from vidrep.workflows.demo_videos import write_videos

NOISE = "diamonds:count=10,size=4"
PAGE = "report.html"
BUDGET = {"steps": 1200, "frames": 20_000}
STEPS = ("episodes", "dataset", "experiments", "probing")
RL_STEPS, PROBE_FRAMES = 150_000, 4000
WITH_ACTIONS = 10  # one video in this many


@dataclass(frozen=True, kw_only=True)
class DemoSettings:
    frames: Annotated[int, at_least(200)] | None = None
    """Frames of video, 20000 by default."""
    steps: Count | None = None
    """Updates of each encoder, 1200 by default. The other trainings go by it."""
    rl_steps: Count | None = None
    """Environment steps of each PPO agent, 150000 by default."""
    seed: Whole = 0


class Demo(TypedDict):
    report: str
    success: dict[str, float]
    """Of PPO on each encoder."""
    imitation_success: NotRequired[float]


def demo(
    out: PathLike = "vidrep-demo", *, device: str = "auto", overwrite: bool = False, **settings: Any
) -> Demo:
    """Run the demo into `out`, or resume it. A script must guard the call as for `study`."""
    config, folder = build(DemoSettings, settings), Path(out)
    pick_device(device)
    defaults = folders.defaults_of(folder, overwrite)
    config = fill(config, defaults.setdefault("demo", BUDGET))
    with folders.claim(folder, "demo", asdict(config), overwrite, defaults) as work:
        if not folders.is_finished(work) or not (work / PAGE).exists():
            _run(work, config, device)
    return folders.typed(
        Demo, {"report": str(folder / PAGE), **folders.read_manifest(folder, "demo")}, folder
    )


def _run(folder: Path, config: DemoSettings, device: str) -> None:
    record(folder, *STEPS, PAGE, "videos.png", "playing.gif")
    data = _videos(folder, config)
    say("3/4 Pretraining encoders on the videos, and training agents on them.")
    results = _experiments(folder, config, device)
    say("4/4 Probing the encoders.")
    # The videos have no labels, so the probes get new episodes from the simulator.
    size, seed = min(PROBE_FRAMES, len(data.frames)), derive_seed(config.seed, "probes")
    labelled = collect("gridworld", folder / "probing", frames=size, noise=NOISE, seed=seed)
    *encoders, imitator = results.cells
    probes = {
        cell.method: probe(results.stage_folder(cell, "pretrain"), labelled, device=device)
        for cell in encoders
    }
    sheet, film = folder / "videos.png", folder / "playing.gif"
    shown = (data.episodes[number].frames for number in spread(len(data.episodes), 3))
    save_sheet(sheet, [frames[spread(len(frames), 8)] for frames in shown])
    agent = results.stage_folder(imitator, "imitate")
    played = play(agent, "gridworld", film, noise=NOISE, seed=config.seed, overwrite=True)
    taught = folders.summary(agent, "agent", ImitationSummary)
    imitation = {**taught, "success": played["success"], "film": film}
    success = write_demo_page(
        folder / PAGE, replace(results, cells=encoders), probes, sheet, imitation
    )
    folders.finish(folder, "demo", {"success": success, "imitation_success": played["success"]})


def _videos(folder: Path, config: DemoSettings) -> Dataset:
    if folders.is_finished(folder / "dataset"):
        return Dataset(folder / "dataset")
    say("1/4 Playing GridWorld, and saving each episode as an MP4 file.")
    frames, seed = config.frames, config.seed
    played = collect(
        "gridworld", folder / "episodes", frames=frames, noise=NOISE, policy="optimal", seed=seed
    )
    height, width, _ = played.frame_shape
    write_videos(played, folder / "recordings", actions_every=WITH_ACTIONS)
    say("2/4 Importing the videos.")
    return import_data(folder / "recordings", folder / "dataset", size=f"{width}x{height}")


def _experiments(folder: Path, config: DemoSettings, device: str) -> Results:
    steps, in_maze = config.steps or 1, {"path": "dataset", "env": "gridworld", "env_noise": NOISE}
    document = {
        "name": "demo",
        "seeds": [config.seed],
        "evaluations": ["rl", "reconstruct"],
        "grid": [
            {"datasets": in_maze, "objectives": list(STORIES)},
            {"datasets": "dataset", "imitation": {"method": PIPELINE, "encoder": "forward"}},
        ],
        "pretrain": {"steps": steps, "batch_size": 32, "validate_every": 600},
        "reconstruct": {"steps": math.ceil(steps / 6)},
        "rl": {"steps": config.rl_steps or RL_STEPS, "episodes": 400},
        "imitate": {"steps": math.ceil(steps / 3), "tune": True},
    }
    study = folder / "experiments"
    outcome = run_study(parse_study(document, None, folder), study, StudySettings(device=device))
    errors = [stage["error"] for stage in outcome["stages"] if stage["error"]]
    require(not errors, f"The demo stopped. {' '.join(errors[:1])} Repeat the command to resume.")
    return read_results(study)
