import json
import os

import numpy as np
import pytest

import vidrep
from vidrep.data import shards
from vidrep.importing import file_import


@pytest.fixture
def film(tmp_path, clip, write_video, monkeypatch):
    """Write video n, which shows 4n to 4n + 3. Two fill a shard."""
    monkeypatch.setattr(file_import, "SHARD_SOURCES", 2)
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


def test_a_failed_append_loses_nothing_and_resumes(tmp_path, film, cli, cli_error, shown):
    out = tmp_path / "out"
    before = vidrep.import_data(film(0).parent, out).fingerprint
    new = [film(n) for n in (1, 2, 3)]
    new[2].with_suffix(".csv").write_text("action\n1\n")
    command = ("import", tmp_path / "in", "--out", out, "--append", "--workers", 1)
    assert "1 rows of action for 4 frames" in cli_error(*command)
    assert vidrep.open_dataset(out).fingerprint == before
    spoil(*new[:2])
    assert len(cli(*command, "--skip-bad")["skipped"]) == 1
    new[2].with_suffix(".csv").unlink()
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
