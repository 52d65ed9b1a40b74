import json
import tracemalloc

import numpy as np
import pytest

CLEAN = "action,reward,x,room\nUP,0.5,1200.25,café\nNONE,-1,2,hall\nUP,0,3.125,hall\n"
SEMICOLONS = CLEAN.replace(",", ";")
RECORDS = [
    {"Action": "UP", "reward": 0.5, "x": 1200.25, "room": "café"},
    {"action": "NONE", "reward": -1, "x": 2, "room": "hall"},
    {"room": "hall", "action": "UP", "reward": 0, "x": 3.125},
]


@pytest.fixture
def beside(tmp_path, clip):
    """Return a recording of three frames that has the given side file."""

    def write(content, name="take.csv"):
        np.save(tmp_path / "take.npy", clip(range(3), (12, 8)))
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "take.npy"

    return write


SAVED = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands": SEMICOLONS.replace(".", ",").replace("1200", "1.200"),
    "quoted thousands": CLEAN.replace("1200.25", '"1,200.25"'),
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "byte-order mark": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Windows code page": CLEAN.encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "untidy header": CLEAN.replace("action,reward,x", ' Action , "REWARD",X '),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "title": "Frame, action and reward of run 3\nrate,30\n\n" + CLEAN,
    "padded title": "Actions;;;\n;;;\n" + SEMICOLONS,
    "units": CLEAN.replace("room\n", "room\n-,,m/s,-\n"),
    "units in brackets": "Run 3\n"
    + SEMICOLONS.replace("room\n", "room\n[-];[points];(mm);\n;;;\n"),
    "separator hint": "sep=;\n" + SEMICOLONS,
    "row numbers": "".join(
        f"{n},{line}\n" for n, line in zip(["", 0, 1, 2], CLEAN.splitlines(), strict=True)
    ),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "JSON Lines": "\ufeff" + "\n\n".join(map(json.dumps, RECORDS)),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them_read_as_the_clean_one(beside, imported, form):
    dataset = imported(beside(SAVED[form], "take.jsonl" if form == "JSON Lines" else "TAKE.CSV"))
    [episode] = dataset.episodes
    assert [dataset.action_names[action] for action in episode.actions] == ["UP", "NONE"]
    assert episode.rewards.tolist() == [0.5, -1]
    assert episode.labels.keys() == {"x", "room"}
    assert episode.labels["x"].tolist() == [1200.25, 2, 3.125]
    assert dataset.types["label/room"].names == ("café", "hall")


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("Run 1, morning\nx\n0,5\n1,5\n2\n", [0.5, 1.5, 2]),
        ("Positions\nx\n4\n5\n6", [4, 5, 6]),
        ("# x\n4.0e+00\n5\nNA\n", [4, 5, None]),
        ('x\n4\n""\n6\n', [4, None, 6]),
        ("x\nNA\n5\n6\n", [None, 5, 6]),
        ("x\nTRUE\nfalse\n", [1, 0, None]),
        ("x,frame\n6,2\n4,0\n", [4, None, 6]),
        ("x,y\nm,m\n4,1\n5,1\n6,1\n", [4, 5, 6]),
        ("x,y\n[m],[deg/s]\n4,1\n5,1\n6,1\n", [4, 5, 6]),
        ("x,y,z\nm,lux,-\n4,1,a\n5,1,b\n6,1,c\n", [4, 5, 6]),
        ("Run 1,morning\nv,x\n1,4\n1,5\n1,6\n", [4, 5, 6]),
        ("key,x\ns,\nw,5\nm,6\n", [None, 5, 6]),
    ],
)
def test_a_lone_label_keeps_its_rows(beside, imported, text, values):
    assert imported(beside(text)).episodes[0].labels["x"].tolist() == values


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("action\n1\n", "1 rows of action for 3 frames"),
        ("action\n1\n2\n3\n4\n", "4 rows of action for 3 frames"),
        ("action\n1\n\n3\n", "whether the empty line 3 stands for a frame"),
        ("1\n2\n3\n", "no header"),
        ("action\n", "no rows"),
        ("action,x\n1,0,5\n2,1,5\n", "decimal commas"),
        ("action;x\n1;1,250\n2;2,500\n", "decimals or thousands"),
        ("action;x\n1;999\n2;1.000\n", "decimals or thousands"),
        ("action;x\n1;0,5\n2;0.5\n", "decimal mark is ','"),
        ("action,Action\n1,1\n2,2\n", "action twice"),
        ("action,action_0\n1,1\n2,2\n", "both action and action_0"),
        ("action_0,action_2\n1,1\n2,2\n", "without gaps"),
        ('action\n"[0.5, 1]"\n"[1, 2]"\n', "action_0, action_1"),
        ("action\n1\n2\nTotal\n", "'Total' in action"),
        ("reward\nhigh\nlow\n", "must be numbers"),
        ("action,\n1,7\n2,8\n", "values but no name"),
        ("action\n1\naction\n2\n", "repeats the header"),
        ("action,x\n1,5\n2,6\n3", "middle of its last row"),
        ("frame,action\n1,0\n2,0\n3,0\n", "Number frames from 0"),
        ("frame,action\n1,0\n1,2\n", "both for frame 1"),
        ("frame,action\n0.5,0\n", "whole number"),
        ("PK\3\4\0\0", "not text"),
        ("action\nU\0P\nDOWN\n", "not text"),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_cause(beside, refusal, text, cause):
    message = refusal(beside(text))
    assert "take.csv" in message
    assert cause in message


