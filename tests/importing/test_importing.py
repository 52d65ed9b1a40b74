import os
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pytest

import vidrep
from vidrep.cli.main import main
from vidrep.core import folders
from vidrep.importing import executing, given_episodes
from vidrep.importing.formats import videos


@pytest.fixture
def clips(tmp_path, clip, write_video, monkeypatch):
    """Six videos, which show 0 to 11 in natural order and fill three shards."""
    monkeypatch.setattr(executing, "SHARD_SOURCES", 2)
    for place, name in enumerate(["clip1", "Clip2", "clip2b", "clip10", "clip11", "more/clip0"]):
        write_video(tmp_path / "clips" / f"{name}.mp4", clip([2 * place, 2 * place + 1]))
    return tmp_path / "clips"


def written(out):
    """Identify each finished shard, so that writing it again shows."""
    return {
        path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in out.glob("s*.index")
    }


def test_a_folder_is_an_episode_a_video_in_natural_order(clips, cli, shown):
    out = clips / "dataset"  # inside the input, where a second run must not take it for frames
    for _ in range(2):
        result = cli("import", clips, "--out", out, "--size", "48x32", "--noise", "mask")
        assert (result["episodes"], result["frames"], result["skipped"]) == (6, 12, [])
        assert result["frame_shape"] == [32, 48, 3]
    assert shown(vidrep.open_dataset(out)) == np.arange(12).reshape(6, 2).tolist()


def test_mistaken_paths_are_refused_before_the_old_dataset_is_touched(tmp_path, clips, cli_error):
    out = tmp_path / "out"
    before = vidrep.import_data(clips, out).fingerprint
    (tmp_path / "empty").mkdir()
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "text.mp4").write_text("not a video")
    (tmp_path / "links").mkdir()
    (tmp_path / "links" / "gone.mp4").symlink_to(tmp_path / "nowhere")
    causes = {
        "missing.mp4": "There is no file or folder",
        "empty": "holds no videos",
        "empty.mp4": "it is empty",
        "text.mp4": "cannot be read as a video",
        "links": "broken link",
        "out/request.json": "lies in --out",
    }
    for name, cause in causes.items():
        message = cli_error("import", tmp_path / name, "--out", out, "--overwrite")
        assert name in message
        assert cause in message
    assert "given twice" in cli_error("import", clips, clips / "more", "--out", out, "--overwrite")
    assert vidrep.open_dataset(out).fingerprint == before


def test_the_dataset_does_not_depend_on_the_workers(clips, imported):
    one, three = (imported(clips, noise="diamonds", workers=workers) for workers in (1, 3))
    assert one.fingerprint == three.fingerprint


def test_skip_bad_resumes_leaves_no_part_behind_and_lists_what_it_left(
    tmp_path, clips, write_frames, cli, cli_error, shown
):
    (clips / "clip11.mp4").unlink()
    (write_frames(clips / "clip11") / "9.png").write_bytes(b"met when most frames are written")
    (clips / "clip11.csv").write_text("action\n" + "1\n" * 12)
    command = ("import", clips, "--out", tmp_path / "out", "--workers", 1)
    assert "--skip-bad" in cli_error(*command)
    with pytest.raises(vidrep.VidrepError, match="unfinished"):
        vidrep.open_dataset(tmp_path / "out")
    before = written(tmp_path / "out")
    [skipped] = cli(*command, "--skip-bad")["skipped"]
    assert skipped["input"] == str(clips / "clip11")
    assert "9.png is damaged" in skipped["reason"]
    assert len(before) == 2
    assert before.items() < written(tmp_path / "out").items()
    dataset = vidrep.open_dataset(tmp_path / "out")
    assert shown(dataset) == [[0, 1], [2, 3], [4, 5], [6, 7], [10, 11]]
    assert "action" not in dataset.types
    assert "with --skip-bad" in cli_error(*command)


def test_skip_bad_with_nothing_good_is_refused(tmp_path, refusal):
    (tmp_path / "a.mp4").touch()
    assert "No input can be imported" in refusal(tmp_path / "a.mp4", skip_bad=True)


def test_resuming_reads_changed_files_again(tmp_path, clips, clip, write_video, imported):
    (clips / "clip11.mp4").write_bytes(b"broken")
    with pytest.raises(vidrep.VidrepError, match="clip11"):
        vidrep.import_data(clips, tmp_path / "out", workers=1, noise="diamonds")
    (clips / "clip11.mp4").unlink()
    write_video(clips / "clip1.mp4", clip(range(5)))
    resumed = vidrep.import_data(clips, tmp_path / "out", noise="diamonds")
    assert resumed.fingerprint == imported(clips, noise="diamonds").fingerprint


def test_a_finished_dataset_is_replaced_only_on_request(tmp_path, clips):
    out = tmp_path / "out"
    vidrep.import_data(clips, out)
    with pytest.raises(vidrep.VidrepError, match="size was 64x64"):
        vidrep.import_data(clips, out, size="32x32")
    for name in ("clip11.mp4", "more/clip0.mp4"):
        (clips / name).unlink()
    with pytest.raises(vidrep.VidrepError, match="other inputs"):
        vidrep.import_data(clips, out)
    assert len(vidrep.open_dataset(out).episodes) == 6
    assert len(vidrep.import_data(clips, out, overwrite=True).episodes) == 4


def test_a_second_writer_is_turned_away(tmp_path, clips, cli_error):
    with folders.claim(tmp_path / "out", "dataset", {}):
        assert "Another command" in cli_error("import", clips, "--out", tmp_path / "out")
        assert (tmp_path / "out" / folders.REQUEST).exists()


