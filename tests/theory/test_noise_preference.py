import math

import numpy as np
import pytest

from vidrep.theory import noise_bits

PER_BIT = math.log(2) + 0.8 * math.log(0.8) + 0.2 * math.log(0.2)


@pytest.mark.parametrize(("bits", "exogenous"), [(1, 0), (2, 1), (3, 1), (5, 5), (9, 7), (16, 3)])
def test_losses_match_the_closed_forms(bits, exogenous):
    losses = noise_bits(bits, exogenous)
    assert round(PER_BIT, 3) == 0.193
    assert losses.forward_good == pytest.approx(math.log(2) + PER_BIT * exogenous)
    assert losses.forward_bad == pytest.approx(math.log(2) + PER_BIT * (bits - exogenous))
    assert (losses.contrastive_good, losses.contrastive_bad) == pytest.approx((1 / 6, 1 / 6))
    assert (losses.forward_joint_good, losses.forward_joint_bad) == pytest.approx([math.log(2)] * 2)


@pytest.mark.parametrize("bits", [7, 8])
def test_forward_modelling_changes_sides_at_half_the_bits(bits):
    for exogenous in range(bits + 1):
        losses = noise_bits(bits, exogenous)
        advantage = round(losses.forward_bad - losses.forward_good, 9)
        assert np.sign(advantage) == np.sign(bits / 2 - exogenous)
