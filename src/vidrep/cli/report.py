from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from vidrep.cli.command import Output
from vidrep.cli.options import Writes
from vidrep.report.study_page import write_report


@dataclass(frozen=True, kw_only=True)
class Report(Writes):
    """Make an HTML page, with CSV and LaTeX tables, from the result files of studies."""

    studies: Positional[tuple[Path, ...]]
    """Folders that `vidrep study` wrote, or their tables."""
    out: Path | None = None
    """The page; by default report.html in the one study's folder, or here for several. A
    Markdown page, ending in .md, has its marked blocks filled and its prose kept. A name
    that ends in .csv gets the study's table: a row for each cell, with all of its figures."""

    def run(self) -> Output:
        result = write_report(self.studies, self.out, overwrite=self.overwrite)
        missing = f" Results missing: {result['missing']}." if result["missing"] else ""
        files = ", ".join(filter(None, (result["path"], result.get("csv"), result.get("latex"))))
        return Output(result, f"Wrote {files}.{missing}")


COMMAND = Report
