"""From a source's pictures to stored frames."""
