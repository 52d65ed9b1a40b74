"""Put the measurements into words, and into one verdict."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypedDict

import numpy as np

from vidrep.core.errors import some_names
from vidrep.evidence.accuracy import Accuracy
from vidrep.evidence.readout import FOLDS
from vidrep.evidence.recordings import CLEARLY, Curves, EpisodeEvidence
from vidrep.evidence.smoothness import Smoothness
from vidrep.evidence.trial import Trial
from vidrep.runs.results import ActionError

Level = Literal["good", "note", "doubt", "bad"]
MARGIN = 1.05  # errors nearer to each other than this are alike
WORSE, FEWEST_STEPS = 1.5, 30
DIP = 0.5  # of the squared errors one step before and after
JUMPY, OUT_OF_RANGE = 3.0, 0.01
ODD, ODD_RATIO = 4.0, 3.0  # an episode must reach both, since short ones differ much by chance
LATEST_EFFECT = 0.4  # seconds after a command, or 4 steps, by which a machine has answered it
FALLING, UNEXPLAINED = 0.95, 0.05
LIMITS = (
    "Recordings cannot show whether it succeeds, nor how it recovers from its own mistakes, so "
    "begin slowly and where a failure does no harm."
)


class Finding(TypedDict):
    level: Level
    text: str


class Evidence(NamedTuple):
    accuracy: Accuracy
    smoothness: dict[str, Smoothness]
    shown: dict[str, list[float]]
    offsets: dict[int, float]
    episodes: list[EpisodeEvidence]
    curves: Curves | None
    unlabelled: int
    inverse: ActionError | None = None
    """Of the guesses, where the agent is judged against those."""


def findings_of(trial: Trial, found: Evidence) -> dict[str, Finding]:
    """Return an answer to each question, by its key."""
    answers = {
        "trivial": _trivial(trial, found.accuracy),
        "looks": _looks(trial, found.accuracy),
        "cheats": _cheats(trial, found),
        "smooth": _smooth(trial, found.smoothness),
        "shifted": _shifted(trial, found.offsets),
        "delete": _delete(found.episodes),
        "record": _record(found.curves, found.unlabelled),
    }
    if found.inverse:
        answers["guesses"] = _guesses(found.inverse)
    return {key: {"level": level, "text": text} for key, (level, text) in answers.items()}


def verdict_of(findings: Mapping[str, Finding]) -> str:
    for level, lead in (("bad", "Do not run it yet."), ("doubt", "Doubtful.")):
        if reasons := [each["text"] for each in findings.values() if each["level"] == level]:
            return " ".join([lead, *reasons, *[LIMITS] * (level != "bad")])
    return f"Worth a trial. {findings['trivial']['text']} {LIMITS}"


def _its_error(trial: Trial) -> str:
    return "its error over a whole plan" if trial.policy.chunk > 1 else "its error"


def _guesses(found: ActionError) -> tuple[Level, str]:
    share = found["action_error"] / max(found["guessing_error"], 1e-9)
    text = f"On held-out practice, guessed actions have {share:.0%} of a constant action's error."
    if not found["beats_guessing"]:
        return "doubt", f"The actions that it copied may be wrong. {text} Let it practise longer."
    return "good", text


def _trivial(trial: Trial, found: Accuracy) -> tuple[Level, str]:
    shares, usual = found.shares, "the commonest action" if trial.discrete else "the mean action"
    moving = {name: x for name, x in found.components.items() if x["baselines"]["mean"] > 1e-9}
    weak = [name for name, each in moving.items() if not each["beats_mean"]]
    if len(found.plans) < FEWEST_STEPS:
        return "doubt", f"{len(found.plans)} steps are too few to judge by. Label more."
    if len(weak) == len(moving) or shares["agent"] >= 1:
        return "bad", f"It was not shown to do better than always giving {usual}."
    subject = _its_error(trial).capitalize()
    text = f"{subject} is {shares['agent']:.0%} of that of always giving {usual}."
    worse = [n for n in weak if (moving[n]["error"] or 0) > WORSE * moving[n]["baselines"]["mean"]]
    if weak:
        text += f" It does {'far worse' if worse else 'no better'} than that for "
        text += f"{some_names(worse or weak, 6)}."
    if trial.policy.observation.inputs and shares["agent"] > MARGIN * shares["inputs"]:
        return "doubt", f"{text} A linear map of its inputs does better: {shares['inputs']:.0%}."
    return "doubt" if worse else "note" if weak else "good", text


def _looks(trial: Trial, found: Accuracy) -> tuple[Level, str]:
    growth = found.shares["without_cameras"] / max(found.shares["agent"], 1e-9)
    text = f"With frames from other episodes, {_its_error(trial)} is {growth:.2f} times as large."
    if growth < MARGIN:
        return "doubt", f"It hardly looks. {text}"
    return "good", text


def _cheats(trial: Trial, found: Evidence) -> tuple[Level, str]:
    """A pose shows the last few actions about equally. An overlay shows the last alone."""
    targets = {name for name, x in zip(trial.names, trial.components, strict=True) if x.target}
    read = [
        name
        for name, (earlier, last, now) in found.shown.items()
        if last < DIP * min(earlier, now, 1) and name not in targets
    ]
    if read:
        return "doubt", (
            f"It can read its last {some_names(read, 6)} off the picture, and may learn to repeat "
            "that. If a dashboard or an overlay shows it, import again with a --crop that leaves "
            "it out. If it is a position that is reached at once, import that as an --input."
        )
    shares = found.accuracy.shares
    blind = shares["without_cameras"] < MARGIN * shares["agent"]
    if trial.policy.observation.inputs and blind and MARGIN * shares["agent"] > shares["inputs"]:
        return "doubt", "It only carries its inputs on, as a linear map of them would."
    return "good", "No frame was found to show the last action by itself."


def _smooth(trial: Trial, found: Mapping[str, Smoothness]) -> tuple[Level, str]:
    outside = [name for name, each in found.items() if each["outside_range"] > OUT_OF_RANGE]
    if outside:
        return "doubt", f"It leaves the recorded range of {some_names(outside, 6)}."
    ratios = {
        place: [(x[place] or 0) / x["recorded"] for x in found.values() if x["recorded"]] or [0]
        for place in ("within_chunks", "between_chunks")
    }
    within, between = (float(np.median(each)) for each in ratios.values())
    text = f"Between plans its action changes {between:.1f} times as much as in a recorded step"
    text += f", and within a plan {within:.1f} times." if trial.policy.execute > 1 else "."
    if max(within, between / trial.policy.execute**0.5) > JUMPY:
        return "doubt", text
    # The recordings did not follow its last plan, as a machine would, so this overstates a jump.
    return "note" if between > JUMPY else "good", text


def _shifted(trial: Trial, errors: Mapping[int, float]) -> tuple[Level, str]:
    """An action shows in the frames just after it, not before it or long after."""
    reach = max(4, LATEST_EFFECT * (trial.dataset.rate or 0))
    fitting = min((x for offset, x in errors.items() if 0 <= offset <= reach), default=0)
    best = min(errors, key=errors.__getitem__, default=0)
    if not errors or errors[best] >= (1 + CLEARLY) / 2 * fitting:
        return "good", "Nothing suggests that all the logs are shifted by over a few steps."
    way, sign = ("late", "a negative") if best < 0 else ("early", "a positive")
    return "doubt", (
        f"The logs seem to be about {abs(best - 1)} steps {way}: the frames at that distance "
        f"explain an action better than its own. Import again with {sign} --log-offset."
    )


def _delete(episodes: Sequence[EpisodeEvidence]) -> tuple[Level, str]:
    if len(episodes) < FOLDS:
        return "note", "Too few episodes have actions to compare them."
    far = (x for x in episodes if max(x["unexpected"], x["unexplained"]) > ODD_RATIO)
    odd = [str(each["episode"]) for each in far if each["oddness"] > ODD]
    shifted = [str(each["episode"]) for each in episodes if each["shift"]]
    text = (
        f"These episodes disagree with the rest: {some_names(odd)}."
        if odd
        else "No episode stands far out."
    )
    if shifted:
        text += f" These seem to have logs that are shifted in time: {some_names(shifted)}."
    return "note" if odd or shifted else "good", text


def _record(curves: Curves | None, unlabelled: int) -> tuple[Level, str]:
    """Twice the episodes are taken to help about as much as the last doubling did."""
    if curves is None:
        return "note", "Label more episodes."
    (half, whole), (fewer, more) = curves["inverse"], curves["policy"]
    if unlabelled and whole > UNEXPLAINED and whole < FALLING * half:
        return "note", (
            f"More labels should help most. Guessing actions leaves {whole:.0%} of their variance "
            f"unexplained, and left {half:.0%} with half the labels."
        )
    if more < FALLING * fewer:
        return "note", (
            f"More {'video' if unlabelled else 'demonstrations'} should help most. A small policy "
            f"leaves {more:.0%} of the variance unexplained, and left {fewer:.0%} with half the "
            "labels."
        )
    return "note", (
        "A small policy did about as well with half the labels. More of the same may help less "
        "than a larger --size, another camera, or steadier demonstrations."
    )
