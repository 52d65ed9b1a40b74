import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import psutil
import pytest

import vidrep
from vidrep.envs.doom import Doom

SHOOT = 2


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def engines(parent):
    return [each for each in psutil.Process(parent).children(True) if each.name() == "vizdoom"]


def shared_memory(engine):
    words = engine.cmdline()
    return list(Path("/dev/shm").glob(f"*{words[words.index('+viz_instance_id') + 1]}"))


def test_basic_is_repeatable_and_noise_changes_no_trajectory(tmp_path):
    clean = vidrep.collect("doom:basic", tmp_path / "clean", frames=200)
    noise = ["diamonds:background", "reward", "gaussian"]
    noisy = vidrep.collect("doom:basic", tmp_path / "noisy", frames=200, noise=noise)
    assert clean.frame_shape == (60, 80, 3)
    for name in ("action", "reward", "label/player_y", "label/nearest_monster_column"):
        np.testing.assert_array_equal(clean.column(name).values, noisy.column(name).values)
    assert 0.8 < (clean.frames[:] == noisy.frames[:]).mean() < 1
    assert clean.frames[:].max(axis=(1, 2, 3)).min() > 50  # no black frame at an episode's end
    assert max(map(len, clean.episodes)) == 76


def test_steering_by_the_labels_kills_the_monster():
    with Doom("basic", 1) as doom:
        for _ in range(3):
            doom.reset(doom.rows)
            total, step = 0, None
            while step is None or not step.ended[0]:
                offset = doom.read_labels(doom.rows)["nearest_monster_column"][0] - 40
                step = doom.step(np.array([SHOOT if abs(offset) < 3 else int(offset > 0)]))
                total += step.rewards[0]
            assert step.success[0]
            assert total > 0


def test_defend_the_center_shows_monsters_as_the_player_turns(tmp_path):
    episode = vidrep.collect("doom:defend_the_center", tmp_path, frames=150).episodes[0]
    assert episode.terminated
    assert np.ptp(episode.labels["angle_sin"]) > 0.1
    assert episode.labels["monsters_on_screen"].max() >= 1


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_behind_after_a_signal(how, launch, wait_until, tmp_path):
    work, temporary = tmp_path / "work", tmp_path / "tmp"
    work.mkdir(), temporary.mkdir()
    process = launch(
        *("collect", "doom:basic", "--out", tmp_path / "data"),
        setup="import signal; signal.signal(signal.SIGINT, signal.default_int_handler)",
        cwd=work,
        env=os.environ | {"TMPDIR": str(temporary)},
        start_new_session=True,
        stderr=subprocess.PIPE,
    )
    wait_until((tmp_path / "data" / "request.json").exists)
    family = psutil.Process(process.pid).children(recursive=True)
    files = [path for engine in engines(process.pid) for path in shared_memory(engine)]
    assert files
    os.killpg(process.pid, how)  # as a terminal does
    assert b"Traceback" not in process.communicate()[1]
    wait_until(lambda: not any(map(alive, family)), seconds=30)
    assert not any(path.exists() for path in files)
    assert [*work.iterdir(), *temporary.iterdir()] == []


def test_a_killed_host_is_an_error_and_is_cleaned_up_after(wait_until):
    with Doom("basic", 1) as doom:
        (engine,) = engines(doom._host.pid)
        files = shared_memory(engine)
        doom._host.kill()
        with pytest.raises(vidrep.VidrepError, match="engine stopped"):
            doom.reset(doom.rows)
    wait_until(lambda: not alive(engine), seconds=30)
    assert not any(path.exists() for path in files)
