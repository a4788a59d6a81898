"""Splits a file into records, as a stream. It may be JSON lines, JSON or CSV, and it may be gzipped."""

import csv
import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from repairwatch.core.errors import InputError

MAX_RECORD_LENGTH = 32 * 2**20
MAX_SKIPPED_LENGTH = 4 * MAX_RECORD_LENGTH  # the rest of a file is given up after a line of this length
_TOO_LONG = f"longer than the limit of {MAX_RECORD_LENGTH // 2**20} MB"
_NO_RECORD = "not JSON; traffic must be JSON, JSON lines, or CSV whose header has a time or startTime column"
_CHUNK = 2**16
_NOT_READ = {
    b"PAR1": "a Parquet file; export it as JSONL, JSON or CSV",
    b"PK\x03\x04": "a zip or Excel file; unpack it, or save it as CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it first",
    b"\xfd7zXZ": "compressed with xz; unpack it first",
    b"BZh9": "compressed with bzip2; unpack it first",
}
_DOCUMENT = re.compile(r"\s*(?:\[\s*[{\]]|\{\s*[\r\n]\s*\")")
_CSV_HEADER = re.compile(
    r'^(?![ \t]*[{\[])(?:.*[,;\t|])?[ "]*(?:start_?time|request_created_at|time)[ "]*(?:[,;\t|].*)?$', re.I | re.M
)
_BETWEEN_RECORDS = re.compile(r"[\s,\[\]]*")

# A record, or the error that takes its place, with the line on which it starts.
Record = tuple[int, Any]


def name_of(path: Path | str) -> str:
    return "standard input" if str(path) == "-" else str(path)


def read_records(path: Path | str, on_progress: Callable[[int], None]) -> Iterator[Record]:
    """Raises InputError if the file cannot be opened, or is of a kind that is not read."""
    with ExitStack() as stack:
        line = 0
        try:
            source = sys.stdin.buffer if str(path) == "-" else stack.enter_context(Path(path).open("rb"))
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror}") from None
        try:
            for line, record in _records(source, name_of(path), on_progress):
                yield line, record
        except (OSError, EOFError, zlib.error, UnicodeError, _Overlong) as error:
            yield line + 1, InputError(f"the rest of the file cannot be read: {error}")


class _Overlong(Exception):
    """There seems to be no end to a line."""


class _Peeked(io.RawIOBase):
    """A stream whose start can be looked at before it is read, even if it is a pipe."""

    def __init__(self, source: Any, on_read: Callable[[int], None] = lambda _: None) -> None:
        self._source, self._on_read, self.head = source, on_read, b""
        self._error: Exception | None = None
        try:
            while len(self.head) < _CHUNK and (more := source.read1(_CHUNK)):
                self.head += more
        except (OSError, EOFError, zlib.error) as error:
            self._error = error  # what came before the damage is read first

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._error and not self.head:
            raise self._error
        data, self.head = self.head[: len(buffer)] or self._source.read1(len(buffer)), self.head[len(buffer) :]
        buffer[: len(data)] = data
        self._on_read(len(data))
        return len(data)


def _records(source: IO[bytes], name: str, on_progress: Callable[[int], None]) -> Iterator[Record]:
    raw = _Peeked(source, on_progress)
    if raw.head.startswith(b"\x1f\x8b"):
        raw = _Peeked(gzip.GzipFile(fileobj=io.BufferedReader(raw, _CHUNK)))
    for signature, kind in _NOT_READ.items():
        if raw.head.startswith(signature):
            raise InputError(f"{name}: this is {kind}")
    encoding = json.detect_encoding(raw.head)
    head = raw.head.decode(encoding, "replace").replace("\r", "\n")
    if re.search("[\0-\x08]", head[:200]):
        raise InputError(f"{name}: this is not text; save traffic as JSON lines (OTLP in protobuf is not read here)")
    text = io.TextIOWrapper(io.BufferedReader(raw, _CHUNK), encoding, "surrogateescape")
    if _DOCUMENT.match(head):
        return _document(text)
    if not head.lstrip().startswith("{") and (header := _CSV_HEADER.search(head[:8000])):
        return _csv_rows(text, header[0])
    return _json_lines(text)


