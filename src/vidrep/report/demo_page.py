"""The demo's page, for a reader who has not seen the paper."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vidrep.report import plots
from vidrep.report.html import write_page
from vidrep.report.results import METRICS, Results

STORIES = {
    "random": "was not trained at all. It is the floor that training has to beat.",
    "forward": "was trained to predict the picture a few frames later. Most of that picture is "
    "maze, so keeping the maze pays.",
    "contrastive": "was trained to pick which frame comes next from a line-up. The diamonds are "
    "enough for that, so it can ignore the maze while its loss looks fine.",
}


def write_demo_page(
    path: Path,
    results: Results,
    probes: Mapping[str, Mapping[str, object]],
    sheet: Path,
    imitation: Mapping[str, object],
) -> dict[str, float]:
    """Write the page, and return each objective's success rate."""
    methods: list[dict[str, Any]] = []
    for cell in results.cells:
        agent, run = results.result(cell, "rl"), results.result(cell, "pretrain")
        assert agent is not None
        assert run is not None
        methods.append(
            {
                "name": cell.method,
                "story": STORIES[cell.method],
                "success": agent["success"],
                "probe": probes[cell.method],
                "picture": results.picture(cell),
                "film": results.stage_folder(cell, "rl") / "episodes.gif",
            }
        )
        sizes = {"features": run["settings"]["features"], "episodes": agent["settings"]["episodes"]}
    untitled = [dataclasses.replace(cell, noise="") for cell in results.cells]
    success = dataclasses.replace(METRICS[0], title="share of episodes with the key found")
    write_page(
        path,
        "demo",
        methods=methods,
        ranked=sorted(methods, key=lambda each: -each["success"]),
        curves=plots.curves(results, untitled, success),
        sheet=sheet,
        imitation=imitation,
        **sizes,
    )
    return {each["name"]: each["success"] for each in methods}
