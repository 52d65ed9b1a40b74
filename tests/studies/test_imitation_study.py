import pytest

import vidrep
from vidrep.report.labels import advice
from vidrep.report.results import Estimate, read_results

STUDY = """
collect = { frames = 300, policy = "mine.py:act" }
pretrain = { steps = 2, batch_size = 4 }
imitate = { steps = 4, batch_size = 4 }
play = { episodes = 4 }

[grid]
envs = "gridworld"
imitation = ["inverse", { method = "clone", name = "frozen", encoder = "forward" }]
labelled = [5, "all"]
"""


def test_a_study_imitates_plays_and_plots_against_the_labels(tmp_path, in_process):
    (tmp_path / "study.toml").write_text(STUDY)
    (tmp_path / "mine.py").write_text("def act(frame):\n    return int(frame.sum()) % 3")
    outcome = vidrep.study(tmp_path / "study.toml", tmp_path / "out")
    assert (outcome["done"], outcome["failed"]) == (10, 0)
    results = read_results(tmp_path / "out")
    assert [cell.row for cell in results.cells] == [
        "inverse, 5 labelled",
        "inverse",
        "frozen, 5 labelled",
        "frozen",
    ]
    assert results.result(results.cells[0], "imitate")["labelled_episodes"] == 5
    page = (tmp_path / "out" / "report.html").read_text()
    assert "Score against episodes with actions" in page
    assert "One seed cannot tell whether more labels help inverse past 5" in page
    assert not any(
        str(tmp_path) in each.read_text() for each in (tmp_path / "out" / "results").iterdir()
    )
    (tmp_path / "mine.py").write_text("def act(frame):\n    return 1")
    assert (
        len(vidrep.study(tmp_path / "study.toml", tmp_path / "out", dry_run=True)["stages"]) == 10
    )


@pytest.mark.parametrize(
    ("more", "verdict"),
    [
        ((300, 310, 320), "More labels help"),
        ((100, 101, 102), "do not help"),
        ((50, 150, 250), "more seeds"),
    ],
)
def test_the_advice_tells_no_gain_from_too_little_evidence(more, verdict):
    (line,) = advice("clone", [(8, Estimate((100, 101, 102), 3)), (32, Estimate(more, 3))])
    assert verdict in line
