"""Put the entries of a plan into words."""

import shlex
from collections.abc import Sequence

from vidrep.core.errors import some_names
from vidrep.data.columns import ACTION
from vidrep.data.shard_notes import Entry


def spelt_out(entry: Entry) -> str:
    """As `--dry-run` prints it."""
    rate = f", {entry['rate']:.4g} a second" if "rate" in entry else ""
    flags = [
        shlex.join([f"--{name.replace('_', '-')}", *([] if each is True else [str(each)])])
        for name, value in entry.get("options", {}).items()
        for each in (value if isinstance(value, tuple | list) else [value])
    ]
    lines = [
        f"{entry['name']}: {entry['format']}; {entry['episodes']:,} episode(s) of "
        f"{entry['length']:,} frames in all{rate}",
        roles_in(entry, 60),
        matching_of([entry]) if "matched" in entry else "",
        " ".join(flags),
        *remarks_on(entry),
    ]
    return "\n  ".join(filter(None, lines))


def roles_in(entry: Entry, most: int) -> str:
    roles = {"cameras": list(entry["cameras"]), ACTION: [], **entry.get("roles", {})}
    return "; ".join(
        f"{n.replace('/', ' ')}: {some_names(x, most) or 'none'}" for n, x in roles.items()
    )


def remarks_on(entry: Entry) -> list[str]:
    guessed = entry.get("guesses", {}).items()
    said = [
        f"{what} is taken to be {x}. If that looks wrong, pass {what.split()[0]}."
        for what, x in guessed
        if "float" not in what
    ]
    if relative := entry.get("relative"):
        said.append(f"These are movements, which add up over a step: {some_names(relative)}.")
    return [*entry.get("remarks", ()), *said]


def matching_of(entries: Sequence[Entry]) -> str:
    logs = entries[0]["logs"][0] + f" and {len(entries) - 1:,} more" * (len(entries) > 1)
    steps = sum(each["length"] - each["episodes"] for each in entries)
    gap = max(each.get("gap", 0) for each in entries)
    return (
        f"{logs}: rows are matched to frames by {entries[0]['matched']}. "
        f"{sum(each.get('with_action', 0) for each in entries):,} of {steps:,} frames got an "
        "action, not counting each episode's last."
    ) + f" The largest gap in time from a frame to a row is {gap:.3f} s." * bool(gap)
