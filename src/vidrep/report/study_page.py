"""The report of one or more studies."""

from collections.abc import Sequence
from pathlib import Path
from typing import NotRequired, TypedDict

from vidrep.core.contents import record
from vidrep.core.errors import require
from vidrep.core.files import PathLike, check_new_file, write_text
from vidrep.report import plots
from vidrep.report.html import write_page
from vidrep.report.labels import advice, label_curves, label_metric
from vidrep.report.markdown import write_markdown
from vidrep.report.results import Cell, Results, Table, group, read_results
from vidrep.report.study_table import read_study_table, to_table
from vidrep.report.tables import tables_by_source, to_csv, to_latex


class Report(TypedDict):
    path: str
    csv: NotRequired[str]
    latex: NotRequired[str]
    missing: int


def write_report(
    studies: PathLike | Sequence[PathLike], out: PathLike | None = None, *, overwrite: bool = False
) -> Report:
    """Write an HTML page, with CSV and LaTeX tables beside it, from studies' result files.

    One study's own `report.html` is brought up to date. Several go to `out`, or `./report.html`.
    If `out` ends in `.md`, the blocks that it marks are filled, and its prose is kept. If it
    ends in `.csv`, it becomes the one study's table, which can be given in place of the folder.
    """
    paths = [Path(each) for each in (studies if isinstance(studies, list | tuple) else [studies])]  # type: ignore[arg-type]
    require(paths, "There is no study to report on. Give the folder of at least one.")
    loaded = [_read(path) for path in paths]
    missing = sum(results.missing for results in loaded)
    if out is not None and Path(out).suffix.lower() == ".md":
        write_markdown(Path(out), loaded, overwrite)
        return {"path": str(out), "missing": missing}
    if out is not None and Path(out).suffix.lower() == ".csv":
        require(len(loaded) == 1, f"{out} can hold one study. Give each a table of its own.")
        check_new_file(Path(out), overwrite)
        write_text(Path(out), to_table(loaded[0]))
        return {"path": str(out), "missing": missing}
    own = out is None and len(paths) == 1 and paths[0].is_dir()
    page = paths[0] / "report.html" if own else Path(out or "report.html")
    files = {"path": page, "csv": page.with_suffix(".csv"), "latex": page.with_suffix(".tex")}
    check_new_file(page, overwrite or own, ".html", ".md", ".csv")
    require(
        files["csv"].resolve() not in (path.resolve() for path in paths),
        f"The report's {files['csv']} would replace the study's table. Choose another --out.",
    )
    for path in files.values():
        check_new_file(path, overwrite or own)
    if own:
        record(paths[0], *(path.name for path in files.values()))
    write_page(page, "study", studies=[(results, _sections(results)) for results in loaded])
    write_text(files["csv"], to_csv(loaded))
    write_text(files["latex"], to_latex(loaded))
    return {
        "path": str(page),
        "csv": str(files["csv"]),
        "latex": str(files["latex"]),
        "missing": missing,
    }


def _read(study: Path) -> Results:
    is_table = study.suffix.lower() == ".csv" and not study.is_dir()
    return read_study_table(study) if is_table else read_results(study)


def _sections(results: Results) -> list[dict[str, object]]:
    by_source = tables_by_source(results)
    cells = group(results.cells, lambda cell: cell.source)
    return [
        {"source": source, **_section(results, cells.get(source, []), by_source.get(source, []))}
        for source in {**by_source, **cells}
    ]


def _section(results: Results, cells: list[Cell], own: list[Table]) -> dict[str, object]:
    headline = own[0].metric if own else None
    decoded = [cell for cell in cells if "reconstruct" in cell.results]
    played = label_metric(results, cells)
    curves = label_curves(results, cells, played) if played else {}
    return {
        "labels": played and plots.against_labels(results, cells, played),
        "advice": [
            f"{noise}: {line}" if len(curves) > 1 else line
            for noise, methods in curves.items()
            for method, curve in methods.items()
            for line in advice(method, curve)
        ],
        "tables": own,
        "curves": headline and plots.curves(results, cells, headline),
        "ablations": list(plots.ablations(results, cells, headline)) if headline else [],
        "reconstructions": {
            noise: {
                row: (same[0].seed, results.picture(same[0]))
                for row, same in group(alike, lambda cell: cell.row).items()
            }
            for noise, alike in group(decoded, lambda cell: cell.noise).items()
        },
    }
