"""Choose the command, run it, and turn a user's mistake into a message and exit status 2."""

import contextlib
import errno
import importlib
import io
import json
import os
import sys
from collections import Counter
from collections.abc import Sequence

import vidrep
from vidrep.cli.command import Command, table
from vidrep.core.errors import VidrepError, require, unknown_name
from vidrep.core.host import own_process
from vidrep.core.limits import enough_memory
from vidrep.core.progress import say

# A command's module is imported only when it is called, so that `vidrep --help` needs no PyTorch.
# Each module has COMMAND: a Command class, or a dict of them for subcommands.
COMMANDS = {
    "demo": ("demo", "Go from videos to agents to a report, in a few minutes."),
    "collect": ("collect", "Record a dataset from a simulator."),
    "import": ("import_", "Make a dataset from recordings and their logs."),
    "info": ("info", "Say what a dataset, run or agent holds."),
    "imitate": ("imitate", "Learn a policy from recordings, of which a few have actions."),
    "label": ("label", "Guess the actions that a dataset lacks."),
    "play": ("play", "Score an agent in a simulator, and film it."),
    "pretrain": ("pretrain", "Train an encoder on a dataset."),
    "probe": ("probe", "Score how well an encoder captures state and distractors."),
    "reconstruct": ("reconstruct", "Show frames beside what an encoder keeps of them."),
    "rl": ("rl", "Train PPO on a frozen encoder."),
    "encode": ("encode", "Write one vector for each frame of a dataset."),
    "export": ("export", "Write an encoder or an agent as a model that needs no vidrep."),
    "compare": ("compare", "Find out which objective suits a dataset."),
    "study": ("study", "Run a grid of experiments, locally or on Ray."),
    "report": ("report", "Make tables and plots from studies."),
    "theory": ("theory", "Compute the video paper's theory on tabular models."),
}


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack the letters of users' names
        sys.stdout.reconfigure(errors="backslashreplace")
    words = list(sys.argv[1:] if arguments is None else arguments)
    if not words or words[0] in ("-h", "--help"):
        rows = [[f"  {name}", summary] for name, (_, summary) in COMMANDS.items()]
        print(f"{vidrep.__doc__}\n\nusage: vidrep COMMAND [--help] ...\n\n{table(rows)}")
        return 0
    if words[0] == "--version":
        print(vidrep.__version__)
        return 0
    try:
        own_process()
        command = _parse(words[0], words[1:])
        # Libraries and users' objectives print too; standard output is for the result alone.
        with contextlib.redirect_stdout(sys.stderr), enough_memory("Give less to work on."):
            output = command.run()
    except VidrepError as error:
        return _fail(str(error))
    except OSError as error:
        remedy = "Check the path and its permissions."
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            remedy = "Free some disk space and repeat the command: finished work is kept."
        return _fail(f"{error}. {remedy}")
    except KeyboardInterrupt:
        print("Stopped. Whatever was saved is used if you repeat the command.", file=sys.stderr)
        return 130
    if command.silent:
        return output.status
    try:
        print(json.dumps(output.data) if command.json else output.text, flush=True)
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return output.status


def _parse(name: str, words: list[str]) -> Command:
    if name not in COMMANDS:
        raise unknown_name("command", name, COMMANDS)
    import tyro

    spec = importlib.import_module(f"vidrep.cli.{COMMANDS[name][0]}").COMMAND
    parse = tyro.extras.subcommand_cli_from_dict if isinstance(spec, dict) else tyro.cli
    # Lists of values are given by repeating their flag, so that none swallows a positional.
    markers = () if isinstance(spec, dict) else (tyro.conf.UseAppendAction,)
    command: Command = parse(spec, prog=f"vidrep {name}", args=words, config=markers)
    _check_repeats(command, words)
    return command


def _check_repeats(command: Command, words: list[str]) -> None:
    """The last of a repeated flag wins, which scripts rely on to override a default of theirs."""
    flags = Counter(word.partition("=")[0].replace("_", "-") for word in words)
    for name, value in vars(command).items():
        flag = f"--{name.replace('_', '-')}"
        if flags[flag] > 1 and not isinstance(value, tuple | bool):
            require(
                flag != "--frames-key",
                "--frames-key is given twice. Give it once, or give --camera for each array.",
            )
            say(f"{flag} is given {flags[flag]} times, and only the last counts: {value}.")


def _fail(message: str) -> int:
    print(f"error: {message}", file=sys.stderr)
    return 2
