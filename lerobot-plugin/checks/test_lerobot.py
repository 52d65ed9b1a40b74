"""With LeRobot, and without vidrep. `make lerobot-check` runs these on what `prepare.py` wrote."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.datasets.dataset_tools import delete_episodes
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from lerobot.policies.factory import (
    get_policy_class,
    make_policy,
    make_policy_config,
    make_pre_post_processors,
)
from lerobot.utils.import_utils import register_third_party_plugins

FOLDER = Path(os.environ["EXPORTS"])
EXPECTED = dict(np.load(FOLDER / "expected.npz"))
register_third_party_plugins()


def load(**options):
    return LeRobotDataset("local/spot", FOLDER / "dataset", video_backend="pyav", **options)


def test_the_loader_reads_every_row():
    rows = next(iter(torch.utils.data.DataLoader(data := load(), len(data))))
    assert (data.num_episodes, data.fps, set(rows["task"])) == (12, 10, {"Move the spot"})
    np.testing.assert_allclose(rows["action"], EXPECTED["actions"], rtol=1e-6)
    np.testing.assert_array_equal(rows["observation.state"], EXPECTED["state"])
    np.testing.assert_array_equal(rows["guessed"], rows["episode_index"] >= 8)
    frames = 255 * rows["observation.images.wrist"].permute(0, 2, 3, 1).numpy()
    assert np.abs(frames - EXPECTED["wrist"]).mean(axis=(1, 2, 3)).max() < 2


def test_one_of_its_own_policies_trains_on_it():
    config = make_policy_config(
        "act", device="cpu", chunk_size=4, n_action_steps=4, pretrained_backbone_weights=None
    )
    data = load(delta_timestamps={"action": [step / 10 for step in range(4)]}, episodes=[3, 9])
    policy = make_policy(config, ds_meta=data.meta)
    before, _ = make_pre_post_processors(config, dataset_stats=data.meta.stats)
    loss, _ = policy(before(next(iter(torch.utils.data.DataLoader(data, 2)))))
    loss.backward()
    assert loss.isfinite()


def acted(folder, meta, order=slice(None)):
    config = PreTrainedConfig.from_pretrained(folder)
    config.pretrained_path = folder
    policy = make_policy(config, ds_meta=meta)
    overrides = {"device_processor": {"device": "cpu"}, "rename_observations_processor": {}}
    before, after = make_pre_post_processors(config, folder, preprocessor_overrides=overrides)
    for first in (20, 0):  # what came before a reset leaves no trace
        policy.reset()
        actions = []
        for step in range(first, 41):
            seen = {"observation.state": torch.tensor(EXPECTED["live_state"][step, order].copy())}
            for name in ("top", "wrist"):
                frame = torch.from_numpy(EXPECTED[f"live_{name}"][step])
                seen[f"observation.images.{name}"] = frame.permute(2, 0, 1) / 255
            actions.append(after(policy.select_action(before(seen)))[0].numpy())
    return policy, (before, after), np.array(actions)


def test_the_factory_gives_the_actions_of_act_also_from_a_saved_copy(tmp_path):
    policy, processors, actions = acted(FOLDER / "policy", load().meta)
    assert np.ptp(EXPECTED["acted"], axis=0).min() > 0.1
    np.testing.assert_allclose(actions, EXPECTED["acted"], atol=1e-3)
    for each in (policy, *processors):
        each.save_pretrained(tmp_path)
    np.testing.assert_array_equal(acted(tmp_path, load().meta)[2], actions)


def test_joints_in_another_order_go_by_name():
    meta = load().meta
    for key in ("action", "observation.state"):
        meta.features[key]["names"] = meta.features[key]["names"][::-1]
    actions = acted(FOLDER / "policy", meta, slice(None, None, -1))[2]
    np.testing.assert_allclose(actions[:, ::-1], EXPECTED["acted"], atol=1e-3)


def test_another_camera_size_is_refused_by_name():
    policy, _, _ = acted(FOLDER / "policy", load().meta)
    with pytest.raises(ValueError, match=r"observation.images.top has the shape \[5, 5, 3\]"):
        policy.select_action({"observation.images.top": torch.zeros(1, 3, 5, 5)})


def test_as_on_a_robot_it_says_its_rate_and_stops_at_readings_that_are_no_numbers():
    policy = get_policy_class("vidrep").from_pretrained(FOLDER / "policy")
    frames = {name: torch.from_numpy(EXPECTED[f"live_{name}"][:1]) for name in ("top", "wrist")}
    seen = {f"observation.images.{name}": x.permute(0, 3, 1, 2) / 255 for name, x in frames.items()}
    with pytest.warns(UserWarning, match="must be run at"):
        action = policy.select_action(seen | {"observation.state": torch.zeros(1, 2)})
    np.testing.assert_allclose(action[0], EXPECTED["acted"][0], atol=1e-3)
    with pytest.warns(UserWarning, match="state_1 of observation.state is far"):
        policy.select_action(seen | {"observation.state": torch.tensor([[0, 90.0]])})
    with pytest.raises(ValueError, match="finite numbers"):
        policy.select_action(seen | {"observation.state": torch.tensor([[0, torch.nan]])})


def test_its_tools_keep_the_statistics_when_they_delete_episodes(tmp_path):
    rest = delete_episodes(load(), [0], tmp_path / "rest", "local/rest")
    mean = EXPECTED["actions"][40:].mean(axis=0)
    np.testing.assert_allclose(rest.meta.stats["action"]["mean"], mean, atol=1e-5)
