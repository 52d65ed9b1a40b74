import json

import numpy as np
import pytest

from vidrep.core.errors import VidrepError
from vidrep.theory import BlockMDP, load_model, save_model
from vidrep.theory.examples import EXAMPLES


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"initial": [0.5, 0.4]}, "The sum of initial is 0.9"),
        ({"transitions": [[[1, 0], [0, 1]], [[1, 1], [1, 0]]]}, "transitions[1][0] is 2"),
        ({"initial": [1.5, -0.5]}, "initial[1] is -0.5"),
        ({"initial": [np.nan, 1]}, "initial[0] is nan"),
        ({"initial": ["1/2", "1/2"]}, "other than plain numbers"),
        ({"initial": [1, None]}, "other than plain numbers"),
        ({"rewards": [[0, 2], [0, 0]]}, "rewards[0][1] is 2"),
        ({"rewards": [[0, 1], [0]]}, "rows of different lengths"),
        ({"rewards": [[0], [0]]}, "[states, actions], here [2, 2]"),
        ({"policies": [[1, 0], [1, 0]]}, "shape [policies, states, actions]"),
        ({"weights": [1]}, "[policies], here [2]"),
        ({"emissions": [[0.5, 0.5], [0, 1]]}, "emissions[0] and emissions[1] overlap"),
        ({"weights": [1, 0]}, "No video shows state 1"),
        ({"horizon": 1}, "No video shows state 1"),
        ({"horizon": 101}, "from 1 to 100"),
        ({"horizon": 2.5}, "whole number"),
        ({"horizon": True}, "whole number"),
        ({"exogenous_initial": [1]}, "Give both"),
        ({"policies": np.full((17, 2, 2), 0.5), "weights": None}, "past the limit of 16"),
        (
            {
                "emissions": [[[1, 0, 0], [1, 0, 0]], [[0, 1, 0], [0, 0, 1]]],
                "exogenous_initial": [1, 0],
                "exogenous_transitions": np.eye(2),
            },
            "emissions[0][0] and emissions[0][1] overlap",
        ),
    ],
)
def test_a_bad_model_is_refused_with_its_cause(arrays, change, message):
    with pytest.raises(VidrepError) as error:
        BlockMDP(**arrays | change)
    assert message in str(error.value)


def test_too_many_latents_are_refused(random_model):
    with pytest.raises(VidrepError, match="514 states times noise values, past the limit of 512"):
        random_model(0, states=2, noises=257)


def test_rows_typed_to_six_places_are_rescaled(arrays):
    model = BlockMDP(**arrays | {"initial": [0.333333, 0.666666]})
    assert model.initial == pytest.approx([1 / 3, 2 / 3], abs=1e-15)


def test_a_checked_model_cannot_change_through_its_arrays(arrays):
    rewards = np.zeros((2, 2))
    model = BlockMDP(**arrays | {"rewards": rewards})
    rewards[0, 0] = 9
    assert not model.rewards.any()
    with pytest.raises(ValueError, match="read-only"):
        model.emissions[0] = 1


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_saved_model_loads_back_exactly(name, tmp_path):
    model = load_model(name)
    save_model(model, tmp_path / "model.json")
    np.testing.assert_equal(vars(load_model(tmp_path / "model.json")), vars(model))
    assert json.loads((tmp_path / "model.json").read_text())["version"] == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_hand_written_file_needs_no_version(arrays, encoding, tmp_path):
    (tmp_path / "m.json").write_text(json.dumps(arrays | {"horizon": 2.0}), encoding)
    np.testing.assert_equal(vars(load_model(tmp_path / "m.json")), vars(BlockMDP(**arrays)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"version": 2, "new": 1}', "format 2, from a newer vidrep"),
        (b'{"version": "one"}', "version is 'one'"),
        (b'{"format": "vidrep.run"}', "not 'vidrep.block-mdp'"),
        (b'{"weight": [1]}', "Did you mean 'weights'"),
        (b'{"horizon": 2}', "'initial' is missing"),
        (b'{"horizon": 2, "horizon": 3}', "appears twice"),
        (b'{\n"horizon": 1/2}', "line 2"),
        (b"", "Not valid JSON"),
        (b"[]", "Not a JSON object"),
        (b"\x89PNG\r\n", "Not readable as JSON"),
    ],
)
def test_a_bad_file_is_refused_by_name(content, message, tmp_path):
    (tmp_path / "m.json").write_bytes(content)
    with pytest.raises(VidrepError, match=r"m\.json") as error:
        load_model(tmp_path / "m.json")
    assert message in str(error.value)
