"""Read a text file that a person saved, in whichever encoding their system chose."""

import codecs
import re
from pathlib import Path

import chardet

from vidrep.core.errors import VidrepError, require

# A few short names fit most code pages, so only the commonest compete. Any other must be named.
UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
ENCODINGS = (*UNICODE, "cp1252", "cp1251", "gb18030")


def read_text(path: Path, encoding: str | None = None) -> tuple[str, str]:
    """Return the text, with plain line ends, and the encoding that it was read in."""
    no_text = f"{path} is not text{f' in {encoding}' * bool(encoding)}. Save it as UTF-8."
    try:
        data = path.read_bytes()
        if encoding is None:
            found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS)
            encoding = found["encoding"] or "utf-8"
        text = data.decode(encoding)
    except OSError as error:
        raise VidrepError(f"{path} cannot be read ({error.strerror}). Check the file.") from error
    except UnicodeError as error:
        raise VidrepError(no_text) from error
    require("\0" not in text, no_text)
    plain = re.sub(r"\r+\n?", "\n", text).lstrip("\ufeff").rstrip("\x1a")
    return plain, codecs.lookup(encoding).name
