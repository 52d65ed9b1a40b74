import re
import shutil
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from PIL import Image

import vidrep

ROOT = Path(__file__).parents[2]
END = "<!-- /vidrep -->"
SUCCESSES = {("a", 2): [0.2, 0.4], ("a", 4): [0.5, None], ("b", 2): [None, None]}


@pytest.fixture
def study(tmp_path, write_study):
    return write_study(tmp_path / "study", SUCCESSES, "s")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_blocks_are_refilled_and_prose_is_kept(cli, study, tmp_path, newline):
    before = '\ufeff# Mine\n<!-- vidrep study = "s",\n metric = "success", rows = ["b", "a"] -->'
    table = (
        "\n\n| PPO success rate | s 2 | s 4 |\n|---|---|---|\n| b | missing |  |\n"
        "| a | 0.300 ± 0.100 | 0.500 (1 of 2 seeds) |\n\n"
    )
    after, page = f"{END}\n<!-- a note -->\nLast words.", tmp_path / "page.md"
    page.write_bytes(f"{before}\nstale\n{after}".replace("\n", newline).encode())
    for _ in range(2):
        assert cli("report", study, "--out", page) == {"path": str(page), "missing": 3}
        assert page.read_bytes() == f"{before}{table}{after}".replace("\n", newline).encode()


def test_plots_are_written_beside_the_page(study, tmp_path):
    page = tmp_path / "page.md"
    shows = ('"curves"', '"ablations"', '"ablations", columns = ["s 2"]', '"budget"')
    marks = (f'<!-- vidrep study = "s", metric = "success", show = {x} -->{END}' for x in shows)
    page.write_text("\n".join(marks))
    vidrep.write_report(study, page)
    links = re.findall(r"!\[PPO success rate\]\((.*)\)", page.read_text())
    assert len({Image.open(tmp_path / link).tobytes() for link in links}) == 2
    assert "There are no ablations to draw." in page.read_text()
    assert "Budget: tiny. PPO steps: 10. Seeds: 0, 1." in page.read_text()


def test_a_new_page_has_every_table_and_names_stay_text(tmp_path, write_study):
    name = r'--> <b>|*x*| [a](b) `c` \ "d" &amp;'
    study, page = write_study(tmp_path / "study", {(name, 2): [0.1]}, name), tmp_path / "new.md"
    for _ in range(2):
        vidrep.write_report(study, page)
    tokens = MarkdownIt().enable("table").parse(page.read_text())
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text"}
    assert [child.content for child in inline].count(name) == 4  # two headings and two rows
    assert sum(token.type == "table_open" for token in tokens) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Only prose.", "already exists"),
        ('Prose.\n<!-- vidrep study = "s" -->\nMore prose.', "line 2: A block must"),
        (f'<!-- vidrep study = "s" -->Prose.<!-- vidrep study = "s" -->{END}', "A block must"),
        (END, "A block must"),
        (f"<!-- vidrep study s -->{END}", "cannot be read"),
        (f'<!-- vidrep study = "t" -->{END}', "Unknown study 't'"),
        (f'<!-- vidrep study = "s" -->{END}', "Choose from: success, return"),
        (f'<!-- vidrep study = "s", metric = "return", rows = ["c"] -->{END}', "Unknown row"),
        (f'<!-- vidrep study = "s", row = "a" -->{END}', "Did you mean 'rows'"),
    ],
)
def test_a_mistake_leaves_the_page_as_it_was(cli_error, study, tmp_path, text, message):
    page = tmp_path / "page.md"
    page.write_text(text)
    assert message in cli_error("report", study, "--out", page)
    assert page.read_text() == text


PAGES = [*ROOT.glob("docs/results/*.md"), *ROOT.glob("results/*.md")]


@pytest.mark.parametrize("name", sorted(x.relative_to(ROOT).as_posix() for x in PAGES))
def test_the_published_results_match_their_files(name, tmp_path):
    page = Path(shutil.copy(ROOT / name, tmp_path))
    if "<!-- vidrep" not in page.read_text():
        pytest.skip("its figures come from a script")
    vidrep.write_report(sorted((ROOT / "results").glob("*.csv")), page)
    assert page.read_bytes() == (ROOT / name).read_bytes()
