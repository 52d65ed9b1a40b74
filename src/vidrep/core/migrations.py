"""Read what folders of formats 1 and 2 left unsaid, and later formats record."""

import re
from collections.abc import Mapping
from typing import Any

DEFAULTS = "defaults"
# These formats named an edition of the defaults. Each lists where it differs from today's, so
# whoever changes a default adds its old value to both. The stored examples fail until then.
_EDITIONS: dict[int, dict[str, Any]] = {
    1: {
        "angles": False,
        "ppo": {"zero_start": True, "rescale": False},
        "diagnose": {"cross_validate": False, "foreground": False},
        "diagnose key": {"cross_validate": None, "foreground": None},
        "shortlist": ["autoencoder", "forward", "contrastive"],
        "demo": {"steps": 2000, "frames": 100_000},
    },
    2: {
        "angles": False,
        "diagnose key": {"edition": 2},
        "demo": {"steps": 1500, "frames": 100_000},
        "shortlist": ["autoencoder", "forward", "foreground", "contrastive"],
    },
}

_STAGE = r"-(inverse|plain|foreground|mask|latent|clone|decoder)(-trial)?(-slow\d+)?"
_TRAINED = rf"metrics({_STAGE})?\.jsonl|checkpoint({_STAGE})?\.safetensors"
_KEY = r"[a-z]+-[0-9a-f]{16}"
# The files and nested results that they wrote, as patterns by kind.
WRITTEN = {
    "dataset": rf"shard-\d{{6}}\.(frames|index)|(metrics|checkpoint){_STAGE}\.(jsonl|safetensors)",
    "run": rf"{_TRAINED}|(encoder|heads)\.safetensors|tensorboard/events\.out\.tfevents\..+",
    "agent": rf"{_TRAINED}|(encoder|policy)\.safetensors|episodes\.gif"
    r"|play-[a-z0-9-]+-[0-9a-f]{8}\.mp4",
    "study": rf"report\.(html|csv|tex)|stages/{_KEY}|results/{_KEY}\.(json|png)"
    rf"|results/\.{_KEY}\.png\.unfinished",
    "comparison": r"report\.html|study",
    "demo": r"report\.html|videos\.png|playing\.gif|videos/episode-\d+\.mp4"
    r"|demonstration-videos/episode-\d+\.(mp4|csv)"
    r"|study|played|data|labelled|demonstrated|demonstrations|agent",
}


def defaults_in(document: Mapping[str, Any]) -> dict[str, Any]:
    """Return the defaults that a request, or the manifest of a PPO agent, was made with."""
    return dict(document.get(DEFAULTS, _EDITIONS[document.get("edition", 1)]))


def asked_in(document: Mapping[str, Any]) -> dict[str, Any]:
    """Return a request without its defaults, as the same command would write it today."""
    asked = {name: x for name, x in document.items() if name not in (DEFAULTS, "edition")}
    if asked.get("command") == "import":
        asked["settings"] = import_settings(asked["settings"])
    return asked


def import_settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """`frames_key` chose the array of a lone camera, and some flags were unset for false."""
    flags = ("bgr", "outgoing_actions", "hold_rows")
    settings = {**stored, **{name: bool(stored.get(name)) for name in flags}}
    key = settings.pop("frames_key", None)
    return settings | {"camera": [key]} if key else settings


def noted_components(notes: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
    """Format 2 noted in a shard which columns the action and the inputs were made of."""
    found = {}
    for what, (form, _) in notes.get("columns", {}).items():
        column, names = re.fullmatch(r"the (action|input .+)", what), form[1:-1].split(", ")
        if column and not all(re.fullmatch(r"[^=]*_\d+|actions?/.*", each) for each in names):
            found[column[1].replace(" ", "/", 1)] = tuple(names)
    return found


def source_hashes(code: Mapping[str, str]) -> dict[str, str]:
    """Leave out a study's hashes of bytecode, which had 8 digits and cannot be computed again."""
    return {name: each for name, each in code.items() if len(each) > 8}
