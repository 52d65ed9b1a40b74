import numpy as np
import pytest
import torch
from PIL import Image

import vidrep
from vidrep import VidrepError
from vidrep.data.geometry import Box, Geometry
from vidrep.data.observations import ObservationSpec
from vidrep.nn.bottleneck import Codebook, Quantiser
from vidrep.nn.encoder import Encoder, EncoderSpec
from vidrep.nn.heads import Decoder
from vidrep.nn.networks.nature import Nature
from vidrep.nn.preprocess import Preprocess


@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (9, 31, 3), (60, 80, 3), (84, 84, 1), (210, 160, 1), (224, 224, 3)]
)
def test_encoder_and_decoder_take_any_usual_frame(shape):
    features = Encoder(EncoderSpec(ObservationSpec({"camera": Geometry(shape)}), 16))(
        torch.zeros(2, *shape, dtype=torch.uint8)
    )
    assert features.shape == (2, 16)
    assert Decoder(16, shape)(features).shape == (2, *shape)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("pad", [False, True])
@pytest.mark.parametrize("crop", [None, Box(10, 4, 50, 20), Box(3, 3, 8, 8)])
def test_source_frames_are_prepared_as_pillow_prepares_them(crop, pad, channels):
    source = np.random.default_rng(0).integers(0, 256, (45, 80, 3), np.uint8)
    geometry = Geometry((16, 20, channels), crop, pad, ((45, 80, 3),))
    kept, placed = geometry.cropped(45, 80), geometry.placed(45, 80)
    picture = Image.fromarray(source[kept.y : kept.y + kept.height, kept.x : kept.x + kept.width])
    expected = Image.new("RGB", (20, 16))
    expected.paste(
        picture.resize((placed.width, placed.height), Image.BILINEAR), (placed.x, placed.y)
    )
    expected = np.atleast_3d(expected.convert("L") if channels == 1 else expected)
    np.testing.assert_allclose(
        Preprocess(geometry)(torch.from_numpy(source[None]))[0] * 255, expected, atol=1.5
    )


@pytest.mark.parametrize("source", [(45, 80, 3), (9, 13, 1), (700, 900, 4), (16, 20, 1)])
@pytest.mark.parametrize("crop", [None, Box(3, 1, 7, 8)])
@pytest.mark.parametrize("pad", [False, True])
def test_an_exported_graph_resizes_as_the_loaded_encoder_does(source, crop, pad, monkeypatch):
    prepare = Preprocess(Geometry((16, 20, 3), crop, pad, (source,)))
    frames = torch.from_numpy(np.random.default_rng(0).integers(0, 256, (3, *source), np.uint8))
    loaded = prepare.at_stored_size(frames)
    monkeypatch.setattr(torch.compiler, "is_exporting", lambda: True)
    torch.testing.assert_close(prepare.at_stored_size(frames), loaded)


def test_bytes_and_floats_give_the_same_vectors(run, gridworld):
    encoder, frames = vidrep.load_encoder(run), gridworld.episodes[0].frames
    vectors = encoder.encode(frames)
    assert (vectors.dtype, vectors.shape) == (np.float32, (len(frames), 32))
    np.testing.assert_allclose(encoder.encode(frames[:] / 255), vectors, atol=1e-3)


def test_a_loaded_encoder_is_frozen_and_white(run, gridworld):
    encoder = vidrep.load_encoder(run)
    torch.nn.Sequential(encoder).train()
    assert not encoder.training
    assert not any(each.requires_grad for each in encoder.parameters())
    variances = np.linalg.eigvalsh(np.cov(encoder.encode(gridworld.frames).T))
    assert 0.5 < np.median(variances) < variances.max() < 1.5


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        (np.zeros((1, 64, 48, 3), np.uint8), "48x64 RGB, and this encoder takes 56x56 RGB"),
        (np.zeros((56, 56, 3), np.uint8), r"frame\[None\]"),
        (np.full((1, 56, 56, 3), 200.0), "Convert them to uint8"),
        (np.zeros((1, 56, 56, 3), np.int64), "Convert them to uint8"),
    ],
)
def test_frames_that_the_encoder_does_not_know_are_refused(run, frames, message):
    with pytest.raises(VidrepError, match=message):
        vidrep.load_encoder(run).encode(frames)


@pytest.mark.parametrize("codebook", [Codebook(2, 10, 4), Codebook(1, 10, 16), Codebook(4, 6, 4)])
def test_quantising_for_export_equals_the_library(codebook):
    torch.manual_seed(0)
    quantiser, features = Quantiser(16, codebook), torch.randn(200, 16)
    quantiser(features)
    ours = quantiser.eval()(features)
    theirs, codes, _ = quantiser.vq(features[:, None])
    torch.testing.assert_close(ours, theirs[:, 0])
    used = sum(len(head.unique()) for head in codes.reshape(200, -1).T)
    assert quantiser.take_usage()["codebook_use"] == pytest.approx(
        used / (codebook.heads * codebook.size)
    )


def test_a_module_of_the_other_layout_gets_the_remedy():
    module, frames = torch.nn.Linear(3, 2), np.zeros((1, 8, 8, 3), np.uint8)
    with pytest.raises(VidrepError, match="channels_last=True"):
        vidrep.wrap_module(module).encode(frames)
    assert vidrep.wrap_module(module, channels_last=True).encode(frames).shape == (1, 128)


@pytest.mark.parametrize("shape", [(210, 160, 1), (100, 92, 3)])
def test_the_published_network_gives_what_its_layers_give_in_one_plain_pass(shape):
    network, frames = Nature(shape, 8), torch.rand(18, *shape)
    plain = network.trunk(frames.permute(0, 3, 1, 2).contiguous()).permute(0, 2, 3, 1)
    torch.testing.assert_close(network.maps(frames)[0], plain, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("shape", [(5, 16, 3), (4, 6, 1)])
def test_mixed_precision_keeps_a_change_of_one_level(shape):
    frames = torch.randint(200, 250, (4, 1, *shape)) + torch.randint(2, (4, 3, *shape))
    prepare = Preprocess(Geometry(shape), history=3)
    prepare.fit((frames := frames.byte())[:, 0])
    with torch.autocast("cpu", torch.bfloat16):
        quick = prepare(frames).float()
    exact, changes = prepare(frames), slice(2 * shape[2])
    torch.testing.assert_close(quick[..., changes], exact[..., changes], rtol=0.01, atol=1e-4)
    torch.testing.assert_close(quick, exact, rtol=0, atol=3 / (255 * float(prepare.std)))
