from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from vidrep.cli.command import Output, table
from vidrep.cli.options import Writes
from vidrep.core.folders import kind_of
from vidrep.export.exporting import export_agent, export_encoder


@dataclass(frozen=True, kw_only=True)
class Export(Writes):
    """Write an encoder or an agent, preprocessing included, as a model that needs no vidrep."""

    folder: Positional[Path]
    """The folder of a run or an agent."""
    out: Path
    """A .onnx file for ONNX Runtime, or a .pt2 file for torch.export.load."""

    def run(self) -> Output:
        export = export_agent if kind_of(self.folder) == "agent" else export_encoder
        result = export(self.folder, self.out, overwrite=self.overwrite)
        rows = [
            ["in", name, " or ".join(f"[N, {str(shape)[1:]}" for shape in shapes)]
            for name, shapes in result["inputs"].items()
        ]
        if "features" in result:
            rows.append(["out", "features", f"[N, {result['features']}]"])
        else:
            rows.append(["out", "actions", f"[N, {result['chunk']}, ...]"])
        return Output(result, f"Wrote {self.out}.\n{table(rows)}")


COMMAND = Export
