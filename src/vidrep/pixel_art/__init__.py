"""Networks and objectives for pixel art alone. The rest of vidrep finds them by name."""
