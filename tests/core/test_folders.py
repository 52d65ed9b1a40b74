import pytest

from vidrep import VidrepError
from vidrep.core.files import atomic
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
    with (
        claim(tmp_path, "run", changed, overwrite=True),
        pytest.raises(VidrepError, match="unfinished"),
    ):
        read_manifest(tmp_path, "run")


def test_a_second_writer_is_turned_away(tmp_path):
    with (
        claim(tmp_path, "run", {}),
        pytest.raises(VidrepError, match="Another command"),
        claim(tmp_path, "run", {}),
    ):
        pass
