import pytest

from vidrep.core.files import write_document
from vidrep.report.agreement import agreement_tables
from vidrep.report.results import Cell, read_results, result_path, write_plan


def table(folder, returns):
    """Four encoders, whose label scores rise and whose video scores fall."""
    cells = []
    for noise, values in returns.items():
        for number, value in enumerate(values):
            keys = {kind: f"{kind}-{len(cells)}" for kind in ("diagnose", "rl")}
            cells.append(Cell("task", noise, f"m{number}", False, 0, (), keys))
            scores = {"scores": {"labels": number, "video": -number, "actions": None}}
            write_document(result_path(folder, keys["diagnose"]), "study", {"result": scores})
            if value is not None:
                played = {"result": {"return": value}}
                write_document(result_path(folder, keys["rl"]), "study", played)
    write_plan(folder, "study", "", "tiny", cells)
    (found,) = agreement_tables(read_results(folder))
    return found.columns, [[each.mean for each in row] for row in found.rows.values()]


def test_ranks_are_correlated_within_a_noise_and_then_averaged(tmp_path):
    columns, (labels, video) = table(tmp_path, {"a": [0, 1, 2, 50], "b": [10, 12, 11, 13]})
    assert columns == ["a", "b", "mean"]
    assert labels == pytest.approx([1, 0.8, 0.9])
    assert video == pytest.approx([-1, -0.8, -0.9])


@pytest.mark.parametrize("returns", [[0, 1, 2, None], [1, 1, 1, 1]])
def test_a_noise_without_a_correlation_leaves_the_mean_missing(returns, tmp_path):
    _, (labels, _) = table(tmp_path, {"a": [0, 1, 2, 3], "b": returns})
    assert labels == [pytest.approx(1), None, None]
