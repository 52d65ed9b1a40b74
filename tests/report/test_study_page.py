import csv
import io
from html.parser import HTMLParser

import pytest
from PIL import Image

import vidrep
from vidrep.report import plots
from vidrep.report.results import METRICS, read_results

NASTY = r"=cmd<script>alert(1)</script> $\frac{x$ 50% & _a"


def read_csv(folder):
    with (folder / "report.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_means_errors_and_gaps_appear_in_every_format(tmp_path, write_study):
    write_study(
        tmp_path, {("a", 2): [0.2, 0.4, 0.9], ("a", 4): [0.5, None, None], ("b", 2): [None] * 3}
    )
    assert vidrep.write_report(tmp_path)["missing"] == 5
    html, latex = ((tmp_path / f"report.{ending}").read_text() for ending in ("html", "tex"))
    for text in (
        "0.500 ± 0.208",
        "0.500 (1 of 3 seeds)",
        ">missing<",
        "Budget: tiny",
        "Seeds: 0, 1, 2",
    ):
        assert text in html
    assert r"a & 0.500 $\pm$ 0.208 & 0.500 (1 of 3 seeds) \\" in latex
    assert r"b & missing & -- \\" in latex
    whole, part, none = (row for row in read_csv(tmp_path) if row["metric"] == "success")
    assert float(whole["standard_error"]) == pytest.approx((0.13 / 3) ** 0.5)
    assert (part["standard_error"], part["seeds"], none["mean"]) == ("", "1", "")


def test_users_names_stay_text(tmp_path, write_study):
    vidrep.write_report(write_study(tmp_path, {(NASTY, 2): [0.1], (NASTY, 4): [0.2]}, NASTY))
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed((tmp_path / "report.html").read_text())
    assert "script" not in tags
    assert NASTY in texts
    assert tags.count("img") == 2
    row = read_csv(tmp_path)[-1]
    assert (row["row"], row["study"], row["mean"]) == (f"'{NASTY}", f"'{NASTY}", "-0.2")
    assert r"\$\textbackslash{}frac\{x\$ 50\% \& \_a" in (tmp_path / "report.tex").read_text()


def test_an_ablation_is_drawn_for_the_number_that_varies(tmp_path, write_study):
    results = read_results(write_study(tmp_path, {("a", 2): [0.1], ("a", 4): [0.2]}))
    assert [name for name, _ in plots.ablations(results, results.cells, METRICS[0])] == [
        "diamonds size"
    ]


def test_an_encoder_keeps_its_colour_whatever_is_drawn_beside_it(tmp_path, write_study):
    def colours(*methods):
        cells = {(name, 2): [number / 10] for number, name in enumerate(methods)}
        results = read_results(write_study(tmp_path / "-".join(methods), cells))
        picture = Image.open(io.BytesIO(plots.curves(results, results.cells, METRICS[0])))
        drawn = {"#" + bytes(pixel[:3]).hex() for _, pixel in picture.getcolors(2**16)}
        # Black and grey are also the text's.
        return drawn & {*plots.USUAL_COLOURS.values(), *plots.OTHER_COLOURS} - {
            "#000000",
            "#777777",
        }

    (own,) = colours("acro")
    assert colours("forward") != {own}
    assert colours("forward", "acro") == colours("forward") | {own}
    assert len(colours("acro", *"abcdefg")) == 6


def test_several_studies_share_a_page_that_is_not_overwritten_unasked(
    cli, cli_error, tmp_path, write_study
):
    studies = [write_study(tmp_path / name, {("a", 2): [0.1]}, name) for name in ("one", "two")]
    words = ("report", *studies, "--out", tmp_path / "report.html")
    cli(*words)
    assert {row["study"] for row in read_csv(tmp_path)} == {"one", "two"}
    assert "--overwrite" in cli_error(*words)
