from dataclasses import dataclass
from pathlib import Path

from vidrep.cli.command import Output
from vidrep.cli.options import RunFolder, Writes
from vidrep.export.models import export_encoder


@dataclass(frozen=True, kw_only=True)
class Export(Writes):
    """Write the encoder, preprocessing included, as a model that needs no vidrep."""

    folder: RunFolder
    out: Path
    """A .onnx file for ONNX Runtime, or a .pt2 file for torch.export.load."""

    def run(self) -> Output:
        result = export_encoder(self.folder, self.out, overwrite=self.overwrite)
        shapes = " or ".join(
            str(["N", *shape]).replace("'", "") for shape in result["frame_shapes"]
        )
        return Output(
            result, f"Wrote {self.out}: uint8 {shapes} in, [N, {result['features']}] out."
        )


COMMAND = Export
