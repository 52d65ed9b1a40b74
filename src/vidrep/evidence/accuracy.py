"""Compare an agent's actions with the recorded ones, beside what trivial policies would do."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, TypedDict

import numpy as np
import scipy.stats

from vidrep.data.columns import ACTION
from vidrep.data.splits import episode_spans
from vidrep.evidence.readout import folds_of, held_out
from vidrep.evidence.trial import Rows, Trial, Values, mean_of
from vidrep.imitation.timing import steady_steps

HISTORY = 4  # steps of the inputs that the linear map reads, at least
BLOCKS = 20  # neighbouring steps err alike, so a difference is tested over this many stretches
WORST_SHARE = 2.0  # so that a component that hardly moves cannot outweigh the others
CHANGING = 0.75  # the quantile of a number's changes, from which on it counts as changing


class Baselines(TypedDict):
    mean: float
    last_action: float | None
    inputs: float | None


class Errors(TypedDict):
    error: float | None
    baselines: Baselines


class ComponentEvidence(Errors):
    """At the first step of a chunk."""

    without_cameras: float | None
    cameras: dict[str, float | None]
    """The error with that camera alone showing other episodes."""
    last_step: Errors
    changing: Errors
    beats_mean: bool
    """By more than chance would, over the whole chunk."""


class Accuracy(NamedTuple):
    components: dict[str, ComponentEvidence]
    score: float
    shares: dict[str, float]
    """Over the chunk and all components: each error as a share of the mean action's."""
    plans: Values


def accuracy(trial: Trial, scored: Rows, fitted: Rows) -> Accuracy:
    """`fitted` are further steps with actions, which the baselines learn from."""
    chunk, execute = trial.policy.chunk, trial.policy.execute
    places = sorted({0, (execute - 1) // 2, execute - 1, chunk - 1})
    true, before = [trial.taken(scored, place) for place in places], trial.taken(scored, -1)
    plans, others = trial.plans(scored), _elsewhere(trial, scored, fitted)
    cameras = list(trial.policy.observation.cameras)
    blind = {name: trial.plans(scored, {name: others}) for name in cameras}
    unseen = (
        trial.plans(scored, dict.fromkeys(cameras, others)) if cameras[1:] else blind[cameras[0]]
    )
    usual = trial.usual_action(fitted if len(fitted) else scored)
    guesses = {
        "agent": [plans[:, place] for place in places],
        "mean": [usual] * len(places),
        "last_action": [before] * len(places),
        "inputs": [_from_inputs(trial, scored, fitted, place) for place in places],
        "without_cameras": [unseen[:, place] for place in places],
    }
    # Each is [places, steps, components].
    errors = {name: np.stack(list(map(trial.errors, own, true))) for name, own in guesses.items()}
    changes = np.nan_to_num(trial.errors(before, true[0]))
    changing = (changes > 0) & (
        changes >= np.quantile(changes, CHANGING, axis=0) * (not trial.discrete)
    )
    components: dict[str, ComponentEvidence] = {}
    for n, name in enumerate(trial.names):
        own = {kind: values[..., n] for kind, values in errors.items()}
        components[name] = {
            **_errors(own, np.s_[0]),
            "without_cameras": mean_of(own["without_cameras"][0]),
            "cameras": {c: mean_of(trial.errors(x[:, 0], true[0])[:, n]) for c, x in blind.items()},
            "last_step": _errors(own, np.s_[-1]),
            "changing": _errors(own, np.s_[0, changing[:, n]]),
            "beats_mean": _is_gain(own["mean"] - own["agent"]),
        }
    shares = {name: _share(values, errors["mean"]) for name, values in errors.items()}
    return Accuracy(components, _score(trial, scored, plans, unseen, usual), shares, plans)


def _score(trial: Trial, scored: Rows, plans: Values, unseen: Values, usual: Values) -> float:
    """Where actions change slowly, one step says little. So a short plan's last action is held."""
    actions = replace(trial.dataset.column(ACTION), known=trial.known)
    steady = steady_steps(trial.dataset, actions, episode_spans(trial.dataset), scored)
    errors = []
    for step in range(max(steady, trial.policy.execute)):
        place, true = min(step, trial.policy.chunk - 1), trial.taken(scored, step)
        # Carrying its inputs on lowers a policy's error, and does nothing for the task.
        errors.append([trial.errors(x, true) for x in (plans[:, place], unseen[:, place], usual)])
    return 1 - _share(*np.swapaxes(errors, 0, 1))


def _elsewhere(trial: Trial, scored: Rows, fitted: Rows) -> Rows:
    """Pair each step with one of another episode, or of its own if there is no other."""
    rng, episode_of, others = np.random.default_rng(0), trial.dataset.episode_of, scored.copy()
    for pool in (np.union1d(scored, fitted), np.arange(len(trial.known))) * 4:
        same = episode_of(others) == episode_of(scored)
        others[same] = rng.choice(pool, same.sum())
    return others


def _from_inputs(trial: Trial, scored: Rows, fitted: Rows, place: int) -> Values:
    """A linear map of the inputs' history. Each episode is predicted by a map of the others."""
    predicted, rows = np.full((len(scored), len(trial.names)), np.nan), np.union1d(scored, fitted)
    wanted = trial.taken(rows, place)
    known = ~np.isnan(wanted).any(axis=1)
    rows, wanted = rows[known], wanted[known]
    if not trial.policy.observation.inputs or len(rows) < 2:
        return predicted
    readings = trial.readings(rows, range(1 - max(HISTORY, trial.source.spec.history), 1))
    readings = readings / (readings.std(dim=0) + 1e-6)
    coded, folds = trial.coded(wanted, rows), folds_of(trial.dataset.episode_of(rows))
    scale = coded.std(dim=0).where(coded.std(dim=0) > 0, 1)
    found = trial.restored(held_out(readings, coded / scale, folds) * scale, rows)
    predicted[np.isin(scored, rows)] = found[np.isin(rows, scored)]
    return predicted


def _errors(errors: Mapping[str, Values], where: object) -> Errors:
    means = {name: mean_of(values[where]) for name, values in errors.items()}  # type: ignore[call-overload]
    trivial: Baselines = {
        "mean": means["mean"] or 0.0,
        "last_action": means["last_action"],
        "inputs": means["inputs"],
    }
    return {"error": means["agent"], "baselines": trivial}


def _share(errors: Values, *others: Values) -> float:
    """Of the best of `others`. Components count alike, but not those that never move."""
    pairs = [
        (mean_of(errors[..., n]), min(mean_of(each[..., n]) or 0 for each in others))
        for n in range(errors.shape[-1])
    ]
    shares = [own / usual for own, usual in pairs if own is not None and usual and usual > 1e-9]
    return float(np.minimum(shares, WORST_SHARE).mean()) if shares else 1.0


def _is_gain(gains: Values) -> bool:
    """`gains` is [places, steps]."""
    blocks = [mean_of(each) for each in np.array_split(gains, min(BLOCKS, gains.shape[1]), axis=1)]
    known = [each for each in blocks if each is not None]
    with warnings.catch_warnings(action="ignore"):  # of gains that are all alike
        return len(known) > 1 and bool(
            scipy.stats.ttest_1samp(known, 0, alternative="greater")[1] < 0.025
        )
