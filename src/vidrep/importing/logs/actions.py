"""Which columns are the action: those that are named so, or those that the user names."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from vidrep.core.errors import VidrepError, require, unknown_name
from vidrep.data.columns import is_text
from vidrep.importing.logs.tables import NO_KEYS, RESERVED, Values
from vidrep.importing.names import Selection

PART = re.compile(r"actions?[_.\[]")
ABOUT = re.compile(
    r"actions?[_.](?:time|timestamp|duration|count|repeat|source|mask|valid|is_pad|(log_?)?probs?"
    r"|logits|values?)(?:_\d+)?"
)


def action_parts(origin: object, texts: Mapping[str, bool]) -> list[str]:
    """Return the columns `action_*` in order, given whether each column is text."""
    found = {name: RESERVED.fullmatch(name) for name in texts}
    numbered = {int(match[1]): name for name, match in found.items() if match and match[1]}
    named = [n for n in texts if PART.match(n) and not found[n] and not ABOUT.fullmatch(n)]
    whole = "action" in texts or "actions" in texts
    if not numbered:
        # An id beside a name says the same twice, so neither is a part.
        return named if len({texts[name] for name in named}) == 1 and not whole else []
    numbers = sorted(numbered)
    require(
        not whole, f"{origin} has both action and action_{numbers[0]}. Keep one of the two forms."
    )
    require(
        numbers[0] <= 1 and numbers[-1] - numbers[0] == len(numbers) - 1,
        f"{origin} has the action columns {numbers}. Number them from 0, without gaps.",
    )
    in_order = (numbered[number] for number in numbers)
    return [
        name if name in named else next(in_order)
        for name in texts
        if name in numbered.values()
        or (name in named and texts[name] == texts[numbered[numbers[0]]])
    ]


def as_vector(origin: object, parts: Sequence[Values]) -> Values:
    require(
        len(set(map(is_text, parts))) == 1,
        f"{origin} has names in some action columns and numbers in others. Use one or the other, "
        "or name each key that counts, as in --action keys=w.",
    )
    rows = min(map(len, parts))  # the last frame's may be left out
    return np.ma.stack([part[:rows] for part in parts], axis=1)


def chosen_columns(
    origin: str, labels: Sequence[str], selections: Sequence[Selection]
) -> list[tuple[str, str | None]]:
    """Return the labels that `--action` names, each with its key if it has one."""
    found = {each: each.columns(labels)[each.part] for each in selections}
    for each, names in found.items():
        if not names and any(found.values()):
            raise VidrepError(f"{origin}: {unknown_name('column', each.pattern, labels)}")
    return list(dict.fromkeys((name, each.key) for each, names in found.items() for name in names))


def chosen_action(origin: str, parts: Sequence[tuple[Values, str | None]]) -> Values:
    """Join columns into the action. One with a key gives 1 while that key is held, and else 0."""
    if len(parts) == 1 and parts[0][1] is None:
        return parts[0][0]
    vector = as_vector(origin, [each if key is None else _holds(each, key) for each, key in parts])
    # A mouse beside keys moves by whole pixels, which are no classes.
    mixed = len({key is None for _, key in parts}) > 1
    return np.ma.asarray(vector, np.float64) if mixed else vector


def keys_in(cell: object) -> set[str]:
    """Return the keys of a cell such as `a+w`."""
    return set() if cell in (None, NO_KEYS) else set(re.split(r"(?<=[^+])\+", str(cell).lower()))


def _holds(values: Values, key: str) -> Values:
    return np.ma.array([key.lower() in keys_in(cell) for cell in values.tolist()], np.int64)
