"""What every layer shares: errors, safe files, settings and progress."""
