"""The tables of one input, and the division of their pieces among ranks and threads."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from wavemedoids.exceptions import InputError
from wavemedoids.parallel.progress import track_progress
from wavemedoids.readers.context import ReadContext
from wavemedoids.readers.decisions import DecisionLog
from wavemedoids.readers.inference.layout import infer_layout
from wavemedoids.readers.inference.roles import Layout
from wavemedoids.readers.input_file import InputFile
from wavemedoids.readers.table import (
    ColumnRequest,
    JoinedFiles,
    ParseTask,
    Table,
    add_error_context,
)

type BatchKey = tuple[int, int, int]  # table, piece, batch: the order of the input
type TablePlan[T] = tuple[ColumnRequest, Callable[[ParseTask], T]]

type _Job[T] = Callable[[], tuple[BatchKey, T] | range]  # or the tables to read one by one

MAX_RUN_BYTES = 4 << 20  # of consecutive files that one rank reads, joined if they are alike
MAX_RUN_LENGTH = 512
MIN_RUN_COUNT = 8  # so that threads and ranks also share a few files


class TableSource(NamedTuple):
    """A table that is opened on demand: by every rank if it `is_divisible`, and else by one."""

    name: str
    open: Callable[[], Table]
    is_divisible: bool = True
    file: InputFile | None = None

    @property
    def n_bytes(self) -> int:
        """The size of its file, or 0."""
        return self.file.n_bytes if self.file else 0


class OpenTable(NamedTuple):
    """A table and its layout."""

    table: Table
    layout: Layout


class TableInput:
    """Tables that are read as one input. Every rank opens the first, which sets their kind."""

    def __init__(self, sources: Sequence[TableSource], context: ReadContext) -> None:
        self.sources, self._context = sources, context
        self.name = format_input_names([source.name for source in sources])
        self.first = self._open_table(0, context.log)

    @property
    def description(self) -> str:
        """One line on how the input is read, with no directories."""
        names = format_input_names([os.path.basename(source.name) for source in self.sources])
        return f"{names}: {self.first.layout.description}"

    def parse_tables[T](
        self, plan_table: Callable[[OpenTable], TablePlan[T]]
    ) -> Iterator[tuple[BatchKey, T]]:
        """Yield the processed batches of this rank, in order. Threads run the tasks."""
        context, sources = self._context, self.sources
        rank, n_ranks = context.communicator.rank, context.communicator.size

        def run_task(
            process: Callable[[ParseTask], T], key: BatchKey, task: ParseTask
        ) -> tuple[BatchKey, T]:
            result = process(task)
            update_progress(task.fraction * sources[key[0]].n_bytes * n_ranks)
            return key, result

        def run_joined(
            process: Callable[[ParseTask], T], indices: range, joined: JoinedFiles
        ) -> tuple[BatchKey, T] | range:
            try:
                result = process(ParseTask(0, joined.read))
            except InputError:
                return indices
            update_progress(sum(sources[index].n_bytes for index in indices) * n_ranks)
            return (indices.start, 0, 0), result

        def iter_jobs(run: range) -> Iterator[_Job[T]]:
            while run:
                index = context.log.table_index = run.start
                table, layout = open_table = self._open_compatible_table(index)
                with add_error_context(table.name):
                    request, process = plan_table(open_table)
                    request = self._localize_request(request, index)
                    files = [file for each in run if (file := sources[each].file)]
                    may_join = layout.is_reusable and len(files) > 1
                    if joined := table.join_files(files, request) if may_join else None:
                        yield partial(run_joined, process, run[: joined.n_files], joined)
                    else:
                        for number, task in enumerate(table.iter_tasks(request)):
                            yield partial(
                                run_task, process, (index, task.piece_index, number), task
                            )
                run = run[joined.n_files if joined else 1 :]

        def iter_results(runs: Iterable[range]) -> Iterator[Any]:
            return context.iter_results(chain.from_iterable(map(iter_jobs, runs)))

        local_runs = (
            run
            for number, run in enumerate(self._iter_runs())
            if sources[run.start].is_divisible or number % n_ranks == rank
        )
        n_bytes = sum(source.n_bytes for source in sources)
        with track_progress("Reading", n_bytes or None, "bytes") as update_progress:
            for result in iter_results(local_runs):
                if isinstance(result, range):
                    yield from iter_results(range(index, index + 1) for index in result)
                else:
                    yield result

    def finish_parsing(self, keys: list[BatchKey]) -> list[int]:
        """Merge the ranks' decisions, and return each key's position among all. Collective."""
        context = self._context
        all_keys = sorted(key for each in context.communicator.allgather(keys) for key in each)
        context.log.merge_ranks(context.communicator)
        context.log.table_index = len(self.sources)
        positions = {key: position for position, key in enumerate(all_keys)}
        return [positions[key] for key in keys]

    def iter_all_tables(self) -> Iterator[OpenTable]:
        """Open every table again, to locate a fault."""
        yield self.first
        yield from (self._open_table(i, DecisionLog()) for i in range(1, len(self.sources)))

    def _open_table(self, index: int, log: DecisionLog) -> OpenTable:
        with add_error_context(self.sources[index].name):
            table = self.sources[index].open()
            return OpenTable(table, infer_layout(table, self._context.options, log))

    def _iter_runs(self) -> Iterator[range]:
        """Divide the tables into runs of small files, which do not depend on the ranks."""
        sources, start, n_bytes = self.sources, 0, 0
        max_length = min(MAX_RUN_LENGTH, len(sources) // MIN_RUN_COUNT)
        for index, source in enumerate(sources):
            is_full = index - start >= max_length or n_bytes + source.n_bytes > MAX_RUN_BYTES
            if index and (is_full or source.is_divisible or sources[start].is_divisible):
                yield range(start, index)
                start, n_bytes = index, 0
            n_bytes += source.n_bytes
        yield range(start, len(sources))

    def _localize_request(self, request: ColumnRequest, index: int) -> ColumnRequest:
        """Restrict a request to this rank's pieces of a table."""
        context = self._context
        n_owners = context.communicator.size if self.sources[index].is_divisible else 1
        offset = index - context.communicator.rank
        return replace(
            request,
            is_local_piece=lambda piece_index: (offset + piece_index) % n_owners == 0,
            n_threads=context.n_threads,
            log=context.log,
        )

    def _open_compatible_table(self, index: int) -> OpenTable:
        def get_signature(layout: Layout) -> tuple[bool, ...]:
            has_index = layout.time is not None and layout.time.encoding == "index"
            has_curve_rows = not layout.holds_readings and layout.kind == "wide"
            return layout.holds_readings, has_index, has_curve_rows

        first = self.first
        other = self._open_table(index, self._context.log) if index else first
        if get_signature(first.layout) != get_signature(other.layout):
            raise InputError(
                f"has {first.layout.summary}, but {other.table.name} has "
                f"{other.layout.summary}: they cannot be one input.",
                path=first.table.name,
            )
        return other


def format_input_names(names: Sequence[str]) -> str:
    """Name the first file, and count the others."""
    return f"{names[0]} and {len(names) - 1:,} more" if len(names) > 1 else names[0]
