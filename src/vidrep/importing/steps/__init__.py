"""From a source's rows to the actions, rewards, inputs and labels of each stored frame."""