def test_a_cut_line_of_json_is_refused(beside, refusal):
    assert "Line 2 of" in refusal(beside('{"action": 1}\n{"action": ', "take.jsonl"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("take.csv", "action_1,Action 0\n0.5,1\n-0.5,2\n"),
        ("take.jsonl", '{"action": [1, 0.5]}\n{"action": [2, -0.5]}\n{"action": null}\n'),
    ],
)
def test_several_action_columns_make_a_vector(beside, imported, name, text):
    assert imported(beside(text, name)).episodes[0].actions.tolist() == [[1, 0.5], [2, -0.5]]


def test_flags_set_the_type_and_kind_of_columns(beside, imported, refusal):
    path = beside("action,x,y,Sky Colour\n1,1.0,0.5,3\nw,2.0,1,4\n")
    settings = {"discrete": "action", "continuous": "sky*", "distractor": ["Sky Colour"]}
    dataset = imported(path, **settings)
    assert dataset.action_names == ("1", "w")
    found = {n: (dataset.types[f"label/{n}"].discrete, e.kind) for n, e in dataset.labels.items()}
    assert found == {
        "x": (True, "state"),
        "y": (False, "state"),
        "sky_colour": (False, "distractor"),
    }
    assert "fractions in y" in refusal(path, discrete=["action", "y"])
    assert "Did you mean 'sky_colour'" in refusal(path, discrete="action", distractor="sky_color")


def test_some_videos_may_lack_a_side_file(tmp_path, clip, write_video, imported):
    for name, actions in (("a", "UP\nUP\n"), ("b", None), ("c", "DOWN\nUP\nUP\n")):
        write_video(tmp_path / "clips" / f"{name}.mp4", clip(range(3)))
        if actions:
            (tmp_path / "clips" / f"{name}.csv").write_text("action\n" + actions)
    dataset = imported(tmp_path / "clips")
    first, second, third = (episode.actions for episode in dataset.episodes)
    assert dataset.action_names == ("DOWN", "UP")
    assert (first.tolist(), second, third.tolist()) == ([1, 1], None, [0, 1])


def test_names_in_one_file_and_numbers_in_another_are_refused(tmp_path, clip, beside, refusal):
    np.savez(tmp_path / "other.npz", frames=clip(range(3)), actions=[0, 1])
    message = refusal([beside(CLEAN), tmp_path / "other.npz"], skip_bad=True)
    assert f"text in {tmp_path / 'take.npy'} and numbers in {tmp_path / 'other.npz'}" in message


@pytest.mark.parametrize("place", ["run/frames.csv", "run/log.csv", "run/frames/steps.tsv"])
def test_a_folder_of_frames_finds_its_table(tmp_path, write_frames, imported, place):
    write_frames(tmp_path / "run" / "frames", numbers=range(3))
    (tmp_path / "run" / "frames" / "camera.csv").write_text("lens\n35\n")
    (tmp_path / place).write_text("action\n4\n5\n")
    assert imported(tmp_path / "run").episodes[0].actions.tolist() == [4, 5]


def test_the_frame_column_may_give_the_numbers_of_images(tmp_path, write_frames, imported, refusal):
    folder = write_frames(tmp_path / "frames", numbers=[1, 2, 3])
    (tmp_path / "frames.csv").write_text("frame,x\n1,4\n3,6\n")
    assert imported(folder).episodes[0].labels["x"].tolist() == [4, None, 6]
    (tmp_path / "frames.csv").write_text("frame,x\n1,4\n2,5\n")
    assert "ambiguous whether `frame` counts from 0" in refusal(folder)


