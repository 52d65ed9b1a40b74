"""Several runs put together."""
