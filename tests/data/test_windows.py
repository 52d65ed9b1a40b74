import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from vidrep import VidrepError
from vidrep.data.splits import episode_spans, frames_of, hold_out, split, with_values
from vidrep.data.windows import Window, WindowSampler


def spans_of(lengths):
    stops = np.cumsum(lengths)
    return np.stack([stops - lengths, stops], axis=1)


@given(
    lengths=st.lists(st.integers(1, 12), min_size=1, max_size=5),
    frames=st.integers(1, 3),
    least=st.integers(1, 3),
    extra=st.integers(0, 2),
)
def test_every_window_inside_an_episode_is_drawn_and_no_other(lengths, frames, least, extra):
    window, spans = Window(frames, (least, least + extra)), spans_of(lengths)
    assume(max(lengths) >= window.length)
    dataset = type("Nameless", (), {"path": ""})
    numbers, gaps = WindowSampler(dataset, spans, window).sample(5000, np.random.default_rng(0))
    expected = {
        (gap, *(anchor + n * gap for n in range(frames)))
        for gap in range(least, least + extra + 1)
        for start, stop in spans
        for anchor in range(start, stop - (frames - 1) * gap)
    }
    assert set(zip(gaps, *numbers, strict=True)) == expected


def test_the_successor_lies_between_the_anchor_and_the_future(static):
    dataset, window = static(3, 3), Window(2, (1, 2), successor=True)
    sampler = WindowSampler(dataset, episode_spans(dataset), window)
    drawn = set(zip(*sampler.sample(200, np.random.default_rng(0))[0], strict=True))
    assert drawn == {(0, 1, 1), (1, 2, 2), (0, 1, 2), (3, 4, 4), (4, 5, 5), (3, 4, 5)}
    with pytest.raises(VidrepError, match="at least two frames"):
        Window(1, successor=True)


def test_the_gap_is_uniform_although_wide_windows_are_rarer(static):
    dataset = static(4, 4, 2)
    sampler = WindowSampler(dataset, episode_spans(dataset), Window(2, (1, 3)))
    _, gaps = sampler.sample(30_000, np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(gaps)[1:] / len(gaps), 1 / 3, atol=0.01)


def test_anchors_without_an_action_are_skipped(store):
    frames = np.zeros((4, 2, 2, 1), np.uint8)
    dataset = store([{"frames": frames}, {"frames": frames, "actions": [1.0, np.nan, 2.0]}])
    sampler = WindowSampler(dataset, episode_spans(dataset), Window(2, (1, 1), ("action",)))
    assert set(sampler.sample(100, np.random.default_rng(0))[0][0]) == {4, 6}


@given(lengths=st.lists(st.integers(10, 20), min_size=8, max_size=40), seed=st.integers(0, 99))
def test_splits_deal_out_whole_episodes(lengths, seed):
    spans = spans_of(lengths)
    parts = split(spans, (0.9, 0.1), seed, length=4)
    assert sorted(np.concatenate(parts).tolist()) == spans.tolist()
    assert len(parts[1]) == max(1, round(0.1 * len(spans)))


@given(length=st.integers(60, 5000))
def test_one_long_video_is_split_in_time_with_gaps(length):
    parts = [frames_of(part) for part in split(spans_of([length]), (0.7, 0.1, 0.2), 0, length=4)]
    assert min(map(len, parts)) >= 4
    assert parts[0][-1] + 4 < parts[1][0]
    assert parts[1][-1] + 4 < parts[2][0]
    assert parts[2][-1] == length - 1


@pytest.mark.parametrize("seed", range(4))
def test_a_long_video_is_never_held_out_whole_in_favour_of_a_clip(seed):
    training, _ = split(spans_of([1000, 10]), (0.9, 0.1), seed, length=4)
    assert len(frames_of(training)) > 800


def test_too_little_to_split_is_refused():
    with pytest.raises(VidrepError, match="Too little data"):
        split(spans_of([6]), (0.9, 0.1), 0, length=4)


@pytest.mark.parametrize("seed", range(4))
def test_a_few_short_episodes_are_not_all_that_is_held_out(seed, static):
    parts = hold_out(static(1000, 10, 10, 10, 10), seed)
    assert min(len(frames_of(part)) for part in parts) > 80


def test_a_long_video_with_actions_in_one_half_has_some_in_every_part(store):
    actions = np.ma.MaskedArray(np.arange(999) % 2, np.arange(999) >= 500)
    data = store([{"frames": np.zeros((1000, 1, 1, 1), np.uint8), "actions": actions}])
    known = data.column("action").known
    narrowed = split(with_values(episode_spans(data), known, 7), (0.9, 0.1), 0, 7)
    assert all(known[frames_of(part)].sum() > 30 for part in (*hold_out(data, 0), *narrowed))
