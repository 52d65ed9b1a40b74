"""Speed, measured beside baselines. `docs/performance.md` holds the table."""
