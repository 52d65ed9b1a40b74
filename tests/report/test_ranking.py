from dataclasses import replace

import pytest
import scipy.stats

from vidrep.report.ranking import rank, rank_blocks
from vidrep.report.results import METRICS, Estimate
from vidrep.report.verdict import verdict


def ranked(metric="label_score", **scores):
    chosen = next(each for each in METRICS if each.name == metric)
    return rank(chosen, {name: Estimate(values, len(values)) for name, values in scores.items()})


def test_for_two_objectives_the_margin_is_a_paired_t_test():
    a, b = (0.9, 0.5, 0.7), (0.6, 0.4, 0.3)
    interval = scipy.stats.ttest_rel(a, b).confidence_interval()
    assert ranked(random=b, a=a).margin == pytest.approx((interval.high - interval.low) / 2)


@pytest.mark.parametrize(
    ("a", "b", "words"),
    [
        ((0.9, 0.91), (0.7, 0.69), "Use a: "),
        ((0.9, 0.91), (0.91, 0.89), "It is a tie between a and b"),
        ((0.9, 0.91), (0.1, 0.11), "Avoid b"),
        ((0.51, 0.5), (0.5, 0.49), "No objective was shown to beat"),
    ],
)
def test_the_verdict_claims_only_what_the_seeds_show(a, b, words):
    assert words in verdict(ranked(random=(0.5, 0.5), a=a, b=b))


def test_on_bare_video_the_verdict_says_what_cannot_be_known():
    said = verdict(ranked("video_score", random=(0.3, 0.3), a=(0.9, 0.9), b=(0.1, 0.1)))
    assert said.startswith("Try a first")
    assert "Theorem 2" in said
    assert "Avoid" not in said


def test_bare_video_names_no_winner_if_none_beats_the_mean_frame():
    said = verdict(ranked("video_score", random=(-0.2, -0.2), a=(-0.1, -0.1)))
    assert "this order says nothing" in said
    assert "Try a" not in said


def crossed(**blocks):
    metric = next(each for each in METRICS if each.name == "action_score")
    named = {name: [dict(enumerate(own))] * 2 for name, own in blocks.items()}
    counts = {name: len(own) for name, own in blocks.items()}
    return replace(rank_blocks(metric, named), episodes=counts)


def test_cross_validated_scores_are_compared_episode_by_episode():
    floor, a = (0.1, 0.9, 0.3, 0.7, 0.5), (0.3, 1.0, 0.5, 0.85, 0.7)
    ranking = crossed(random=floor, a=a, acro=(0.2, 1.0))
    interval = scipy.stats.ttest_rel(a, floor).confidence_interval()
    assert ranking.lead("a", "random") == pytest.approx((0.17, (interval.high - interval.low) / 2))
    assert ranking.scores["acro"].mean == pytest.approx(0.6)
    assert "5 cross-validated episodes, but on 2 for acro" in verdict(ranking)


def test_no_difference_is_told_from_too_little_evidence():
    floor = (0.1, 0.9, 0.3, 0.7)
    assert "too small to matter" in verdict(crossed(random=floor, a=(0.11, 0.9, 0.31, 0.7)))
    said = verdict(crossed(random=floor, a=(0.6, 0.8, 0.7, 0.6)), to_label=["episode 7"])
    assert "too little evidence" in said
    assert "Label about 16 more episodes" in said
    assert "episode 7" in said
