"""Read a text file that a person saved, in whichever encoding their system chose."""

import re
from pathlib import Path

import charset_normalizer

from vidrep.core.errors import VidrepError, require

# Short files fit most code pages, so only the commonest compete. Any other must be named.
ENCODINGS = ("utf_8", "utf_16", "utf_32", "utf_16_le", "utf_16_be", "cp1252", "cp1251", "gb18030")
MIXED_WORD = re.compile(r"[a-z][^\W\0-\u024f]|[^\W\0-\u024f][a-z]")  # Latin beside another script


def read_text(path: Path, encoding: str | None = None) -> tuple[str, str]:
    """Return the text, with plain line ends, and the encoding that it was read in."""
    try:
        readings = charset_normalizer.from_bytes(
            data := path.read_bytes(),
            cp_isolation=[encoding] if encoding else list(ENCODINGS),
            threshold=100,  # a table is mostly punctuation, which the default takes for damage
            preemptive_behaviour=False,
        )
    except OSError as error:
        raise VidrepError(f"{path} cannot be read ({error.strerror}). Check the file.") from error
    # Any bytes can be read as UTF-16, but a wrong reading loses the line ends.
    texts = [r for r in readings if "\0" not in str(r) and ("\n" in str(r) or b"\n" not in data)]
    require(texts, f"{path} is not text{f' in {encoding}' * bool(encoding)}. Save it as UTF-8.")
    # The library ranks by language, which a few short names do not show.
    best = max(
        texts, key=lambda r: ("utf_8" in r.could_be_from_charset, not MIXED_WORD.search(str(r)))
    )
    return re.sub(r"\r+\n?", "\n", str(best)).lstrip("\ufeff").rstrip("\x1a"), best.encoding
