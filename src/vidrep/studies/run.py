"""Do what a study still lacks, and report on it."""

from concurrent.futures import FIRST_COMPLETED, Future, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from vidrep.core import folders
from vidrep.core.contents import record
from vidrep.core.devices import pick_device
from vidrep.core.errors import import_extra, require
from vidrep.core.files import PathLike
from vidrep.core.limits import Amount, Count, Whole
from vidrep.core.migrations import source_hashes
from vidrep.core.progress import say
from vidrep.core.settings import Names, build
from vidrep.report.results import result_path, write_plan
from vidrep.report.study_page import write_report
from vidrep.studies.backends import Backend, local_backend, ray_backend
from vidrep.studies.kinds import KINDS
from vidrep.studies.plan import Plan, plan_study
from vidrep.studies.selection import select
from vidrep.studies.spec import Study, read_study
from vidrep.studies.stages import EXISTING, Stage


@dataclass(frozen=True, kw_only=True)
class StudySettings:
    budget: str | None = None
    """One of the study's budgets. The built-in studies have smoke, cpu (the default) and full."""
    only: Names = ()
    """Run a part, such as objective=forward,acro or seed=0; also env, noise, vq and labelled.
    Repeatable."""
    dry_run: bool = False
    """List the work, and write nothing."""
    workers: Count | None = None
    """Local processes, which share the cores equally; by default one a core."""
    ray: str | None = None
    """The address of a Ray cluster whose machines all see --out."""
    cpus: Count = 1
    """Cores for each Ray task."""
    gpus: Amount = 0
    """GPUs for each Ray task that trains or encodes; may be a fraction."""
    retries: Whole = 3
    """How often Ray repeats a task whose worker was lost."""
    device: str = "auto"
    """auto, cpu, cuda, cuda:N or mps."""

    def __post_init__(self) -> None:
        require(
            self.ray or (self.cpus, self.gpus) == (1, 0), "cpus and gpus are for Ray. Add --ray."
        )


class StageOutcome(TypedDict):
    key: str
    kind: str
    title: str
    error: str | None


class StudyOutcome(TypedDict):
    cells: int
    done: int
    skipped: int
    failed: int
    stages: list[StageOutcome]
    report: NotRequired[str]


def study(name: PathLike, out: PathLike, **settings: Any) -> StudyOutcome:
    """Run a built-in study or a TOML file into `out`. See `StudySettings`.

    `done`, `skipped` and `failed` in the result count stages. Local workers are spawned, so a
    script must call this under `if __name__ == "__main__":`.
    """
    config = build(StudySettings, settings)
    return run_study(read_study(name, config.budget), Path(out), config)


def run_study(spec: Study, out: Path, config: StudySettings) -> StudyOutcome:
    folder = out.absolute()
    earlier = folders.stored_request(folder, "study")
    if earlier and folders.is_finished(folder):
        code = folders.read_manifest(folder, "study").get("code", {})
        spec = replace(spec, code=source_hashes(code))
    spec = replace(spec, defaults=folders.defaults_of(folder))
    plan = plan_study(spec)
    chosen = select(plan, config.only)
    if config.dry_run:
        return _summary(chosen, _missing(chosen, folder), {}, ran=False)
    if config.ray:
        import_extra("ray", "ray", "--ray")
        backend = ray_backend(
            folder, config.device, config.ray, config.cpus, config.gpus, config.retries
        )
    else:
        pick_device(config.device)
        backend = local_backend(folder, config.device, config.workers)
    name = earlier["name"] if earlier else spec.name
    require(
        name == spec.name,
        f"{out} holds the study {name!r}. Choose another --out, or to go on with it put "
        f'name = "{name}" at the top of the file.',
    )
    with folders.claim(folder, "study", {"name": name}, defaults=spec.defaults):
        cells = [cell for cell, _ in plan]
        write_plan(folder, spec.name, spec.description, spec.budget, cells, spec.code)
        work, failures = _missing(chosen, folder), {}
        record(folder, *(name for each in work.values() for name in each.names()))
        if work:
            with backend as started:
                failures = _schedule(work, started)
        page = write_report([out])["path"]
    return {**_summary(chosen, work, failures, ran=True), "report": page}


def _missing(plan: Plan, folder: Path) -> dict[str, Stage]:
    """Return the stages to do, inputs first.

    A cell needs only result files. Datasets and weights are made again only for a result that is
    missing, so `stages/` may be deleted, or left out of version control.
    """
    work: dict[str, Stage] = {}

    def add(stage: Stage) -> None:
        for each in stage.inputs.values():
            if each.key not in work and not folders.is_finished(each.folder(folder)):
                add(each)
        work.setdefault(stage.key, stage)

    for _, stages in plan:
        for stage in stages.values():
            if not result_path(folder, stage.key).exists():
                add(stage)
    return work


def _schedule(work: dict[str, Stage], backend: Backend) -> dict[str, str]:
    """Run each stage once its inputs are done, and return why any failed."""
    waiting, failures = dict(work), {}
    running: dict[Future[str | None], Stage] = {}

    def conclude(stage: Stage, failure: str | None) -> None:
        if failure:
            failures[stage.key] = failure
        count = f"[{len(work) - len(waiting) - len(running)}/{len(work)}]"
        say(f"{count} {stage.kind} {stage.title}: {f'FAILED. {failure}' if failure else 'done'}")

    say(f"{len(work)} stages to do.")
    while waiting or running:
        for stage in sorted(waiting.values(), key=lambda each: not KINDS[each.kind].slow):
            inputs = {each.key for each in stage.inputs.values()}
            unfinished = {*waiting, *(each.key for each in running.values())}
            if failed := inputs & failures.keys():
                del waiting[stage.key]
                conclude(stage, f"It needs a {work[min(failed)].kind} stage that failed.")
            elif not inputs & unfinished and len(running) < backend.slots:
                running[backend.submit(waiting.pop(stage.key))] = stage
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            conclude(running.pop(future), _failure(future))
    return failures


def _failure(future: Future[str | None]) -> str | None:
    error = future.exception()
    if isinstance(error, BrokenProcessPool):
        return "Its process died. If memory ran out, use fewer --workers."
    return repr(error) if error else future.result()


def _summary(
    plan: Plan, work: dict[str, Stage], failures: dict[str, str], ran: bool
) -> StudyOutcome:
    keys: set[str] = set()
    pending = [stage for _, stages in plan for stage in stages.values()]
    while pending:
        stage = pending.pop()
        if stage.kind != EXISTING:
            keys.add(stage.key)
            pending += stage.inputs.values()
    return {
        "cells": len(plan),
        "done": len(work) - len(failures) if ran else 0,
        "skipped": len(keys) - len(work),
        "failed": len(failures),
        "stages": [
            {"key": key, "kind": stage.kind, "title": stage.title, "error": failures.get(key)}
            for key, stage in work.items()
        ],
    }
