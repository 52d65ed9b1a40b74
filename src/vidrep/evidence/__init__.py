"""What recordings alone can say about an agent: whether it is any good, and what would help."""
