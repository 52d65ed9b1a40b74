"""How each kind of evidence in a comparison is put into words."""

from typing import NamedTuple


class Grounds(NamedTuple):
    unit: str
    """What its scores are."""
    finding: str
    """What is true of the best encoder."""
    limit: str = ""
    """What it cannot show."""


SAVED = "the share of a blind guess's loss that is saved"
GROUNDS = {
    "rl": Grounds("PPO's success rate, or else its return", "PPO did best"),
    "labels": Grounds(
        "the mean F1 or R² of linear probes of the state",
        "the state's labels were read best",
        "This shows what the encoders kept of the state that you labelled. Add --env to see what "
        "an agent makes of it.",
    ),
    "actions": Grounds(
        SAVED,
        "held-out actions were predicted best",
        "This shows what the encoders kept of what the player controlled and looked at. Add --env "
        "to see what an agent makes of it.",
    ),
    "rewards": Grounds(
        SAVED,
        "held-out rewards were predicted best",
        "This shows what the encoders kept of what is rewarded. Without actions, it cannot show "
        "whether they kept what the agent controls.",
    ),
    "video": Grounds(
        "R² of the next frame, as predicted from similar frames",
        "frames that it finds similar best predicted what recordings share of the next frame",
        "This is a hint and no more. Without actions, nothing in a video says which moving things "
        "the agent controls: tasks that need different encoders can produce the same videos "
        "(Theorem 2 of “Towards Principled Representation Learning from Videos for Reinforcement "
        "Learning”). Check in the pictures that what matters to you was kept, or add actions for "
        "a few episodes and compare again.",
    ),
}
