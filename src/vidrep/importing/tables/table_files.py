"""Read a table from a file of any of the kinds that logs are kept in."""

from pathlib import Path

from vidrep.core.errors import VidrepError
from vidrep.core.text import read_text
from vidrep.importing.settings import ImportSettings
from vidrep.importing.tables.csv_tables import read_delimited
from vidrep.importing.tables.json_tables import read_json, read_json_lines, table_of_records
from vidrep.importing.tables.tables import Table

JSON_LINES = (".jsonl", ".ndjson")
TABLES = frozenset({".csv", ".tsv", *JSON_LINES})
MAYBE_TABLES = frozenset({".txt", ".log", ".json", ".parquet"})  # as often notes or metadata


def is_table(path: Path) -> bool:
    return path.suffix.lower() in TABLES | MAYBE_TABLES and not path.is_dir()


def read_table(path: Path, settings: ImportSettings) -> Table:
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return _read_parquet(path, settings)
    text, encoding = read_text(path, settings.encoding)
    if suffix in (".json", *JSON_LINES):
        table = (read_json if suffix == ".json" else read_json_lines)(path, text, settings)
    else:
        table = read_delimited(path, text, settings.column_names(), spaces=suffix not in TABLES)
    guessed = not settings.encoding and not encoding.startswith(("utf", "ascii"))
    return table._replace(guessed_encoding=encoding) if guessed else table


def _read_parquet(path: Path, settings: ImportSettings) -> Table:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            names = [
                field.name
                for field in file.schema_arrow
                if "binary" not in str(field.type) and not field.name.startswith("__index_level")
            ]
            table = file.read(names, use_threads=False)
        # Python's times end at microseconds.
        fields = [
            field.with_type(pyarrow.timestamp("us", field.type.tz))
            if pyarrow.types.is_timestamp(field.type)
            else field
            for field in table.schema
        ]
        records = table.cast(pyarrow.schema(fields), safe=False).to_pylist()
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise VidrepError(
            f"{path} is damaged, or not Parquet ({error}). Replace it with a complete copy."
        ) from error
    return table_of_records(path, dict(enumerate(records, 1)), settings, len(records) * len(names))
