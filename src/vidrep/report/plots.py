"""Learning curves and ablations over seeds, as PNG data."""

import io
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from vidrep.core.settings import digest
from vidrep.noise.spec import parse_noise
from vidrep.report.fonts import lettering
from vidrep.report.labels import label_curves
from vidrep.report.results import Cell, Estimate, Metric, Results, group

Line = Sequence[tuple[float, Estimate]]
USUAL_COLOURS = {
    "random": "#777777",
    "autoencoder": "#0072b2",
    "forward": "#d55e00",
    "foreground": "#8c510a",
    "contrastive": "#009e73",
    "acro": "#cc79a7",
}
OTHER_COLOURS = ("#000000", "#56b4e9", "#e69f00")


def curves(results: Results, cells: Sequence[Cell], metric: Metric) -> bytes | None:
    """Draw PPO's `metric` against steps, with a panel for each noise."""
    panels: dict[str, dict[str, Line]] = {}
    for (noise, row), own in group(cells, lambda cell: (cell.noise, cell.row)).items():
        runs = filter(None, (results.result(cell, "rl") for cell in own))
        points = [point for run in runs for point in run["curve"] if metric.name in point]
        if points:
            panels.setdefault(noise, {})[row] = [
                (step, Estimate(tuple(point[metric.name] for point in same), len(own)))
                for step, same in sorted(group(points, lambda point: point["step"]).items())
            ]
    return _draw(panels, cells, "environment steps", metric.title) if panels else None


def training_curves(results: Results, cells: Sequence[Cell]) -> bytes | None:
    """Draw the validation loss of pretraining, with a panel for each objective."""
    panels: dict[str, dict[str, Line]] = {}
    for row, own in group(cells, lambda cell: cell.row).items():
        runs = filter(None, (results.result(cell, "pretrain") for cell in own))
        # A run whose budget is a time ends at a step of its own.
        checks = group((x for run in runs for x in enumerate(run["curve"])), lambda x: x[0])
        if checks:
            panels[row] = {
                row: [
                    (same[0][1]["step"], Estimate(tuple(x["loss"] for _, x in same), len(own)))
                    for same in checks.values()
                ]
            }
    return _draw(panels, cells, "updates", "validation loss", share_y=False) if panels else None


def ablations(
    results: Results, cells: Sequence[Cell], metric: Metric
) -> Iterator[tuple[str, bytes]]:
    """Draw `metric` against each number that alone tells some of the noise settings apart."""
    series: dict[tuple[str, str], dict[float, list[Cell]]] = {}
    for specs, own in group(cells, lambda cell: cell.noise_specs).items():
        noise = asdict(parse_noise(specs))
        for kind, options in noise.items():
            for option, value in (options or {}).items():
                if not isinstance(value, bool | str):
                    rest = digest(noise | {kind: options | {option: None}})
                    series.setdefault((f"{kind} {option}", rest), {})[value] = own
    for (name, _), levels in series.items():
        lines: dict[str, list[tuple[float, Estimate]]] = {}
        for value in sorted(levels) if len(levels) > 1 else ():
            for row, own in group(levels[value], lambda cell: cell.row).items():
                if estimate := results.estimate(own, metric):
                    lines.setdefault(row, []).append((value, estimate))
        if any(estimate.values for line in lines.values() for _, estimate in line):
            yield name, _draw({"": lines}, cells, name, metric.title)


def against_labels(results: Results, cells: Sequence[Cell], metric: Metric) -> bytes | None:
    """Draw an imitating agent's `metric` against its labelled episodes, for each noise."""
    panels = label_curves(results, cells, metric)
    methods = [replace(cell, labelled=None) for cell in cells]
    return _draw(panels, methods, "episodes with actions", metric.title, "log") if panels else None


def _colours(methods: Sequence[str]) -> dict[str, str]:
    """The common encoders keep their colours from plot to plot, and the rest share what is left."""
    unused = (colour for name, colour in USUAL_COLOURS.items() if name not in methods)
    spare = itertools.cycle([*OTHER_COLOURS, *unused])
    return {name: USUAL_COLOURS.get(name) or next(spare) for name in methods}


def _draw(
    panels: Mapping[str, Mapping[str, Line]],
    cells: Sequence[Cell],
    across: str,
    up: str,
    scale: str = "linear",
    share_y: bool = True,
) -> bytes:
    colours = _colours(list(group(cells, lambda cell: cell.method)))
    styles = {cell.row: (colours[cell.method], "--" if cell.vq else "-") for cell in cells}
    columns = min(len(panels), 3)
    rows = -(-len(panels) // columns)
    with lettering([across, up, *panels, *styles]):
        size = (max(3.6 * columns, 5.4) + 1.8, 3.3 * rows)
        figure, handles, first = Figure(figsize=size, layout="constrained"), {}, None
        for number, (title, lines) in enumerate(panels.items()):
            axes = figure.add_subplot(rows, columns, number + 1, sharey=first)
            first = first or (axes if share_y else None)
            for row, line in lines.items():
                xs = [x for x, _ in line]
                means = [float("nan") if each.mean is None else each.mean for _, each in line]
                errors = [each.error or 0 for _, each in line]
                colour, dashes = styles[row]
                (handles[row],) = axes.plot(xs, means, dashes, color=colour, marker=".")
                band = (
                    [m + sign * e for m, e in zip(means, errors, strict=True)] for sign in (-1, 1)
                )
                axes.fill_between(xs, next(band), next(band), color=colour, alpha=0.18, linewidth=0)
            axes.set(title=title, xlabel=across, ylabel=up if number % columns == 0 else "")
            if scale == "log":
                counts = sorted({x for line in lines.values() for x, _ in line})
                axes.set_xscale("log")
                axes.set_xticks(counts, [f"{count:,}" for count in counts])
                axes.minorticks_off()
            elif axes.get_xlim()[1] > 10_000:
                axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(alpha=0.2)
        figure.legend(handles.values(), handles.keys(), loc="outside right center", frameon=False)
        data = io.BytesIO()
        figure.savefig(data, format="png", dpi=130)
    return data.getvalue()
