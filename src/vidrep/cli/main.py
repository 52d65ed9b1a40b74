"""Choose the command, run it, and turn a user's mistake into a message and exit status 2."""

import contextlib
import errno
import io
import json
import os
import sys
from collections import Counter
from collections.abc import Sequence

import vidrep
from vidrep.cli.command import Command, table
from vidrep.cli.commands import CALLS
from vidrep.core.errors import VidrepError, check_names
from vidrep.core.host import own_process, was_launched
from vidrep.core.limits import enough_memory
from vidrep.core.progress import say

COMMANDS = {name: each.summary for name, each in CALLS.items()} | {
    "theory": "Compute the video paper's theory on tabular models."
}


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack the letters of users' names
        sys.stdout.reconfigure(errors="backslashreplace")
    words = list(sys.argv[1:] if arguments is None else arguments)
    if not words or words[0] in ("-h", "--help"):
        rows = [[f"  {name}", summary] for name, summary in COMMANDS.items()]
        _print(f"{vidrep.__doc__}\n\nusage: vidrep COMMAND [--help] ...\n\n{table(rows)}")
        return 0
    if words[0] == "--version":
        print(vidrep.__version__)
        return 0
    try:
        own_process()
        command = _parse(words[0], words[1:])
        # Libraries and users' objectives print too; standard output is for the result alone.
        with contextlib.redirect_stdout(sys.stderr), enough_memory("Give less to work on."):
            output = command()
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
    if not (hasattr(command, "devices") and was_launched() and os.environ["RANK"] != "0"):
        _print(json.dumps(output.data) if command.json else output.text)  # by the first rank alone
    return output.status


def _print(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _parse(name: str, words: list[str]) -> Command:
    check_names("command", COMMANDS, name)
    import tyro

    from vidrep.cli.flags import command_for

    command: Command
    if name in CALLS:
        # Lists of values are given by repeating their flag, so that none swallows a positional.
        markers = (tyro.conf.UseAppendAction,)
        command = tyro.cli(command_for(name), prog=f"vidrep {name}", args=words, config=markers)
    else:
        from vidrep.cli.theory import SUBCOMMANDS

        command = tyro.extras.subcommand_cli_from_dict(
            SUBCOMMANDS, prog="vidrep theory", args=words
        )
    _check_repeats(command, words)
    return command


def _check_repeats(command: Command, words: list[str]) -> None:
    """The last of a repeated flag wins, which scripts rely on to override a default of theirs."""
    flags = Counter(word.partition("=")[0].replace("_", "-") for word in words)
    for name, value in vars(command).items():
        flag = f"--{name.replace('_', '-')}"
        if flags[flag] > 1 and not isinstance(value, tuple | bool):
            say(f"{flag} is given {flags[flag]} times, and only the last counts: {value}.")


def _fail(message: str) -> int:
    print(f"error: {message}", file=sys.stderr)
    return 2
