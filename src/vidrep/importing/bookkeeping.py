"""Tell the labels that only say where a row belongs from those that describe the scene."""

from vidrep.importing.endings import EPISODE_NUMBERS, FLAGS
from vidrep.importing.logs.clocks import CLOCK, UNITS
from vidrep.importing.logs.frame_numbers import COUNTER, INDEX


def is_bookkeeping(label: str) -> bool:
    """Whether an import would take this name for a clock, a counter or an episode's boundary."""
    is_clock = CLOCK.fullmatch(label) and label not in UNITS
    is_counter = INDEX.fullmatch(label) or COUNTER.fullmatch(label)
    return bool(is_clock or is_counter or label in (*FLAGS, *EPISODE_NUMBERS))
