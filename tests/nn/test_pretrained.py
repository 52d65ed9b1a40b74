import json
import logging
import shutil

import numpy as np
import onnxruntime
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import vidrep
from vidrep.data.geometry import Geometry
from vidrep.nn.hub import fetch
from vidrep.nn.preprocess import Preprocess
from vidrep.nn.pretrained import Pretrained

MEAN, STD = [0.4, 0.5, 0.6], [0.2, 0.25, 0.3]
NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
CONFIGS = {
    "resnet": transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1]),
    "dinov2": transformers.Dinov2Config(
        hidden_size=16, num_hidden_layers=1, num_attention_heads=2, image_size=48, patch_size=8
    ),
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    sizes = {"resnet": {"size": 32}, "dinov2": {"size": 40, "crop_size": 32}}
    for name, config in CONFIGS.items():
        torch.manual_seed(0)
        transformers.AutoModel.from_config(config).save_pretrained(folder / name)
        processor = {"image_mean": MEAN, "image_std": STD, **sizes[name]}
        (folder / name / "preprocessor_config.json").write_text(json.dumps(processor))
    return folder


@pytest.fixture(scope="module")
def squares(store):
    """A square that is the same wherever it is, so that pooling would lose it."""
    rng, episodes = np.random.default_rng(0), []
    for _ in range(30):
        places, frames = rng.integers(4, size=9), np.zeros((9, 16, 16, 3), np.uint8)
        for frame, place in zip(frames, places, strict=True):
            frame[4:8, 4 * place : 4 * place + 4] = 255
        episodes.append({"frames": frames, "actions": places[:-1]})
    return store(episodes)


