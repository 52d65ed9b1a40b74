"""The commands. Each calls one function, whose arguments and settings are its flags."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import vidrep
from vidrep.core.errors import VidrepError, check_names, require
from vidrep.core.files import kind_of
from vidrep.core.processes import core_count


class Call(NamedTuple):
    """Functions and classes are named, not imported, so that `vidrep --help` needs no PyTorch."""

    summary: str
    function: str
    settings: str | None = None
    help: Mapping[str, str] = {}
    """For the arguments that mean something else here than in other commands."""


CALLS = {
    "demo": Call(
        "Go from videos to agents to a report, in a few minutes.",
        "demo",
        "workflows.demo.DemoSettings",
    ),
    "collect": Call(
        "Record a dataset from a simulator, with actions, rewards and labels.",
        "cli.commands.collect",
        "collecting.settings.CollectSettings",
        {"workers": "Processes; by default one a core for Atari, ViZDoom and dm_control, else 1."},
    ),
    "import": Call(
        "Make a dataset from recordings and their logs.",
        "cli.commands.import_data",
        "importing.settings.ImportSettings",
    ),
    "info": Call("Say what a dataset, run or agent holds.", "info"),
    "imitate": Call(
        "Learn a policy from recordings, of which a few have actions.",
        "imitate",
        "imitation.settings.ImitateSettings",
    ),
    "label": Call(
        "Copy a dataset, with guesses for the actions that it lacks.",
        "label",
        "imitation.settings.LabelSettings",
    ),
    "evaluate": Call(
        "Judge an agent by recordings alone, before you run it.",
        "evaluate",
        help={"out": "Also write the evidence as a page, to this .html file."},
    ),
    "play": Call(
        "Score an agent in a simulator, and film it.",
        "play",
        "evaluation.play.PlaySettings",
        {"out": "A .mp4 or .gif file; by default one in the agent's folder."},
    ),
    "pretrain": Call(
        "Train an encoder on a dataset.", "pretrain", "training.settings.PretrainSettings"
    ),
    "probe": Call(
        "Score linear probes of the state and the distractors, on held-out episodes.",
        "probe",
        "evaluation.probe.ProbeSettings",
    ),
    "reconstruct": Call(
        "Show held-out frames above what a decoder makes of an encoder's vectors.",
        "reconstruct",
        "evaluation.reconstruct.ReconstructSettings",
        {"out": "A PNG file."},
    ),
    "rl": Call(
        "Train PPO on a frozen encoder, or go on from an imitating agent.",
        "rl",
        "agents.settings.RLSettings",
        {
            "run": "The folder of a run, or of an agent of `vidrep imitate`.",
            "out": "The folder for the policy, its curve and a GIF; by default one in RUN/agents.",
        },
    ),
    "encode": Call(
        "Write one vector for each frame of a dataset.",
        "encode",
        help={"out": "A .npy file. An index of the episodes is written beside it."},
    ),
    "export": Call(
        "Write a model that needs no vidrep, or an agent or a dataset for LeRobot.",
        "cli.commands.export",
        help={
            "path": "The folder of a run, an agent or a dataset.",
            "out": "A .onnx file for ONNX Runtime, a .pt2 file for torch.export.load, or a folder "
            "for LeRobot.",
        },
    ),
    "compare": Call(
        "Find out which objective suits a dataset.", "compare", "workflows.compare.CompareSettings"
    ),
    "study": Call(
        "Run a grid of experiments, locally or on Ray.", "study", "studies.run.StudySettings"
    ),
    "report": Call(
        "Make a page, with plots and CSV and LaTeX tables, from studies.",
        "write_report",
        help={
            "out": "The page; by default report.html in the one study's folder, or here for "
            "several. A Markdown page, ending in .md, has its marked blocks filled and its prose "
            "kept. A name that ends in .csv gets the study's table: a row for each cell."
        },
    ),
}


def collect(
    env: str, out: Path, workers: int | None = None, overwrite: bool = False, **settings: Any
) -> object:
    """The library keeps to one process, because a script that starts more needs a guard."""
    if workers is None:
        workers = core_count() if env.startswith(("atari:", "doom:", "dmc:")) else 1
    return vidrep.collect(env, out, workers=workers, overwrite=overwrite, **settings)


def import_data(
    inputs: tuple[Path, ...],
    out: Path | None = None,
    overwrite: bool = False,
    append: bool = False,
    dry_run: bool = False,
    **settings: Any,
) -> object:
    if dry_run:
        return vidrep.plan_import(inputs, out, append=append, **settings)
    if out is None:
        raise VidrepError("Give --out, the folder for the dataset, or --dry-run to see the plan.")
    return vidrep.import_data(inputs, out, overwrite=overwrite, append=append, **settings)


def export(
    path: Path,
    out: Path,
    format: str | None = None,
    task: str | None = None,
    overwrite: bool = False,
) -> object:
    if format is not None:
        check_names("format", ["lerobot"], format.lower())
        return vidrep.export_lerobot(path, out, task=task, overwrite=overwrite)
    require(
        kind_of(path) != "dataset" and task is None,
        "A dataset, and its --task, are exported for LeRobot. Add --format lerobot.",
    )
    write = vidrep.export_agent if kind_of(path) == "agent" else vidrep.export_encoder
    return write(path, out, overwrite=overwrite)
