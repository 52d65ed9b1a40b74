"""Say in words what a reconstruction shows."""

from collections.abc import Mapping
from typing import Any

MARKS = {
    "shows_points": "In the top row, the dots are the encoder's points. Check that some lie on "
    "each thing that matters.",
    "shows_foreground": "In the middle row, stripes cover what the objective took for "
    "distractors. If they cover something that the task needs, use `forward` instead.",
}
# By the decoder's squared error, as a share of the mean frame's.
VERDICTS = {
    0.15: "The encoder keeps nearly all that changes in the picture, distractors included.",
    0.95: "The encoder keeps part of what changes in the picture. Check that the agent and the "
    "objects that matter are sharp in the decodings; blurred distractors are a good sign.",
    float("inf"): "The decodings are no closer to new recordings than the average frame is. That "
    "is fine if distractors fill the picture and the agent is still visible in the decodings. If "
    "it is not, add recordings or train for longer.",
}


def described(result: Mapping[str, Any]) -> str:
    """Take what `reconstruct` returned, in this version or an earlier one."""
    verdict = next(words for limit, words in VERDICTS.items() if result["unexplained"] < limit)
    return " ".join([*(words for key, words in MARKS.items() if result.get(key)), verdict])
