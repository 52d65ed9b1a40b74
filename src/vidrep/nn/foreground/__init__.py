"""Which pixels show what all recordings share.

The agent and its task look alike in all recordings, while distractors differ between them. Each
module here is fitted by `adapt_to_data`. `SharedColours` and `LearntMask` then map frames
[N, H, W, C] to weights from 0 to 1, and `KeptPixels` paints over what the mask leaves out.
"""

from typing import Literal

from vidrep.nn.foreground.colours import SharedColours
from vidrep.nn.foreground.mask import LearntMask

# Counting colours costs almost nothing and gives sharp edges. The mask survives changes of colour.
Dimming = Literal["colours", "mask"]
WEIGHTS: dict[str, type[SharedColours | LearntMask]] = {
    "colours": SharedColours,
    "mask": LearntMask,
}
