"""The plan: an entry for each source, which must agree with the others on what its numbers mean."""

import pickle
import tempfile
import threading
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import TypedDict

from vidrep.core.errors import VidrepError, require, unknown_name
from vidrep.core.processes import core_count
from vidrep.core.progress import progress, say
from vidrep.data.columns import ACTION, GUESS, INPUT, LABEL, ColumnType, joined
from vidrep.data.dataset import Dataset
from vidrep.data.meaning import same_rate
from vidrep.data.shard_notes import Entry, Skipped
from vidrep.data.shards import Shard, merged_types
from vidrep.importing.names import matches
from vidrep.importing.settings import NOTHING, ImportSettings
from vidrep.importing.source import Reading, Source, size_of
from vidrep.importing.takes import Take, rate_of_dataset, take_of
from vidrep.importing.wording import matching_of, remarks_on, roles_in

MOST_REMARKS = 20
LFS = b"version https://git-lfs"


class Planned(TypedDict):
    """What `dry_run` returns."""

    sources: list[Entry]
    skipped: list[Skipped]
    unused: list[str]


class Plan:
    """The takes wait in a temporary file, since all columns together may not fit in memory."""

    def __init__(self, inputs: int) -> None:
        self.entries: list[Entry] = []
        self.skipped: dict[str, str] = {}
        self._inputs, self._file, self._lock = inputs, tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        self._places: dict[str, int] = {}
        self._types: dict[str, tuple[ColumnType, str]] = {}
        self._firsts: dict[str, tuple[object, str]] = {}
        self._rates: list[tuple[float, str]] = []

    def go_on_from(self, base: Dataset, types: Mapping[str, ColumnType]) -> None:
        """`types` are those of the episodes that stay."""
        guesses = {what: x for each in base.plan for what, x in each.get("guesses", {}).items()}
        entry: Entry = {"name": str(base.path), "episodes": 0, "guesses": guesses}
        entry |= {"rate": rate_of_dataset(base) or 0, "relative": base.relative_components}
        known = base.action_repeat > 1 or "recordings" in base.origin
        self._agree(entry | {"repeat": base.action_repeat} if known else entry, types)

    def close(self) -> None:
        self._file.close()

    def add(self, sources: Iterable[Source], count: int) -> None:
        with (
            closing(Reading(core_count())) as reading,
            progress("Planning", count, "inputs") as advance,
        ):
            for source in sources:
                if take := self.judge(source, reading):
                    self._places[source.name] = self._file.tell()
                    pickle.dump(take, self._file)
                advance()

    def take(self, source: Source) -> Take | None:
        if source.name not in self._places:
            return None
        with self._lock:
            self._file.seek(self._places[source.name])
            found: Take = pickle.load(self._file)
        return found

    def judge(self, source: Source, reading: Reading) -> Take | None:
        """Return None for a source that is skipped."""
        try:
            take = take_of(source, reading)
        except VidrepError as error:
            self.skip(source, error)
            return None
        self._agree(take.entry, {ACTION if n == GUESS else n: x for n, x in take.types.items()})
        self.entries.append(take.entry)
        return take

    def skip(self, source: Source, error: VidrepError) -> None:
        """Or raise, without `skip_bad`."""
        reason = _lacks_content(source) or str(error)
        if source.tags and source.name not in reason:  # its file is shared with other episodes
            reason = f"{source.name}: {reason}"
        if not source.settings.skip_bad:
            hint = " To import the other inputs without it, pass --skip-bad." * (self._inputs > 1)
            raise VidrepError(reason + hint) from error
        self.skipped[source.name] = reason

    def recall(self, shard: Shard) -> None:
        """Take in a shard that was finished before the import was resumed."""
        types, entries = merged_types([shard]), shard.notes.get("sources", ())
        for entry in entries:
            self._agree(entry, types if "roles" in entry and ACTION in entry["roles"] else {})

    def _agree(self, entry: Entry, types: Mapping[str, ColumnType]) -> None:
        """Neither of two sources that differ is the bad one, so `skip_bad` is no way out."""
        name = entry["name"]
        for column, type_ in types.items():
            known, first = self._types.get(column, (type_, name))
            self._types[column] = joined(column, known, type_, (first, name)), first
        moving = {"--relative": ", ".join(sorted(entry.get("relative", [NOTHING]))) or NOTHING}
        for what, value in (entry.get("guesses", {}) | (moving if ACTION in types else {})).items():
            known_value, first = self._firsts.setdefault(what, (value, name))
            require(
                value == known_value,
                f"It is ambiguous: {what} is {known_value} by the look of {first}, and {value} by "
                f"that of {name}. Give it.",
            )
        if entry.get("rate"):
            rates = [*self._rates, (entry["rate"], name)]
            self._rates = [min(rates), max(rates)]
        elif "repeat" in entry:
            repeat, first = self._firsts.setdefault("repeat", (entry["repeat"], name))
            require(
                repeat == entry["repeat"],
                f"{first} and {name} hold each action for different numbers of steps. Keep them "
                "apart.",
            )
        if ACTION in self._types and (clash := self._rate_clash()):
            raise VidrepError(clash)

    def _rate_clash(self) -> str:
        (slow, first), (fast, second) = self._rates or [(0, ""), (0, "")]
        clash = (
            f"{first} has {slow:.4g} steps a second, and {second} has {fast:.4g}, so a step means "
            f"another thing in each. Import both into a new dataset with --fps {slow:.4g}, or keep "
            "them apart."
        )
        return "" if same_rate(slow, fast) else clash

    def check(self, asked: ImportSettings) -> None:
        if self.entries and (error := self.misnamed(asked)):
            raise error

    def misnamed(self, asked: ImportSettings) -> VidrepError | None:
        """Find an option that names a column which no source has."""
        labels = [name.removeprefix(LABEL) for name in self._types if not name.startswith(INPUT)]
        lacking = [each.pattern for each in asked.actions() if ACTION not in self._types]
        typed = (*asked.distractor, *asked.discrete, *asked.continuous)
        lacking += [each for each in typed if not any(matches(name, [each]) for name in labels)]
        names = [*labels, *(name for each in self.entries for name in each.get("relative", ()))]
        lacking += [each.pattern for each in asked.movements() if not each.columns(names)]
        return unknown_name("column", lacking[0], labels) if lacking else None

    def tell(self) -> None:
        """Say what was taken for what, once for all the sources that are alike."""
        firsts = {entry.get("format"): entry for entry in self.entries[::-1]}
        for entry in firsts.values():
            if entry.get("format") not in (None, "video", "images", "animation", "arrays"):
                say(f"Read as {entry['format']}, with {roles_in(entry, 6)}.")
        remarks = {x: each["name"] for each in self.entries[::-1] for x in remarks_on(each)[::-1]}
        for remark in islice(reversed(remarks), MOST_REMARKS):
            say(f"{remarks[remark]}: {remark}")
        if len(remarks) > MOST_REMARKS:
            say(f"{len(remarks) - MOST_REMARKS:,} more remarks are left out. --dry-run has all.")
        for how in dict.fromkeys(each["matched"] for each in self.entries if "matched" in each):
            say(matching_of([each for each in self.entries if each.get("matched") == how]))
        if clash := self._rate_clash():
            say(clash)


def _lacks_content(source: Source) -> str | None:
    """A clone without Git LFS has a few lines of text in place of each large file."""
    files: Iterable[Path] = (
        x for f in (*source.files, *source.logs) for x in (f, *islice(f.rglob("*"), 999))
    )
    for file in files:
        with suppress(OSError):
            if size_of(file) < 1024 and file.is_file() and file.read_bytes().startswith(LFS):
                return f"{file} is only a pointer of Git LFS. Run `git lfs pull` in its clone."
    return None
