"""`vidrep theory`: the video paper's theory on tabular models."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from tyro.conf import Positional, arg

from vidrep import theory
from vidrep.cli.command import Command, Output, table
from vidrep.core.files import check_new_file
from vidrep.theory.curves import DEFAULT_EPISODES, DEFAULT_REPEATS, DEFAULT_VIDEOS, summarise
from vidrep.theory.distributions import DEFAULT_GAPS


@dataclass(frozen=True, kw_only=True)
class _OnModel(Command):
    model: Positional[Annotated[str, arg(metavar="MODEL")]]
    """maze, lock, fork, noisy-lock, or the path of a JSON file."""


@dataclass(frozen=True, kw_only=True)
class Model(_OnModel):
    """Check a model, and give its occupancies, coverage and optimal value."""

    out: Path | None = None
    """Write the model to this .json file, to edit."""
    overwrite: bool = False
    """Replace the file if it exists."""

    def __call__(self) -> Output:
        model = theory.load_model(self.model)
        if self.out:
            theory.save_model(model, self.out, overwrite=self.overwrite)
        facts = {
            "states": model.n_states,
            "actions": model.n_actions,
            "noise_values": model.n_noises,
            "observations": model.n_observations,
            "horizon": model.horizon,
            "eta_min": theory.coverage(model),
            "optimal_value": theory.optimal_value(model),
        }
        occupancies = theory.occupancies(model)
        rho = occupancies.mean(axis=0).tolist()
        header = ["state", "rho", *(f"h={step + 1}" for step in range(model.horizon))]
        rows = [[state, rho[state], *row] for state, row in enumerate(occupancies.T.tolist())]
        data = {**facts, "rho": rho, "occupancies": occupancies.tolist()}
        return Output(data, f"{_table(list(facts.items()))}\n\n{table([header, *rows])}")


@dataclass(frozen=True, kw_only=True)
class Margins(_OnModel):
    """Give both margins for each fixed gap k and for uniform k, and the closest states."""

    gaps: tuple[int, ...] = DEFAULT_GAPS
    """The values of k."""

    def __call__(self) -> Output:
        model = theory.load_model(self.model)
        uniform = asdict(theory.margins(model, self.gaps))
        fixed = [{"gap": gap, **asdict(theory.margins(model, [gap]))} for gap in self.gaps]
        text = _records([*fixed, {"gap": "uniform", **uniform}])
        return Output({"fixed": fixed, "uniform": uniform}, text)


@dataclass(frozen=True, kw_only=True)
class Learn(_OnModel):
    """Theorem 1: learn decoders from sampled videos, and run UCBVI on their codes."""

    videos: tuple[int, ...] = DEFAULT_VIDEOS
    """The numbers of videos to learn from."""
    gaps: tuple[int, ...] = DEFAULT_GAPS
    """k is uniform over these; give one for a fixed k."""
    episodes: int = DEFAULT_EPISODES
    """UCBVI's episodes with each decoder."""
    repeats: int = DEFAULT_REPEATS
    """Independent repeats. The table gives their means, and --json each one."""
    seed: int = 0
    """Seeds the videos, the search for a decoder and UCBVI's episodes."""
    out: Path | None = None
    """Draw the curves in this .png, .svg or .pdf file."""
    overwrite: bool = False
    """Replace the file if it exists."""

    def __call__(self) -> Output:
        model = theory.load_model(self.model)
        if self.out:
            from vidrep.report import theory_plots as plots
            from vidrep.report.fonts import lettering

            check_new_file(self.out, self.overwrite, *plots.SUFFIXES)
        trials = theory.learning_curves(
            model,
            videos=self.videos,
            gaps=self.gaps,
            episodes=self.episodes,
            repeats=self.repeats,
            seed=self.seed,
        )
        if self.out:
            title = Path(self.model).name
            with lettering([title]):
                plots.save_figure(plots.learning_figure(trials, title), self.out)
        return Output({"trials": [asdict(trial) for trial in trials]}, _records(summarise(trials)))


@dataclass(frozen=True, kw_only=True)
class HardFamily(Command):
    """Theorem 2: instances with one video distribution, which no small decoder serves."""

    bits: int = 3
    """d, from 2 to 8. Decoders are enumerated up to 3."""
    flip: float = 1 / 3
    """p, the chance that a bit flips."""

    def __call__(self) -> Output:
        data = asdict(theory.hard_family(self.bits, self.flip))
        facts = [item for item in data.items() if item[0] != "action_information"]
        header = ["nats about the action", *(f"bit {bit}" for bit in range(self.bits))]
        rows = [[f"instance {i}", *row] for i, row in enumerate(data["action_information"])]
        return Output(data, f"{_table(facts)}\n\n{table([header, *rows])}")


@dataclass(frozen=True, kw_only=True)
class NoiseBits(Command):
    """Appendix C.6: the least loss of the true (good) and the noise (bad) decoder."""

    bits: int
    """m, the number of noisy copies in an observation, from 1 to 18."""
    exogenous: int
    """l, how many of them copy the noise and not the state."""
    out: Path | None = None
    """Draw the losses for every l in this .png, .svg or .pdf file."""
    overwrite: bool = False
    """Replace the file if it exists."""

    def __call__(self) -> Output:
        data = asdict(theory.noise_bits(self.bits, self.exogenous))
        if self.out:
            from vidrep.report import theory_plots as plots

            check_new_file(self.out, self.overwrite, *plots.SUFFIXES)
            sweep = [theory.noise_bits(self.bits, count) for count in range(self.bits + 1)]
            plots.save_figure(plots.noise_bits_figure(sweep), self.out)
        return Output(data, _table(list(data.items())))


def _records(records: list[dict[str, Any]]) -> str:
    return _table([list(records[0]), *(record.values() for record in records)])


def _table(rows: list[Any]) -> str:
    """Keep four significant digits: with three decimals, a small margin would read as none."""
    return table(
        [
            [f"{x:.4g}" if isinstance(x, float) else "-" if x is None else x for x in row]
            for row in rows
        ]
    )


SUBCOMMANDS: dict[str, Any] = {
    "model": Model,
    "margins": Margins,
    "learn": Learn,
    "hard-family": HardFamily,
    "noise-bits": NoiseBits,
}
