"""Weka's ARFF files, dense or sparse. A relational attribute holds a channel per row."""

import re
from typing import NamedTuple

from wavemedoids.data import Curves, Decision
from wavemedoids.exceptions import InputError
from wavemedoids.preprocessing.options import PreprocessingOptions
from wavemedoids.readers.formats.declared_text import (
    convert_labels,
    convert_texts,
    parse_lines,
    parse_numbers,
    split_sections,
    stack_channels,
    stack_curves,
)
from wavemedoids.readers.input_file import InputFile
from wavemedoids.utils.formatting import format_name_list, quote_text
from wavemedoids.utils.types import Array

CLASS_NAMES = frozenset({"class", "target", "label", "classval", "classattribute"})
ID_NAMES = frozenset({"id", "name", "instance_id", "series_name", "meter"})
KINDS = dict.fromkeys(("numeric", "real", "integer"), "numeric") | {"{": "nominal"}
KINDS |= {kind: kind for kind in ("string", "date", "relational")}
TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[{}'"]|[^\s,{}%'"]+""")
ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


class Attribute(NamedTuple):
    """A column. `default` is its value where a sparse row omits it."""

    name: str
    kind: str
    default: str


def read_arff_file(file: InputFile, options: PreprocessingOptions) -> Curves:
    """Read a file whole. The numeric attributes, or the relational one, are the curve."""
    declarations, lines = split_sections(file)
    attributes = _parse_attributes(declarations, file)
    id_column = _find_named_column(attributes, ID_NAMES)
    class_column = _find_named_column(attributes, CLASS_NAMES)
    for kind in ("nominal", "string"):
        columns = [i for i, each in enumerate(attributes) if each.kind == kind and i != id_column]
        if class_column is None and columns:
            class_column = columns[-1]
    others = [i for i in range(len(attributes)) if i not in (id_column, class_column)]
    relational = [i for i in others if attributes[i].kind == "relational"][:1]
    value_columns = relational or [i for i in others if attributes[i].kind == "numeric"]
    if not value_columns:
        raise InputError("no numeric @attribute.", path=file.name)
    n_channels = 0

    def parse_line(line: str) -> tuple[Array, str, str]:
        nonlocal n_channels
        cells = _split_row(line, attributes)
        rows = [[cells[column] for column in value_columns]]
        if relational:
            rows = [row.split(",") for row in rows[0][0].strip().split("\n")]
        if len(rows) != (n_channels := n_channels or len(rows)):
            raise InputError(f"{len(rows)} channels where {n_channels} are expected.")
        curve = stack_channels(list(map(parse_numbers, rows)))
        return curve, cells[id_column or 0], cells[class_column or 0]

    curves, ids, labels = zip(*parse_lines(file, lines, parse_line), strict=True)
    omitted = [attributes[i].name for i in sorted(set(others) - set(value_columns))]
    decision = Decision(f"Attributes left out: {format_name_list(omitted)}.", is_notice=True)
    return Curves(
        stack_curves(curves)[0],
        ids=None if id_column is None else convert_texts(ids, file),
        labels=None if class_column is None else convert_labels(labels, file),
        decisions=(decision,) if omitted else (),
    )


def _parse_attributes(declarations: list[tuple[int, str]], file: InputFile) -> list[Attribute]:
    """Return the attributes, without those inside a relational one."""
    attributes, depth = [], 0
    for number, line in declarations:
        keyword, *tokens = TOKEN.findall(line) or [""]
        depth -= keyword.lower() == "@end"
        if keyword.lower() != "@attribute":
            continue
        if len(tokens) < 2 or (kind := KINDS.get(tokens[1].lower())) is None:
            message = f"expected @attribute NAME TYPE; got {quote_text(line)}."
            raise InputError(message, path=file.name, line=number)
        if depth == 0:
            default = _unquote(tokens[2]) if kind == "nominal" and tokens[2:] else "0"
            attributes.append(Attribute(_unquote(tokens[0]), kind, default))
        depth += kind == "relational"
    return attributes


def _find_named_column(attributes: list[Attribute], names: frozenset[str]) -> int | None:
    return next((i for i, each in enumerate(attributes) if each.name.lower() in names), None)


def _split_row(line: str, attributes: list[Attribute]) -> list[str]:
    """Return a cell per attribute, without a trailing comment or instance weight."""
    if len(cells := line.split(",")) == len(attributes) and not re.search(r"""['"%{]""", line):
        return cells
    tokens = [token for token in TOKEN.findall(line) if not token.startswith("%")]
    if "'" in tokens or '"' in tokens:
        raise InputError("a quote is not closed.")
    if len(tokens) > 3 and tokens[-3::2] == ["{", "}"]:
        del tokens[-3:]
    if tokens[:1] + tokens[-1:] == ["{", "}"]:
        cells = [attribute.default for attribute in attributes]
        for index, token in zip(tokens[1:-1:2], tokens[2::2], strict=False):
            if not index.isdecimal() or int(index) >= len(cells) or token == "}":
                raise InputError(f"expected an index < {len(cells)} and a value at {index!r}.")
            cells[int(index)] = _unquote(token)
        return cells
    if len(tokens) != len(attributes):
        raise InputError(f"{len(tokens)} values where {len(attributes)} are expected.")
    return list(map(_unquote, tokens))


def _unquote(token: str) -> str:
    if not token.startswith(("'", '"')):
        return token
    return re.sub(r"\\(.)", lambda match: ESCAPES.get(match[1], match[1]), token[1:-1])
