"""The assumption of the objective `foreground`, on Theorem 2's hard family.

Each bit is now drawn in a colour that lasts through a recording. A bit whose colour varies has one
of several, each as likely. The learner keeps the bits whose symbols occur in most recordings.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from vidrep.core.errors import require
from vidrep.theory.lower_bound import MAX_BITS, hard_instance, regret_by_observation
from vidrep.theory.model import whole_number

COLOURS = 3
FLIP = 1 / 3


@dataclass(frozen=True)
class SharedLooks:
    kept_bits: list[int]
    codes: int
    """How many the kept bits need. Theorem 2 allows 2^(d-1)."""
    loss: float
    """The value that the best policy on the kept bits loses."""


def shared_looks(varying: Sequence[int], bits: int = 3) -> SharedLooks:
    """The agent controls bit 0, and the bits in `varying` differ in colour between recordings."""
    bits = whole_number("bits", bits, 2, MAX_BITS)
    require(set(varying) <= set(range(bits)), f"varying must list bits from 0 to {bits - 1}.")
    recordings = np.array(
        list(product(*(range(COLOURS if n in varying else 1) for n in range(bits))))
    )
    # For each bit: the chance that two recordings draw it in the same colour.
    shared = [np.square(np.bincount(each) / len(recordings)).sum() for each in recordings.T]
    kept = [bit for bit, chance in enumerate(shared) if chance > 0.5]
    codes = np.arange(2**bits) & sum(2**bit for bit in kept)
    by_code = np.eye(2**bits)[codes].T @ regret_by_observation(hard_instance(bits, 0, FLIP))
    return SharedLooks(kept, 2 ** len(kept), float(by_code.min(axis=1).sum()))
