"""What each command's result looks like to people."""

from typing import TYPE_CHECKING, Any

from vidrep.cli.command import Output, table
from vidrep.core.errors import some_names
from vidrep.data.columns import ACTION, INPUT
from vidrep.data.components import Component
from vidrep.data.dataset import Dataset
from vidrep.data.geometry import describe
from vidrep.importing.wording import spelt_out
from vidrep.report.decodings import described
from vidrep.report.grounds import GROUNDS
from vidrep.runs.results import ActionError, ImitationSummary, PpoSummary, RunSummary

if TYPE_CHECKING:  # importing these takes seconds
    from vidrep.evaluation.encode import Encoded
    from vidrep.evaluation.play import Played
    from vidrep.evaluation.probe_scores import ProbeResult
    from vidrep.evaluation.reconstruct import Reconstruction
    from vidrep.evidence.gathering import Evaluation
    from vidrep.export.exporting import Exported
    from vidrep.export.lerobot import ForLeRobot
    from vidrep.imitation.label import Labelled
    from vidrep.importing.plan import Planned
    from vidrep.report.study_page import Report
    from vidrep.studies.run import StudyOutcome
    from vidrep.workflows.compare import Comparison
    from vidrep.workflows.dataset_summary import ColumnSummary, DatasetSummary
    from vidrep.workflows.demo import Demo

PROBE_TITLES = {
    "f1": "F1",
    "majority_f1": "(majority)",
    "accuracy": "accuracy",
    "majority_accuracy": "(majority)",
    "r2": "R²",
}


def info_output(summary: Any) -> Output:
    if summary["kind"] == "agent":
        return imitate_output(summary) if "method" in summary else rl_output(summary)
    return pretrain_output(summary) if summary["kind"] == "run" else _dataset_output(summary)


def collect_output(dataset: Dataset) -> Output:
    from vidrep.workflows.dataset_summary import summarise

    return _dataset_output(summarise(dataset))


def import_output(result: "Dataset | Planned") -> Output:
    if isinstance(result, Dataset):
        lists = {name: result.origin.get(name, []) for name in ("skipped", "unused")}
        summary = collect_output(result)
        data, lines = {**summary.data, **lists}, [summary.text]
    else:
        data, lines = dict(result), [spelt_out(each) for each in result["sources"]]
    lines += [f"\nSkipped {len(data['skipped']):,}:"] if data["skipped"] else []
    lines += [f"  {entry['reason']}" for entry in data["skipped"]]
    return Output(data, "\n".join(lines) or "Nothing is new.")


def _dataset_output(summary: "DatasetSummary") -> Output:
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
        ["rate", f"{summary['rate']:g} steps a second" if summary["rate"] else "unknown"],
        ["cameras", ", ".join(f"{n} ({describe(x)})" for n, x in summary["cameras"].items())],
        ["inputs", ", ".join(f"{n} ({x})" for n, x in summary["inputs"].items()) or "none"],
        *(_components(summary, name, INPUT + name) for name in summary["inputs"]),
        ["actions", (_actions(actions) if actions else "none") + guessed],
        *([_components(summary, "components", ACTION)] if actions else []),
        ["rewards", f"in {rewards['episodes']:,} episodes" if rewards else "none"],
    ]
    aside = summary["bookkeeping"]
    for kind in ("state", "distractor"):
        names = [n for n, x in summary["labels"].items() if x["kind"] == kind and n not in aside]
        rows.append([f"{kind} labels", some_names(names, 4) or "none"])
    if aside:
        rows.append(["bookkeeping", some_names(aside, 4)])
    rows.append(["noise", " ".join(summary["noise"]) or "none"])
    rows.append(["on disk", f"{summary['bytes'] / 1e6:,.1f} MB"])
    rows.append(["fingerprint", summary["fingerprint"]])
    appended: Any = summary["origin"].get("appended", ())
    for before in (each["before"] for each in appended[::-1]):
        rows.append(["  earlier", f"{before['fingerprint']}, with {before['episodes']:,} episodes"])
    return Output(summary, table(rows))


def _components(summary: "DatasetSummary", title: str, column: str) -> list[str]:
    described = [Component(**each).describe() for each in summary["components"][column]]
    return [f"  {title}", some_names(described, 32)]


def _actions(actions: "ColumnSummary") -> str:
    kind = "discrete" if actions["discrete"] else "continuous"
    shape = f" of shape {actions['shape']}" if actions["shape"] else ""
    names = f" ({some_names(actions['names'])})" if actions["names"] else ""
    return f"{kind}{shape}{names}, in {actions['episodes']:,} episodes"


def pretrain_output(summary: RunSummary) -> Output:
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


def rl_output(summary: PpoSummary) -> Output:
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


def imitate_output(summary: ImitationSummary) -> Output:
    def error(found: ActionError) -> str:
        form = (
            "{:.1%} wrong, against {:.1%}"
            if summary["discrete"]
            else "{:.3f} of the variance, against {:.3f}"
        )
        both = form.format(found["action_error"], found["guessing_error"])
        return f"{both} for a constant action, on {found['held_out_steps']:,} held-out steps"

    slow = summary.get("slow_features")
    rows = [
        ["agent", summary["path"]],
        [
            "method",
            summary["method"]
            + ", with what recordings do not share dimmed" * summary["foreground"],
        ],
        ["reads", summary["observation"] + f"; through {slow} slow features" * bool(slow)],
        [
            "episodes",
            f"{summary['episodes']:,}, of which {summary['labelled_episodes']:,} have actions",
        ],
        *([topic, each["chosen"]] for topic, each in summary.get("choices", {}).items()),
        ["steps", f"{summary['steps']:,}"],
        *([["practice", f"{steps:,} steps"]] if (steps := summary.get("practice_steps")) else []),
        *([["guesses' error", error(summary["inverse"])]] if summary["inverse"] else []),
        [
            "policy's error",
            error(summary) + " of guessed actions" * (not summary["labelled_episodes"]),
        ],
    ]
    return Output(summary, table(rows))


