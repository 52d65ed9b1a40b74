"""Tables of actions, rewards and labels, and how their rows meet frames."""
