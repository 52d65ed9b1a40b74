import csv
import io
from pathlib import Path

import pytest

import vidrep
from vidrep.report.results import read_results
from vidrep.report.study_table import read_study_table, to_table
from vidrep.report.tables import to_csv

FORMATS = Path(__file__).parents[1] / "formats"
SUCCESSES = {("a", 2): [0.25, 0.5], ("a", 4): [0.5, None], ("=1+1; é", 2): [0.125, 1.0]}


@pytest.fixture
def study(tmp_path, write_study):
    return write_study(tmp_path / "study", SUCCESSES, "s")


@pytest.fixture
def table(cli, study, tmp_path):
    assert cli("report", study, "--out", tmp_path / "s.csv")["missing"] == 1
    return tmp_path / "s.csv"


def test_a_table_has_a_row_a_cell_and_no_formula(table):
    rows = list(csv.DictReader(io.StringIO(table.read_text("utf-8"))))
    assert [row["success"] for row in rows] == ["0.25", "0.5", "0.5", "", "0.125", "1"]
    assert (rows[0]["return_at_10"], rows[3]["missing"]) == ("-0.25", "rl")
    assert rows[4]["method"] == "'=1+1; é"


def test_a_table_gives_the_report_that_its_folder_does(study, table, tmp_path):
    reports = [
        vidrep.write_report(source, tmp_path / f"{n}.html")
        for n, source in enumerate((study, table))
    ]
    for kind in ("csv", "latex"):
        assert Path(reports[0][kind]).read_bytes() == Path(reports[1][kind]).read_bytes()
    pages = [
        Path(each["path"]).read_text("utf-8").replace("<p>s</p>", "<p></p>") for each in reports
    ]
    assert pages[0] == pages[1]
    assert pages[0].count("<img") == 2


def test_a_table_that_a_spreadsheet_saved_reads_the_same(study, table):
    rows = list(csv.reader(io.StringIO(table.read_text("utf-8"))))
    with table.open("w", encoding="utf-8-sig", newline="") as file:
        typed = ([x.replace("0.", "0,").replace("false", "FALSE") for x in row] for row in rows)
        csv.writer(file, delimiter=";").writerows(typed)
    assert to_csv([read_study_table(table)]) == to_csv([read_results(study)])


def test_the_table_of_version_1_still_opens():
    stored = read_study_table(FORMATS / "1" / "study.csv")
    assert to_table(stored) == to_table(read_results(FORMATS / "1" / "study"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",0.125,", ",lots,", "success is 'lots', which is not a number"),
        (",tiny,1,", ",tiny,2,", "this vidrep reads 1"),
        (",false,,1,0.5,", ",false,,0,0.5,", "two rows for one cell"),
        (",s,tiny,1,-1,", ",t,tiny,1,-1,", "mixes studies"),
        (",success,", ",sucess,", "Did you mean 'success'"),
        ("source,", "place,", "not a study's whole table"),
        (",rl,rl,", ",ppo,rl,", "'ppo' is not a kind of stage"),
    ],
)
def test_a_mistake_in_a_table_is_named(cli_error, table, tmp_path, old, new, message):
    table.write_text(table.read_text("utf-8").replace(old, new), "utf-8")
    assert message in cli_error("report", table, "--out", tmp_path / "page.html")


def test_a_table_is_never_replaced_unasked(cli_error, study, table):
    before = table.read_bytes()
    assert "already exists" in cli_error("report", study, "--out", table)
    page = table.with_suffix(".html")
    assert "would replace" in cli_error("report", table, "--out", page, "--overwrite")
    assert "one study" in cli_error("report", study, table, "--out", table, "--overwrite")
    assert table.read_bytes() == before
