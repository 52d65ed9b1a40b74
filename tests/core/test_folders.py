import shutil

import pytest

from vidrep import VidrepError
from vidrep.core.contents import RECORD, own, record
from vidrep.core.files import atomic, check_new_file, write_text
from vidrep.core.folders import claim, finish, read_manifest


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")

    def write():
        with atomic(path) as temporary:
            temporary.write_text("half")
            raise OSError

    with pytest.raises(OSError):  # noqa: PT011
        write()
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("file", "old")]


def test_a_folder_of_other_files_is_refused_even_with_overwrite(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(VidrepError, match="did not write"), claim(tmp_path, "run", {}, True):
        pass
    assert [each.name for each in tmp_path.iterdir()] == ["thesis.tex"]


def test_overwrite_never_replaces_a_dataset_with_a_run(tmp_path):
    with claim(tmp_path, "dataset", {}):
        finish(tmp_path, "dataset", {"frames": 3})
    with (
        pytest.raises(VidrepError, match=r"holds a vidrep\.dataset"),
        claim(tmp_path, "run", {}, True),
    ):
        pass
    assert read_manifest(tmp_path, "dataset") == {"frames": 3}


def test_a_changed_request_is_named_and_overwrite_starts_afresh(tmp_path):
    with claim(tmp_path, "run", {"settings": {"steps": 1}}):
        finish(tmp_path, "run", {})
    changed = {"settings": {"steps": 2}}
    with (
        pytest.raises(VidrepError, match="steps was 1 and is now 2"),
        claim(tmp_path, "run", changed),
    ):
        pass
    with claim(tmp_path, "run", changed, overwrite=True) as work:
        assert read_manifest(tmp_path, "run") == {}
        finish(work, "run", {"steps": 2})
    assert read_manifest(tmp_path, "run") == {"steps": 2}


@pytest.mark.parametrize("moves", range(4))
def test_a_replacement_that_is_stopped_as_it_moves_in_still_arrives(tmp_path, monkeypatch, moves):
    def write(request, *names):
        with claim(tmp_path, "run", request, overwrite=True) as work:
            for name in names:
                own(work, name).write_text(str(request))
            finish(work, "run", request)

    write({"n": 1}, "encoder.safetensors", "checkpoint.safetensors")
    real, left = shutil.move, iter(range(moves))

    def move(*paths):
        if next(left, None) is None:
            raise KeyboardInterrupt
        real(*paths)

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "move", move)
        with pytest.raises(KeyboardInterrupt):
            write({"n": 2}, "encoder.safetensors", "metrics.jsonl")
    assert read_manifest(tmp_path, "run") == {"n": 2}
    assert (tmp_path / "encoder.safetensors").read_text() == "{'n': 2}"
    assert {path.stem for path in tmp_path.iterdir()} - {".lock", RECORD} == {
        "encoder",
        "metrics",
        "request",
        "manifest",
    }


def test_a_replaced_file_keeps_its_link_and_mode(tmp_path):
    real, link = tmp_path / "real.html", tmp_path / "link.html"
    real.write_text("old")
    real.chmod(0o600)
    link.symlink_to(real)
    write_text(link, "new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (
        True,
        "new",
        0o600,
    )


def test_what_a_killed_write_left_goes_with_the_next_attempt(tmp_path):
    for name in (".partial-7-model[1].pt2", ".partial-7-old-model[1].pt2"):
        (tmp_path / name).touch()
    check_new_file(tmp_path / "model[1].pt2", overwrite=False)
    assert [path.name for path in tmp_path.iterdir()] == [".partial-7-old-model[1].pt2"]


def test_a_second_writer_is_turned_away(tmp_path):
    with (
        claim(tmp_path, "run", {}),
        pytest.raises(VidrepError, match="Another command"),
        claim(tmp_path, "run", {}),
    ):
        pass


def test_only_recorded_files_inside_the_folder_are_replaced(tmp_path):
    folder, outside = tmp_path / "run", tmp_path / "thesis.tex"
    with claim(folder, "run", {}):
        own(folder, "anything.bin").write_text("ours")
        finish(folder, "run", {})
    record(folder, "../thesis.tex", str(outside), "link/thesis.tex")
    (folder / "link").symlink_to(tmp_path)
    mine = [outside, folder / "checkpoint.safetensors"]
    for path in mine:
        path.write_text("mine")
    with claim(folder, "run", {}, overwrite=True) as work:
        finish(work, "run", {})
    assert [path.exists() for path in (*mine, folder / "anything.bin")] == [True, True, False]
