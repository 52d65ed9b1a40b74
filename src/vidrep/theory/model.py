"""Tabular Block MDPs and Exogenous Block MDPs with their data policies (video paper, appendix A).

Shapes throughout this package: S states, A actions, E values of the exogenous noise, X
observations, P data policies, horizon H. A *latent* is a pair (state, noise), numbered
`state * E + noise`; there are Z = S * E of them. A Block MDP is the case E = 1.
"""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vidrep.core.errors import VidrepError, require

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

MAX_LATENTS = 512
MAX_ACTIONS = 16
MAX_POLICIES = 16
MAX_HORIZON = 100
MAX_EMISSION_ENTRIES = 2**22
# Wide enough for thirds typed to six places, and for float32.
ROW_TOLERANCE = 1e-5


class BlockMDP:
    """A Block MDP, or with the two `exogenous_` arrays an Exogenous Block MDP. Read-only.

    Args:
        horizon: H, the number of actions in an episode.
        initial: [S], the distribution of the first state.
        transitions: [S, A, S], the distribution of the next state.
        rewards: [S, A], from 0 to 1.
        emissions: [S, X], or [S, E, X] with exogenous noise. No observation has two sources.
        policies: [P, S, A]. A video follows one of them throughout. They see only the state.
        weights: [P], the chance of each policy. Equal if omitted.
        exogenous_initial: [E], the distribution of the first noise value.
        exogenous_transitions: [E, E], the distribution of the next one.

    Each argument is kept as an attribute, `emissions` always as [S, E, X].
    """

    def __init__(
        self,
        *,
        horizon: int,
        initial: ArrayLike,
        transitions: ArrayLike,
        rewards: ArrayLike,
        emissions: ArrayLike,
        policies: ArrayLike,
        weights: ArrayLike | None = None,
        exogenous_initial: ArrayLike | None = None,
        exogenous_transitions: ArrayLike | None = None,
    ) -> None:
        self.horizon = whole_number("horizon", horizon, 1, MAX_HORIZON)
        sizes: dict[str, int] = {}
        self.initial = _distributions("initial", initial, ["states"], sizes)
        self.transitions = _distributions(
            "transitions", transitions, ["states", "actions", "states"], sizes
        )
        self.rewards = _array("rewards", rewards, ["states", "actions"], sizes)
        _refuse_first("rewards", self.rewards, self.rewards > 1, "Scale rewards to at most 1.")
        self.policies = _distributions(
            "policies", policies, ["policies", "states", "actions"], sizes
        )
        if weights is None:
            weights = np.full(sizes["policies"], 1 / sizes["policies"])
        self.weights = _distributions("weights", weights, ["policies"], sizes)

        axes = ["states", "noise values", "observations"]
        if exogenous_initial is None and exogenous_transitions is None:
            exogenous_initial, exogenous_transitions = [1], [[1]]
            axes.remove("noise values")
        elif exogenous_initial is None or exogenous_transitions is None:
            raise VidrepError(
                "Only one of exogenous_initial and exogenous_transitions is given. "
                "Give both, or neither for a Block MDP."
            )
        self.exogenous_initial = _distributions(
            "exogenous_initial", exogenous_initial, ["noise values"], sizes
        )
        self.exogenous_transitions = _distributions(
            "exogenous_transitions", exogenous_transitions, ["noise values"] * 2, sizes
        )
        table = _distributions("emissions", emissions, axes, sizes)
        self.n_states, self.n_actions = sizes["states"], sizes["actions"]
        self.n_noises, self.n_observations = sizes["noise values"], sizes["observations"]
        self.emissions = table.reshape(self.n_states, self.n_noises, self.n_observations)

        check_limit("states times noise values", self.n_states * self.n_noises, MAX_LATENTS)
        check_limit("actions", self.n_actions, MAX_ACTIONS)
        check_limit("policies", sizes["policies"], MAX_POLICIES)
        check_limit("entries of emissions", table.size, MAX_EMISSION_ENTRIES)
        _check_disjoint(table)
        _check_visited(self)

    def __repr__(self) -> str:
        return (
            f"<BlockMDP: {self.n_states} states, {self.n_actions} actions, {self.n_noises} noise "
            f"values, {self.n_observations} observations, horizon {self.horizon}>"
        )


