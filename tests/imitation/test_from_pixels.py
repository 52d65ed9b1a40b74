import numpy as np

import vidrep
from vidrep.imitation.demonstrations import Demonstrations
from vidrep.imitation.from_pixels import at_full_strength


def test_guesses_that_lean_to_the_mean_are_restored_up_to_twice_and_within_the_range(tmp_path):
    true = np.tile(np.float32([[0], [1], [3], [4]]), (50, 3))  # with a mean of 2
    episodes = [{"frames": np.zeros((21, 8, 8, 3), np.uint8)} for _ in range(12)]
    for each, actions in zip(episodes, true.reshape(10, 20, 3), strict=False):
        each["actions"] = actions
    dataset = vidrep.import_data(episodes, tmp_path / "data", size="8x8", continuous="action")
    data = Demonstrations.of(dataset, None, 0)
    values = data.actions.values.copy()
    values[data.unknown] = np.resize([[3], [9]], (len(data.unknown), 1))
    guesser = at_full_strength(lambda rows: 2 + [1, 0.8, 0.1] * (values[rows] - 2), data)
    np.testing.assert_allclose(guesser(data.unknown[:2]), [[3, 3, 2.2], [4, 4, 3.4]], atol=1e-5)
    np.testing.assert_allclose(guesser(data.scored)[:, :2], values[data.scored, :2], atol=1e-5)
