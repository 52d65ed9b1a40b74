"""Read a source together with its log."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from vidrep.core.errors import VidrepError, require
from vidrep.data.columns import LABEL, is_text
from vidrep.importing.array_columns import steps_of_arrays
from vidrep.importing.frame_arrays import LazyArray
from vidrep.importing.logs.actions import chosen_columns, keys_in
from vidrep.importing.logs.side_files import Log, log_of_table
from vidrep.importing.logs.table_files import read_table
from vidrep.importing.names import is_about_action
from vidrep.importing.readers import array_opener
from vidrep.importing.recording import Reading, Recordings, Source
from vidrep.importing.settings import ImportSettings

MAX_KEYS = 1024


def read_recordings(source: Source, reading: Reading) -> Recordings:
    with closing(source.read(reading)) as recordings:
        for number, recording in enumerate(recordings):
            own = replace(recording.steps, origin=recording.steps.origin or source.name)
            if not source.logs:
                yield replace(recording, steps=own)
            elif number == 0 and not own.columns:
                log = _read_log(source, reading.settings)
                yield replace(recording, steps=own, log=log)
            else:
                conflict = (
                    f"has several episodes, or actions or labels of its own, so "
                    f"{source.logs[0].name} cannot be matched to it."
                )
                require(
                    own.columns and source.logs[0] not in source.files,
                    f"{source.name} {conflict} Put everything in one file.",
                )
                yield replace(recording, steps=own).remarking(f"It {conflict}")


def _read_log(source: Source, settings: ImportSettings) -> Log:
    if not array_opener(source.logs[0]):
        return log_of_table(source.log_part or read_table(source.logs[0], settings), settings)
    with opened_arrays(source.logs) as arrays:
        lengths = {key: array.shape[0] for key, array in arrays.items() if array.shape}
        actions = [length for key, length in lengths.items() if is_about_action(key)]
        rows = max(actions or lengths.values())
        rows += rows + 1 in lengths.values()  # the last frame has a state, and no action
        [steps] = steps_of_arrays(str(source.logs[0]), arrays, (rows,), settings)
    return Log(steps, rows)


@contextmanager
def opened_arrays(paths: Sequence[Path]) -> Iterator[dict[str, LazyArray]]:
    with ExitStack() as stack:
        arrays: dict[str, LazyArray] = {}
        for path in paths:
            opener = array_opener(path)
            assert opener
            own = stack.enter_context(opener(path))
            require(
                arrays.keys().isdisjoint(own),
                f"{path} has the same arrays as {paths[0].name}. Leave one of them out.",
            )
            arrays |= own
        yield arrays


def with_keys_spelt_out(
    sources: Sequence[Source], settings: ImportSettings, earlier: ImportSettings | None = None
) -> ImportSettings:
    """Where `--action` names keys beside numbers, give each key that any log holds a component."""
    chosen: list[tuple[str, str | None]] = []
    keys: dict[str, set[str]] = {}
    for source in sources if settings.action else ():
        with suppress(VidrepError):  # it is raised again when the source is imported
            if not source.logs:
                continue
            steps = _read_log(source, settings).steps
            own = chosen_columns(steps.origin, steps.labels(), settings.actions())
            texts = [n for n, key in own if key is None and is_text(steps.columns[LABEL + n])]
            if own and not chosen and len(texts) in (0, len(own)):
                return settings
            chosen = chosen or own
            for name in texts:
                cells = set(steps.columns[LABEL + name].tolist())
                keys.setdefault(name, set()).update(*map(keys_in, cells))
    for each in earlier.actions() if earlier else ():
        if each.key and each.pattern in keys:
            keys[each.pattern].add(each.key)
    action = []
    for name, key in chosen:
        held = [key] if key else sorted(keys.get(name, ()))
        require(
            len(held) <= MAX_KEYS,
            f"The column {name} has {len(held):,} different keys, and the limit is {MAX_KEYS:,}. "
            f"Name those that count, as in --action {name}=w.",
        )
        action += [f"{name}={each}" for each in held] if key or name in keys else [name]
    return replace(settings, action=tuple(action) or settings.action)