def state_chains(model: BlockMDP) -> Floats:
    """Return [P, S, S]: the Markov chain on states under each data policy."""
    chains: Floats = np.einsum("psa,sat->pst", model.policies, model.transitions)
    return chains


def latent_emissions(model: BlockMDP) -> Floats:
    """Return [Z, X]: q(x | latent)."""
    return model.emissions.reshape(-1, model.n_observations)


def true_decoder(model: BlockMDP) -> Integers:
    """Return [X]: the state that emits each observation, or 0 where none does."""
    states: Integers = model.emissions.sum(axis=1).argmax(axis=0)
    return states


def whole_number(name: str, value: object, least: int, most: int | None = None) -> int:
    """Return `value` as an int, or refuse it as fractional or out of range."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if number >= least and (most is None or number <= most):
            return number
    wanted = f"of at least {least}" if most is None else f"from {least} to {most:,}"
    raise VidrepError(f"{name} is {value!r:.40}. Give a whole number {wanted}.")


def check_limit(what: str, size: int, limit: int) -> None:
    require(size <= limit, f"There are {size:,} {what}, past the limit of {limit:,}. Use fewer.")


def _array(name: str, values: ArrayLike, axes: list[str], sizes: dict[str, int]) -> Floats:
    """Copy non-negative numbers. The first array with an axis sets its length in `sizes`."""
    layout = f"[{', '.join(axes)}]"
    try:
        given = np.asarray(values)
    except ValueError:
        raise VidrepError(
            f"{name} has rows of different lengths. Give a full array of shape {layout}."
        ) from None
    require(
        given.dtype.kind in "biuf",
        f"{name} holds something other than plain numbers. Write each like 0.25, without quotes.",
    )
    require(
        given.ndim == len(axes) and given.size > 0,
        f"{name} has shape {list(given.shape)}. Give an array of shape {layout}.",
    )
    expected = [sizes.setdefault(axis, size) for axis, size in zip(axes, given.shape, strict=True)]
    require(
        list(given.shape) == expected,
        f"{name} has shape {list(given.shape)}. Give it shape {layout}, here {expected}.",
    )
    array = given.astype(np.float64)
    _refuse_first(
        name, array, ~np.isfinite(array) | (array < 0), "Give a finite number of at least 0."
    )
    array.flags.writeable = False
    return array


def _distributions(name: str, values: ArrayLike, axes: list[str], sizes: dict[str, int]) -> Floats:
    array = _array(name, values, axes, sizes)
    sums = np.asarray(array.sum(axis=-1))
    remedy = "Each row is a distribution: make it sum to 1."
    _refuse_first(f"The sum of {name}", sums, np.abs(sums - 1) > ROW_TOLERANCE, remedy)
    # Rows that are right to rounding stay as they are, so that saving and loading changes nothing.
    exact: Floats = array / np.where(np.abs(sums - 1) < 1e-13, 1, sums)[..., None]
    exact.flags.writeable = False
    return exact


def _refuse_first(name: str, array: Floats, wrong: NDArray[np.bool_], remedy: str) -> None:
    if wrong.any():
        index = tuple(np.argwhere(wrong)[0])
        raise VidrepError(f"{name}{_subscript(index)} is {array[index]:.8g}. {remedy}")


def _subscript(index: Sequence[int]) -> str:
    return "".join(f"[{i}]" for i in index)


def _check_disjoint(emissions: Floats) -> None:
    sources = (emissions > 0).reshape(-1, emissions.shape[-1]).sum(axis=0)
    if sources.max() > 1:
        observation = int(np.argmax(sources > 1))
        first, second = map(_subscript, np.argwhere(emissions[..., observation] > 0)[:2])
        raise VidrepError(
            f"emissions{first} and emissions{second} overlap: both give observation {observation}. "
            "An observation must identify its source, so give each row observations of its own."
        )


def _check_visited(model: BlockMDP) -> None:
    """Require rho(s) > 0, without which D(. | s, k), and so each margin, is undefined."""
    chains = state_chains(model)
    current = np.outer(model.weights, model.initial)
    visits = np.zeros(model.n_states)
    for _ in range(model.horizon):
        visits += current.sum(axis=0)
        current = np.einsum("ps,pst->pt", current, chains)
    require(
        visits.all(),
        f"No video shows state {visits.argmin()} within the horizon of {model.horizon}, so its rho "
        "is 0. Remove the state, raise the horizon, or add a data policy that reaches it.",
    )
