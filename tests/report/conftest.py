import pytest

from vidrep.core.files import write_document
from vidrep.report.results import Cell, result_path, write_plan


def _write_study(folder, successes, name="study"):
    """`successes` maps (method, diamond size) to a value or None for each seed."""
    cells = []
    for (method, size), values in successes.items():
        for seed, value in enumerate(values):
            key = f"rl-{len(cells)}"
            noise = (f"diamonds:size={size}",)
            cells.append(Cell(name, f"{name} {size}", method, False, seed, noise, {"rl": key}))
            if value is not None:
                scores = {"success": value, "return": -value}
                result = {**scores, "steps": 10, "curve": [{"step": 10, **scores}]}
                write_document(result_path(folder, key), "study", {"result": result})
    write_plan(folder, name, name, "tiny", cells)
    return folder


@pytest.fixture
def write_study():
    return _write_study
