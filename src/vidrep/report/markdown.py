"""Keep the tables and plots of a Markdown page up to date, and leave its prose alone."""

import json
import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from vidrep.core.errors import VidrepError, check_names, require
from vidrep.core.files import check_new_file, remove_leftovers, write_bytes, write_text
from vidrep.core.settings import build, digest
from vidrep.report import plots
from vidrep.report.results import Results, Table
from vidrep.report.tables import tables_by_source

END = "<!-- /vidrep -->"
MARK = re.compile(r"<!--\s*(?:/vidrep|vidrep\s(?P<keys>.*?))\s*-->", re.DOTALL)


@dataclass(frozen=True)
class Block:
    """What a page asks for, between `<!-- vidrep KEYS -->` and END."""

    study: str
    show: Literal["table", "curves", "ablations", "labels", "budget"] = "table"
    metric: str | None = None
    source: str | None = None
    rows: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()


def write_markdown(page: Path, studies: Sequence[Results], overwrite: bool) -> None:
    """Fill the page's blocks. A new page gets one for every table, to prune and write around."""
    by_name = {results.name: results for results in studies}
    require(len(by_name) == len(studies), "Two studies have one name. Give each a page of its own.")
    try:
        text = page.read_bytes().decode() if page.is_file() else ""
    except UnicodeDecodeError:
        raise VidrepError(f"{page} is not UTF-8 text. Save it as UTF-8.") from None
    if not MARK.search(text):
        check_new_file(page, overwrite)
        text = "\n\n".join(line for results in studies for line in _outline(results)) + "\n"
    newline = "\r\n" if "\r\n" in text else "\n"
    pictures: dict[str, bytes] = {}
    pieces, done, marks = [], 0, MARK.finditer(text)
    for start in marks:
        end = next(marks, None)
        try:
            require(
                start["keys"] is not None and end and end["keys"] is None,
                f"A block must begin with <!-- vidrep KEYS --> and end with {END}. Add the other.",
            )
            lines = list(_fill(_parse(start["keys"]), by_name, f"{page.stem}-plots", pictures))
        except VidrepError as error:
            line = text.count("\n", 0, start.start()) + 1
            raise VidrepError(f"In {page}, line {line}: {error}") from None
        assert end
        pieces += [text[done : start.end()], newline.join(["", "", *lines, "", ""])]
        done = end.start()
    for name, data in pictures.items():
        write_bytes(page.parent / name, data)
    remove_leftovers(page)
    write_text(page, "".join(pieces) + text[done:])


def _outline(results: Results) -> Iterator[str]:
    def block(**keys: str) -> str:
        pairs = {"study": results.name, **keys}.items()
        written = ", ".join(f"{key} = {json.dumps(x, ensure_ascii=False)}" for key, x in pairs)
        # A name must not end the comment.
        return "<!-- vidrep " + written.replace(">", r"\u003e") + f" -->\n{END}"

    yield from (f"# {_text(results.name)}", block(show="budget"))
    for source, own in tables_by_source(results).items():
        yield f"## {_text(source)}"
        yield from (block(source=source, metric=table.metric.name) for table in own)


def _parse(keys: str) -> Block:
    try:
        values = tomllib.loads(f"keys = {{{' '.join(keys.splitlines())}}}")["keys"]
    except tomllib.TOMLDecodeError:
        raise VidrepError(
            'The keys cannot be read. Write them as study = "NAME", metric = "success".'
        ) from None
    return build(Block, values, "key")


def _fill(
    block: Block, studies: dict[str, Results], folder: str, pictures: dict[str, bytes]
) -> Iterator[str]:
    """Yield the block's lines, and add the plots that they link to `pictures`."""
    results = studies[_one("study", block.study, studies)]
    if block.show == "budget":
        yield _text(results.budget_line())
        return
    by_source = tables_by_source(results)
    own = by_source[_one("source", block.source, by_source)]
    by_metric = {table.metric.name: table for table in own}
    table = by_metric[_one("metric", block.metric, by_metric)]
    rows = [_one("row", name, table.rows) for name in block.rows] or list(table.rows)
    columns = [_one("column", name, table.columns) for name in block.columns] or table.columns
    if block.show == "table":
        yield from _table(table, rows, columns)
        return
    cells = [
        cell
        for cell in results.cells
        if cell.source == table.source and cell.row in rows and cell.noise in columns
    ]
    if block.show == "curves":
        drawn = [plots.curves(results, cells, table.metric)]
    elif block.show == "labels":
        drawn = [plots.against_labels(results, cells, table.metric)]
    else:
        drawn = [plot for _, plot in plots.ablations(results, cells, table.metric)]
    for number, plot in enumerate(drawn):
        if plot:
            name = f"{folder}/{block.show}-{digest([vars(block), number])[:8]}.png"
            pictures[name] = plot
            yield f"![{_text(table.metric.title)}]({quote(name)})"
    if not any(drawn):
        yield f"There are no {block.show} to draw."


def _one(kind: str, name: str | None, known: Iterable[str]) -> str:
    """Check a name, which may be left out where there is no choice."""
    choices = list(known)
    if name is None:
        listed = ", ".join(choices)
        require(len(choices) == 1, f"The key {kind!r} is missing. Choose from: {listed}.")
        return choices[0]
    check_names(kind, choices, name)
    return name


def _table(table: Table, rows: Sequence[str], columns: Sequence[str]) -> Iterator[str]:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(map(_text, cells))} |"

    yield line([table.metric.title, *columns])
    yield "|---" * (len(columns) + 1) + "|"
    for row in rows:
        estimates = [table.rows[row][table.columns.index(column)] for column in columns]
        if any(estimates):
            yield line([row, *(str(each or "") for each in estimates)])


def _text(name: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&#~$]", r"\\\g<0>", " ".join(name.splitlines()))
