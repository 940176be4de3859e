"""The single output files of `classify` and `features`, written atomically."""

from pathlib import Path

from wavemedoids.output.table_formats import write_table, write_table_file
from wavemedoids.pipeline.classification import Classification
from wavemedoids.pipeline.feature_table import FeatureTable
from wavemedoids.readers.formats.npy import write_npy_header
from wavemedoids.utils.atomic import open_atomic_file
from wavemedoids.utils.disk import check_free_space

PREDICTION_COLUMNS = ("id", "class", "vote_share", "nearest", "distance", "known_class")
MIN_TABLE_CELL_BYTES = 2


def write_predictions(path: Path, classification: Classification) -> None:
    """Consume the predictions, and write them as CSV or Parquet, by the suffix."""
    header = PREDICTION_COLUMNS if classification.has_known_classes else PREDICTION_COLUMNS[:-1]
    write_table_file(path, header, (batch[: len(header)] for batch in classification.batches))


def write_features(path: Path, table: FeatureTable) -> None:
    """Write a .npy array or, for another suffix, a table with ids and column names."""
    is_array = path.suffix.lower() == ".npy"
    value_bytes = table.schema.dtype.itemsize if is_array else MIN_TABLE_CELL_BYTES
    check_free_space(table.schema.n_curves * len(table.names) * value_bytes, path)
    with open_atomic_file(path) as file:
        if is_array:
            write_npy_header(file, (table.schema.n_curves, len(table.names)), table.schema.dtype)
            file.writelines(features.data for _, features in table.iter_batches())
        else:
            write_table(path.name, file, ["id", *table.names], table.iter_batches())
