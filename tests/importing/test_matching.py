"""Videos have 10 frames a second, and the action that is taken from frame i is i."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vidrep
from vidrep.importing.steps.clocks import rows_of_frames
from vidrep.importing.steps.rows import NO_ROW

ALL, EPOCH = list(range(11)), 1_700_000_000


def without(*lost, count=12):
    return [i for i in range(count) if i not in lost]


def lacking(*lost):
    return [None if i in lost else i for i in ALL]


@pytest.fixture
def logged(tmp_path, clip, write_video):
    """Return a video of the given frames, beside a table."""

    def write(header, rows, frames=range(12)):
        path = write_video(tmp_path / "run.mkv", clip(frames, (48, 32)), times=list(frames))
        lines = [header, *(",".join(map(str, row)) for row in rows)]
        path.with_suffix(".csv").write_text("\n".join(lines) + "\n")
        return path

    return write


CLOCKS = {
    "seconds": ("timestamp", lambda t: round(t, 4)),
    "named milliseconds": ("Time (ms)", lambda t: round(1000 * t)),
    "bare milliseconds": ("time", lambda t: round(1000 * t)),
    "since 1970": ("timestamp", lambda t: EPOCH + t),
    "nanoseconds since 1970": ("#timestamp [ns]", lambda t: EPOCH * 10**9 + round(t * 1e9)),
    "since the start of a program": ("t", lambda t: 512.25 + t),
    "ISO": ("datetime", lambda t: f"2024-03-01T12:00:{t:06.3f}Z"),
    "date and time": ("time", lambda t: f"01/03/2024 12:00:{t:06.3f}"),
    "month and afternoon": ("time", lambda t: f"1 Mar 2024 1:00:{t:06.3f} PM"),
    "duration": ("elapsed", lambda t: f"0:00:{t:06.3f}"),
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_any_clock_shows_a_lost_row_and_a_faster_log(logged, imported, actions, clock):
    name, spell = CLOCKS[clock]
    lost = logged(f"{name},action", [(spell(i / 10), i) for i in without(4)])
    assert actions(imported(lost)) == [lacking(4)]
    faster = logged(f"{name},action", [(spell(i / 30), i // 3) for i in range(36)])
    assert actions(imported(faster)) == [ALL]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([(i / 5, 2 * i) for i in range(6)], [i // 2 * 2 for i in ALL]),
        ([(i / 5, 2 * i) for i in (0, 1, 3, 4, 5)], [0, 0, 2, 2, None, None, 6, 6, 8, 8, 10]),
        ([(i / 10, i) for i in range(3, 12)], lacking(0, 1, 2)),
        ([(i / 10, i) for i in range(1, 12)], lacking(0)),
        ([(i / 10, i) for i in range(2, 14)], lacking(0, 1)),
        ([(i / 10, i) for i in range(-3, 15)], ALL),
        ([(i / 10, i) for i in range(6)], lacking(6, 7, 8, 9, 10)),
        ([(i / 10 + 0.01 * (i % 3), i) for i in without(4)], lacking(4)),
        ([(i / 10, i) for i in without(4, 5)[::-1]], lacking(4, 5)),
        ([(0, 0), (0.2, 2), (0.7, 7), (0.8, 8)], [0, 0, 2, 2, 2, 2, 2, 7, 8, 8, 8]),
    ],
)
def test_a_log_with_its_own_rate_or_start(logged, imported, actions, rows, expected):
    assert actions(imported(logged("timestamp,action", rows))) == [expected]


@pytest.mark.parametrize(
    "time",
    [
        lambda i: EPOCH + i / 9.3,
        lambda i: i / 9.3,
        lambda i: i / 5,
        lambda i: i / 50,
        lambda i: (i + 1) / 10,
        lambda i: 0.37 + i / 10,
        lambda i: i,
        lambda i: 0,
        lambda i: i % 4,
        lambda i: EPOCH + i // 10,
        lambda i: i / 10 + 0.23 * (i > 5),
    ],
)
def test_a_row_for_each_frame_keeps_its_order_under_a_foreign_clock(
    logged, imported, actions, capsys, time
):
    dataset = imported(logged("time,action", [(time(i), i) for i in range(12)]))
    assert actions(dataset) == [ALL]
    assert dataset.episodes[0].labels["time"].tolist() == [time(i) for i in range(12)]
    assert "by row order" in capsys.readouterr().err


@pytest.mark.parametrize("header", ["timestamp,x", "x,frame_index", "timestamp,frame_index"])
def test_a_frame_that_the_video_dropped_takes_its_row_along(logged, imported, actions, header):
    path = logged(f"{header},action", [(i / 10, i, i) for i in range(12)], without(4))
    assert actions(imported(path)) == [without(4, count=11)]


@pytest.mark.parametrize("header", ["timestamp,x", "x,frame_index"])
def test_a_video_may_have_lost_its_first_frames(logged, imported, actions, header):
    path = logged(f"{header},action", [(i / 10, i, i) for i in range(12)], range(3, 12))
    assert actions(imported(path)) == [ALL[3:]]


@pytest.mark.parametrize("first", [0, 1, 1530])
def test_a_frame_index_shows_a_lost_row(logged, imported, actions, first):
    dataset = imported(logged("Frame Number,action", [(first + i, i) for i in without(4)]))
    assert actions(dataset) == [lacking(4)]
    assert "frame_number" in dataset.labels


def test_a_gap_in_a_count_of_steps_is_a_lost_row(logged, imported, actions):
    assert actions(imported(logged("step,action", [(4 * i, i) for i in without(4)]))) == [
        lacking(4)
    ]


def test_keys_that_never_go_up_are_held_to_the_end(logged, imported, actions):
    path = logged("time,key,event", [(0.1, "w", "keydown"), (0.2, "a", "keydown")], range(4))
    assert actions(imported(path)) == [["none", "w", "a+w"]]


def test_a_clock_that_cannot_be_placed_takes_an_offset(logged, imported, refusal, actions):
    path = logged("timestamp,action", [(EPOCH + i / 10, i) for i in range(-5, 20)])
    assert "--log-offset" in refusal(path)
    assert actions(imported(path, log_offset=-0.5)) == [ALL]
    path = logged("timestamp,action", [((i + 1) / 10, i + 1) for i in range(12)])
    assert actions(imported(path, log_offset=0)) == [lacking(0)]
    assert "needs rising times" in refusal(logged("action", [[1]] * 12), log_offset=0)
    assert "--log-offset" in refusal(logged("time,action", [(i, i) for i in range(24)]))


def test_the_user_is_told_how_many_frames_got_an_action(logged, imported, capsys):
    imported(logged("time,action", [(i / 10, i) for i in without(4, 5, 6)]))
    said = capsys.readouterr().err
    assert "by timestamp. 8 of 11 frames got an action" in said
    assert "largest gap in time from a frame to a row is 0.200 s" in said


@pytest.mark.parametrize(("rate", "paid"), [(30, [3] * 11), (5, [1, 0] * 5 + [1])])
def test_each_row_pays_its_reward_once(logged, imported, rate, paid):
    path = logged("time,action,reward", [(i / rate, i, 1) for i in range(int(1.2 * rate))])
    assert imported(path).episodes[0].rewards.tolist() == paid


@pytest.mark.parametrize(
    ("header", "down", "up"),
    [
        ("time,key,event", "down", "up"),
        ("time,key,type", "KeyDown", "KeyUp"),
        ("time,button,action", "press", "release"),
        ("time,key,pressed", "True", "False"),
    ],
)
def test_key_events_give_the_keys_held_at_each_frame(logged, imported, actions, header, down, up):
    events = [(0.2, "w", down), (0.3, "w", down), (0.35, "1", down), (0.5, "W", up)]
    events += [(0.6, "1", up), (0.72, "up", down), (0.76, "up", up), (0.9, "w", down)]
    held = ["none", "none", "w", "w", "1+w", "1", "none", "up", "none", "w", "w"]
    assert actions(imported(logged(header, events))) == [held]


def test_key_events_may_count_frames_and_lie_among_moves_of_the_mouse(logged, imported, actions):
    rows = [(0, "", "move", 5), (1, "w", "down", ""), (1, "a", "down", ""), (2, "a", "up", "")]
    rows += [(2, "", "move", 7), (3, "w", "up", "")]
    dataset = imported(logged("frame,key,event,x", rows, range(5)), action=["key", "x"])
    assert actions(dataset) == [[[0, 0, 5], [1, 1, 5], [0, 1, 7], [0, 0, 7]]]


def test_moves_called_up_and_down_are_no_key_events(logged, imported, actions):
    moves = ["DOWN", "UP", "LEFT"] * 4
    path = logged("time,key,action", [(i / 10, 0, move) for i, move in enumerate(moves)])
    assert actions(imported(path)) == [moves[:-1]]


@pytest.mark.parametrize(
    ("header", "row", "rows"),
    [
        ("episode_index,frame_index", lambda i: (i // 4, i % 4), range(12)),
        ("episode_index,frame", lambda i: (i // 4, i % 4), range(12)),
        ("episode,time", lambda i: ("abc"[i // 4], i % 4 / 10), range(12)),
        ("x,done", lambda i: (0, i in (2, 3, 7, 11)), range(12)),
        ("episode_index,frame_index", lambda i: (i // 4, i % 4), without(1)),
        ("episode_index,time", lambda i: (i // 4, i / 10), without(1)),
    ],
)
def test_a_table_divides_its_video(logged, imported, actions, shown, header, row, rows):
    dataset = imported(logged(f"{header},action", [(*row(i), i) for i in rows]))
    assert shown(dataset, tolerance=60) == np.arange(12).reshape(3, 4).tolist()
    assert actions(dataset) == [[0, 1 if 1 in rows else None, 2], [4, 5, 6], [8, 9, 10]]


def test_matching_comes_before_frames_are_left_out(logged, imported, actions):
    path = logged("time,action", [(i / 10, i) for i in without(4)])
    assert actions(imported(path, stride=2)) == [[0, 2, None, 6, 8]]


@pytest.mark.parametrize(
    ("column", "cell"),
    [("image", "{}.png"), ("Path", "C:\\Data\\frames\\{}.PNG"), ("frame", "frames/{}.png")],
)
def test_rows_find_their_images_by_name(tmp_path, write_frames, imported, actions, column, cell):
    folder = write_frames(tmp_path / "frames", numbers=without(7))
    rows = "".join(f"{cell.format(i)},{i}\n" for i in without(4)[::-1])
    (tmp_path / "frames.csv").write_text(f"{column},action\n{rows}")
    assert actions(imported(folder)) == [[0, 1, 2, 3, None, 5, 6, 8, 9, 10]]


def test_a_row_whose_image_is_lost_is_named(tmp_path, write_frames, imported, actions, capsys):
    folder = write_frames(
        tmp_path / "frames", [f"{30 + 2 * i}.png" for i in without(4)], without(4)
    )
    rows = "".join(f"{30 + 2 * i},{i}\n" for i in range(12))
    (tmp_path / "frames.csv").write_text(f"frame,action\n{rows}")
    assert actions(imported(folder)) == [without(4, count=11)]
    assert "images are missing: 38" in capsys.readouterr().err


def test_images_named_by_their_times_meet_a_log_on_that_clock(
    tmp_path, write_frames, imported, actions
):
    folder = write_frames(tmp_path / "frames", [f"{EPOCH * 1000 + 100 * i}.png" for i in range(12)])
    rows = "".join(f"{EPOCH + i / 20},{i // 2}\n" for i in range(-7, 40))
    (tmp_path / "frames.csv").write_text(f"timestamp,action\n{rows}")
    assert actions(imported(folder)) == [ALL]


def test_a_gap_in_a_steady_clock_is_a_lost_row_though_images_have_no_times(
    tmp_path, write_frames, imported, actions
):
    rows = "".join(f"{EPOCH + i / 7},{i}\n" for i in without(4))
    (tmp_path / "frames.csv").write_text(f"timestamp,action\n{rows}")
    assert actions(imported(write_frames(tmp_path / "frames"))) == [lacking(4)]


@given(st.sets(st.integers(0, 59), max_size=10), st.randoms(use_true_random=False))
def test_no_frame_gets_the_row_of_another(lost, random):
    kept = np.array(without(*lost, count=60))
    times = kept / 10 + [random.uniform(-0.008, 0.008) for _ in kept]
    rows = rows_of_frames(times, np.arange(60) / 10)
    assert [None if row == NO_ROW else kept[row] for row in rows] == [
        None if i in lost else i for i in range(60)
    ]


@pytest.mark.parametrize("row", [0, 17, 35])
@pytest.mark.parametrize("unit", [1, 1000])
def test_a_stray_time_costs_only_its_own_row(logged, imported, actions, row, unit):
    rows = [(99999 if i == row else round(unit * i / 30, 3), i // 3) for i in range(36)]
    assert actions(imported(logged("time,action", rows))) == [ALL]


@pytest.mark.parametrize(
    ("header", "settings"),
    [("time,mouse_dx,x", {}), ("time,turn,x", {"relative": "turn"})],
)
def test_movements_add_up_over_a_step(logged, imported, actions, header, settings):
    path = logged(header, [(i / 100, i, i) for i in range(120)])
    settings = settings | {"action": header.partition(",")[2]}
    for stride in (1, 3):
        dataset, rows = imported(path, stride=stride, **settings), 10 * stride
        firsts = range(0, 110 // rows * rows, rows)
        assert actions(dataset) == [[[sum(range(n, n + rows)), n] for n in firsts]]
        assert [each.kind for each in dataset.components["action"]] == ["relative", "number"]
    assert actions(imported(imported(path, **settings), stride=3)) == actions(dataset)


def test_relative_must_name_a_column(logged, refusal):
    assert "Did you mean 'turn'" in refusal(logged("action,turn", [(1, 2)] * 12), relative="trun")


def test_events_keep_their_rewards_and_movements(logged, imported, actions):
    rows = [(0.1, "w", "down", "", 1), (0.12, "", "move", 2, ""), (0.15, "", "move", 3, 0.5)]
    path = logged("time,key,event,dx,reward", [*rows, (0.3, "w", "up", "", 2)], range(5))
    dataset = imported(path, action="key,dx")
    assert actions(dataset) == [[[0, 0], [1, 5], [1, 0], [0, 0]]]
    assert dataset.episodes[0].rewards.tolist() == [0, 1.5, 0, 2]


@pytest.mark.parametrize("settings", [{"fps": 2.5}, {"stride": 4}])
def test_a_tap_between_two_kept_frames_counts_for_the_earlier(logged, imported, actions, settings):
    events = [(0.15, "a", "down"), (0.25, "a", "up"), (0.3, "w", "down"), (0.6, "w", "up")]
    assert actions(imported(logged("time,key,event", events), **settings)) == [["a", "w"]]
    path = logged("action_a,action_w", [(int(i == 2), int(3 <= i < 6)) for i in range(12)])
    assert actions(imported(path, **settings)) == [[[1, 0], [0, 1]]]
    one_hot = logged("action_a,action_w", [(int(i == 2), int(i != 2)) for i in range(12)])
    assert actions(imported(one_hot, **settings)) == [[[0, 1], [0, 1]]]


def test_a_pause_in_any_clock_ends_an_episode(tmp_path, logged, write_video, imported, actions):
    halves = [ALL[:5], ALL[6:]]
    assert (
        actions(
            imported(logged("time,action", [(EPOCH + i / 10 + 60 * (i > 5), i) for i in range(12)]))
        )
        == halves
    )
    path = write_video(tmp_path / "paused.mkv", times=[i + 600 * (i > 5) for i in range(12)])
    assert imported(path).starts.tolist() == [0, 6, 12]


def test_dates_in_images_names_are_their_times(tmp_path, write_frames, imported, shown):
    seconds = [59 + i / 10 + 3600 * (i > 5) for i in range(12)]
    dates = (datetime(2021, 3, 4, 9, 41) + timedelta(seconds=each) for each in seconds)
    names = [f"front_{each:%Y_%m_%d_%H_%M_%S_%f}"[:-3] + ".png" for each in dates]
    dataset = imported(write_frames(tmp_path / "drive", names), fps=5)
    assert (shown(dataset), dataset.rate) == ([[0, 2, 4], [6, 8, 10]], 5)
    counted = write_frames(tmp_path / "counted", "run_20210304_094159_{:04}.png")
    assert imported(counted).rate is None


def test_a_column_may_have_a_slash_in_its_name(logged, imported, actions):
    dataset = imported(
        logged("user/angle,user/mode", [(i, 0) for i in range(12)]), action="user/angle"
    )
    assert (actions(dataset), dataset.action_components) == ([ALL], ["user/angle"])


def test_taps_in_named_keys_outlast_a_copy(logged, imported, actions):
    path = logged("keys", [["a" if i == 2 else "none"] for i in range(12)])
    for dataset in (
        imported(path, action="keys", stride=4),
        imported(imported(path, action="keys"), stride=4),
    ):
        assert actions(dataset) == [["a", "none"]]


def test_several_stray_times_do_not_change_the_unit(logged, imported, actions):
    rows = [(99999 if i > 35 else round(i / 30, 3), i // 3) for i in range(38)]
    assert actions(imported(logged("time,action", rows))) == [ALL]


def test_a_late_pause_in_a_log_loses_no_row(logged, imported, actions):
    path = logged("time,action", [(i / 10 + 20 * (i > 8), i) for i in range(12)])
    assert actions(imported(path)) == [ALL[:8], ALL[9:]]


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_key_may_be_held_for_far_longer_than_all_else_lasts(logged, imported, actions, mirrored):
    taps = [(5 + i / 100, "a", ["down", "up"][i % 2]) for i in range(6)]
    events = [(0.1, "w", "down"), *taps, (5.1, "w", "up")]
    held = ["none", *["w"] * 49, "a+w", *["none"] * 3]
    if mirrored:
        events = [(round(5.2 - t, 2), k, "up" if e == "down" else "down") for t, k, e in events][
            ::-1
        ]
        held = ["none", "a+w", *["w"] * 49, *["none"] * 3]
    assert actions(imported(logged("time,key,event", events, range(55)))) == [held]


def test_events_far_outside_the_video_leave_the_others_in_place(logged, imported, actions):
    taps = [(i / 10, "a", ["up", "down"][i % 2]) for i in range(1, 7)]
    path = logged("time,key,event", [(-900, "w", "down"), *taps, (900, "w", "up")], range(9))
    assert actions(imported(path)) == [["w", *["a+w", "w"] * 3, "w"]]


def test_the_first_change_of_a_log_may_last_long(logged, imported, actions):
    rows = [(0, 7), (5, 1), *((5.1 + i / 100, 2) for i in range(6))]
    path = logged("time,action", rows, range(55))
    assert actions(imported(path, hold_rows=True)) == [[7] * 50 + [1, 2, 2, 2]]


def test_rows_that_come_in_bursts_can_be_held(logged, imported, actions, capsys):
    path = logged(
        "time,action", [(s + i / 100, 10 * s) for s in (0, 1, 2) for i in range(20)], range(24)
    )
    assert actions(imported(path))[0].count(None) == 14
    assert "--hold-rows" in capsys.readouterr().err
    assert actions(imported(path, hold_rows=True)) == [[i // 10 * 10 for i in range(23)]]


@pytest.mark.parametrize("clock", ["seconds", "since 1970", "ISO", "date and time"])
def test_the_newest_row_may_come_first(logged, imported, actions, clock):
    name, spell = CLOCKS[clock]
    assert actions(
        imported(logged(f"{name},action", [(spell(i / 10), i) for i in range(12)][::-1]))
    ) == [ALL]


@pytest.mark.parametrize("left", [lambda i: 400 - i, lambda i: f"{99 - i}:00"])
def test_a_countdown_keeps_its_rows_in_order_and_is_named(logged, imported, actions, capsys, left):
    assert actions(imported(logged("time,action", [(left(i), i) for i in range(12)]))) == [ALL]
    assert "countdown" in capsys.readouterr().err


def test_one_wrong_time_does_not_hide_that_the_newest_row_is_first(logged, imported, actions):
    rows = [((EPOCH + i / 10) * (i != 5), i) for i in range(12)]
    assert actions(imported(logged("time,action", rows[::-1]))) == [lacking(5)]


@pytest.mark.parametrize("ending", ["done", "episode"])
@pytest.mark.parametrize(
    ("by", "order"), [("time", ALL[::-1]), ("frame", ALL[::-1]), ("frame", sorted(ALL, key=str))]
)
def test_episodes_end_in_place_whatever_the_order_of_rows(
    logged, imported, actions, ending, by, order
):
    rows = [
        (i if by == "frame" else i / 10, int(i == 5 if ending == "done" else i > 5), i)
        for i in [11, *order]
    ]
    assert actions(imported(logged(f"{by},{ending},action", rows))) == [ALL[:5], ALL[6:]]


def test_events_may_be_listed_newest_first(logged, imported, actions):
    events = [(0.1, "w", "down"), (0.2, "w", "up"), (0.3, "a", "down"), (0.4, "a", "up")]
    path = logged("time,key,event", events[::-1], range(6))
    assert actions(imported(path)) == [["none", "w", "none", "a", "none"]]


def test_a_long_hold_does_not_hide_that_times_are_milliseconds(logged, imported, actions):
    taps = [(10 * i, "a", ["down", "up"][i % 2]) for i in range(6)]
    path = logged("time,key,event", [*taps, (60, "w", "down"), (5000, "w", "up")], range(55))
    assert actions(imported(path)) == [["a", *["w"] * 49, *["none"] * 4]]


def test_rows_of_some_frames_can_be_held(logged, cli, actions, tmp_path):
    path = logged("frame,action", [(1, 5), (4, 6)], range(7))
    cli("import", path, "--hold-rows", "--out", tmp_path / "held")
    assert actions(vidrep.open_dataset(tmp_path / "held")) == [[None, 5, 5, 5, 6, 6]]


@pytest.mark.parametrize("blank", ["", "NaN"])
def test_blank_rewards_hide_none_of_the_others(logged, imported, blank):
    path = logged("action,reward", [(i, 1 if i in (1, 7, 8) else blank) for i in range(12)])
    assert imported(path, stride=3).episodes[0].rewards.tolist() == [1, None, 2]
    path = logged("time,action,reward", [(i / 30, i, 1 if i == 4 else blank) for i in range(36)])
    assert imported(path).episodes[0].rewards.tolist() == [None, 1, *[None] * 9]


@pytest.mark.parametrize(("paid", "said"), [({5}, True), ({4}, False), ({2, 5}, False)])
def test_a_sole_reward_that_cannot_be_stored_is_named(logged, imported, capsys, paid, said):
    imported(logged("action,reward,done", [(i, int(i % 6 in paid), i % 6 == 5) for i in range(12)]))
    assert ("only reward" in capsys.readouterr().err) == said


@pytest.mark.parametrize("keys", ["wwWW", "WWww"])
def test_a_key_in_both_cases_has_one_name_in_every_log(logged, imported, actions, keys):
    events = zip((0, 0.1, 0.2, 0.3), keys, ["down", "up"] * 2, strict=True)
    assert actions(imported(logged("time,key,event", events, range(5)))) == [["w", "none"] * 2]
