import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

RECORDS = [{"time": i / 10, "action": i, "x": i + 0.5} for i in range(4)]
COLUMNS = {key: [each[key] for each in RECORDS] for key in RECORDS[0]}


@pytest.fixture
def video(tmp_path, clip, write_video):
    return lambda name="run": write_video(tmp_path / "in" / f"{name}.mp4", clip(range(4), (48, 32)))


def write(path, content):
    path.parent.mkdir(exist_ok=True, parents=True)
    if path.suffix == ".parquet":
        pq.write_table(pa.table(content), path)
    elif path.suffix == ".npz":
        np.savez(path, **content)
    elif path.suffix == ".npy":
        np.save(path, content)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("run.parquet", COLUMNS),
        ("run.json", RECORDS),
        ("run.json", COLUMNS | {"fps": 10, "size": [48]}),
        ("run.json", {"fps": 10, "steps": RECORDS}),
        ("run.json", {"meta": {"fps": 10}, "data": {"steps": RECORDS}}),
        ("run.json", {"actions": RECORDS}),
        ("run.json", {str(i): RECORDS[i] for i in (2, 0, 1)}),
        ("run.json", "\n".join(map(json.dumps, RECORDS))),
        ("run_actions.json", [0, 1, 2]),
        ("run.txt", "time  action x\n0 0 0.5\n0.1   1 1.5\n0.2 2 2.5\n"),
        ("run.txt", "# driving log\n# time action\n0 0\n0.1 1\n0.2 2\n"),
        ("run.TXT", "time, action\n0, 0\n0.1, 1\n0.2, 2\n"),
        ("run.log", "time\taction\n0\t0\n0,1\t1\n0,2\t2\n"),
        ("run.txt", "action\n0\n1\n2\n"),
        ("data.txt", "action x\n0 1\n1 1\n2 1\n"),
        ("logs/run.csv", "action\n0\n1\n2\n"),
        ("run_action.npy", np.arange(3)),
        ("actions.npy", np.arange(4)[:, None]),
        ("run.npz", {"actions": [0, 1, 2], "qpos": np.ones((4, 2))}),
    ],
)
def test_a_log_of_any_kind_gives_the_same_actions(video, imported, actions, name, content):
    folder = video().parent
    write(folder / name, content)
    dataset = imported(folder)
    assert (actions(dataset), dataset.origin["unused"]) == ([[0, 1, 2]], [])


def test_parquet_keeps_vectors_and_dates(video, imported, actions):
    times = np.datetime64("2024-03-01T12:00", "ns") + np.arange(8) * 50_000_001
    vectors = [[i // 2, 0.125] for i in range(8)]
    write(video().with_suffix(".parquet"), {"timestamp": times, "action": vectors})
    assert actions(imported(video().parent)) == [[[0, 0.125], [1, 0.125], [2, 0.125]]]


def test_every_file_that_is_no_log_is_listed(video, cli, capsys, tmp_path, imported):
    folder = video().parent
    others = {
        "run.json": {"title": "An action film", "tags": ["a", "b", "c"]},
        "run.txt": "A car in action.\nIt turns left.\n",
        "metadata.csv": "video,year\nrun.mp4,2020\n",
        "run_state.npy": np.zeros((2, 4, 8)),
        "model.pt": "weights",
        "notes/todo.md": "more",
    }
    for name, content in others.items():
        write(folder / name, content)
    assert imported(folder).episodes[0].actions is None
    said = capsys.readouterr().err
    assert all(str(folder / name) in said for name in others)
    unused = cli("import", folder, "--out", tmp_path / "out")["unused"]
    assert sorted(unused) == sorted(str(folder / name) for name in others)


@pytest.mark.parametrize(
    ("name", "text"), [("run.json", '[{"action": 1}, {"ac'), ("run.parquet", "P")]
)
def test_a_damaged_log_is_refused(video, refusal, name, text):
    (video().parent / name).write_text(text)
    assert f"{name} is " in refusal(video().parent)


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("video", ["clip1.mp4", "clip2.mp4"]),
        ("Take", ["CLIP1", "clip2"]),
        ("path", ["D:\\old\\in\\clip1.mp4", "/home/me/clip2.mp4"]),
        ("episode_index", [1, 2]),
        ("episode_index", [0, 1]),
    ],
)
def test_one_log_serves_many_recordings(video, imported, actions, column, cells):
    folder = [video("clip1"), video("clip2")][0].parent
    rows = [f"{cell},{10 * n + i}" for i in range(4) for n, cell in enumerate(cells)]
    write(folder / "all.csv", "\n".join([f"{column},action", *rows, ""]))
    dataset = imported(folder)
    assert (actions(dataset), dataset.labels) == ([[0, 1, 2], [10, 11, 12]], {})


@pytest.mark.parametrize("rows", [RECORDS, COLUMNS])
def test_json_may_hold_each_recording_under_its_name(video, imported, actions, rows):
    folder = [video("a"), video("b"), video("c")][0].parent
    write(folder / "all.json", {"c.mp4": rows, "a.mp4": rows})
    assert actions(imported(folder)) == [[0, 1, 2], None, [0, 1, 2]]


