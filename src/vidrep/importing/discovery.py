"""Find the sources under the paths that a user gives, with their logs and what is left over."""

import sys
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from vidrep.core.errors import require, some_names
from vidrep.core.progress import say
from vidrep.importing.cameras import join_cameras
from vidrep.importing.logs.assigning import Assigner
from vidrep.importing.logs.table_files import MAYBE_TABLES, TABLES
from vidrep.importing.recording import Source
from vidrep.importing.settings import ImportSettings
from vidrep.importing.walking import Walker, is_image

MOST_LISTED = 200


def is_table(path: Path) -> bool:
    return path.suffix.lower() in TABLES | MAYBE_TABLES and not path.is_dir()


class Survey:
    """`sources` are in the order of `paths`, and within a folder in natural order."""

    def __init__(self, paths: Sequence[Path], settings: ImportSettings) -> None:
        self._walker, self._given = Walker(settings), set(paths)
        self._chosen_cameras = bool(settings.camera)
        walker, sources = self._walker, []
        for (parent, are_images), group in groupby(paths, lambda p: (p.parent, is_image(p))):
            given = list(group)
            for path in given:
                require(path.exists(), f"There is no file or folder {path}. Check the path.")
                require(
                    path.is_dir() or path.is_file(),
                    f"{path} is not a regular file. Save it as one.",
                )
            if are_images:  # as a shell expands frames/*.png
                sources += walker.images(parent, given, (parent,))
                continue
            for path in given:
                before = len(walker.met)
                found = walker.given(path)
                require(
                    found or len(walker.met) > before,
                    f"{path} holds no videos, images, arrays or datasets. Check the path.",
                )
                sources += found
        sources = sources or walker.without_pictures()
        require(not all(map(is_table, paths)), f"{paths[0]} is a table. Give its recording too.")
        require(
            sources,
            f"{paths[0]} holds no videos, images, arrays or datasets, only: "
            f"{some_names(sorted(path.name for path in walker.met), 5)}. Check the path.",
        )
        seen: set[str] = set()
        for source in sources:
            require(source.name not in seen, f"{source.name} is given twice. Give it once.")
            seen.add(source.name)
        self.sources = _selected(sources, settings)

    def with_logs(self, settings: ImportSettings) -> tuple[list[Source], list[str]]:
        """Join the cameras, and give the sources their logs. Return them, and the unused files."""
        sources = self.sources
        if self._chosen_cameras or len(settings.camera) > 1:
            sources = join_cameras(sources, settings, self._walker.table_of_episode)
        spare = self._walker.met - {file for source in sources for file in source.files}
        assigner = Assigner(sources, self._given, settings)
        assigner.assign(spare)
        unused = sorted(spare - {log for source in assigner.sources for log in source.logs})
        if unused:
            say("Not used, as no frames or log of any recording:")
        reasons = self._walker.bare | assigner.reasons
        for path in unused[:MOST_LISTED]:
            say(f"  {reasons.get(path, path)}")
        if len(unused) > MOST_LISTED:
            say(f"  and {len(unused) - MOST_LISTED:,} more, which --json lists.")
        if any(map(is_table, unused)) and not all(
            each.logs or each.offer for each in assigner.sources
        ):
            say("If one of them is a log, name its actions with --action.")
        return assigner.sources, list(map(str, unused))


def _selected(sources: list[Source], settings: ImportSettings) -> list[Source]:
    chosen = settings.chosen_episodes()
    if not chosen:
        return sources
    for source in sources:
        require(
            source.tags or not source.size,
            f"--episodes selects from datasets, and {source.name} is none. Name the files that you "
            "want, or import them all and then select from the result.",
        )

    def has(source: Source, item: range | str) -> bool:
        return item in source.tags if isinstance(item, str) else int(source.tags[0]) in item

    numbered = [source for source in sources if source.tags]
    numbers = [int(source.tags[0]) for source in numbered]
    subsets = sorted({tag for source in numbered for tag in source.tags[1:]})
    for item in chosen if numbered else ():
        stop = "" if isinstance(item, str) or item.stop == sys.maxsize else item.stop
        require(
            any(has(source, item) for source in numbered),
            f"There is no episode {item if isinstance(item, str) else f'{item.start}:{stop}'}. "
            f"Choose from {some_names([f'{min(numbers)} to {max(numbers)}', *subsets])}.",
        )
    return [each for each in sources if not each.tags or any(has(each, item) for item in chosen)]
