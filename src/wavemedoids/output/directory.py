"""Result directories, which are written completely or not at all.

Only files that the summary.json of an earlier result lists are ever replaced or removed.
"""

import json
import os
from collections.abc import Collection, Mapping
from contextlib import ExitStack, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from wavemedoids.exceptions import OutputError
from wavemedoids.output.artifacts import ARTIFACTS, Content, Table
from wavemedoids.output.table_formats import TABLE_FORMATS, get_file_name, write_table
from wavemedoids.parallel.communicator import Communicator
from wavemedoids.parallel.timing import StageTimer
from wavemedoids.pipeline.analysis import Analysis
from wavemedoids.pipeline.results import PROGRAM_NAME
from wavemedoids.pipeline.serialization import MODEL_FILE
from wavemedoids.utils.atomic import StagingDirectory, check_output, check_owned, stage_files
from wavemedoids.utils.disk import check_free_space

SUMMARY_FILE = "summary.json"
MIN_LABEL_BYTES = 6  # of a row of the labels, in any format
# The files outside ARTIFACTS that a result may list. Any later result removes them if it does.
OTHER_RESULT_FILES = ("forecast.csv", "backtest.csv")


def validate_output_directory(
    path: str | os.PathLike[str],
    communicator: Communicator,
    *,
    has_model: bool,
    inputs: Collection[Path] = (),
    names: Collection[str] = ARTIFACTS.keys(),
    table_format: str = "csv",
) -> None:
    """Raise OutputError if writing a result with the files `names` would fail or lose a file.

    A result without a model (`has_model=False`) does not replace a result with one, and no result
    replaces one of the files `inputs`. Collective.
    """
    directory = Path(path)
    names = [get_file_name(name, table_format) for name in names]
    select_names = partial(_select_names, directory, names, has_model)
    communicator.run_on_root(lambda: check_output(directory, select_names, inputs))


def check_result_space(
    path: str | os.PathLike[str], n_curves: int, communicator: Communicator
) -> None:
    """Raise ResourceError if the labels of `n_curves` cannot fit on the disk. Collective."""
    communicator.run_on_root(lambda: check_free_space(n_curves * MIN_LABEL_BYTES, Path(path)))


def write_result(
    analysis: Analysis,
    path: str | os.PathLike[str],
    inputs: Collection[Path] = (),
    table_format: str = "csv",
) -> None:
    """Write the directory of a clustering or an assignment. Collective."""
    communicator, data = analysis.communicator, analysis.data
    if communicator.size == 1 and len(data.rows) < data.schema.n_curves:
        raise OutputError(f"Cannot save a result pickled under MPI: it has only {data.rows}.")
    with communicator:
        has_model, timer = data.search is not None, analysis.timer
        validate_output_directory(
            path, communicator, has_model=has_model, inputs=inputs, table_format=table_format
        )
        with timer.measure_stage("summary"):
            summary = analysis.summary.to_json()
        with timer.measure_stage("report"):
            contents = {
                get_file_name(name, table_format): build_content(analysis)
                for name, build_content in ARTIFACTS.items()
            }
        write_directory(path, contents, summary, communicator, inputs, analysis.n_threads, timer)


def write_directory(
    path: str | os.PathLike[str],
    contents: Mapping[str, Content | None],
    summary: dict[str, Any],
    communicator: Communicator,
    inputs: Collection[Path] = (),
    n_threads: int | None = None,
    timer: StageTimer | None = None,
) -> None:
    """Write `contents` and summary.json on rank 0, replacing an earlier result. Collective.

    `contents` has None for a file that this kind of result may have, but this one does not.
    summary.json gets the stage times of `timer`.
    """
    directory = Path(path)
    staging = None
    timer = timer or StageTimer()
    written = {name: content for name, content in contents.items() if content is not None}
    with communicator, ExitStack() as stack:
        if communicator.rank == 0:
            has_model = MODEL_FILE in written
            staging = stack.enter_context(
                stage_files(
                    directory, lambda: _select_names(directory, contents, has_model), inputs
                )
            )
        communicator.check_errors()
        for name, content in written.items():
            with timer.measure_stage("write" if isinstance(content, Table) else "report"):
                write_artifact(name, content, staging, communicator, n_threads)
        communicator.check_errors()
        if staging:
            seconds = {name: round(value, 4) for name, value in timer.get_seconds().items()}
            entries = {"program": PROGRAM_NAME} | summary
            entries |= {"stage_seconds": seconds, "files": [*written, SUMMARY_FILE]}
            staging.write_text(SUMMARY_FILE, json.dumps(entries, indent=2, allow_nan=False) + "\n")


def write_artifact(
    name: str,
    content: Content,
    staging: StagingDirectory | None,
    communicator: Communicator,
    n_threads: int | None = None,
) -> None:
    """Write one file. `staging` is None on the ranks other than 0. Collective."""
    if not isinstance(content, Table):
        if staging:
            staging.write_text(name, content())
        return
    batches = content.batches if staging or content.is_distributed else []
    with staging.open(name) if staging else nullcontext() as file:
        write_table(name, file, content.header, batches, communicator, n_threads)


def read_summary(directory: Path) -> dict[str, Any]:
    """Return the summary.json in `directory`, or {} unless this program wrote one there."""
    if (directory / SUMMARY_FILE).is_file():
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            summary = json.loads((directory / SUMMARY_FILE).read_bytes())
            if summary["program"] == PROGRAM_NAME:
                return summary | {"files": list(summary["files"])}
    return {}


def _select_names(directory: Path, names: Collection[str], has_model: bool) -> list[str]:
    """Return the names that a result with the files `names` replaces or removes."""
    listed = read_summary(directory).get("files", [])
    known = [get_file_name(name, format) for name in ARTIFACTS for format in TABLE_FORMATS]
    obsolete = [name for name in (*known, *OTHER_RESULT_FILES) if name in listed]
    selected = list(dict.fromkeys([SUMMARY_FILE, *names, *obsolete]))
    check_owned(directory, selected, listed, "an earlier result")
    if not has_model and MODEL_FILE in selected and os.path.lexists(directory / MODEL_FILE):
        raise OutputError(
            f"Output directory {directory} contains {MODEL_FILE}, which this result would delete. "
            "Use a different directory."
        )
    return selected
