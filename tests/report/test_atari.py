import pytest

from vidrep.core.files import write_document
from vidrep.report.atari import benchmark_tables, published
from vidrep.report.results import Cell, read_results, result_path, write_plan


def tables_of(folder, scores):
    cells = []
    for game, f1 in scores.items():
        cells.append(Cell(f"atari:{game}", "40%", "m", False, 0, (), {"probe": game}, "mstdim_0.4"))
        if f1 is not None:
            own = {"f1": f1, "accuracy": 1}
            result = own | {"categories": {"agent": own} if game == "pong" else {}}
            write_document(result_path(folder, game), "study", {"result": result})
    write_plan(folder, "atari", "", "cpu", cells)
    return {table.metric.name: table.rows for table in benchmark_tables(read_results(folder))}


def test_scores_stand_beside_the_published_ones_for_the_same_games(tmp_path):
    tables = tables_of(tmp_path, {"pong": 0.9, "boxing": 0.5})
    by_game = {name: str(row[0]) for name, row in tables["f1_by_game"].items()}
    assert by_game == {
        "pong": "0.900 (published 0.71)",
        "boxing": "0.500 (published 0.53)",
        "mean": "0.700 (published 0.62)",
    }
    assert str(tables["f1_by_category"]["agent"][0]) == "0.900"


def test_a_mean_is_missing_while_a_game_is(tmp_path):
    assert tables_of(tmp_path, {"pong": 0.9, "boxing": None})["f1_by_game"]["mean"][0].mean is None


def test_the_published_games_give_the_published_mean():
    scores = published()["f1"]["mstdim_0.4"]
    games = list(scores)[:20]
    assert sum(scores[game] for game in games) / 20 == pytest.approx(scores["mean"], abs=0.006)