def test_python_episodes_resume_only_if_they_are_the_same(tmp_path, clip, imported, monkeypatch):
    monkeypatch.setattr(given_episodes, "SHARD_FRAMES", 4)
    episodes, out = [clip([n, n + 1]) for n in range(6)], tmp_path / "out"

    def interrupted():
        yield from episodes[:5]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        vidrep.import_data(interrupted(), out, noise="diamonds")
    before = written(out)
    resumed = vidrep.import_data(episodes, out, noise="diamonds")
    assert len(before) == 2
    assert before.items() < written(out).items()
    assert resumed.fingerprint == imported(episodes, noise="diamonds").fingerprint
    for others in (episodes[::-1], episodes[:4], episodes * 2):
        with pytest.raises(vidrep.VidrepError, match="other episodes"):
            vidrep.import_data(others, out, noise="diamonds")


@pytest.fixture
def two_shards(tmp_path):
    """Files for a shard that is small, and then for one that is large and slow."""
    (tmp_path / "arrays").mkdir()
    for number in range(executing.SHARD_SOURCES):
        np.save(tmp_path / "arrays" / f"{number}.npy", np.full((1, 8, 8, 3), number, np.uint8))
    noise = np.random.default_rng(0).integers(0, 256, (2500, 8, 8, 3), np.uint8)
    np.save(tmp_path / "arrays" / "999.npy", noise)
    return ["import", tmp_path / "arrays", "--out", tmp_path / "out", "--workers", "1"]


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
@pytest.mark.parametrize("mishap", ["kill", "full disk"])
def test_a_mishap_loses_no_finished_shard(tmp_path, two_shards, cli, imported, mishap):
    import resource

    out, command = tmp_path / "out", [sys.executable, "-m", "vidrep", *two_shards, "--skip-bad"]
    if mishap == "kill":
        with subprocess.Popen(command) as process:
            while process.poll() is None and not written(out):
                time.sleep(0.005)
            process.kill()
    else:
        limit = (resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
        ended = subprocess.run(
            command, preexec_fn=lambda: resource.setrlimit(*limit), capture_output=True, text=True
        )
        assert ended.returncode == 2
        assert "Free some disk space" in ended.stderr
    before = written(out)
    assert len(before) == 1
    with pytest.raises(vidrep.VidrepError, match="unfinished"):
        vidrep.open_dataset(out)
    assert cli(*two_shards)["fingerprint"] == imported(tmp_path / "arrays").fingerprint
    assert before.items() < written(out).items()
    assert not list(out.glob(".partial*"))


@pytest.mark.parametrize("suffix", [".avi", ".npz"])
def test_memory_grows_by_far_less_than_a_frame_for_each_frame(
    tmp_path, write_video, imported, suffix
):
    peaks = []
    for count in (100, 1100):
        frames, path = np.zeros((count, 48, 48, 3), np.uint8), tmp_path / f"{count}{suffix}"
        if suffix == ".npz":
            np.savez(path, frames=frames)
        else:
            write_video(path, frames, "mpeg4")
        tracemalloc.start()
        imported(path, size="48x48")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (peaks[1] - peaks[0]) / 1000 < 300  # bytes, where a frame has 6,912


def test_a_dry_run_prints_the_plan_that_the_dataset_stores(tmp_path, clips, cli, cli_error, capsys):
    (clips / "clip1.csv").write_text("time,steer,x\n0,1,2\n0.1,3,4\n")
    (clips / "notes.txt").write_text("sunny")
    command, out = ("import", clips, "--action", "steer"), tmp_path / "out"
    planned = cli(*command, "--out", out, "--dry-run")
    assert not out.exists()
    first = planned["sources"][0]
    assert (first["matched"], first["roles"]) == (
        "timestamp",
        {"action": ["steer"], "labels": ["time", "x"]},
    )
    assert planned["unused"] == [str(clips / "notes.txt")]
    cli(*command, "--out", out)
    decoded = {"cameras": {"camera": [[64, 96, 3]]}}
    assert vidrep.open_dataset(out).plan == [each | decoded for each in planned["sources"]]
    assert cli(*command, "--out", out, "--append", "--dry-run")["sources"] == []
    assert main([*map(str, command), "--dry-run"]) == 0
    assert "action: steer; labels: time, x" in capsys.readouterr().out
    assert "Give --out" in cli_error(*command)


def test_a_bad_log_is_refused_before_any_frame_is_stored(tmp_path, clips, cli_error):
    (clips / "more" / "clip0.csv").write_text("action\n1\n2\n3\n")
    assert "3 rows of action for 2 frames" in cli_error("import", clips, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_video_whose_packets_are_miscounted_is_planned_again(
    tmp_path, write_video, imported, shown, actions, monkeypatch
):
    path, survey = write_video(tmp_path / "a.mp4"), videos._survey
    path.with_suffix(".csv").write_text("action\n" + "".join(f"{n}\n" for n in range(12)))
    for length in (5, 13):
        monkeypatch.setattr(
            videos,
            "_survey",
            lambda *given, n=length: survey(*given)._replace(length=n, times=None),
        )
        dataset = imported(path)
        assert (shown(dataset), actions(dataset)) == ([list(range(12))], [list(range(11))])


def test_a_pointer_of_git_lfs_is_called_so(clips, refusal):
    (clips / "clip2b.mp4").write_text("version https://git-lfs.github.com/spec/v1\nsize 5\n")
    assert "git lfs pull" in refusal(clips)
