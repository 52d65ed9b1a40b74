from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from vidrep.cli.command import Command, Output
from vidrep.studies.run import StudySettings, study


@dataclass(frozen=True, kw_only=True)
class Study(StudySettings, Command):
    """Run a grid of experiments and report on it. A second call does only what is missing."""

    name: Positional[str]
    """A TOML file, or gridworld, doom-basic, doom-center, diamond-size, diamond-count,
    independent-noise, gridworld-masks, atari, atari-ablation, label-budget, rank-agreement,
    foreground or imitation."""
    out: Path
    """The study's folder."""

    def run(self) -> Output:
        result = study(self.name, self.out, **self.settings(StudySettings))
        stages = result["stages"]
        if self.dry_run:
            lines = [f"{stage['kind']} {stage['title']}" for stage in stages]
            lines.append(f"{len(stages)} stages to do, {result['skipped']} done already.")
        else:
            lines = [f"FAILED {s['kind']} {s['title']}: {s['error']}" for s in stages if s["error"]]
            counts = ", ".join(f"{result.get(key)} {key}" for key in ("done", "skipped", "failed"))
            lines.append(f"Stages: {counts}. Open {result['report']} in a browser.")
        return Output(result, "\n".join(lines), status=1 if result["failed"] else 0)


COMMAND = Study
