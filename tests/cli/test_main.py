import subprocess
import sys

import pytest

import vidrep
from vidrep.cli.main import COMMANDS, main


def test_help_needs_no_torch():
    code = "import sys; sys.modules['torch'] = None\n"
    code += "from vidrep.cli.main import main; main(['--help'])"
    assert "pretrain" in subprocess.check_output([sys.executable, "-c", code], text=True)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name, capsys):
    with pytest.raises(SystemExit) as stop:
        main([name, "--help"])
    assert stop.value.code == 0
    assert f"vidrep {name}" in capsys.readouterr().out


def test_every_public_name_loads():
    assert [getattr(vidrep, name).__name__ for name in vidrep.__all__] == vidrep.__all__


def test_mistaken_names_and_paths_are_explained(cli_error, run, tmp_path):
    assert "Did you mean 'pretrain'" in cli_error("pretain")
    assert "There is no dataset" in cli_error("info", tmp_path / "nothing")
    assert "vidrep import" in cli_error("pretrain", tmp_path, "--out", tmp_path / "run")
    assert "holds a vidrep.run, where a vidrep.dataset" in cli_error("probe", run, run)


def test_noise_is_repeatable_and_swallows_no_positional(cli, tmp_path):
    words = ("--noise", "diamonds:count=2", "--noise", "gaussian", "gridworld")
    summary = cli("collect", *words, "--out", tmp_path, "--frames", 30)
    assert [spec.partition(":")[0] for spec in summary["noise"]] == ["diamonds", "gaussian"]


def test_info_counts_frames_and_episodes(gridworld, cli):
    summary = cli("info", gridworld.path)
    assert (summary["frames"], summary["episodes"]) == (1200, len(gridworld.episodes))


def test_results_read_as_text_too(run, gridworld, capsys):
    for words, expected in (
        (["info", gridworld.path], "1,200, 56x56 RGB"),
        (["info", run], "forward"),
        (["probe", run, gridworld.path, "--frames", 200], "(majority)"),
    ):
        assert main(list(map(str, words))) == 0
        assert expected in capsys.readouterr().out
