"""Division of a text file into pieces of complete rows, and their conversion to UTF-8."""

import codecs
import functools
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import IO, NamedTuple

import numpy as np

from wavemedoids.exceptions import InputError
from wavemedoids.readers.header_words import count_known_words
from wavemedoids.readers.input_file import InputFile

MAX_LINE_BYTES = 256 << 20
MAX_QUOTED_CELL_BYTES = 4096  # searched for an open quote at the end of a piece
HEAD_BYTES = 1 << 16
LINE_BATCH_BYTES = 1 << 20
MIN_HEAD_LINES = 12  # however long they are, within MAX_HEAD_BYTES
MAX_HEAD_BYTES = 16 << 20
MAX_SEEKABLE_FIRST_LINE = 1000
UTF16_ENCODINGS = ("utf_16", "utf_16_le")
CODE_PAGES = ("cp1250", "cp1251", "cp932", "gbk")
CODE_PAGE_SAMPLE_LENGTH = 4096

_OPEN_QUOTED_CELL = re.compile(rb'[,;\t|\n]"(?![,;\t|\r\n])(?:[^"]|"")*+\Z')
_LONE_RETURN = re.compile(rb"\r(?!\n)")
_ENCODING_MESSAGE = "this line or a later one is not text in UTF-8, UTF-16 or Windows-1252."


class TextPiece(NamedTuple):
    """Complete rows of a file. Counting the lines before them may need a pass over the file."""

    read: Callable[[], bytes]
    get_first_line: Callable[[], int]
    fraction: float = 0  # of the file, if known


def read_head(file: InputFile, max_lines: int) -> tuple[int, list[str]]:
    """Return the number of the first line that is not empty, and the lines from there on."""
    first_line, lines, n_bytes = 1, list[str](), 0
    for line, data in iter_text_batches(file, HEAD_BYTES):
        if not lines:
            stripped = data.lstrip(b"\n")
            first_line, data = line + len(data) - len(stripped), stripped
        lines += data.decode().split("\n", max_lines)[:-1]
        n_bytes += len(data)
        if sum(map(bool, lines)) >= MIN_HEAD_LINES or len(lines) >= max_lines:
            break
        if n_bytes > MAX_HEAD_BYTES and len(lines) > 1:
            break
    return first_line, lines[:max_lines]


def iter_pieces(file: InputFile, first_line: int, n_bytes: int) -> Iterator[TextPiece]:
    """Yield pieces of about `n_bytes` from `first_line` on. A plain file's are read lazily."""
    if file.path and first_line <= MAX_SEEKABLE_FIRST_LINE:
        with file.open() as stream:
            if _has_independent_lines(stream.read(HEAD_BYTES) + stream.readline(HEAD_BYTES)):
                yield from _iter_byte_ranges(file, stream, first_line, n_bytes)
                return
    for line, data in iter_text_batches(file, n_bytes):
        if line < first_line:
            n_skipped = min(first_line - line, count_newlines(data))
            line, data = line + n_skipped, data.split(b"\n", n_skipped)[-1]
        if data:
            yield TextPiece(partial(bytes, data), partial(int, line))


def iter_text_batches(file: InputFile, n_bytes: int) -> Iterator[tuple[int, bytes]]:
    """Yield `(first line number, text)`, with about `n_bytes` of complete lines in UTF-8."""
    line, remainder = 1, bytearray()
    try:
        for data in _iter_utf8(file, n_bytes):
            if end := _find_last_row_end(data):
                text = _normalize_newlines(b"".join((remainder, memoryview(data)[:end])))
                yield line, text
                line, remainder = line + count_newlines(text), bytearray()
            remainder += memoryview(data)[end:]
            if len(remainder) > MAX_LINE_BYTES:
                raise _create_long_line_error(file, line)
    except UnicodeError:
        raise InputError(_ENCODING_MESSAGE, path=file.name, line=line) from None
    if remainder:
        yield line, _normalize_newlines(bytes(remainder) + b"\n")


def iter_lines(file: InputFile) -> Iterator[tuple[int, str]]:
    """Yield `(line number, line)` for each line that is not blank."""
    for first_line, text in iter_text_batches(file, LINE_BATCH_BYTES):
        for number, line in enumerate(text.decode().split("\n"), first_line):
            if line.strip():
                yield number, line


def normalize_text(data: bytes, path: str, get_first_line: Callable[[], int]) -> bytes:
    """Return a piece in UTF-8, with a line feed as its only line end."""
    try:
        if not data.isascii():
            data = data.decode(_detect_encoding(data)).removeprefix("\ufeff").encode()
    except UnicodeError:
        raise InputError(_ENCODING_MESSAGE, path=path, line=get_first_line()) from None
    return _normalize_newlines(data)


