"""Make a command's flags from its function's signature and its settings."""

import inspect
from dataclasses import MISSING, field, make_dataclass
from pathlib import Path
from pkgutil import resolve_name
from types import NoneType
from typing import Annotated, Any, get_args

from tyro.conf import Positional, arg

from vidrep.cli import summaries
from vidrep.cli.command import Command, Output
from vidrep.cli.commands import CALLS
from vidrep.core.settings import parse_pairs

# An argument has one type and one meaning, whichever function takes it.
ARGUMENTS: dict[str, tuple[Any, str]] = {
    "agent": (Path, "The folder that `vidrep imitate` or `vidrep rl` wrote."),
    "append": (bool, "Add new recordings, or logs for old ones, to the dataset in --out."),
    "compiled": (bool, "Use torch.compile, with CUDA graphs on a GPU. It takes a while to start."),
    "data": (Path, "The dataset's folder."),
    "device": (str, "auto, cpu, cuda, cuda:N or mps."),
    "devices": (int, "Train on this many GPUs or CPU processes. --batch-size is their total."),
    "dry_run": (bool, "Print how each source would be read, and write nothing."),
    "encoder": (Path, "A run of `vidrep pretrain` to see through, instead of a new network."),
    "env": (
        str,
        "gridworld, atari:GAME, doom:basic, doom:defend_the_center, dmc:DOMAIN-TASK, pusht or "
        "gym:ID.",
    ),
    "env_noise": (tuple[str, ...], "Distractors for the practice, as for `collect`. Repeatable."),
    "practice": (int, "Act for this many steps in --env, to learn what the actions do."),
    "episodes": (tuple[str, ...], "Numbers and ranges, such as 3,10:20 (without 20)."),
    "format": (str, "lerobot. By default a model is written, of the kind that --out ends in."),
    "task": (str, "What a LeRobot dataset shows, in words. By default its folder's name."),
    "init": (Path, "A run whose encoder this one starts from."),
    "inputs": (
        tuple[Path, ...],
        "Videos, folders of frames, .npy, .npz or HDF5 files, LeRobot, Zarr, Minari or vidrep "
        "datasets, ROS bags, Donkeycar tubs, logs, or folders of these.",
    ),
    "method": (str, "pipeline, clone, inverse or latent."),
    "name": (
        str,
        "A TOML file, or gridworld, doom-basic, doom-center, diamond-size, diamond-count, "
        "independent-noise, gridworld-masks, atari, atari-ablation, label-budget, rank-agreement, "
        "foreground or imitation.",
    ),
    "noise": (tuple[str, ...], "Gaussian noise or masks; by default what the dataset recorded."),
    "objective": (
        str,
        "random, autoencoder, forward, foreground, keypoints, slow, contrastive, acro, semi-acro, "
        "stdim, mstdim, sprites, cpc, vae, supervised, or my_file.py:MyObjective.",
    ),
    "options": (tuple[str, ...], "An option of the objective, such as gap=5. Repeatable."),
    "out": (Path, "The folder for the result. Repeat a stopped command to resume there."),
    "overwrite": (bool, "Replace an earlier result, once the new one is whole. Other files stay."),
    "path": (Path, "The folder of a dataset, run or agent."),
    "preview": (Path, "Also draw consecutive frames above their actions: a PNG, GIF or MP4 file."),
    "run": (Path, "The folder that `vidrep pretrain` wrote."),
    "seed": (int, "Seeds the noise."),
    "studies": (tuple[Path, ...], "Folders that `vidrep study` wrote, or their tables."),
    "tensorboard": (bool, "Also write curves for TensorBoard."),
    "workers": (int, "Processes, which share the cores equally; by default one a core."),
}


def command_for(name: str) -> type[Command]:
    call = CALLS[name]
    function = resolve_name(f"vidrep.{call.function}")
    settings = [resolve_name(f"vidrep.{call.settings}")] if call.settings else []
    fields = []
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind is each.VAR_KEYWORD:
            continue
        kind, text = ARGUMENTS[each.name]
        default: Any = each.default
        if default is each.empty:
            default = None if NoneType in get_args(each.annotation) else MISSING
        elif each.name == "options":
            default = ()
        elif default is not None:
            default = kind(default)
        flag = "set" if each.name == "options" else each.name
        marks = [arg(name=flag, help=call.help.get(each.name, text))]
        if (place == 0 and each.name != "out") or each.name == "data":
            marks += [Positional, arg(metavar=each.name.upper())]
        described = Annotated[(kind | None if default is None else kind, *marks)]  # type: ignore[valid-type]
        taken = any(hasattr(cls, each.name) for cls in settings)  # by a method of theirs
        fields.append((each.name + "_" * taken, described, field(default=default)))

    def execute(self: Command) -> Output:
        given = {key.rstrip("_"): value for key, value in vars(self).items() if key != "json"}
        if "options" in given:
            given["options"] = parse_pairs(given["options"])
        output: Output = getattr(summaries, f"{name}_output")(function(**given))
        return output

    namespace = {"__doc__": call.summary, "__call__": execute}
    return make_dataclass(
        name, fields, bases=(*settings, Command), namespace=namespace, frozen=True, kw_only=True
    )
