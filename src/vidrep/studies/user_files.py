"""A study names the user's files relative to itself, and its keys go by their content."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from vidrep.collecting.policies import function_name, is_function
from vidrep.core.settings import Settings
from vidrep.nn.networks import anchored, network_hash
from vidrep.noise.clips import clips_hash
from vidrep.noise.spec import parse_noise


def located(settings: Settings, base: Path) -> dict[str, Any]:
    """Return the settings with their paths made absolute."""
    found: dict[str, Any] = dict(settings)
    noise = parse_noise(found.get("noise", ()))
    if noise.video:
        video = replace(noise.video, path=str(base / Path(noise.video.path).expanduser()))
        found["noise"] = replace(noise, video=video).specs()
    if is_function(found.get("policy")):
        found["policy"] = str(base / found["policy"])
    if found.get("architecture"):
        found["architecture"] = anchored(found["architecture"], base)
    return found


def content(settings: Settings, base: Path) -> list[str]:
    """Return hashes of the files that the settings name."""
    found = located(settings, base)
    video, policy = parse_noise(found.get("noise", ())).video, found.get("policy", "")
    hashes = (
        video and clips_hash(video),
        is_function(policy) and function_name(policy),
        network_hash(found.get("architecture") or ""),
    )
    return [each for each in hashes if isinstance(each, str)]