def test_an_action_that_is_spelt_two_ways_is_pointed_out(video, imported, capsys):
    write(video().with_suffix(".csv"), "action\nleft\nLeft\nup\n")
    imported(video())
    assert "'Left' and 'left' count as two" in capsys.readouterr().err


def test_one_log_names_the_images_of_many_folders(tmp_path, write_frames, imported, actions):
    for name in "ab":
        write_frames(tmp_path / "in" / name, numbers=range(3))
    records = {f"{name}/{i}.png": {"action": f"{name}{i}"} for name in "ba" for i in range(3)}
    write(tmp_path / "in" / "log.json", records)
    assert actions(imported(tmp_path / "in")) == [["a0", "a1"], ["b0", "b1"]]


def test_a_log_for_many_must_show_which_rows_are_whose(video, imported, actions, capsys):
    folder = [video("a"), video("b")][0].parent
    write(folder / "all.csv", "action\n" + "1\n" * 8)
    write(folder / "classes.csv", "video,action\na.mp4,jump\nb.mp4,run\n")
    assert actions(imported(folder)) == [None, None]
    assert capsys.readouterr().err.count("Nothing shows which recording") == 2


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("driving_log.csv", "C:\\IMG\\center_{0}.png, C:\\IMG\\left_{0}.png, {1}, 0.5"),
        ("data.txt", "center_{0}.png left_{0}.png {1} 0.5"),
        ("IMG.csv", "center_{0}.png;left_{0}.png;{1};0.5;"),
    ],
)
def test_a_table_without_a_header_is_read_once_its_columns_are_named(
    tmp_path, write_frames, imported, actions, shown, name, row
):
    write_frames(tmp_path / "in" / "IMG", "center_{}.png", range(4))
    write_frames(tmp_path / "in" / "IMG", [f"left_{i}.png" for i in range(4)], range(4, 8))
    write(tmp_path / "in" / name, "".join(row.format(i, i / 4) + "\n" for i in (0, 2, 3)))
    settings = {"columns": "center,left,steering,throttle", "action": "steering,throttle"}
    dataset = imported(tmp_path / "in", camera=["left", "center"], **settings)
    assert actions(dataset) == [[[0, 0.5], [None, None], [0.5, 0.5]]]
    assert shown(dataset) == [[4, 5, 6, 7]]


def test_named_columns_must_fit_and_replace_a_header(video, imported, refusal, actions):
    write(video().with_suffix(".csv"), "a,b\n0,5\n1,5\n2,5\n")
    assert actions(imported(video(), columns="action,x")) == [[0, 1, 2]]
    assert "has 2 columns, and --columns names 3" in refusal(video(), columns="action,x,y")
    assert "has 2 columns, and --columns names 1" in refusal(video(), columns="action")


def test_the_user_names_the_action(video, imported, refusal, actions, capsys):
    write(video().with_suffix(".csv"), "Throttle,Steering Angle,speed\n" + "1,0.5,9\n" * 4)
    imported(video())
    assert "name them with --action" in capsys.readouterr().err
    dataset = imported(video(), action=["steering*", "throttle"])
    assert (actions(dataset), list(dataset.labels)) == ([[[0.5, 1]] * 3], ["speed"])
    assert "Did you mean 'throttle'" in refusal(video(), action="throtle")
    assert "Did you mean 'throttle'" in refusal(video(), action="speed,throtle")


def test_keys_beside_a_mouse_have_the_same_components_in_every_log(video, imported, actions):
    for name, held, typed in (("a", [["w"], [], ["a", "w"]], "2"), ("b", [["s"], [], []], "w")):
        records = [
            {
                "mouse": {"dx": i, "buttons": [0] if (name, i) == ("b", 1) else []},
                "keyboard": {"keys": keys, "chars": typed * (i == 0)},
            }
            for i, keys in enumerate(held)
        ]
        write(video(name).with_suffix(".jsonl"), "\n".join(map(json.dumps, records)))
    dataset = imported(video("a").parent, action=["keyboard.keys", "mouse_*"])
    assert actions(dataset) == [
        [[0, 0, 1, 0, 0], [0, 0, 0, 1, 0], [1, 0, 1, 2, 0]],
        [[0, 1, 0, 0, 0], [0, 0, 0, 1, 1], [0, 0, 0, 2, 0]],
    ]
    assert dataset.action_components[:2] == ["keyboard_keys=a", "keyboard_keys=s"]
    assert not dataset.types["action"].discrete
    assert dataset.types["label/keyboard_chars"].names == ("2", "w")
    only = imported(video("a").parent, action="keyboard_keys=w")
    assert actions(only) == [[[1], [0], [1]], [[0], [0], [0]]]


@pytest.mark.parametrize(
    ("header", "action"),
    [
        ("action_y,x,action_x", [1, 3]),
        ("action_steer,x,action_time", 1),
        ("action_0,action_grip,action_1", [1, 2, 3]),
    ],
)
def test_columns_named_action_are_the_action_in_their_order(video, imported, header, action):
    write(video().with_suffix(".csv"), f"{header}\n" + "1,2,3\n" * 4)
    assert imported(video()).episodes[0].actions.tolist() == [action] * 3
