"""The exception types. All derive from `ValueError`.

A message that mentions an option is a template string that interpolates an `Option`. Python
callers then see the keyword, and the command shows its flag::

    raise OptionError(t"{Option('step', step)} leaves n_points=1; at least 2 are required.")
"""

import copyreg
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from string.templatelib import Template, convert
from typing import Any

type Message = str | Template

# A file name may contain these, and a terminal would interpret them.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Option:
    """A keyword argument, and optionally its value, inside an error message."""

    name: str
    value: object = ...

    def __str__(self) -> str:
        return self.name if self.value is ... else f"{self.name}={self.value!r}"


class WavemedoidsError(ValueError):
    """Base class of the errors that wavemedoids raises for invalid input or options.

    Parameters
    ----------
    message : str or Template
        A template may interpolate `Option` objects, other templates and other errors.

    Examples
    --------
    >>> import wavemedoids as wm
    >>> try:
    ...     wm.pairwise_distances([1, 2, 3])
    ... except wm.WavemedoidsError as error:
    ...     print(type(error).__name__)
    InputError
    """

    def __init__(self, message: Message) -> None:
        self.parts = tuple(_iter_parts(message))
        super().__init__(self.format_message())

    def __reduce__(self) -> tuple[Any, ...]:
        # Bypass __init__, whose signature differs between the subclasses.
        return copyreg.__newobj__, (type(self), *self.args), vars(self)  # type: ignore[attr-defined]

    def format_message(self, format_option: Callable[[Option], str] = str) -> str:
        """Return the message, with each option formatted by `format_option`."""
        text = "".join(
            format_option(part) if isinstance(part, Option) else part for part in self.parts
        )
        return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)


class OptionError(WavemedoidsError):
    """An option has an invalid value, or conflicts with another option or with the input.

    Examples
    --------
    >>> import wavemedoids as wm
    >>> try:
    ...     wm.kmedoids([[0], [1]], 1, method="fastest")
    ... except wm.OptionError as error:
    ...     print(error.parameter)
    method
    """

    @property
    def parameter(self) -> str | None:
        """The first keyword that the message names."""
        return next((part.name for part in self.parts if isinstance(part, Option)), None)


class InputError(WavemedoidsError):
    """An array or a file is invalid or ambiguous. The message starts with the location.

    Parameters
    ----------
    message : str or Template
        The cause and, where there is one, the remedy.
    path : path-like, optional
        The file.
    line : int, optional
        The line of the file, counted from 1.
    column : str or int, optional
        The name of the column, or its number counted from 1.

    Examples
    --------
    >>> print(InputError("'x' is not a number.", path="a.csv", line=3, column="kWh"))
    a.csv, line 3, column 'kWh': 'x' is not a number.
    """

    def __init__(
        self,
        message: Message,
        *,
        path: str | os.PathLike[str] | None = None,
        line: int | None = None,
        column: str | int | None = None,
    ) -> None:
        self.path, self.line, self.column = path, line, column
        fields = ((path, "{}"), (line, "line {}"), (column, "column {!r}"))
        location = ", ".join(text.format(value) for value, text in fields if value is not None)
        super().__init__(t"{location}: {message}" if location else message)


class NonFiniteError(InputError):
    """Row `row` of the array `name` contains NaN or infinity."""

    def __init__(self, row: int, name: str = "the input") -> None:
        self.row, self.name = row, name
        super().__init__(f"Row {row} of {name} contains NaN or infinity.")


class OutputError(WavemedoidsError):
    """An output path cannot be written without losing a file.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import wavemedoids as wm
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     pathlib.Path(directory, "labels.csv").touch()
    ...     try:
    ...         wm.cluster_curves([[0, 1], [0, 5]], 1).save(directory)
    ...     except wm.OutputError:
    ...         print("labels.csv is not part of a result")
    labels.csv is not part of a result
    """


class ResourceError(WavemedoidsError):
    """The job needs more memory or disk space than is available, or MPI cannot start.

    Examples
    --------
    >>> import numpy as np
    >>> import wavemedoids as wm
    >>> try:
    ...     wm.pairwise_distances(np.zeros((3_000_000, 1)))
    ... except wm.ResourceError:
    ...     print("the matrix needs 72 TB")
    the matrix needs 72 TB
    """


def _iter_parts(message: object) -> Iterator[str | Option]:
    if isinstance(message, WavemedoidsError):
        yield from message.parts
    elif isinstance(message, Template):
        for part in message:
            if isinstance(part, str):
                yield part
            elif part.conversion or part.format_spec:
                yield format(convert(part.value, part.conversion), part.format_spec)
            else:
                yield from _iter_parts(part.value)
    else:
        yield message if isinstance(message, Option) else str(message)
