import pytest
import torch

from vidrep.data.geometry import Geometry
from vidrep.noise.pixels import masked
from vidrep.noise.spec import Mask
from vidrep.pixel_art.unmask import Unmasking


@pytest.fixture
def ring():
    """A black and a white square move on a grey floor, inside a border that is never black."""
    frames = torch.full((200, 48, 48, 1), 110, dtype=torch.uint8)
    places = torch.randint(4, 34, (200, 2, 2), generator=torch.Generator().manual_seed(0))
    for frame, squares in zip(frames, places, strict=True):
        for (y, x), level in zip(squares, (0, 220), strict=True):
            frame[y : y + 10, x : x + 10] = level
    preprocess = Unmasking(Geometry((48, 48, 1)), "unmasked")
    preprocess.fit(frames)
    return frames, preprocess


def test_a_frame_without_a_mask_is_left_as_it_is(ring):
    frames, preprocess = ring
    torch.testing.assert_close(preprocess.restore(preprocess(frames)), frames / 255)


def test_masked_pixels_are_filled_in_and_black_objects_stay(ring):
    frames, preprocess = ring
    shown = masked(frames, Mask(0.4), torch.Generator().manual_seed(0))
    right = (preprocess.restore(preprocess(shown)) - frames / 255).abs() < 0.1
    for level, share in ((0, 0.97), (110, 0.96), (220, 0.85)):
        assert right[frames == level].float().mean() > share


def test_a_frame_is_filled_in_from_itself_alone(ring):
    frames, preprocess = ring
    batch = torch.cat([masked(frames[:2], Mask(0.4)), frames[2:4]])
    torch.testing.assert_close(preprocess(batch), torch.cat([preprocess(x[None]) for x in batch]))


def test_a_black_object_in_a_new_place_is_no_mask(ring):
    frames, preprocess = ring
    frames[:, :3, :10] = 0
    torch.testing.assert_close(preprocess.restore(preprocess(frames)), frames / 255)
