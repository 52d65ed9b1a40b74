"""The whole pipeline, from MP4 files to agents, with nothing to download."""

from dataclasses import asdict, dataclass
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
from vidrep.imitation.imitate import imitate
from vidrep.importing.pipeline import import_data
from vidrep.report.demo_page import STORIES, write_demo_page
from vidrep.report.results import Results, read_results
from vidrep.runs.results import ImitationSummary
from vidrep.studies.run import StudySettings, run_study
from vidrep.studies.spec import parse_study
from vidrep.workflows.demo_videos import write_videos

NOISE = "diamonds:count=10,size=4"
PROBE_FRAMES = 10_000
PAGE = "report.html"
BUDGET = {"steps": 1500, "decoder_steps": 400}
STEPS = ("played", "data", "study", "labelled", "demonstrated", "demonstrations", "agent")
IMITATION_SHARE = 2  # times the steps of an encoder
DEMONSTRATED, WITH_ACTIONS = 0.2, 10  # a share of the frames; one video in this many


@dataclass(frozen=True, kw_only=True)
class DemoSettings:
    frames: Annotated[int, at_least(200)] = 100_000
    """Frames of video."""
    steps: Count | None = None
    """Updates of each encoder, 1500 by default. The imitating agent has twice as many."""
    rl_steps: Count | None = None
    """Environment steps of each agent; by default as in `vidrep rl`."""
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
    budget = defaults.setdefault("demo", BUDGET)
    config = fill(config, {"steps": budget["steps"]})
    with folders.claim(folder, "demo", asdict(config), overwrite, defaults) as work:
        if not folders.is_finished(work) or not (work / PAGE).exists():
            _run(work, config, budget["decoder_steps"], device)
    return folders.typed(
        Demo, {"report": str(folder / PAGE), **folders.read_manifest(folder, "demo")}, folder
    )


def _run(folder: Path, config: DemoSettings, decoder_steps: int, device: str) -> None:
    record(folder, *STEPS, PAGE, "videos.png", "playing.gif")
    data = _videos(folder, config)
    say("3/5 Pretraining encoders on the videos, and training an agent on each.")
    results = _experiments(folder, config, decoder_steps, device)
    say("4/5 Probing the encoders.")
    # The videos have no labels, so the probes get new episodes from the simulator.
    size, seed = min(PROBE_FRAMES, config.frames), derive_seed(config.seed, "probes")
    labelled = collect("gridworld", folder / "labelled", frames=size, noise=NOISE, seed=seed)
    probes = {
        cell.method: probe(results.stage_folder(cell, "pretrain"), labelled, device=device)
        for cell in results.cells
    }
    sheet = folder / "videos.png"
    shown = (data.episodes[number].frames for number in spread(len(data.episodes), 3))
    save_sheet(sheet, [frames[spread(len(frames), 8)] for frames in shown])
    say("5/5 Learning a policy from videos of good play, of which a few have actions.")
    imitation = _imitation(folder, config, device)
    success = write_demo_page(folder / PAGE, results, probes, sheet, len(data.episodes), imitation)
    folders.finish(folder, "demo", {"success": success, "imitation_success": imitation["success"]})


def _imitation(folder: Path, config: DemoSettings, device: str) -> dict[str, object]:
    if not folders.is_finished(folder / "demonstrations"):
        size = max(200, round(DEMONSTRATED * config.frames))
        played = collect(
            "gridworld",
            folder / "demonstrated",
            frames=size,
            noise=NOISE,
            policy="optimal",
            seed=config.seed,
        )
        write_videos(played, folder / "demonstration-videos", actions_every=WITH_ACTIONS)
        import_data(
            folder / "demonstration-videos",
            folder / "demonstrations",
            size="{1}x{0}".format(*played.frame_shape),
        )
    if not folders.is_finished(folder / "agent"):
        imitate(
            folder / "demonstrations",
            folder / "agent",
            steps=IMITATION_SHARE * (config.steps or 1),
            seed=config.seed,
            device=device,
            overwrite=True,  # an earlier version may have begun it with other settings
        )
    agent = folders.summary(folder / "agent", "agent", ImitationSummary)
    played_out = play(
        folder / "agent",
        "gridworld",
        folder / "playing.gif",
        noise=NOISE,
        seed=config.seed,
        overwrite=True,
    )
    return {**agent, "success": played_out["success"], "film": Path(played_out["video"])}


def _videos(folder: Path, config: DemoSettings) -> Dataset:
    if folders.is_finished(folder / "data"):
        return Dataset(folder / "data")
    say("1/5 Playing GridWorld, and saving each episode as an MP4 file.")
    played = collect(
        "gridworld", folder / "played", frames=config.frames, noise=NOISE, seed=config.seed
    )
    height, width, _ = played.frame_shape
    write_videos(played, folder / "videos")
    say("2/5 Importing the videos.")
    return import_data(folder / "videos", folder / "data", size=f"{width}x{height}")


def _experiments(folder: Path, config: DemoSettings, decoder_steps: int, device: str) -> Results:
    document = {
        "name": "demo",
        "grid": {
            "datasets": {"path": "data", "env": "gridworld", "env_noise": NOISE},
            "objectives": list(STORIES),
            "evaluations": ["rl", "reconstruct"],
            "seeds": [config.seed],
        },
        "pretrain": {"steps": config.steps},
        "reconstruct": {"steps": min(config.steps or 1, decoder_steps)},
        "rl": {"steps": config.rl_steps},
    }
    study = folder / "study"
    outcome = run_study(parse_study(document, None, folder), study, StudySettings(device=device))
    errors = [stage["error"] for stage in outcome["stages"] if stage["error"]]
    require(not errors, f"The demo stopped. {' '.join(errors[:1])} Repeat the command to resume.")
    return read_results(study)
