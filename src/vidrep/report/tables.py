"""Tables of mean and standard error over seeds, as data, CSV and LaTeX."""

import csv
import io
from collections.abc import Iterator, Sequence

from vidrep.report.agreement import agreement_tables
from vidrep.report.atari import benchmark_tables
from vidrep.report.results import METRICS, Results, Table, group

ALWAYS_SHOWN = (
    "return",
    "play_return",
    "state_f1",
)  # even with no result yet, so that a gap is never hidden
CSV_HEADER = (
    "study budget source column row metric mean standard_error seeds planned_seeds published"
)
LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after \\, a bracket or a star would be read as its argument
    "*": "{*}",
    "±": r"$\pm$",
    "²": "$^2$",
    "\n": " ",
    "\r": " ",
}


def tables(results: Results) -> Iterator[Table]:
    yield from benchmark_tables(results)
    for source, cells in group(results.cells, lambda cell: cell.source).items():
        columns = list(group(cells, lambda cell: cell.noise))
        for metric in METRICS:
            rows = {
                row: [
                    results.estimate([c for c in own if c.noise == noise], metric)
                    for noise in columns
                ]
                for row, own in group(cells, lambda cell: cell.row).items()
            }
            rows = {row: estimates for row, estimates in rows.items() if any(estimates)}
            measured = any(each and each.values for row in rows.values() for each in row)
            if measured or (rows and metric.name in ALWAYS_SHOWN):
                yield Table(source, metric, columns, rows)
    yield from agreement_tables(results)


def tables_by_source(results: Results) -> dict[str, list[Table]]:
    return group(tables(results), lambda table: table.source)


def to_csv(studies: Sequence[Results]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(CSV_HEADER.split())
    for results in studies:
        for table in tables(results):
            for row, estimates in table.rows.items():
                for column, each in zip(table.columns, estimates, strict=True):
                    if each:
                        names = (results.name, results.budget, table.source, column, row)
                        numbers = (
                            each.mean,
                            each.error,
                            len(each.values),
                            each.planned,
                            each.published,
                        )
                        writer.writerow([*map(not_a_formula, names), table.metric.name, *numbers])
    return text.getvalue()


def to_latex(studies: Sequence[Results]) -> str:
    lines = ["% Needs \\usepackage{booktabs}."]
    for results in studies:
        seeds = ", ".join(map(str, results.seeds))
        for table in tables(results):
            caption = (
                f"{table.metric.title} in {table.source}: mean ± standard error. Study "
                f"{results.name}, budget {results.budget}, seeds {seeds}."
            )
            body = [[row, *(str(each or "--") for each in own)] for row, own in table.rows.items()]
            lines += [
                r"\begin{table}",
                r"\centering",
                rf"\caption{{{_latex(caption)}}}",
                rf"\begin{{tabular}}{{l{'r' * len(table.columns)}}}",
                r"\toprule",
                _latex_row(["", *table.columns]),
                r"\midrule",
                *map(_latex_row, body),
                r"\bottomrule",
                r"\end{tabular}",
                r"\end{table}",
            ]
    return "\n".join(lines) + "\n"


def not_a_formula(name: str) -> str:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def _latex(text: str) -> str:
    return text.translate(str.maketrans(LATEX))


def _latex_row(cells: Sequence[str]) -> str:
    return " & ".join(map(_latex, cells)) + r" \\"
