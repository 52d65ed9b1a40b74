import io
import warnings

import matplotlib
from matplotlib.figure import Figure

from vidrep.report.fonts import lettering


def test_a_letter_that_the_usual_font_lacks_comes_from_another(capsys):
    with lettering(["a\u2312\u23b0"]), warnings.catch_warnings():  # Matplotlib's STIX has these
        warnings.simplefilter("error")
        assert len(matplotlib.rcParams["font.family"]) > 1
        figure = Figure()
        figure.text(0, 0, "a\u2312\u23b0")
        figure.savefig(io.BytesIO(), format="png")
    assert capsys.readouterr().err == ""


def test_a_letter_that_no_font_has_is_reported(capsys):
    with lettering(["a\U0003fff0"]):
        assert "No installed font has \U0003fff0" in capsys.readouterr().err
