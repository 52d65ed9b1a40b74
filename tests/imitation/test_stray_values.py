import numpy as np
import pytest

import vidrep
from vidrep.data.strays import without_strays

SMALL = {"method": "clone", "steps": 20, "batch_size": 8, "features": 8, "history": 1}


def episodes(count=10, length=101):
    rng = np.random.default_rng(0)
    return [
        {
            "frames": rng.integers(256, size=(length, 8, 8, 3), dtype=np.uint8),
            "state": rng.uniform(0.4, 0.6, (length, 2)),
            "actions": rng.uniform(0.4, 0.6, (length - 1, 2)),
        }
        for _ in range(count)
    ]


@pytest.mark.parametrize("head", ["levels", "flow"])
def test_a_stray_value_is_named_and_sets_no_scale(head, tmp_path, capsys):
    given = episodes()
    given[3]["actions"][17, 1], given[5]["state"][0, 0] = 9999, -9999
    data = vidrep.import_data(given, tmp_path / "data", input="state", size="8x8")
    vidrep.imitate(data, tmp_path / "agent", head=head, **SMALL)
    said = capsys.readouterr().err
    assert said.count("Component 1 of action is 9999 at step 17 of episode 3") == 1
    assert said.count("Component 0 of input/state is -9999 at step 0 of episode 5") == 1
    agent = vidrep.load_agent(tmp_path / "agent")
    action = agent.act({"camera": given[0]["frames"][0], "state": [0.5, 0.5]})
    assert np.abs(action - 0.5).max() <= 0.1
    scales = [
        x for name, x in agent.policy.state_dict().items() if x.shape == (2,) and "std" in name
    ]
    assert max(each.max() for each in scales) < 0.1
    assert data.episodes[3].actions[17, 1] == 9999


@pytest.mark.parametrize("kind", ["flicks", "presses", "clicks"])
def test_rare_actions_that_were_meant_are_kept(kind, store):
    rng = np.random.default_rng(0)
    actions = {"flicks": rng.standard_t(2, 5000), "presses": rng.normal(0, 0.001, 5000)}.get(
        kind, np.zeros(5000)
    )
    actions[100 : 101 if kind == "clicks" else 105] += 1
    data = store([{"frames": np.zeros((5001, 2, 2, 3), np.uint8), "actions": actions}])
    np.testing.assert_array_equal(without_strays(data).episodes[0].actions, actions)


@pytest.mark.parametrize("column", ["actions", "state"])
def test_an_enormous_value_is_refused_where_it_enters(column, tmp_path, monkeypatch):
    given = episodes(4, 9)
    given[1][column][3, 0] = 1e100
    with pytest.raises(vidrep.VidrepError, match=r"1e\+100 in row 3"):
        vidrep.import_data(given, tmp_path / "data", input="state", size="8x8")
    with monkeypatch.context() as earlier_version:
        earlier_version.setattr("vidrep.data.columns.LARGEST", np.inf)
        data = vidrep.import_data(given, tmp_path / "stored", input="state", size="8x8")
    with pytest.raises(vidrep.VidrepError, match=r"1e\+100 in row 12"):
        vidrep.imitate(data, tmp_path / "agent", **SMALL)
    assert vidrep.pretrain(data, tmp_path / "run", steps=1, batch_size=4)["steps"] == 1


@pytest.mark.parametrize("head", ["levels", "flow"])
def test_values_up_to_the_limit_train(head, tmp_path):
    given = [x | {n: 1e30 * x[n] for n in ("state", "actions")} for x in episodes(4, 9)]
    data = vidrep.import_data(given, tmp_path / "data", input="state", size="8x8")
    vidrep.imitate(data, tmp_path / "agent", head=head, **SMALL)
    step = {"camera": given[0]["frames"][0], "state": given[0]["state"][0]}
    assert np.abs(vidrep.load_agent(tmp_path / "agent").act(step) / 1e30 - 0.5).max() <= 0.1