@pytest.mark.parametrize("history", [1, 3])
@pytest.mark.parametrize("name", CONFIGS)
def test_the_model_gets_each_frame_with_its_own_normalisation(name, history, models):
    spec, weights = fetch(f"hf:{models / name}")
    prepare = Preprocess(Geometry((32, 32, 3)), "raw", history)
    network = Pretrained(spec, history, prepare.shape, 8)
    network.model.load_state_dict(weights)
    frames = torch.rand(2, history, 32, 32, 3)
    pixels = ((frames.flatten(0, 1) - torch.tensor(MEAN)) / torch.tensor(STD)).permute(0, 3, 1, 2)
    wanted = transformers.AutoModel.from_pretrained(models / name)(pixels).last_hidden_state
    wanted = wanted[:, 1:] if name == "dinov2" else wanted.flatten(2).transpose(1, 2)
    found = network.train()._wide(prepare(frames)).flatten(1, 2)
    torch.testing.assert_close(found, wanted, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("name", CONFIGS)
def test_a_frozen_run_keeps_places_and_needs_its_source_no_more(
    name, models, squares, cli, tmp_path
):
    source, run = shutil.copytree(models / name, tmp_path / "model"), tmp_path / "run"
    words = ["--objective", "random", "--architecture", f"hf:{source}", "--features", 8]
    cli("pretrain", squares.path, "--out", run, *words)
    shutil.rmtree(source)
    frames = squares.frames[:]
    vectors, places = vidrep.load_encoder(run).encode(frames), frames[:, 4, :, 0].argmax(axis=1)
    apart = np.linalg.norm(vectors[:, None] - vectors, axis=2)
    assert apart[places[:, None] != places].min() > 1 > 10 * apart[places[:, None] == places].max()
    cli("export", run, "--out", tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    [exported] = session.run(None, {session.get_inputs()[0].name: frames[:5]})
    np.testing.assert_allclose(exported, vectors[:5], atol=0.01)


@pytest.mark.parametrize("objective", ["forward", "stdim"])
def test_tuning_moves_the_weights_gently_and_keeps_the_statistics(
    objective, models, squares, tmp_path
):
    name = f"hf:{models / 'resnet'}"
    vidrep.pretrain(squares, tmp_path, objective=objective, architecture=name, steps=4, features=8)
    tuned, given = vidrep.load_encoder(tmp_path).network.model.state_dict(), fetch(name)[1]
    moved = {key: float((tuned[key] - each).abs().max()) for key, each in given.items()}
    assert 0 < max(moved.values()) < 1e-4
    assert not any(size for key, size in moved.items() if "running" in key)


@pytest.mark.parametrize("tune", [False, True])
def test_a_policy_learns_through_it(tune, models, squares, tmp_path):
    settings = {"features": 8, "history": 1, "chunk": 1, "batch_size": 32, "shift": 0}
    name, steps = f"hf:{models / 'dinov2'}", 60 if tune else 5
    summary = vidrep.imitate(
        squares, tmp_path, architecture=name, tune=tune, steps=steps, **settings
    )
    assert summary["action_error"] == 0
    episode = squares.episodes[0]
    assert vidrep.load_agent(tmp_path).act(episode.frames[0]) == episode.actions[0]


def test_compare_ranks_a_baseline(models, squares, cli, in_process, tmp_path):
    name = f"hf:{models / 'resnet'}"
    words = ["--objective", "random", "--baseline", name, "--steps", 2, "--seeds", 1]
    result = cli("compare", squares.path, "--out", tmp_path, *words)
    assert set(result["ranking"]) == {"random", name}


@pytest.mark.parametrize(
    ("fault", "message"),
    [("pickle", "safetensors"), ("code", "runs no code"), ("processor", "preprocessor_config")],
)
def test_pickles_and_remote_code_are_refused(fault, message, models, squares, cli_error, tmp_path):
    source = shutil.copytree(models / "resnet", tmp_path / "model")
    if fault == "pickle":
        torch.save(fetch(f"hf:{source}")[1], source / "pytorch_model.bin")
        (source / "model.safetensors").unlink()
    elif fault == "code":
        config = {"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}}
        (source / "config.json").write_text(json.dumps(config))
    else:
        (source / "preprocessor_config.json").unlink()
    words = ["--out", tmp_path / "run", "--architecture", f"hf:{source}"]
    assert message in cli_error("pretrain", squares.path, *words)
    assert not (tmp_path / "run").exists()


def test_loading_leaves_the_logging_of_transformers_as_it_was(models):
    transformers.logging.set_verbosity_warning()
    transformers.logging.enable_progress_bar()
    fetch(f"hf:{models / 'resnet'}")
    assert transformers.logging.get_verbosity() == transformers.logging.WARNING
    assert transformers.logging.is_progress_bar_enabled()


@pytest.mark.parametrize("renamed", ["", "running_var"])
def test_weights_under_other_names_are_refused(renamed, models, tmp_path):
    file = shutil.copytree(models / "resnet", tmp_path / "model") / "model.safetensors"
    weights = {"backbone." * (renamed in n) + n: x.clone() for n, x in load_file(file).items()}
    save_file(weights, file, {"format": "pt"})
    with pytest.raises(vidrep.VidrepError, match=f"lacks weights.*embedder.*{renamed}"):
        fetch(f"hf:{file.parent}")


@pytest.mark.parametrize("kind", ["MobileViT", "EfficientNet", "ConvNext"])
def test_the_model_gets_what_its_own_processor_would_give_it(kind, models, tmp_path):
    folder = shutil.copytree(models / "resnet", tmp_path / "model")
    settings = {"image_processor_type": f"{kind}ImageProcessor", "size": 32, "crop_size": 32}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    picture = np.full((32, 32, 3), (200, 90, 10), np.uint8)
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    network, given = Pretrained(fetch(f"hf:{folder}")[0], 1, picture.shape, 8), []
    network.model.register_forward_pre_hook(lambda _, __, x: given.append(x), with_kwargs=True)
    network(torch.from_numpy(picture)[None] / 255)
    wanted = processor(images=picture, return_tensors="pt")["pixel_values"]
    torch.testing.assert_close(given[0]["pixel_values"], wanted, atol=1e-3, rtol=1e-3)


def test_a_processor_that_does_more_is_refused(models, monkeypatch):
    processor = transformers.AutoImageProcessor.from_pretrained(models / "resnet")
    monkeypatch.setattr(
        transformers.AutoImageProcessor,
        "from_pretrained",
        lambda *_, **__: lambda images: processor(images=images.convert("L").convert("RGB")),
    )
    with pytest.raises(vidrep.VidrepError, match="does more than resize"):
        fetch(f"hf:{models / 'resnet'}")


def test_the_logging_level_of_transformers_is_kept(models, squares, tmp_path, caplog):
    caplog.set_level(logging.INFO, "transformers")
    settings = {"objective": "random", "architecture": f"hf:{models / 'dinov2'}", "features": 8}
    vidrep.pretrain(squares, tmp_path / "run", **settings)
    vidrep.export_encoder(tmp_path / "run", tmp_path / "model.onnx")
    assert transformers.logging.get_verbosity() == logging.INFO


@pytest.mark.parametrize("device", ["meta", pytest.param("cuda", marks=NEEDS_GPU)])
@pytest.mark.parametrize("name", CONFIGS)
def test_an_exported_program_can_be_moved(name, device, models, squares, tmp_path):
    settings = {"objective": "random", "architecture": f"hf:{models / name}", "features": 8}
    vidrep.pretrain(squares, tmp_path / "run", **settings)
    vidrep.export_encoder(tmp_path / "run", tmp_path / "model.pt2")
    model = torch.export.load(tmp_path / "model.pt2").module().to(device)
    vectors = model(torch.from_numpy(squares.frames[:3]).to(device))
    assert (vectors.shape, vectors.device.type) == ((3, 8), device)