def evaluate_output(result: "Evaluation") -> Output:
    header = ["", "error", "without cameras", "mean", "last action", "inputs"]
    rows = [
        [name, *(x if x is None else f"{x:.3g}" for x in errors)]
        for name, each in result["components"].items()
        for errors in [(each["error"], each["without_cameras"], *each["baselines"].values())]
    ]
    findings = [
        x["text"] for x in result["findings"].values() if x["text"] not in result["verdict"]
    ]
    page = f"The page is {result['path']}." if result["path"] else "--out FILE.html shows more."
    lines = [result["verdict"], "", table([header, *rows]), "", *findings]
    return Output(result, "\n".join([*lines, f"Its score is {result['score']:.3f}. {page}"]))


def probe_output(result: "ProbeResult") -> Output:
    lines: list[tuple[str, Any]] = []
    means: dict[str, Any] = {"state": result, "distractor": result["distractor"], "bookkeeping": {}}
    for kind, overall in means.items():
        own = {
            f"  {name}": each for name, each in result["variables"].items() if each["kind"] == kind
        }
        lines += [(kind, overall), *own.items()] if own else []
    lines += [(f"category {name}", each) for name, each in result["categories"].items()]
    scores = [key for key in PROBE_TITLES if any(each.get(key) is not None for _, each in lines)]
    header = ["", *(PROBE_TITLES[key] for key in scores)]
    rows = [[name, *map(each.get, scores)] for name, each in lines]
    dropped = [f"Left out {name}: {reason}." for name, reason in result["dropped"].items()]
    return Output(result, "\n".join([table([header, *rows]), *dropped]))


def label_output(result: "Labelled") -> Output:
    score = f"{result['score']:.3f}, on {result['held_out_steps']:,} held-out steps"
    verdict = "" if result["beats_guessing"] else "; the guesses are no better than chance"
    guessed = f"{result['guessed_episodes']:,} episodes, from {result['labelled_episodes']:,}"
    rows = [
        ["dataset", result["path"]],
        ["guessed", guessed],
        ["accuracy" if result["discrete"] else "R²", score],
        ["chance", f"{result['chance']:.3f}{verdict}"],
    ]
    return Output(result, table(rows))


def play_output(result: "Played") -> Output:
    interval = " (95%: {:.3f} to {:.3f})".format(*result["interval"]) if result["interval"] else ""
    rows: list[list[object]] = [
        ["return", f"{result['return']:.3f}{interval}, over {result['episodes']:,} episodes"]
    ]
    rows += [["success", result["success"]]] if "success" in result else []
    return Output(result, table([*rows, ["video", result["video"]]]))


def reconstruct_output(result: "Reconstruction") -> Output:
    text = f"Wrote {result['path']}: frames above, decodings below. {described(result)}"
    return Output(result, text)


def encode_output(result: "Encoded") -> Output:
    size = f"{result['frames']:,} vectors of {result['features']}"
    text = f"Wrote {size} to {result['path']}, and their episodes to {result['index']}."
    return Output(result, text)


def export_output(result: "Exported | ForLeRobot") -> Output:
    if "next" in result:
        return Output(result, "Wrote {path}. {next}".format(**result))
    rows = [
        ["in", name, " or ".join(f"[N, {str(shape)[1:]}" for shape in shapes)]
        for name, shapes in result["inputs"].items()
    ]
    if "features" in result:
        rows.append(["out", "features", f"[N, {result['features']}]"])
    else:
        rows.append(["out", "actions", f"[N, {result['chunk']}, ...]"])
    return Output(result, f"Wrote {result['path']}.\n{table(rows)}")


def compare_output(result: "Comparison") -> Output:
    scores = result["scores"]
    rows = [[name, *(each[name] for each in scores.values())] for name in result["ranking"]]
    lines = [
        table([["", *scores], *rows]),
        "",
        "Higher is better.",
        table([[f"  {evidence}", GROUNDS[evidence].unit] for evidence in scores]),
        "",
        *(f"FAILED {name}: {reason}" for name, reason in result["failed"].items()),
        result["verdict"],
        f"Next: {result['next']}",
        f"Open {result['report']} in a browser.",
    ]
    return Output(result, "\n".join(lines), status=1 if result["failed"] else 0)


def study_output(result: "StudyOutcome") -> Output:
    stages = result["stages"]
    if "report" in result:
        lines = [f"FAILED {s['kind']} {s['title']}: {s['error']}" for s in stages if s["error"]]
        counts = ", ".join(f"{result.get(key)} {key}" for key in ("done", "skipped", "failed"))
        lines.append(f"Stages: {counts}. Open {result['report']} in a browser.")
    else:  # a dry run
        lines = [f"{stage['kind']} {stage['title']}" for stage in stages]
        lines.append(f"{len(stages)} stages to do, {result['skipped']} done already.")
    return Output(result, "\n".join(lines), status=1 if result["failed"] else 0)


def report_output(result: "Report") -> Output:
    missing = f" Results missing: {result['missing']}." if result["missing"] else ""
    files = ", ".join(filter(None, (result["path"], result.get("csv"), result.get("latex"))))
    return Output(result, f"Wrote {files}.{missing}")


def demo_output(result: "Demo") -> Output:
    rows: list[list[object]] = [["encoder", "success"], *map(list, result["success"].items())]
    if "imitation_success" in result:
        rows.append(["imitation, without PPO", result["imitation_success"]])
    return Output(result, f"{table(rows)}\n\nOpen {result['report']} in a browser.")
