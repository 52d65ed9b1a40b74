"""What finished runs and agents record, as `pretrain`, `rl`, `imitate` and `info` return it."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

Recorded = dict[str, Any]  # settings as they were resolved; their dataclass is the schema


class _Folder(TypedDict):
    kind: str
    path: str
    settings: Recorded
    steps: int
    versions: dict[str, str]


class RunSummary(_Folder):
    objective: str
    code: NotRequired[str | None]
    options: Recorded
    dataset: str
    init: NotRequired[str | None]
    """The fingerprint of the encoder that it started from."""
    extended_from: NotRequired[int | None]
    """The steps that it had when it was last extended."""
    preset: NotRequired[str]
    """The named preset that `default` or `paper` stood for."""
    observation: NotRequired[str]
    columns: NotRequired[list[str]]
    """The actions, rewards and labels that the objective learnt from."""
    left_out: NotRequired[dict[str, float]]
    """For `foreground`: the share of each camera's pixels that it took for distractors."""
    practice_steps: NotRequired[int]
    best_step: int
    validation: dict[str, float]
    codebook: dict[str, float] | None
    frame_shapes: list[list[int]]
    device: str
    resumed_from: NotRequired[int]


_Return = TypedDict("_Return", {"return": float})


class Score(_Return):
    return_error: float
    """The standard error of the mean."""
    success: NotRequired[float]


class PpoSummary(_Folder, Score):
    env: str
    encoder: str | None
    curve: list[dict[str, int | float]]
    action_space: str
    frame_shape: list[int]


class ActionError(TypedDict):
    """The share of wrong actions if they are discrete; else their standardised squared error."""

    action_error: float
    guessing_error: float
    """That of always giving the commonest or the mean action."""
    beats_guessing: bool
    """Whether the difference is larger than chance would make it."""
    held_out_steps: int


class Choice(TypedDict):
    chosen: str
    errors: dict[str, float]
    """Each candidate's, in cross-validation."""


class ImitationSummary(_Folder, ActionError):
    method: str
    dataset: str
    encoder: str | None
    observation: str
    episodes: int
    labelled_episodes: int
    """If none, the action error is against guesses."""
    practice_steps: NotRequired[int]
    held_out: NotRequired[list[int]]
    """The numbers of the episodes that the errors are of."""
    choices: NotRequired[dict[str, Choice]]
    discrete: bool
    foreground: bool
    slow_features: NotRequired[int | None]
    """How many the policy sees through, if it sees through no network."""
    inverse: ActionError | None
    """How well the missing actions were guessed."""
    seconds: NotRequired[float]
    device: str
    resumed_from: NotRequired[int]
