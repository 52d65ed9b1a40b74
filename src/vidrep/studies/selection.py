"""Pick the cells that `--only` names."""

from collections.abc import Sequence

from vidrep.core.errors import check_names, require, unknown_name
from vidrep.studies.plan import Plan

FILTERS = {
    "env": "source",
    "noise": "noise",
    "objective": "method",
    "labelled": "labelled",
    "vq": "vq",
    "seed": "seed",
}


def select(plan: Plan, only: Sequence[str]) -> Plan:
    """Keep the cells that match, for each field named in `only`, one of its `field=value` items."""
    wanted: dict[str, set[str]] = {}
    for item in only:
        name, _, value = item.partition("=")
        if name not in FILTERS:
            raise unknown_name("filter", name, [f"{each}=..." for each in FILTERS])
        known = dict.fromkeys(_text(getattr(cell, FILTERS[name])) for cell, _ in plan)
        for each in [value] if value in known else value.split(","):
            check_names(name, known, each)
            wanted.setdefault(FILTERS[name], set()).add(each)
    kept = [
        (cell, stages)
        for cell, stages in plan
        if all(_text(getattr(cell, name)) in values for name, values in wanted.items())
    ]
    require(kept, "No cell matches every filter at once. See the cells with --dry-run.")
    return kept


def _text(value: object) -> str:
    if value is None:
        return "all"
    return str(value).lower() if isinstance(value, bool) else str(value)
