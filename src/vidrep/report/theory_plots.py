"""Plots of the video paper's Theorems 1 and 5 and appendix C.6."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from vidrep.core.files import atomic
from vidrep.theory.curves import Trial
from vidrep.theory.noise_preference import NoiseBits

SUFFIXES = (".png", ".svg", ".pdf")
STYLES = {"forward": ("#0072B2", "o"), "contrastive": ("#D55E00", "s")}


def learning_figure(trials: Sequence[Trial], title: str) -> Figure:
    """Draw means over repeats, with their range shaded."""
    figure = Figure(figsize=(10.5, 3.3), layout="constrained")
    figure.suptitle(title, parse_math=False)
    accuracy, value, bound = figure.subplots(1, 3, sharex=True)
    for axes, field in ((accuracy, "accuracy"), (value, "suboptimality")):
        for name in STYLES:
            _curve(axes, trials, name, field)
        true = np.mean([getattr(trial, field) for trial in trials if trial.decoder == "true"])
        axes.axhline(float(true), color="black", linestyle="--", linewidth=1, label="true decoder")
    accuracy.set(ylabel="decoding accuracy", ylim=(0, 1.05))
    accuracy.legend(frameon=False)
    value.set(ylabel="exact suboptimality")
    value.set_ylim(bottom=-0.05 * abs(value.get_ylim()[1]))

    bound.set(ylabel="error in the worst state")
    for name, (colour, _) in STYLES.items():
        _curve(bound, trials, name, "worst_state_accuracy", complement=True)
        points = {t.videos: t.error_bound for t in trials if t.decoder == name and t.error_bound}
        if points:
            bound.plot(*zip(*points.items(), strict=True), ".:", color=colour)
    bounded = any(trial.error_bound for trial in trials)
    note = "dotted: Theorem 5's bound" if bounded else "Theorem 5 does not apply"
    bound.set_title(note, fontsize="medium")
    if bounded:
        bound.set_yscale("symlog", linthresh=1, linscale=3)
        decades = range(2, math.ceil(math.log10(max(bound.get_ylim()[1], 1))), 2)
        bound.set_yticks([0, 1, *(10.0**decade for decade in decades)])
    bound.set_ylim(-0.05, None if bounded else 1.05)
    for axes in figure.axes:
        axes.set(xscale="log", xlabel="videos")
    return figure


def noise_bits_figure(losses: Sequence[NoiseBits]) -> Figure:
    """Draw `losses[l]` for l = 0 to m."""
    figure = Figure(figsize=(10.5, 2.9), layout="constrained")
    panels = {
        "forward": ("Forward, independent bits", "KL divergence (nats)"),
        "forward_joint": ("Forward, any head", "KL divergence (nats)"),
        "contrastive": ("Temporal contrast", "square loss"),
    }
    for axes, (field, (title, unit)) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        good = [getattr(loss, f"{field}_good") for loss in losses]
        bad = [getattr(loss, f"{field}_bad") for loss in losses]
        axes.plot(good, "o-", color="#009E73", label="true decoder")
        axes.plot(bad, "x--", color="black", linewidth=1, label="noise decoder")
        axes.set(title=title, ylabel=unit, ylim=(0, 1.3 * max(good + bad)))
        axes.set_xlabel(f"exogenous bits, of {len(losses) - 1}")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.axes[-1].legend(loc="lower right", frameon=False)
    return figure


def save_figure(figure: Figure, path: Path) -> None:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    with atomic(path) as temporary:
        figure.savefig(temporary, dpi=90)


def _curve(
    axes: Axes, trials: Sequence[Trial], name: str, field: str, complement: bool = False
) -> None:
    own = [trial for trial in trials if trial.decoder == name]
    sizes = sorted({trial.videos for trial in own})
    values = np.array([[getattr(t, field) for t in own if t.videos == size] for size in sizes])
    if complement:
        values = 1 - values
    colour, marker = STYLES[name]
    axes.plot(sizes, values.mean(axis=1), color=colour, marker=marker, markersize=4, label=name)
    axes.fill_between(sizes, values.min(axis=1), values.max(axis=1), color=colour, alpha=0.2, lw=0)