def test_two_side_files_are_refused(beside, refusal):
    beside(CLEAN)
    assert "take.csv, take.jsonl" in refusal(beside('{"x": 1}', "take.jsonl"))


def actions_of(dataset):
    return [dataset.action_names[action] for action in dataset.episodes[0].actions]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('frame,action,note\n0,a,x\n1,b,"oops\n2,c,y\n', "Line 3 of"),
        ('frame,action,note\n0,a,"oops\n1,b,x\n2,c,"fine"\n', "quote that is not closed"),
        ('frame,action,note\n0,a,"oops\n1,b,6"\n2,c,y\n', "look like rows"),
        ("UP,hall\nDOWN,yard\nLEFT,cellar\n", "no header"),
        ("UP\nDOWN\nUP\n", "repeats the header"),
        ("LEFT\nRIGHT\n", "no header"),
        ("UP,1\nDOWN,2\nLEFT,3\nRIGHT,4\n", "no header"),
        ("0.5,LEFT\nNA,RIGHT\n0.7,UP\n", "no header"),
        ("TRUE,UP\nFALSE,DOWN\nTRUE,LEFT\n", "no header"),
        ("action,x\nUP,1\n# DOWN,2\nUP,3\n", "is a comment or a row"),
    ],
)
def test_no_row_is_lost_in_silence(beside, refusal, text, cause):
    assert cause in refusal(beside(text))


@pytest.mark.parametrize(
    "text",
    [
        "note,action\nstart,a\n# of lives fell,b\nend,c\n",
        "x,action\n1,a\n# paused, then resumed\n2,b\n3,c\n",
        "note,action\nstart,a\n# a pause\n,b\nend,c\n",
        "room,action\n# paused, then resumed\nx,a\ny,b\n",
        'action,note\na,"hello,\nworld, again"\nb,x\n',
        "action\na\n# a pause\nb\nc\n",
        'action,note\n"a" ,"two\nlines"\nb,6" nail\nc,\n',
    ],
)
def test_comments_quotes_and_rows_are_told_apart(beside, imported, text):
    assert actions_of(imported(beside(text))) == ["a", "b"]


def test_a_table_of_names_with_a_row_for_every_frame_has_a_header(beside, imported):
    assert imported(beside("room\nhall\nyard\nhall\n")).types["label/room"].names == (
        "hall",
        "yard",
    )


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        (["влево", "вправо"], "cp1251"),
        (["左", "右"], "gbk"),
        (["向左", "跳跃"], "gbk"),
        (["zurück", "vorwärts"], "cp1252"),
        (["não", "trás"], "cp1252"),
        (["sì", "però"], "cp1252"),
        (["ВЛЕВО", "ВПРАВО"], "cp1251"),
        (["←", "▲"], "utf-8"),
        (["left", "right"], "utf-16-le"),
        (["左", "右"], "utf-32"),
    ],
)
def test_names_arrive_as_they_were_written(beside, imported, names, encoding):
    text = "\n".join(["action", *names, names[0], ""])
    assert actions_of(imported(beside(text.encode(encoding)))) == names


def test_a_guessed_encoding_is_said_and_another_can_be_named(beside, imported, capsys):
    path = beside("action\nw górę\nw dół\n".encode("cp1250"))
    imported(path)
    assert "pass --encoding" in capsys.readouterr().err
    assert actions_of(imported(path, encoding="Windows-1250")) == ["w górę", "w dół"]


def lines(*actions):
    return "".join(json.dumps({"action": action}) + "\n" for action in actions)


def test_lists_of_keys_are_sets(beside, imported, refusal):
    assert actions_of(imported(beside(lines(["W"], ["W", "A"]), "take.jsonl"))) == ["W", "A+W"]
    assert actions_of(imported(beside(lines([], ["1"]), "take.jsonl"))) == ["none", "1"]
    codes = beside(lines([87], [87, 65]), "take.jsonl")
    assert "--discrete action" in refusal(codes)
    assert actions_of(imported(codes, discrete="action")) == ["87", "65+87"]


def test_an_object_is_one_action(beside, imported, refusal):
    def read(*actions):
        return imported(beside(lines(*actions), "take.jsonl")).episodes[0].actions.tolist()

    assert read({"x": 1, "y": 0}, {"y": 0.5, "x": 2}) == [[1, 0], [2, 0.5]]
    assert read({"W": True}, {"W": False, "A": True}) == [[0, 1], [1, 0]]
    assert read({}, {"W": True}) == [[0], [1]]
    assert read({"mouse": [1, 2], "fire": 0}, {"mouse": [3, 4], "fire": 1}) == [
        [1, 2, 0],
        [3, 4, 1],
    ]
    assert "without action_y" in refusal(beside(lines({"x": 1, "y": 0}, {"x": 1}), "take.jsonl"))


