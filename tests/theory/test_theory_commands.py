import math

import pytest
from PIL import Image

from vidrep.cli.main import main
from vidrep.report.theory_plots import learning_figure
from vidrep.theory.curves import Trial, summarise

QUICK = ["--videos", 100, 1000, "--episodes", 50, "--repeats", 2]


def test_a_written_model_gives_the_results_of_the_shipped_one(cli, tmp_path):
    facts = cli("theory", "model", "fork", "--out", tmp_path / "fork.json")
    assert (facts["eta_min"], facts["optimal_value"], facts["rho"]) == (0.5, 2, [0.5, 0.25, 0.25])
    assert cli("theory", "model", tmp_path / "fork.json") == facts
    found = cli("theory", "margins", tmp_path / "fork.json", "--gaps", 1, 2)
    assert [row["forward"] for row in found["fixed"]] == pytest.approx([0, 0.36])
    assert found["uniform"]["forward"] == pytest.approx(0.18)
    assert found["uniform"]["forward_pair"] == [1, 2]


def test_noise_bits_gives_six_losses_and_a_plot(cli, tmp_path):
    losses = cli("theory", "noise-bits", "--bits", 4, "--exogenous", 1, "--out", tmp_path / "a.svg")
    expected = {"forward_good": math.log(2) + 0.193, "forward_bad": math.log(2) + 3 * 0.193}
    for side in ("good", "bad"):
        expected |= {f"forward_joint_{side}": math.log(2), f"contrastive_{side}": 1 / 6}
    assert losses == pytest.approx(expected, abs=1e-3)
    assert "noise decoder" in (tmp_path / "a.svg").read_text()


def test_hard_family_prints_a_table_and_leaves_out_what_it_cannot_enumerate(cli, capsys):
    assert cli("theory", "hard-family", "--bits", 4)["least_worst_loss"] is None
    assert main(["theory", "hard-family"]) == 0
    assert "least_worst_loss 0.25" in " ".join(capsys.readouterr().out.split())


def test_learn_replaces_a_plot_only_when_asked(cli, cli_error, tmp_path):
    plot = tmp_path / "curves.png"
    plot.write_text("mine")
    assert "--overwrite" in cli_error("theory", "learn", "fork", "--out", plot)
    assert plot.read_text() == "mine"
    result = cli("theory", "learn", "fork", *QUICK, "--out", plot, "--overwrite")
    assert len(result["trials"]) == 2 * (2 * 2 + 1)
    with Image.open(plot) as image:
        assert image.format == "PNG"
    assert list(tmp_path.iterdir()) == [plot]


def test_table_and_plot_show_means_over_repeats_with_the_bound():
    trials = [
        Trial(name, videos, repeat, 0.5 + repeat / 2, 0.25, float(repeat), bound)
        for repeat in range(2)
        for name, videos, bound in [("forward", 9, 7.0), ("contrastive", 9, 8.0), ("true", 0, None)]
    ]
    assert list(summarise(trials)[0].values()) == ["forward", 9, 0.75, 0.25, 0.5, 7]
    drawn = [
        [line.get_ydata()[0] for line in axes.lines] for axes in learning_figure(trials, "").axes
    ]
    assert drawn == [[0.75] * 3, [0.5] * 3, [0.75, 7, 0.75, 8]]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("model maz", "Did you mean 'maze'"),
        ("margins fork --gaps 0", "from 1 to 100"),
        ("margins fork --gaps 1 1", "only once"),
        ("learn fork --videos 1", "at least 2"),
        ("learn fork --videos 1000000000", "past the limit"),
        ("learn fork --episodes 0", "episodes is 0"),
        ("learn fork --seed -1", "seed is -1"),
        ("learn fork --out curves.txt", ".png or .svg or .pdf"),
        ("hard-family --bits 9", "from 2 to 8"),
        ("hard-family --flip 1", "between 0 and 1"),
        ("noise-bits --bits 19 --exogenous 1", "from 1 to 18"),
        ("noise-bits --bits 4 --exogenous 5", "from 0 to 4"),
    ],
)
def test_a_mistake_gets_a_message(cli_error, words, message):
    assert message in cli_error("theory", *words.split())
