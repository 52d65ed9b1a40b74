import json
import os
import shutil

import numpy as np
import pytest

import vidrep
from vidrep.data import shards
from vidrep.importing import executing


@pytest.fixture
def film(tmp_path, clip, write_video, monkeypatch):
    """Write video n, which shows 4n to 4n + 3. Two fill a shard."""
    monkeypatch.setattr(executing, "SHARD_SOURCES", 2)
    return lambda n, folder="in": write_video(
        tmp_path / folder / f"clip{n}.mp4", clip(range(4 * n, 4 * n + 4))
    )


def spoil(*videos):
    """Make videos undecodable, and keep the size and time by which they are known."""
    for path in videos:
        status = path.stat()
        path.write_bytes(bytes(status.st_size))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def as_before_sources_were_listed(out):
    """Rewrite a dataset's shards without their lists of sources, as a release wrote them."""
    manifest = json.loads((out / "manifest.json").read_text())
    for number in range(len(manifest["shards"])):
        shard = shards.Shard(out, number)
        arrays = shard._read_index()
        header = json.loads(arrays["header"].tobytes())
        del header["notes"]["sources"]
        shard.index_path.write_bytes(shards._pack(arrays, header))
        manifest["shards"][number] = shards.Shard(out, number).sha256
    (out / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("listed", [True, False])
def test_recordings_and_actions_are_added_without_decoding_the_old(
    tmp_path, film, shown, actions, listed
):
    old, out = [film(n) for n in range(3)], tmp_path / "out"
    vidrep.import_data(tmp_path / "in", out, size="48x32", crop="96x64+0+0")
    if not listed:
        as_before_sources_were_listed(out)
    spoil(*old)
    film(3).with_suffix(".csv").write_text("action\nb\nb\nb\n")
    old[1].with_suffix(".csv").write_text("time,action\n0,a\n0.2,c\n0.3,c\n")
    grown = vidrep.import_data(tmp_path / "in", out, append=True)
    assert shown(grown) == np.arange(16).reshape(4, 4).tolist()
    assert actions(grown) == [None, ["a", None, "c"], None, ["b"] * 3]
    assert grown.episodes[1].sources == [str(old[1])] * 4
    assert grown.geometry.accepted == [(32, 48, 3), (64, 96, 3)]
    assert vidrep.import_data(tmp_path / "in", out, append=True).fingerprint == grown.fingerprint
    assert not [path.name for path in out.iterdir() if path.is_dir()]


def test_a_log_alone_finds_the_recordings_that_it_is_for(tmp_path, film, actions, cli):
    folder = [film(0), film(1)][0].parent
    vidrep.import_data(folder, tmp_path / "out", stride=2)
    spoil(folder / "clip0.mp4")
    (tmp_path / "later.csv").write_text("video,turn\n" + "".join(f"clip1,{n}\n" for n in range(4)))
    cli("import", tmp_path / "later.csv", "--out", tmp_path / "out", "--append", "--action", "turn")
    assert actions(vidrep.open_dataset(tmp_path / "out")) == [None, [0]]


def test_a_run_still_names_the_data_that_it_saw(tmp_path, film, cli, capsys):
    out = tmp_path / "out"
    before = vidrep.import_data([film(n) for n in range(3)], out, size="16x16")
    frames = before.frames[:]
    vidrep.pretrain(out, tmp_path / "run", objective="autoencoder", steps=1, batch_size=2)
    summary = cli("import", film(3, "more"), "--out", out, "--append")
    seen = {"fingerprint": cli("info", tmp_path / "run")["dataset"], "episodes": 3, "frames": 12}
    assert summary["origin"]["appended"][0]["before"] == seen
    assert summary["fingerprint"] != seen["fingerprint"] == before.fingerprint
    np.testing.assert_array_equal(before.frames, frames)


def test_a_script_that_imports_and_appends_can_be_run_again(tmp_path, film, cli):
    first = ("import", film(0).parent, "--out", tmp_path / "out", "--fps", 5)
    second = ("import", film(1, "more"), "--out", tmp_path / "out", "--append")
    frames = [cli(*command)["frames"] for command in (first, second, first, second)]
    assert frames == [2, 4, 4, 4]


def test_a_failed_append_loses_nothing_and_resumes(
    tmp_path, film, write_frames, cli, cli_error, shown
):
    out = tmp_path / "out"
    before = vidrep.import_data(film(0).parent, out).fingerprint
    new = [film(n) for n in (1, 2)]
    frames = write_frames(tmp_path / "in" / "clip3", numbers=range(12, 16))
    (frames / "14.png").write_bytes(b"only decoding shows this")
    command = ("import", tmp_path / "in", "--out", out, "--append", "--workers", 1)
    assert "14.png is damaged" in cli_error(*command)
    assert vidrep.open_dataset(out).fingerprint == before
    spoil(*new)
    assert len(cli(*command, "--skip-bad")["skipped"]) == 1
    write_frames(frames, numbers=[14])
    assert cli(*command)["skipped"] == []
    assert shown(vidrep.open_dataset(out)) == np.arange(16).reshape(4, 4).tolist()


def test_a_bad_log_does_not_take_away_the_recording_that_it_is_for(tmp_path, film, shown):
    videos, out = [film(0), film(1)], tmp_path / "out"
    vidrep.import_data(tmp_path / "in", out)
    videos[0].with_suffix(".csv").write_text("action\n1\n")
    videos[1].with_suffix(".csv").write_text("action\n1\n2\n3\n")
    grown = vidrep.import_data(tmp_path / "in", out, append=True, skip_bad=True)
    assert shown(grown) == [[0, 1, 2, 3], [4, 5, 6, 7]]
    assert [each["input"] for each in grown.origin["skipped"]] == [str(videos[0])]


def test_what_does_not_fit_the_dataset_is_refused(tmp_path, film, cli_error):
    film(0).with_suffix(".csv").write_text("action\n1\n2\n3\n")
    before = vidrep.import_data(tmp_path / "in", tmp_path / "out").fingerprint
    film(1).with_suffix(".csv").write_text("action\na\nb\nc\n")
    command = ("import", tmp_path / "in", "--out", tmp_path / "out", "--append")
    assert "action is numbers in" in cli_error(*command)
    assert "takes the dataset's own" in cli_error(*command, "--size", "32x32")
    assert "Give one" in cli_error(*command, "--overwrite")
    assert vidrep.open_dataset(tmp_path / "out").fingerprint == before


def test_a_release_s_import_is_the_same_request_beside_a_log_that_it_did_not_read(tmp_path, film):
    folder, out = film(0).parent, tmp_path / "out"
    vidrep.import_data(folder, out)
    as_before_sources_were_listed(out)
    request = json.loads((out / "request.json").read_text())
    request["settings"] = {"size": "64x64", "stride": 1, "seed": 0} | dict.fromkeys(
        ["pad", "grey", "cut_scenes", "incoming_actions"], False
    )
    (out / "request.json").write_text(json.dumps(request))
    (folder / "clip0.txt").write_text("action\n1\n2\n3\n")
    assert vidrep.import_data(folder, out).episodes[0].actions is None
    assert vidrep.import_data(folder, out, append=True).episodes[0].actions.tolist() == [1, 2, 3]


def driven(film, number, header="turn", rows=("left", "right", "left", "left")):
    video = film(number)
    video.with_suffix(".csv").write_text("\n".join([header, *rows, ""]))
    return video


@pytest.fixture
def guessed(tmp_path, film):
    """The output of `label`, for three videos with named actions and one without."""
    for number in range(3):
        driven(film, number, rows=["a", "b", "c", "c"] if number else ["c"] * 4)
    vidrep.import_data(film(3).parent, tmp_path / "data", size="16x16", action="turn")
    vidrep.label(tmp_path / "data", tmp_path / "guessed", steps=2, batch_size=4)
    return vidrep.open_dataset(tmp_path / "guessed")


def test_the_output_of_label_keeps_its_actions_and_guesses(
    tmp_path, film, guessed, imported, actions
):
    before = actions(guessed)
    assert actions(imported(guessed)) == before
    assert actions(imported(guessed, episodes="0,3")) == before[::3]
    assert actions(imported(guessed, episodes="3")) == before[3:]
    driven(film, 4, rows="ZZZZ")
    os.utime(tmp_path / "in" / "clip1.mp4", (0, 0))
    grown = vidrep.import_data(tmp_path / "in", guessed.path, append=True)
    assert actions(grown) == [*before, ["Z"] * 3]
    assert [each.guessed for each in grown.episodes] == [False, False, False, True, False]


def test_an_offset_is_for_the_logs_that_it_was_given_with(tmp_path, film, actions):
    rows, out = [f"{i / 10},{i}" for i in range(4)], tmp_path / "out"
    first = driven(film, 0, "time,action", rows)
    vidrep.import_data(first.parent, out)
    late = driven(film, 1, "time,action", rows)
    for path in (first, first.with_suffix(".csv")):
        os.utime(path, (0, 0))
    vidrep.import_data(first.parent, out, append=True, log_offset=0.1)
    driven(film, 2, "time,action", rows)
    os.utime(late, (0, 0))
    grown = vidrep.import_data(first.parent, out, append=True)
    assert actions(grown) == [[0, 1, 2], [None, 0, 1], [0, 1, 2]]
    assert [each.get("options") for each in grown.plan] == [None, {"log_offset": 0.1}, None]


@pytest.mark.parametrize("text", ["action\n1\n2\n3\n", "video,action\nclip0,1\nclip0,2\nclip0,3\n"])
def test_a_log_from_elsewhere_outlasts_a_touch_of_its_video(
    tmp_path, film, actions, cli_error, text
):
    video, out, log = film(0), tmp_path / "out", tmp_path / "later.csv"
    vidrep.import_data(video.parent, out)
    log.write_text(text)
    vidrep.import_data(log, out, append=True)
    os.utime(video, (0, 0))
    film(1)
    assert actions(vidrep.import_data(video.parent, out, append=True)) == [[1, 2, 3], None]
    log.unlink()
    assert actions(vidrep.import_data(video.parent, out, append=True)) == [[1, 2, 3], None]
    os.utime(video, (1, 1))
    assert "would lose the actions" in cli_error("import", video.parent, "--out", out, "--append")


def test_a_key_may_first_be_held_in_an_appended_log(tmp_path, film, actions):
    out = tmp_path / "out"
    vidrep.import_data(driven(film, 0, "keys,x", ["w,5"] * 3).parent, out, action="keys,x")
    grown = vidrep.import_data(driven(film, 1, "keys,x", ["a+w,6"] * 3).parent, out, append=True)
    assert grown.action_components == ["keys=a", "keys=w", "x"]
    assert actions(grown) == [[[0, 1, 5]] * 3, [[1, 1, 6]] * 3]


def test_a_copy_takes_more_recordings_as_its_parent_did(tmp_path, clip, imported, shown):
    paths = [tmp_path / f"{n}.npy" for n in range(2)]
    for path in paths:
        np.save(path, clip()[..., ::-1])
    parent = imported(paths[0], stride=2, bgr=True)
    copy = imported(parent, size="48x32", stride=2)
    shutil.rmtree(parent.path)
    grown = vidrep.import_data([paths[1], imported(copy)], copy.path, append=True)
    assert (shown(grown), grown.action_repeat) == ([[0, 4, 8]] * 3, 4)


@pytest.mark.parametrize("moves", [0, 1, 3])
def test_an_append_that_is_killed_while_it_moves_in_can_be_repeated(
    tmp_path, film, shown, monkeypatch, moves
):
    out, move, done = tmp_path / "out", shutil.move, []
    vidrep.import_data(film(0).parent, out, size="48x32")

    def dying(*paths):
        if len(done) == moves:
            raise KeyboardInterrupt
        done.append(move(*paths))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(shutil, "move", dying)
        vidrep.import_data(film(1), out, append=True)
    grown = vidrep.import_data(tmp_path / "in" / "clip1.mp4", out, append=True)
    assert shown(grown) == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_naming_the_action_later_reads_the_logs_that_gave_none(tmp_path, film, actions):
    video, out = driven(film, 0), tmp_path / "out"
    vidrep.import_data(video, out)
    spoil(video)
    assert actions(vidrep.import_data(video, out, append=True, action="turn")) == [
        ["left", "right", "left"]
    ]


def test_a_log_that_is_named_is_read_with_the_options_that_are_given(
    tmp_path, film, actions, capsys
):
    videos = [driven(film, n, "time,action", [f"{i / 10},{i}" for i in range(4)]) for n in (0, 1)]
    out = vidrep.import_data(videos[0].parent, tmp_path / "out").path
    same = vidrep.import_data(videos[0].parent, out, append=True, log_offset=0.1)
    assert actions(same) == [[0, 1, 2]] * 2
    assert "give the log's own path" in capsys.readouterr().err
    moved = vidrep.import_data(videos[1].with_suffix(".csv"), out, append=True, log_offset=0.1)
    assert actions(moved) == [[0, 1, 2], [None, 0, 1]]


def test_the_only_log_may_be_corrected_to_another_form(tmp_path, film, actions):
    video = driven(film, 0, "action", "123")
    vidrep.import_data(video, tmp_path / "out")
    video.with_suffix(".csv").write_text("action\na\nb\nc\n")
    assert actions(vidrep.import_data(video, tmp_path / "out", append=True)) == [["a", "b", "c"]]


def test_guesses_are_not_lost_to_a_touch_of_their_video(tmp_path, guessed, cli_error):
    os.utime(tmp_path / "in" / "clip3.mp4", (0, 0))
    assert "would lose" in cli_error("import", tmp_path / "in", "--out", guessed.path, "--append")


def as_format_2(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    del manifest["rate"], manifest["components"], manifest["origin"]["recordings"]
    (folder / "manifest.json").write_text(json.dumps(manifest | {"version": 2, "action_repeat": 1}))


def test_a_dataset_of_format_2_is_appended_to_as_it_was_read(tmp_path, clip, imported, actions):
    paths = [tmp_path / f"{n}.npz" for n in range(2)]
    for path in paths:
        np.savez(path, frames=clip(range(7)), dx=np.ones(7))
    old = imported(paths[0], action="dx", relative="none", stride=3)
    as_format_2(old.path)
    grown = vidrep.import_data(paths, old.path, append=True)
    assert (actions(grown), grown.action_repeat) == ([[1, 1]] * 2, 3)
    summed = imported(paths[1], action="dx", stride=3)
    with pytest.raises(vidrep.VidrepError, match="--relative is none"):
        imported([grown, summed])
