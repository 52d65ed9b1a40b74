"""From recordings with few actions to a policy, with no simulator. One method a file."""
