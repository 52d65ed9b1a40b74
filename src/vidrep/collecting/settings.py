"""The settings of `vidrep collect`."""

from dataclasses import dataclass

from vidrep.core.errors import require
from vidrep.core.limits import Amount, Count, Several, Share, Whole
from vidrep.core.settings import Names
from vidrep.data.action_share import check_share

FRAMES = 100_000


@dataclass(frozen=True, kw_only=True)
class CollectSettings:
    frames: Several = FRAMES
    """How many frames to record. The last episode is cut off to fit."""
    episodes: Count | None = None
    """Record this many whole episodes instead."""
    policy: str | None = None
    """`random`; for gridworld also `optimal` and `mixture`, its default; an agent's folder; or
    FILE.py:NAME, a function from the simulator's own observation to an action."""
    random_share: Share | None = None
    """The share of episodes that are played at random instead: by default half with an agent from
    `vidrep rl`, and none with any other."""
    action_noise: Amount | None = None
    """Disturb the policy, so that the data show it recovering: the deviation, as a share of half
    the range, of continuous actions, or the chance of a random discrete one."""
    action_share: float | None = None
    """Keep the actions and rewards of this share of the episodes, to the nearest whole one."""
    action_repeat: Count | None = None
    """Hold each action for this many steps of a dmc: or gym: environment."""
    size: str | None = None
    """Shrink frames to WxH, as for a rendered environment. Encoders then take both sizes."""
    camera: Names = ()
    """Record this picture of a dictionary observation as a camera. Repeatable."""
    input: Names = ()
    """Record this vector of the observation as an input, which a policy may read. Repeatable."""
    noise: Names = ()
    """Noise to add, such as diamonds:count=10,size=4 or video:path=CLIPS. Repeatable."""
    seed: Whole = 0

    def __post_init__(self) -> None:
        require(
            not self.episodes or self.frames == FRAMES,
            "--frames and --episodes both give the amount. Give one.",
        )
        check_share(self.action_share)
