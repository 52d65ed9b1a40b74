import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from vidrep.nn.networks.base import convolve
from vidrep.nn.networks.nature import Nature


def sprites(count, shape):
    """A striped background, and two boxes that lie elsewhere in each frame."""
    torch.manual_seed(0)
    frames = torch.zeros(count, *shape)
    frames[:, ::7] = 0.3
    for frame in frames:
        for colour in (1.0, torch.linspace(0.2, 0.8, shape[2])):
            y, x = (int(torch.randint(side - 3, ())) for side in shape[:2])
            frame[y : y + 9, x : x + 3] = colour
    return frames


def gradients(network, maps):
    weights = torch.linspace(-1, 2, maps.numel()).view(maps.shape)
    return torch.autograd.grad((weights * maps).mean(), list(network.trunk.parameters()))


def arithmetic(network, frames):
    with FlopCounterMode(display=False) as counter:
        network.maps(frames)
    return counter.get_total_flops()


@pytest.mark.parametrize("shape", [(210, 160, 1), (100, 93, 3)])
@pytest.mark.parametrize("mixed", [False, True])
def test_distinct_patches_give_the_plain_maps_and_gradients(shape, mixed):
    frames, network = sprites(6, shape), Nature(shape, 8)
    for layer in network.trunk[::2]:
        torch.nn.init.normal_(layer.bias, std=0.1)
    plain = convolve(network.trunk, frames)
    with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
        (maps,) = network.maps(frames)
    torch.testing.assert_close(maps, plain, atol=1e-5, rtol=1e-4)
    torch.testing.assert_close(gradients(network, maps), gradients(network, plain))


def test_a_game_costs_far_less_than_its_masked_frames():
    frames, network = sprites(16, (210, 160, 1)), Nature((210, 160, 1), 8)
    masked = (frames + 0.1) * (torch.rand_like(frames) > 0.4)
    assert arithmetic(network, frames) < arithmetic(network, masked) / 5


def test_frames_that_ask_for_a_gradient_get_their_own():
    frames, network = sprites(2, (92, 92, 1)).requires_grad_(), Nature((92, 92, 1), 8)
    ours, plain = (
        torch.autograd.grad(maps.sum(), frames)
        for maps in (network.maps(frames)[0], convolve(network.trunk, frames))
    )
    torch.testing.assert_close(ours, plain)
