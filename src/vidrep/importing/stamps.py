"""Name the present state of a source's files, so that nothing stored of older ones is reused."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from vidrep.core.settings import digest
from vidrep.importing.recording import Source
from vidrep.importing.settings import ImportSettings

OF_STEPS = (
    "action",
    "columns",
    "continuous",
    "discrete",
    "encoding",
    "incoming_actions",
    "log_offset",
)


def shard_stamp(group: Sequence[Source], all_logs: bool = True) -> str:
    """Shards without a list of their sources knew only the logs that are among the `files`."""
    files = (
        file
        for source in group
        for file in (*source.files, *(x for x in source.logs if all_logs and x not in source.files))
    )
    return digest([[source.name for source in group], _states(files)])


def frames_stamp(source: Source) -> str:
    return digest(_states(source.frame_files))


def steps_stamp(source: Source, settings: ImportSettings) -> str | None:
    """Of a source's log and how it is read. None means that it has nothing but frames."""
    if not source.logs and not source.names_cameras:
        return None
    log = source.log_part.columns if source.log_part else _states(source.logs)
    return digest([log, [getattr(settings, name) for name in OF_STEPS]])


def _states(files: Iterable[Path]) -> list[tuple[str, tuple[int, int] | None]]:
    return [(str(file), _state(file)) for file in files]


def _state(file: Path) -> tuple[int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
