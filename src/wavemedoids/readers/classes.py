"""Reading a table of ids and their known classes."""

import os

from wavemedoids.exceptions import InputError, Option
from wavemedoids.readers.files import find_files
from wavemedoids.readers.formats.registry import open_table
from wavemedoids.readers.header_words import matches_role
from wavemedoids.readers.options import FormatOptions
from wavemedoids.utils.formatting import format_name_list, quote_text

UNKNOWN_LABELS = ("", "na", "n/a", "#n/a", "nan", "null", "?", "-")  # "none" may be a class


def read_classes(path: str | os.PathLike[str], column: str | None = None) -> dict[str, str]:
    r"""Read a table of ids and classes, in any table format that `read_curves` accepts.

    Parameters
    ----------
    path : path-like
        The table. The ids are in the column that is named like an id, or else in the first.
    column : str, optional
        The column of classes, by name or by number counted from 1. Needed if there are several.

    Returns
    -------
    dict of str to str
        The class of each id. Ids whose class is empty or missing are omitted.

    Raises
    ------
    InputError
        If the column of classes is ambiguous, a class has no id, or an id has two classes.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from wavemedoids.readers import read_classes
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "classes.csv")
    ...     _ = path.write_text("id,class\nm1,gas\nm2,\nm3,heat pump\n")
    ...     read_classes(path)
    {'m1': 'gas', 'm3': 'heat pump'}
    """
    classes: dict[str, str] = {}
    for file in find_files([path]):
        table = open_table(file, FormatOptions())
        columns = table.read_text_columns()
        names = table.header or [""] * table.width
        id_columns = [index for index, name in enumerate(names) if matches_role(name, "meter")]
        id_column = id_columns[0] if id_columns else 0
        class_column = _find_class_column(file.name, names, id_column, column)
        ids, labels = columns[id_column], columns[class_column]
        if any(names) and not id_columns:  # In a table of text only, the first row may be data.
            ids, labels = [names[id_column], *ids], [names[class_column], *labels]
        unknown_labels = {label for label in set(labels) if label.lower() in UNKNOWN_LABELS}
        for curve_id, label in zip(ids, labels, strict=True):
            if label in unknown_labels:
                continue
            if not curve_id:
                raise InputError(f"a row of class {quote_text(label)} has no id.", path=file.name)
            if classes.setdefault(curve_id, label) != label:
                both = format_name_list([classes[curve_id], label])
                message = f"the id {quote_text(curve_id)} has two classes, {both}."
                raise InputError(message, path=file.name)
    return classes


def _find_class_column(path: str, names: list[str], id_column: int, requested: str | None) -> int:
    candidates = [c for c, name in enumerate(names) if c != id_column and (name or not any(names))]
    if not candidates:
        raise InputError("expected two columns: the ids and their classes.", path=path)
    if requested is not None:
        matches = [c for c in candidates if requested.lower() in (names[c].lower(), str(c + 1))]
    elif not (matches := [c for c in candidates if matches_role(names[c], "class")]):
        matches = [c for c in candidates if not matches_role(names[c], "note")]
    if len(matches) != 1:
        choices = format_name_list(names[c] or str(c + 1) for c in candidates)
        message = t"choose the column of classes with {Option('column')}, among {choices}."
        raise InputError(message, path=path)
    return matches[0]
