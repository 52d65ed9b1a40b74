import pytest
import torch
from torch.nn.functional import interpolate

from vidrep.nn.networks.landmarks import Landmarks
from vidrep.objectives.keypoints import BlobDecoder

SHAPES = [(32, 48, 3), (24, 40, 1), (70, 97, 3)]


@pytest.mark.parametrize("shape", SHAPES)
def test_training_computes_what_the_dilated_convolutions_do(shape):
    torch.manual_seed(0)
    network, frames, found = Landmarks(shape, 16), torch.randn(3, *shape), []
    for training in (True, False):
        features = network.train(training)(frames)
        found.append([features, *torch.autograd.grad(features.sum(), network.blocks.parameters())])
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
def test_each_cell_s_colour_fills_its_pixels(shape):
    torch.manual_seed(0)
    decoder, features = BlobDecoder(6, shape, 0), torch.randn(2, 6)
    cells = decoder.sketch(features).unflatten(1, decoder.grid).permute(0, 3, 1, 2)
    expected = interpolate(cells, scale_factor=decoder.cell).permute(0, 2, 3, 1)
    torch.testing.assert_close(decoder(features)[0], expected[:, : shape[0], : shape[1]])