def test_parts_of_an_action_are_joined_by_name(tmp_path, clip, imported, refusal, actions):
    paths = [tmp_path / f"{name}.npy" for name in "abc"]
    for path, parts in zip(paths, ("xy", "yx", "xz"), strict=True):
        np.save(path, clip(range(2)))
        path.with_suffix(".csv").write_text("action_{},action_{}\n1,2\n".format(*parts))
    assert actions(imported(paths[:2])) == [[[1, 2]], [[2, 1]]]
    assert f"(action_x, action_z) in {paths[2]}" in refusal(paths, skip_bad=True)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("take.csv", "action\n1\nnone\n2\n", ["1", "none"]),
        ("take.csv", "action\nnone\nnone\nnone\n", ["none", "none"]),
        ("take.csv", "action,x\nleft,1\nNone,2\n", ["left", "None"]),
        ("take.jsonl", '{"action": "1"}\n{"action": "none"}\n', ["1", "none"]),
        ("take.csv", "action\n1\nNone\n2\n", [1, None]),
        ("take.csv", "action\n0.5\nnone\n2\n", [0.5, None]),
        ("take.csv", "action,note\nup,action\ndown,calm\nup,calm\n", ["up", "down"]),
        ("take.csv", "Game mode,Action\naction,up\nmenu,down\n", ["up", "down"]),
        ("take.csv", "Run 3\naction,note\naction,reward\nup,calm\n", ["action", "up"]),
    ],
)
def test_words_that_sound_special_are_actions(beside, imported, actions, name, text, expected):
    assert actions(imported(beside(text, name))) == [expected]


def test_a_header_without_a_known_name_stays_the_header(beside, imported, actions):
    path = beside("key,mode\nw,action\na,menu\nw,menu\n")
    assert actions(imported(path, action="key")) == [["w", "a"]]


def test_any_encoding_that_python_knows_can_be_named(beside, imported, refusal):
    path = beside("action\n左\n右\n".encode("utf-8-sig"))
    assert actions_of(imported(path, encoding="utf-8-sig")) == ["左", "右"]
    assert "not text in ascii" in refusal(path, encoding="ascii")
    assert "no encoding" in refusal(path, encoding="base64")


def test_dates_and_versions_are_names(beside, imported):
    path = beside("day,build,x\n04.03.2024,1.2.3,0.5\n05.03.2024,1.3,1\n05.03.2024,1.3,2\n")
    types = imported(path, discrete="build").types
    assert types["label/day"].names == ("04.03.2024", "05.03.2024")
    assert types["label/build"].names == ("1.2.3", "1.3")


@pytest.mark.parametrize("from_file", [True, False])
def test_one_long_cell_takes_only_its_own_memory(tmp_path, imported, from_file):
    notes, frames = ["x" * 2000, *["ok"] * 9999], np.zeros((10_000, 5, 5, 3), np.uint8)
    np.save(tmp_path / "take.npy", frames)
    (tmp_path / "take.csv").write_text("\n".join(["note", *notes]))
    tracemalloc.start()
    given = tmp_path / "take.npy" if from_file else [{"frames": frames, "note": notes}]
    dataset = imported(given, size="5x5")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert dataset.types["label/note"].names == ("ok", notes[0])
    assert peak < 20e6  # as an array of strings, the column alone is 80 MB


@pytest.mark.parametrize(
    "text",
    [
        "x,action_time\n1,2\n3,4\n",
        "action_id,action_name\n1,a\n2,b\n",
        "true,predicted\n1,2\n3,4\n",
    ],
)
def test_columns_that_only_sound_special_are_labels(beside, imported, text):
    [episode] = imported(beside(text)).episodes
    assert (episode.actions, list(episode.labels)) == (None, text.split()[0].split(","))


def test_tables_that_seem_to_differ_in_encoding_are_refused(tmp_path, clip, refusal):
    for name, encoding in (("влево", "cp1251"), ("zurück", "cp1252")):
        np.save(tmp_path / f"{encoding}.npy", clip(range(2)))
        (tmp_path / f"{encoding}.csv").write_bytes(f"action\n{name}\n{name}\n".encode(encoding))
    assert "--encoding is cp1251" in refusal(sorted(tmp_path.glob("*.npy")))
