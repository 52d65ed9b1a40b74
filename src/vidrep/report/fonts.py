"""Draw users' names as they are written: never as formulas, and in a font that has them."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import matplotlib
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from vidrep.core.progress import say

USUAL = "DejaVu Sans"


@contextmanager
def lettering(texts: Iterable[str]) -> Iterator[None]:
    """Within this block, Matplotlib falls back on the installed fonts that `texts` need."""
    families, lacking = [], {char for text in texts for char in text if not char.isspace()}
    installed = font_manager.fontManager.ttflist
    for entry in sorted(installed, key=lambda entry: (entry.name != USUAL, entry.name)):
        # Matplotlib's own last resort has a placeholder for every letter.
        if lacking and entry.weight == 400 and not entry.name.startswith("Last Resort"):
            with suppress(OSError, RuntimeError):
                font = FT2Font(entry.fname)
                if found := {char for char in lacking if font.get_char_index(ord(char))}:
                    families.append(entry.name)
                    lacking -= found
    if lacking:
        say(
            f"No installed font has {''.join(sorted(lacking)[:20])}, so plots show boxes instead. "
            f"Install one, such as Noto Sans CJK, and empty {matplotlib.get_cachedir()}."
        )
    with (
        matplotlib.rc_context({"text.parse_math": False, "font.family": families or [USUAL]}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph")
        yield
