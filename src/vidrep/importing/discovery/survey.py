"""Go through the user's paths, and settle which cameras and inputs the dataset has."""

import re
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from vidrep.core.errors import require, some_names
from vidrep.core.progress import say
from vidrep.data.dataset import Dataset
from vidrep.data.observations import CAMERA
from vidrep.importing.discovery.cameras import join_cameras
from vidrep.importing.discovery.logs import Assigner
from vidrep.importing.discovery.walking import Walker, is_image
from vidrep.importing.names import camera_name
from vidrep.importing.settings import ImportSettings
from vidrep.importing.source import Source
from vidrep.importing.tables.table_files import is_table

MOST_LISTED = 200


class Survey(NamedTuple):
    sources: list[Source]
    """In the order of the paths, and within a folder in natural order."""
    settings: ImportSettings
    unused: list[str]

    @property
    def parents(self) -> list[Dataset | None]:
        """vidrep's own datasets among the sources, and None once for all the others."""
        return list(dict.fromkeys(source.dataset for source in self.sources)) or [None]


def discover(paths: Sequence[Path], asked: ImportSettings, settled: bool = False) -> Survey:
    """Unless they are `settled`, known formats choose the cameras and inputs that are not named."""
    walker = Walker(asked)
    sources = _selected(_walked(paths, walker), asked)
    settings = asked if settled else _with_offers(sources, asked)
    if asked.camera or len(settings.camera) > 1:
        sources = join_cameras(sources, settings.camera_keys())
    spare = walker.met - {file for source in sources for file in source.files}
    assigner = Assigner(sources, set(paths), settings)
    assigner.assign(spare)
    sources = [replace(each, settings=settings) for each in assigner.sources]
    unused = sorted(spare - {log for source in sources for log in source.logs})
    if unused:
        say("Not used, as no frames or log of any recording:")
    reasons = walker.bare | assigner.reasons
    for path in unused[:MOST_LISTED]:
        say(f"  {reasons.get(path, path)}")
    if len(unused) > MOST_LISTED:
        say(f"  and {len(unused) - MOST_LISTED:,} more, which --json lists.")
    if any(map(is_table, unused)) and not all(each.logs or each.cameras for each in sources):
        say("If one of them is a log, name its actions with --action.")
    return Survey(sources, settings, list(map(str, unused)))


def _walked(paths: Sequence[Path], walker: Walker) -> list[Source]:
    sources, nothing = [], "holds no videos, images, arrays or datasets"
    for path in paths:
        require(path.exists(), f"There is no file or folder {path}. Check the path.")
        require(path.is_dir() or path.is_file(), f"{path} is not a regular file. Save it as one.")
    for (parent, are_images), group in groupby(paths, lambda p: (p.parent, is_image(p))):
        given = list(group)
        if are_images:  # as a shell expands frames/*.png
            sources += walker.images(parent, given)
            walker.met.update(filter(is_table, parent.glob("[!.]*")))
            continue
        for path in given:
            before, found = len(walker.met), walker.given(path)
            require(found or len(walker.met) > before, f"{path} {nothing}. Check the path.")
            sources += found
    sources = sources or walker.without_pictures()
    require(not all(map(is_table, paths)), f"{paths[0]} is a table. Give its recording too.")
    only = some_names(sorted(path.name for path in walker.met), 5) if not sources else ""
    require(sources, f"{paths[0]} {nothing}, only: {only}. Check the path.")
    [(name, times)] = Counter(source.name for source in sources).most_common(1)
    require(times == 1, f"{name} is given twice. Give it once.")
    return sources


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


def _with_offers(sources: Sequence[Source], settings: ImportSettings) -> ImportSettings:
    """Name the cameras and inputs that most sources have. The others are refused when read."""
    offers = [(source.cameras, source.inputs) for source in sources if source.cameras]
    if not offers:
        return settings
    [(cameras, _)], [(inputs, _)] = (Counter(x).most_common(1) for x in zip(*offers, strict=True))
    named = {tuple(map(camera_name, own)) for own, _ in offers}
    if named == {(CAMERA,)} or (len(named) > 1 and all(len(each) == 1 for each in named)):
        cameras = ()  # one camera, with no name or with several
    cameras = settings.camera or cameras
    dataset = next((source.dataset for source in sources if source.dataset), None)
    if dataset and not settings.size:
        sizes = {name: f"{x.shape[1]}x{x.shape[0]}" for name, x in dataset.cameras.items()}
        size = next(iter(sizes.values()))
        cameras = tuple(n if sizes.get(n, size) == size else f"{n}={sizes[n]}" for n in cameras)
        grey = settings.grey or all(each.shape[2] == 1 for each in dataset.cameras.values())
        settings = replace(settings, size=size, grey=grey)
    chosen = tuple(re.sub(r"^observations?\.", "", each) for each in settings.input)
    return replace(settings, camera=cameras, input=chosen or inputs)
