"""Count a film's frames by decoding them, and pick some of them."""

from array import array
from collections.abc import Iterable
from contextlib import closing

import numpy as np

from vidrep.core.errors import VidrepError
from vidrep.importing.source import Film, Picture, Pictures
from vidrep.importing.steps.clocks import Seconds
from vidrep.importing.steps.rows import Numbers, Timeline


def decoded_timeline(pictures: Iterable[Picture]) -> Timeline:
    stamps = array("d", (np.nan if each.time is None else each.time for each in pictures))
    return timeline_of(np.array(stamps))


def timeline_of(stamps: Seconds) -> Timeline:
    timed = len(stamps) and np.isfinite(stamps).all()
    return Timeline(len(stamps), stamps - stamps[0], stamps[0]) if timed else Timeline(len(stamps))


def picked(name: object, pictures: Pictures, numbers: Numbers) -> Pictures:
    """Yield the pictures that have these numbers, which may repeat but never fall."""
    with closing(pictures):
        counted, place, picture = enumerate(pictures), -1, None
        for number in numbers.tolist():
            while place < number:
                place, picture = next(counted, (number, None))
            if picture is None:
                raise VidrepError(f"{name} ends before frame {number:,}. Use a complete copy.")
            yield picture


def exactly(film: Film) -> Film:
    return Film(film.pictures, lambda: decoded_timeline(film.pictures())) if film.rough else film