def _lines(text: IO[str]) -> Iterator[str | InputError]:
    while line := text.readline(MAX_RECORD_LENGTH + 1):
        if len(line) <= MAX_RECORD_LENGTH:
            yield line
            continue
        yield InputError(_TOO_LONG)
        skipped = len(line)
        while line and not line.endswith("\n"):
            if (skipped := skipped + len(line := text.readline(16 * _CHUNK))) > MAX_SKIPPED_LENGTH:
                raise _Overlong("the line does not end")


def _json_lines(text: IO[str]) -> Iterator[Record]:
    for number, line in enumerate(_lines(text), 1):
        if isinstance(line, InputError):
            yield number, line
        elif line := line.strip().strip("\ufeff\x1a\x1e,"):
            try:
                yield number, _encoding_error(line) or json.loads(line, strict=False)
            except (ValueError, RecursionError) as error:
                yield number, _json_error(error) if line.startswith(("{", "[")) else InputError(_NO_RECORD)


def _document(text: IO[str]) -> Iterator[Record]:
    """Reads the items of an array, or objects that span lines. After a broken one it looks for the next."""
    decoder, buffer, at, line = json.JSONDecoder(strict=False), "", 0, 1
    while True:
        start = _BETWEEN_RECORDS.match(buffer, at).end()  # type: ignore[union-attr]
        try:
            record, end = decoder.raw_decode(buffer, start)
            record = _encoding_error(buffer[start:end]) or record
        except (ValueError, RecursionError) as error:
            room = MAX_RECORD_LENGTH - (len(buffer) - at)
            if room > 0 and (more := text.read(min(room, max(_CHUNK, len(buffer) - at)))):
                buffer, at = buffer[at:] + more, 0
                continue
            if not buffer[start:].strip("\x1a"):
                return
            indent = buffer[buffer.rfind("\n", 0, start) + 1 : start]
            end = buffer.find(f"\n{indent}{{", start + 1) if not indent.strip() else -1
            record = _json_error(error)
            if end < 0:
                cause = f"{_TOO_LONG}, or not JSON" if room <= 0 else record
                yield line + buffer.count("\n", at, start), InputError(f"{cause}; nothing after it was read")
                return
        yield line + buffer.count("\n", at, start), record
        line, at = line + buffer.count("\n", at, end), end


def _csv_rows(text: IO[str], header: str) -> Iterator[Record]:
    def lines() -> Iterator[str]:
        for line in _lines(text):
            if isinstance(line, InputError):
                raise _Overlong(f"a line is {line}")
            yield line

    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_LENGTH))
    source, delimiter = lines(), max(",;\t|", key=header.count)
    above = next((number for number, line in enumerate(source, 1) if line.rstrip("\n") == header), 0)
    names = [name.strip() for name in next(csv.reader([header], delimiter=delimiter, skipinitialspace=True))]
    names = [name.lower() if name.isupper() or name.istitle() else name for name in names]
    rows = csv.reader(source, delimiter=delimiter, skipinitialspace=True)
    while True:
        number = above + rows.line_num + 1
        try:
            cells = [cell.strip(" ") for cell in next(rows)]
        except StopIteration:
            return
        except csv.Error as error:
            yield number, InputError(f"not CSV: {error}")
            continue
        if not "".join(cells).strip("\x1a") or cells == names:
            continue
        if any(cells[len(names) :]) or any(names[len(cells) :]):
            yield number, InputError(f"the row has {len(cells)} cells, and the header has {len(names)}")
        else:
            yield number, _encoding_error("".join(cells)) or dict(zip(names, cells, strict=False))


def _encoding_error(text: str) -> InputError | None:
    if text.isascii() or not re.search("[\udc80-\udcff]", text):
        return None
    return InputError("not valid UTF-8; save the file as UTF-8")


def _json_error(error: Exception) -> InputError:
    if isinstance(error, json.JSONDecodeError):
        return InputError(f"not JSON: {error.msg.removesuffix(' at')} at column {error.colno}")
    return InputError("not JSON that can be read: it is nested too deeply, or a number is too long")
