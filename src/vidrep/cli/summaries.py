"""A dataset's or a run's summary, for people."""

from typing import Any

from vidrep.cli.command import Output, table
from vidrep.data.geometry import describe


def dataset_output(summary: dict[str, Any]) -> Output:
    lengths, actions, rewards = summary["episode_length"], summary["actions"], summary["rewards"]
    rows = [
        ["dataset", summary["path"]],
        [
            "episodes",
            f"{summary['episodes']:,}, of {lengths['least']} to {lengths['greatest']} frames",
        ],
        ["frames", f"{summary['frames']:,}, {describe(summary['frame_shape'])}"],
        ["actions", _actions(actions) if actions else "none"],
        ["rewards", f"in {rewards['episodes']:,} episodes" if rewards else "none"],
    ]
    for kind in ("state", "distractor"):
        names = [name for name, label in summary["labels"].items() if label["kind"] == kind]
        more = f" and {len(names) - 4} more" if len(names) > 4 else ""
        rows.append([f"{kind} labels", ", ".join(names[:4]) + more or "none"])
    rows.append(["noise", " ".join(summary["noise"]) or "none"])
    rows.append(["on disk", f"{summary['bytes'] / 1e6:,.1f} MB"])
    return Output(summary, table(rows))


def _actions(actions: dict[str, Any]) -> str:
    kind = "discrete" if actions["discrete"] else "continuous"
    shape = f" of shape {actions['shape']}" if actions["shape"] else ""
    names = f" ({', '.join(actions['names'])})" if actions["names"] else ""
    return f"{kind}{shape}{names}, in {actions['episodes']:,} episodes"
