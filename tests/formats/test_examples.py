"""Every kind of result that format 2 knew opens, resumes and acts as it did. See `examples.py`."""

import json
import runpy
import tarfile
from pathlib import Path

import numpy as np
import pytest

import vidrep
from vidrep.core.contents import RECORD, own_paths
from vidrep.runs.tensors import load_tensors, save_tensors

EXAMPLES = runpy.run_path(str(Path(__file__).with_name("examples.py")))
COMMANDS, STOPS, outputs = (EXAMPLES[name] for name in ("COMMANDS", "STOPS", "outputs"))


@pytest.fixture
def expected(request, tmp_path, monkeypatch, in_process):
    """Unpack the examples into the working folder, and point the paths that they hold there."""

    def moved(text):
        return text.replace(str(EXAMPLES["HOME"]), str(tmp_path))

    version = getattr(request, "param", "2")
    with tarfile.open(Path(__file__).with_name(version) / "examples.tar.xz") as packed:
        packed.extractall(tmp_path, filter="data")
    for path in tmp_path.rglob("*.json"):
        path.write_text(moved(path.read_text()))
    for path in tmp_path.rglob("*.safetensors"):
        if str(EXAMPLES["HOME"]).encode() in path.read_bytes():
            groups, notes = load_tensors(path)
            save_tensors(path, groups, json.loads(moved(json.dumps(notes))))
            (path.parent / RECORD).unlink()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VIDREP_PRECISION", "float32")
    return json.loads(Path("outputs.json").read_text())


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*.safetensors")}


@pytest.mark.parametrize("expected", "23", indirect=True)
def test_finished_results_give_what_they_gave(expected):
    for name in (name for name in COMMANDS if name in expected):
        np.testing.assert_allclose(outputs(name), expected[name], 1e-3, 1e-3, err_msg=name)


@pytest.mark.parametrize("expected", "123", indirect=True)
def test_their_commands_find_nothing_left_to_do(expected):
    for name in (name for name in COMMANDS if name in expected):
        before = contents(name)
        COMMANDS[name](name)
        assert (contents(name), outputs(name)) == (before, pytest.approx(expected[name], abs=1e-3))


RESTARTED = [name for name in STOPS if name.startswith("agent") and "ppo" not in name]


@pytest.mark.parametrize("name", RESTARTED)
def test_unfinished_imitation_starts_again_and_says_so(name, expected, capsys):
    COMMANDS[name](folder := f"unfinished-{name}")
    assert "by an earlier version of vidrep, and starts again" in capsys.readouterr().err
    COMMANDS[name]("fresh")
    assert outputs(folder) == outputs("fresh")


@pytest.mark.parametrize("name", sorted(STOPS.keys() - {*RESTARTED, "demo"}))
def test_unfinished_results_resume_to_what_they_would_have_become(name, expected):
    COMMANDS[name](folder := f"unfinished-{name}")
    np.testing.assert_allclose(outputs(folder), expected[folder], 0.02, 0.005)


def test_an_unfinished_demo_ends_and_keeps_what_it_had(expected):
    before = {path: path.read_bytes() for path in Path("unfinished-demo/played").glob("shard*")}
    assert Path(COMMANDS["demo"]("unfinished-demo")["report"]).stat().st_size
    assert before
    assert {path: path.read_bytes() for path in before} == before


def test_overwriting_knows_every_file_of_theirs_and_no_other(expected):
    for request in Path().rglob("request.json"):
        folder = request.parent
        (folder / "notes.txt").write_text("mine")
        known = own_paths(folder)
        left = {
            path.name
            for path in folder.rglob("*")
            if path.is_file() and not any(map(path.is_relative_to, known))
        }
        assert left - {"manifest.json", ".lock"} == {"request.json", "notes.txt"}, folder


def test_a_dataset_that_stored_a_frames_key_takes_more(expected):
    EXAMPLES["save_take"]("more/2.npz", 20)
    data = vidrep.import_data("more", "keyed", append=True)
    assert list(data.cameras) == ["camera"]
    assert [each.frames[0].max() for each in data.episodes] == [11, 21]


def test_a_table_and_an_index_of_vectors_are_read(expected):
    assert vidrep.write_report("table.csv", "page.html")["missing"] == 0
    stored = np.load("vectors.npy")
    vidrep.encode("run", "robot", "vectors.npy", overwrite=True)
    np.testing.assert_allclose(np.load("vectors.npy"), stored, atol=1e-3)


def test_an_edit_to_their_network_is_noticed(expected):
    Path("example_network.py").write_text(EXAMPLES["FILES"]["example_network.py"] + "\n# edited")
    for name in ("run-network", "agent-network"):
        with pytest.raises(vidrep.VidrepError, match="has been edited"):
            outputs(name)


def test_their_supervised_run_is_tested_on_the_episode_that_it_left_out(expected):
    for run in ("run-supervised", vidrep.load_encoder("run-supervised")):
        assert vidrep.probe(run, "robot")["frames"]["test"] == 13
