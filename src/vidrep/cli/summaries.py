"""A dataset's or a run's summary, for people."""

from typing import Any

from vidrep.cli.command import Output, table
from vidrep.core.errors import some_names
from vidrep.data.geometry import describe
from vidrep.data.summary import ColumnSummary, DatasetSummary
from vidrep.evaluation.probe_scores import ProbeResult
from vidrep.runs.results import ActionError, ImitationSummary, PpoSummary, RunSummary


def dataset_output(summary: DatasetSummary) -> Output:
    lengths, actions, rewards = summary["episode_length"], summary["actions"], summary["rewards"]
    guesses = summary["guessed_actions"]
    guessed = f"; guessed in {guesses['episodes']:,}" if guesses else ""
    rows = [
        ["dataset", summary["path"]],
        [
            "episodes",
            f"{summary['episodes']:,}, of {lengths['least']} to {lengths['greatest']} frames",
        ],
        ["frames", f"{summary['frames']:,}, {describe(summary['frame_shape'])}"],
        ["cameras", ", ".join(f"{n} ({describe(x)})" for n, x in summary["cameras"].items())],
        ["inputs", ", ".join(f"{n} ({x})" for n, x in summary["inputs"].items()) or "none"],
        ["actions", (_actions(actions) if actions else "none") + guessed],
        ["rewards", f"in {rewards['episodes']:,} episodes" if rewards else "none"],
    ]
    for kind in ("state", "distractor"):
        names = [name for name, label in summary["labels"].items() if label["kind"] == kind]
        rows.append([f"{kind} labels", some_names(names, 4) or "none"])
    rows.append(["noise", " ".join(summary["noise"]) or "none"])
    rows.append(["on disk", f"{summary['bytes'] / 1e6:,.1f} MB"])
    rows.append(["fingerprint", summary["fingerprint"]])
    appended: Any = summary["origin"].get("appended", ())
    for before in (each["before"] for each in appended[::-1]):
        rows.append(["  earlier", f"{before['fingerprint']}, with {before['episodes']:,} episodes"])
    return Output(summary, table(rows))


def _actions(actions: ColumnSummary) -> str:
    kind = "discrete" if actions["discrete"] else "continuous"
    shape = f" of shape {actions['shape']}" if actions["shape"] else ""
    names = f" ({some_names(actions['names'])})" if actions["names"] else ""
    return f"{kind}{shape}{names}, in {actions['episodes']:,} episodes"


def run_output(summary: RunSummary) -> Output:
    validation = ", ".join(f"{name} {value:.4g}" for name, value in summary["validation"].items())
    left_out: list[list[object]] = [
        ["left out", f"{share:.0%} of the pixels of {camera}"]
        for camera, share in summary.get("left_out", {}).items()
    ]
    kept = f", with the weights of step {summary['best_step']:,} kept"
    rows: list[list[object]] = [
        ["run", summary["path"]],
        ["objective", summary["objective"]],
        ["dataset", summary["dataset"]],
        ["preset", summary.get("preset", summary["settings"]["preset"])],
        ["reads", summary.get("observation", "one frame")],
        *left_out,
        ["takes", " or ".join(map(describe, summary["frame_shapes"]))],
        ["features", summary["settings"]["features"]],
        ["steps", f"{summary['steps']:,}{kept if summary['steps'] else ''}"],
        ["validation", validation or "none"],
    ]
    if summary["codebook"]:
        rows.append(["codebook", f"{summary['codebook']['codebook_use']:.0%} of codes in use"])
    return Output(summary, table(rows))


def agent_output(summary: PpoSummary) -> Output:
    episodes = f"over {summary['settings']['episodes']:,} episodes"
    rows: list[list[object]] = [
        ["agent", summary["path"]],
        ["environment", " ".join([summary["env"], *summary["settings"]["noise"]])],
        ["steps", f"{summary['steps']:,}"],
        ["return", f"{summary['return']:.3f} ± {summary['return_error']:.3f}, {episodes}"],
    ]
    if "success" in summary:
        rows.append(["success", summary["success"]])
    return Output(summary, table(rows))


def imitation_output(summary: ImitationSummary) -> Output:
    def error(found: ActionError) -> str:
        form = "{:.1%} wrong, against {:.1%}" if summary["discrete"] else "{:.3f}, against {:.3f}"
        both = form.format(found["action_error"], found["guessing_error"])
        return f"{both} for guessing, on {found['held_out_steps']:,} held-out steps"

    slow = summary.get("slow_features")
    rows = [
        ["agent", summary["path"]],
        ["method", summary["method"] + ", with unshared colours dimmed" * summary["foreground"]],
        ["reads", summary["observation"] + f"; through {slow} slow features" * bool(slow)],
        [
            "episodes",
            f"{summary['episodes']:,}, of which {summary['labelled_episodes']:,} have actions",
        ],
        ["steps", f"{summary['steps']:,}"],
        *([["inverse model", error(summary["inverse"])]] if summary["inverse"] else []),
        ["action error", error(summary)],
    ]
    return Output(summary, table(rows))


def probe_output(result: ProbeResult) -> Output:
    scores = ("f1", "majority_f1", "accuracy", "majority_accuracy", "r2")
    rows: list[list[Any]] = []
    means: dict[str, Any] = {"state": result, "distractor": result["distractor"], "bookkeeping": {}}
    for kind, overall in means.items():
        own = {
            f"  {name}": each for name, each in result["variables"].items() if each["kind"] == kind
        }
        for name, each in {kind: overall, **own}.items() if own else ():
            rows.append([name, *(each.get(score) for score in scores)])
    header = ["", "F1", "(majority)", "accuracy", "(majority)", "R²"]
    rows += [
        [f"category {name}", *(each.get(score) for score in scores)]
        for name, each in result["categories"].items()
    ]
    dropped = [f"Left out {name}: {reason}." for name, reason in result["dropped"].items()]
    return Output(result, "\n".join([table([header, *rows]), *dropped]))
