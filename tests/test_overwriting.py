"""--overwrite replaces what vidrep wrote, once the new result is whole, and nothing else."""

import pickle

import numpy as np
import pytest

import vidrep
from vidrep.core import folders
from vidrep.core.contents import record
from vidrep.core.files import kind_of

RUN = {"steps": 2, "batch_size": 4, "features": 4}
PPO = {"steps": 8, "envs": 1, "rollout": 8, "episodes": 1}


def keepsakes(*places):
    files = [place / name for place in places for name in ("notes.txt", "originals/shard-notes")]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("mine")
    return lambda: [file.read_text() for file in files] == ["mine"] * len(files)


@pytest.fixture
def take(tmp_path):
    def write(level, table):
        np.save(tmp_path / "take.npy", np.full((3, 8, 8, 3), level, np.uint8))
        (tmp_path / "take.csv").write_text(table)
        return vidrep.import_data(tmp_path / "take.npy", tmp_path / "data", overwrite=True)

    return write


def test_a_users_files_in_a_dataset_are_kept(take, tmp_path):
    take(1, "x\n1\n2\n3\n")
    kept = keepsakes(tmp_path / "data")
    assert take(2, "x\n4\n5\n6\n").episodes[0].labels["x"].tolist() == [4, 5, 6]
    assert kept()


def test_a_run_keeps_its_agents_and_its_input(tmp_path):
    run = tmp_path / "run"
    vidrep.pretrain(vidrep.collect("gridworld", tmp_path / "data", frames=300), run, **RUN)
    agent = vidrep.rl(run, "gridworld", **PPO)
    (tmp_path / "data").rename(run / "data")
    assert (
        vidrep.pretrain(run / "data", run, overwrite=True, seed=1, **RUN)["settings"]["seed"] == 1
    )
    assert vidrep.info(agent["path"]) == agent
    assert len(vidrep.open_dataset(run / "data").frames[:]) == 300


def test_an_agent_keeps_a_users_files(run, tmp_path):
    vidrep.rl(run, "gridworld", tmp_path, **PPO)
    kept = keepsakes(tmp_path)
    vidrep.rl(None, "gridworld", tmp_path, observe="state", overwrite=True, **PPO)
    assert kept()
    assert not (tmp_path / "encoder.safetensors").exists()


def test_a_comparison_loses_its_own_stages_and_no_more(tmp_path):
    study = tmp_path / "study"
    stage, other = study / "stages" / f"pretrain-{'0' * 16}", study / "stages" / f"rl-{'0' * 16}"
    for folder, kind in (
        (tmp_path, "comparison"),
        (study, "study"),
        (stage, "run"),
        (other, "agent"),
    ):
        with folders.claim(folder, kind, {}):
            folders.finish(folder, kind, {})
    record(tmp_path, "study")
    record(study, f"stages/{stage.name}", f"stages/{other.name}")
    kept = keepsakes(tmp_path, study, stage)
    with folders.claim(tmp_path, "comparison", {}, overwrite=True) as work:
        with folders.claim(work / "study", "study", {"name": "new"}):
            folders.finish(work / "study", "study", {"name": "new"})
        folders.finish(work, "comparison", {})
    assert kept()
    assert folders.read_manifest(study, "study") == {"name": "new"}
    assert (kind_of(stage), other.exists()) == (None, False)


def test_the_old_dataset_stands_when_the_new_one_is_refused(take, tmp_path):
    take(1, "x\n1\n2\n3\n")
    with pytest.raises(vidrep.VidrepError, match="5 rows"):
        take(2, "x\n1\n2\n3\n4\n5\n")
    assert vidrep.open_dataset(tmp_path / "data").frames[:].max() == 1
    assert take(3, "x\n1\n2\n3\n").frames[:].max() == 3


@pytest.mark.parametrize("replacing", [False, True])
def test_repeating_a_stopped_overwrite_resumes_it(replacing, static, tmp_path, stopped_at):
    data = static(9, 9)
    if replacing:
        vidrep.pretrain(data, tmp_path, **RUN)
    with stopped_at(3):
        vidrep.pretrain(data, tmp_path, overwrite=True, **RUN | {"steps": 5})
    assert not replacing or vidrep.info(tmp_path)["steps"] == 2
    summary = vidrep.pretrain(data, tmp_path, overwrite=True, **RUN | {"steps": 5})
    assert (summary["resumed_from"], summary["steps"]) == (3, 5)


def test_an_open_dataset_never_mixes_with_its_replacement(take, tmp_path):
    read = take(1, "x\n1\n2\n3\n")
    unread, pickled = vidrep.open_dataset(tmp_path / "data"), pickle.dumps(read)
    read.frames[0], unread.episodes[0].labels
    take(2, "x\n4\n5\n6\n")
    assert read.frames[1].max() == 1
    for use in (
        lambda: read.episodes[0].labels,
        lambda: unread.frames[0],
        lambda: pickle.loads(pickled),
    ):
        with pytest.raises(vidrep.VidrepError, match="Open it again"):
            use()


def test_nothing_is_removed_through_a_linked_subfolder(static, tmp_path):
    data, other = static(9, 9), tmp_path / "shared" / "events.out.tfevents.1.other"
    other.parent.mkdir()
    other.touch()
    vidrep.pretrain(data, tmp_path / "run", **RUN)
    (tmp_path / "run" / "tensorboard").symlink_to(other.parent)
    vidrep.pretrain(data, tmp_path / "run", overwrite=True, **RUN)
    assert other.exists()
