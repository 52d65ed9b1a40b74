"""Read logs in text, JSON and Parquet as columns of cells."""
