"""Console output: escaped lines and tables."""

import logging
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from wavemedoids.exceptions import Option

MAX_TABLE_ROWS = 30
MAX_EXAMPLES = 5


def print_line(text: str = "") -> None:
    """Print `text` with control characters escaped, which a terminal would interpret."""
    click.echo(escape_text(text))


def print_table(
    header: Sequence[str], rows: Sequence[Sequence[object]], file_name: str = "summary.json"
) -> None:
    """Print a blank line, then a right-aligned table of at most `MAX_TABLE_ROWS` rows."""
    lines = [header, *rows[:MAX_TABLE_ROWS]]
    cells = [[escape_text(str(cell)).replace("\n", " ") for cell in line] for line in lines]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    print_line()
    for line in cells:
        print_line("  ".join(map(str.rjust, line, widths, strict=True)))
    if len(rows) > MAX_TABLE_ROWS:
        print_line(f"and {len(rows) - MAX_TABLE_ROWS:,} more, in {file_name}")


def format_flag(option: Option, command: click.Command) -> str:
    """Return `option` as it is typed for `command`, whose parameters have the keywords' names."""
    parameter = next((each for each in command.params if each.name == option.name), None)
    if not isinstance(parameter, click.Option):
        return str(option)
    if parameter.is_flag and not option.value:
        return (parameter.secondary_opts or parameter.opts)[0]
    if parameter.is_flag or option.value is ... or option.value is None:
        return parameter.opts[0]
    values = option.value if isinstance(option.value, list | tuple | range) else [option.value]
    return f"{parameter.opts[0]} {shlex.quote(','.join(map(str, values)))}"


def format_decision(text: str, option: Option | None = None) -> str:
    """Return a reader's decision, with the flag of the current command that overrides it."""
    flag = option and format_flag(option, click.get_current_context().command)
    return f"{text.rstrip('.')} (to change: {flag})." if flag else f"{text.rstrip('.')}."


@contextmanager
def print_notices(logger: logging.Logger) -> Iterator[None]:
    """Print each distinct notice of `logger` once, with flags in place of keywords."""
    printed: set[str] = set()

    def print_record(record: logging.LogRecord) -> bool:
        if (line := format_decision(*record.args)) not in printed:  # type: ignore[misc]
            printed.add(line)
            print_line(line)
        return False

    logger.addFilter(print_record)
    try:
        yield
    finally:
        logger.removeFilter(print_record)


def format_examples(names: Sequence[str], total_count: int) -> str:
    """Join the first few `names`, with an ellipsis if `total_count` is larger."""
    text = ", ".join(names[:MAX_EXAMPLES])
    return f"{text}, ..." if total_count > MAX_EXAMPLES else text


def escape_text(text: str) -> str:
    """Return `text` with the unprintable characters other than newline as escape sequences."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