def _has_independent_lines(head: bytes) -> bool:
    """Return True if a file can be split at line feeds, and each piece decoded by itself."""
    if b"\0" in head or has_lone_returns(head.removesuffix(b"\r")):
        return False
    return head.isascii() or _detect_encoding(head) not in CODE_PAGES


def _iter_byte_ranges(
    file: InputFile, stream: IO[bytes], first_line: int, n_bytes: int
) -> Iterator[TextPiece]:
    size = stream.seek(0, 2)
    stream.seek(0)
    start = sum(len(stream.readline()) for _ in range(first_line - 1))
    while start < size:
        get_first_line = functools.cache(partial(_get_line_number, file, start))
        stop = min(size, start + n_bytes)
        while stop < size:
            context_start = stream.seek(max(start, stop - MAX_QUOTED_CELL_BYTES))
            text = stream.read(stop - context_start) + stream.readline(MAX_LINE_BYTES)
            if len(text) >= MAX_LINE_BYTES:
                raise _create_long_line_error(file, _get_line_number(file, stop))
            stop = stream.tell()
            if not _OPEN_QUOTED_CELL.search(text[-MAX_QUOTED_CELL_BYTES:]):
                break
        yield TextPiece(
            partial(_read_range, file, start, stop), get_first_line, (stop - start) / size
        )
        start = stop


def _read_range(file: InputFile, start: int, stop: int) -> bytes:
    with file.open() as stream:
        stream.seek(start)
        if len(data := stream.read(stop - start)) < stop - start:
            raise EOFError("it became shorter while it was read")
        return data


def _get_line_number(file: InputFile, offset: int) -> int:
    with file.open() as stream:
        sizes = (min(HEAD_BYTES, offset - start) for start in range(0, offset, HEAD_BYTES))
        return 1 + sum(count_newlines(stream.read(size)) for size in sizes)


def _create_long_line_error(file: InputFile, line: int) -> InputError:
    return InputError(f"longer than {MAX_LINE_BYTES >> 20} MB.", path=file.name, line=line)


def count_newlines(data: bytes) -> int:
    """Count line feeds, several times faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def _iter_utf8(file: InputFile, n_bytes: int) -> Iterator[bytes]:
    """Yield a file's content as UTF-8. The first non-ASCII batch determines the encoding."""
    with file.open() as stream:
        while (data := stream.read(n_bytes)) and data.isascii() and b"\0" not in data[:4]:
            yield data
        if not data:
            return
        data += stream.readline(MAX_LINE_BYTES)  # A truncated character would match no encoding.
        data += stream.read(len(data) % 2 if b"\0" in data else 0)  # UTF-16
        batches = chain([data], iter(partial(stream.read, n_bytes), b""))
        for text in codecs.iterdecode(batches, _detect_encoding(data)):
            yield text.removeprefix("\ufeff").encode()


def _detect_encoding(data: bytes) -> str:
    """Return the encoding of complete characters. A code page needs known words to be preferred."""
    from charset_normalizer import from_bytes

    defaults = ["utf_8", *(UTF16_ENCODINGS if b"\0" in data else ()), "cp1252"]
    ranks = {}
    for match in from_bytes(data, cp_isolation=[*defaults, *CODE_PAGES], threshold=10):
        n_words = count_known_words(str(match)[:CODE_PAGE_SAMPLE_LENGTH])
        for name in match.could_be_from_charset:
            if name in defaults or n_words:
                ranks[name] = name.startswith("utf"), n_words, name in defaults, -match.chaos
    return max(ranks, key=ranks.__getitem__, default="utf_8")  # which then fails to decode


def _find_last_row_end(data: bytes) -> int:
    """Return the offset after the last complete row, ignoring line breaks inside quotes."""
    end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
    # Only a quote after a separator opens a cell, so the last few lines suffice.
    open_cell = _OPEN_QUOTED_CELL.search(data[max(0, end - MAX_QUOTED_CELL_BYTES) : end])
    return data.rfind(b"\n", 0, end - len(open_cell[0]) + 1) + 1 if open_cell else end


def has_lone_returns(text: bytes) -> bool:
    """Return True if a carriage return ends a line without a line feed."""
    return b"\r" in text and bool(_LONE_RETURN.search(text))


def _normalize_newlines(text: bytes) -> bytes:
    if has_lone_returns(text):
        return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return text.replace(b"\r", b"")  # Several times faster than replacing the pair.
