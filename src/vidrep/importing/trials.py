"""Find what is wrong with the sources or the settings, before anything is written."""

import os
from collections.abc import Sequence
from contextlib import closing, suppress
from itertools import islice

from vidrep.core.errors import VidrepError, require, unknown_name
from vidrep.data.columns import ACTION, LABEL
from vidrep.importing.logs.attaching import read_recordings
from vidrep.importing.logs.steps import unmatched
from vidrep.importing.recording import Reading, Source
from vidrep.importing.resizing import Resizer, upright_shape
from vidrep.importing.settings import ImportSettings

# Opening a tiny file takes as long as importing it, so only the first few get a trial.
TRIAL_SOURCES = 32
TRIAL_BYTES = 1 << 20


def try_sources(sources: Sequence[Source], settings: ImportSettings) -> None:
    """Raise what the start of each source shows to be wrong."""
    errors: list[VidrepError] = []
    with closing(Reading(settings)) as reading:
        for number, source in enumerate(sources):
            if number and not errors and source.files == sources[number - 1].files:
                continue  # another episode of the same files
            try:
                for file in source.files:
                    require(
                        os.access(file, os.R_OK),
                        f"{file} cannot be read. Check its permissions, and that it is no broken "
                        "link.",
                    )
                if settings.skip_bad or number < TRIAL_SOURCES or source.size >= TRIAL_BYTES:
                    # A dataset's episodes are alike, so one shows what their frames are.
                    _try_source(source, reading, not number or settings.skip_bad or not source.tags)
            except VidrepError as error:
                if not settings.skip_bad:
                    raise with_way_out(source.blame(error), len(sources)) from error
                errors.append(error)
            else:
                if settings.skip_bad:
                    return
    if errors:
        raise VidrepError(f"No input can be imported. {errors[0]}")


def _try_source(source: Source, reading: Reading, decode: bool) -> None:
    settings = reading.settings
    resizer = Resizer(next(iter(settings.cameras().values())))
    with closing(read_recordings(source, reading)) as recordings:
        for recording in islice(recordings, 1):
            recording.rows.typed(settings)
            for picture in islice(recording.pictures, int(decode)):
                if not picture.final:
                    resizer.check(source.name, upright_shape(picture))
                require(
                    settings.fps is None or picture.time is not None,
                    f"{source.name} has no timestamps, which --fps needs. Use --stride.",
                )


def check_column_names(sources: Sequence[Source], settings: ImportSettings) -> None:
    """Refuse a misspelt column, reading no more sources than it takes to meet every name."""
    names: dict[str, None] = {}

    def lacking() -> list[str]:
        actions = [each.pattern for each in settings.actions() if not each.columns(list(names))]
        return actions or unmatched(settings, [*names, *[ACTION] * bool(settings.action)])

    with closing(Reading(settings)) as reading:
        for source in sources:
            if not lacking():
                return
            with suppress(VidrepError), closing(read_recordings(source, reading)) as recordings:
                for recording in islice(recordings, 1):
                    names |= dict.fromkeys(n.removeprefix(LABEL) for n in recording.rows.columns)
                    names |= {ACTION: None} if recording.log and recording.log.events else {}
    if patterns := lacking():
        raise unknown_name("column", patterns[0], names)


def with_way_out(error: str, sources: int) -> VidrepError:
    hint = " To import the other inputs without it, pass --skip-bad." if sources > 1 else ""
    return VidrepError(f"{error}{hint}")
